"""Each kind of work, as a list of measurements on one table. The first is always ours."""

import functools
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

import entropyjit as ej
from bench import cutters, scorers, scripts
from bench.conversions import to_matrix
from bench.learners import LightGBM, Ours, Sklearn, XGBoost, Ydf, gain_tree, measure_fit
from bench.processes import run_command, run_python
from bench.tables import TARGET
from bench.timing import OURS, THREADS, timed

DEPTH = 10
BOOSTERS, EXACT_LEARNERS = [LightGBM, XGBoost], [Sklearn, Ydf]


def only_time(tool, call, note=None):
    result = timed(tool, call)[0]
    result.note = note() if note else ""
    return result


def fitting(split, peers, threads=THREADS, depth=DEPTH, ready=False):
    learners = [
        Ours(gain_tree(max_depth=depth, n_jobs=threads)),
        *(peer(threads, depth) for peer in peers),
    ]
    return [partial(measure_fit, learner, split, ready) for learner in learners]


class Scoring:
    """One tree, and boosters' own trees of as many leaves."""

    def __init__(self, X, labels, most_leaves):
        self.model = gain_tree(max_leaf_nodes=most_leaves).fit(X, labels)
        self._rows = X, labels

    @functools.cache  # noqa: B019
    def _booster(self, peer, threads):
        booster = peer(threads, most_leaves=self.model.get_n_leaves()).expect(self._rows[0])
        booster.fit(*self._rows, None)
        return booster

    def _measure(self, scorer, tables, labels, proba, threads):
        name, calls = scorer(self.model, tables, proba, threads)
        result, output = timed(name, *calls)
        predicted = output if output.ndim == 1 else self.model.classes_.take(output.argmax(axis=1))
        result.accuracy = float(np.mean(predicted == labels))
        result.leaves = self.model.get_n_leaves()
        return result

    def _measure_booster(self, peer, tables, proba, threads):
        booster = self._booster(peer, threads).expect(tables[0])
        method = booster.predict_proba if proba else booster.predict
        result, _ = timed(peer.name, *(partial(method, X) for X in tables))
        result.leaves, result.note = booster.leaves(), "its own tree"
        return result

    def predicting(self, tables, labels, proba=False, threads=THREADS, with_sql=False):
        """`labels` are those of the first of the tables."""

        def ours(model, tables, proba, threads):
            model.set_params(n_jobs=threads)
            return OURS, [
                partial(model.predict_proba if proba else model.predict, X) for X in tables
            ]

        same_tree = [ours, *scorers.SCORERS, *[scorers.duckdb_scorer] * (with_sql and not proba)]
        boosters = BOOSTERS if len(self.model.classes_) == 2 else []
        return [
            partial(self._measure, scorer, tables, labels, proba, threads) for scorer in same_tree
        ] + [partial(self._measure_booster, peer, tables, proba, threads) for peer in boosters]

    def file_scoring(self, path):
        output, model = path.with_name("scored.parquet"), self.model.set_params(n_jobs=None)
        names = [f"x{i}" for i in range(model.n_features_in_)]
        typed = pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.float32()), include_columns=names
        )

        def batches():
            if path.suffix == ".csv":
                return iter(pyarrow.csv.read_csv(path, convert_options=typed).to_batches())
            return pq.ParquetFile(path).iter_batches(columns=names)

        def by_batches(name, predict):
            convert = to_matrix(next(batches()), np.float32, "C")

            def call():
                with pq.ParquetWriter(output, pa.schema([("prediction", pa.int64())])) as writer:
                    for batch in batches():
                        writer.write_table(pa.table({"prediction": predict(convert(batch))}))

            return only_time(f"pyarrow and {name}", call)

        def with_onnx():
            run = scorers.onnx_session(model, THREADS).run
            return by_batches("ONNX Runtime", lambda rows: run(["label"], {"X": rows})[0])

        def with_sklearn():
            return by_batches("scikit-learn", scorers.as_sklearn(model).predict)

        def with_duckdb():
            connection = scorers.duckdb_connection(THREADS)
            query = f"SELECT prediction FROM ({ej.export_sql(model, str(path))})"
            return only_time("DuckDB", lambda: connection.sql(query).write_parquet(str(output)))

        ours = partial(only_time, OURS, partial(ej.predict_file, model, path, output))
        return [ours, with_onnx, with_sklearn, with_duckdb]

    def predict_command(self, path):
        saved, output = path.with_name("model"), path.with_name("scored.parquet")

        def by_script(name, script, content):
            saved.write_bytes(content(self.model))
            return only_time(
                name, partial(run_python, scripts.__file__, script, path, saved, output)
            )

        self.model.save(saved)
        return [
            partial(only_time, OURS, partial(run_command, "predict", saved, path, "-o", output)),
            partial(by_script, "a script with ONNX Runtime", "onnx_predict", scorers.onnx_graph),
            partial(
                by_script,
                "a script with DuckDB",
                "duckdb_predict",
                lambda m: ej.export_sql(m).encode(),
            ),
        ]


def train_command(path):
    """The default tree, which does more than the peer's."""
    saved = Path(path).with_name("model")
    ours = partial(
        run_command, "train", path, "--target", TARGET, "-o", saved, "--max-depth", DEPTH
    )
    theirs = partial(run_python, scripts.__file__, "lightgbm_train", path, saved)
    return [partial(only_time, OURS, ours), partial(only_time, "a script with LightGBM", theirs)]


def cutting(X, labels, peers, threads=THREADS, methods=("fayyad-irani",)):
    def measure(cutter):
        result, cuts = timed(*cutter(X, labels, threads))
        result.note = f"{n_cuts} cuts" if (n_cuts := sum(map(len, cuts))) else ""
        return result

    def ours(method, X, labels, threads):
        model = ej.MDLPDiscretizer(method, n_jobs=threads)
        return OURS + ", RMEP" * (method == "rmep"), lambda: model.fit(
            X, labels
        ).cut_points_.values()

    return [partial(measure, cutter) for cutter in [*(partial(ours, m) for m in methods), *peers]]


def binning(model, tables, threads=THREADS):
    def measure(binner):
        name, transform = binner(list(model.cut_points_.values()), tables[0])
        return timed(name, *(partial(transform, X) for X in tables))[0]

    ours = model.set_params(n_jobs=threads).transform
    return [partial(measure, binner) for binner in [lambda *_: (OURS, ours), *cutters.BINNERS]]
