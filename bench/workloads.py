"""Each kind of work, as a list of measurements on one table. The first is always ours."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import entropyjit as ej
from bench import scorers
from bench.conversions import to_matrix
from bench.learners import LightGBM, Ours, Sklearn, XGBoost, Ydf, gain_tree, measure_fit
from bench.timing import OURS, THREADS, timed

DEPTH, LEAVES = 10, 4096
BOOSTERS, EXACT_LEARNERS = [LightGBM, XGBoost], [Sklearn, Ydf]


def only_time(tool, call, note=None):
    result = timed(tool, call)[0]
    result.note = note() if note else ""
    return result


def fitting(split, peers, depth=DEPTH):
    learners = [Ours(gain_tree(max_depth=depth)), *(peer(THREADS, depth) for peer in peers)]
    return [partial(measure_fit, learner, split) for learner in learners]


def _our_scorer(model, X):
    return OURS, partial(model.predict, X)


class Scoring:
    """One tree, and boosters' own trees of as many leaves."""

    def __init__(self, X, labels):
        self.model = gain_tree(max_leaf_nodes=LEAVES).fit(X, labels)
        self._rows = X, labels

    def _measure(self, scorer, X, labels):
        result, output = timed(*scorer(self.model, X))
        predicted = output if output.ndim == 1 else self.model.classes_.take(output.argmax(axis=1))
        result.accuracy = float(np.mean(predicted == labels))
        result.leaves = self.model.get_n_leaves()
        return result

    def _measure_booster(self, peer, X):
        booster = peer(THREADS, most_leaves=self.model.get_n_leaves()).expect(X)
        booster.fit(*self._rows, None)
        result, _ = timed(peer.name, partial(booster.predict, X))
        result.leaves, result.note = booster.leaves(), "its own tree"
        return result

    def predicting(self, X, labels, peers=scorers.SCORERS, boosters=BOOSTERS):
        boosters = boosters if len(self.model.classes_) == 2 else []
        same_tree = [partial(self._measure, own, X, labels) for own in [_our_scorer, *peers]]
        return same_tree + [partial(self._measure_booster, peer, X) for peer in boosters]

    def file_scoring(self, path):
        output, model = path.with_name("scored.parquet"), self.model

        def batches():
            return pq.ParquetFile(path).iter_batches()

        def by_batches(name, predict):
            convert = to_matrix(next(batches()), np.float32, "C")

            def call():
                with pq.ParquetWriter(output, pa.schema([("prediction", pa.int64())])) as writer:
                    for batch in batches():
                        writer.write_table(pa.table({"prediction": predict(convert(batch))}))

            return only_time(f"pyarrow and {name}", call)

        def with_onnx():
            graph = scorers.onnx_graph(scorers.as_sklearn(model))
            return by_batches("ONNX Runtime", scorers.onnx_labels(graph))

        def with_sklearn():
            return by_batches("scikit-learn", scorers.as_sklearn(model).predict)

        def with_duckdb():
            return only_time("DuckDB", partial(scorers.duckdb_file_scorer(model, path), output))

        ours = partial(only_time, OURS, partial(ej.predict_file, model, path, output))
        return [ours, with_onnx, with_sklearn, with_duckdb]


def cutting(X, labels, peers, methods=("fayyad-irani",)):
    def measure(cutter):
        result, cuts = timed(*cutter(X, labels))
        result.note = f"{n_cuts} cuts" if (n_cuts := sum(map(len, cuts))) else ""
        return result

    def ours(method, X, labels):
        model, name = ej.MDLPDiscretizer(method), OURS + ", RMEP" * (method == "rmep")
        return name, lambda: model.fit(X, labels).cut_points_.values()

    return [partial(measure, cutter) for cutter in [*(partial(ours, m) for m in methods), *peers]]
