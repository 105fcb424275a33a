"""The benchmarks. Each yields (title, measurements); the first measurement is ours."""

import functools
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.datasets import load_iris
from sklearn.tree import DecisionTreeClassifier

import entropyjit as ej
from bench import peers, processes, tables
from bench.peers import OURS, fit_c50, fit_lightgbm, fit_ours, fit_sklearn, fit_xgboost, gain_tree
from bench.scorers import as_sklearn
from bench.shapes import SHAPES
from bench.timing import summarise, timed

DEPTH = 10
LEAVES = 4096


def _depth_limited(split, *rivals):
    ours = partial(fit_ours, split, gain_tree(max_depth=DEPTH))
    return [ours, *(partial(fit, split, DEPTH) for fit in rivals)]


def depth10(n_rows):
    split = tables.synthetic(n_rows)
    yield "Depth 10", _depth_limited(split, fit_lightgbm, fit_xgboost, fit_sklearn)
    yield "Depth 10, ten classes", _depth_limited(tables.synthetic(n_rows, 10), fit_lightgbm)
    yield "Depth 10, weights", _depth_limited(tables.weighted(n_rows), fit_lightgbm, fit_xgboost)
    split = tables.categorical(n_rows)
    yield "Depth 10, half categorical", _depth_limited(split, fit_lightgbm, fit_xgboost)


def unlimited(n_rows):
    split = tables.synthetic(n_rows)
    yield (
        "No depth limit",
        [partial(fit_ours, split, gain_tree()), partial(fit_sklearn, split, None)],
    )


def _beside_c50(split, suffix=""):
    c50 = functools.cache(partial(fit_c50, split))
    yield f"C4.5{suffix}", [partial(fit_ours, split, ej.C45Classifier()), c50]
    yield f"Default tree{suffix}", [partial(fit_ours, split, ej.EntropyTreeClassifier()), c50]


def pruned(n_rows):
    yield from _beside_c50(tables.synthetic(n_rows))


def real(_):
    for name in ("flights", "weather-aus"):
        yield f"Depth 10, {name}", _depth_limited(tables.real(name), fit_lightgbm, fit_xgboost)
        yield from _beside_c50(tables.real(name), f", {name}")


@functools.cache
def _scoring_model(n_rows):
    return gain_tree(max_leaf_nodes=LEAVES).fit(*tables.synthetic_rows(n_rows))


def predict(n_rows):
    model, (X, labels) = _scoring_model(n_rows), tables.synthetic_rows(n_rows, seed=1)

    def measure(scorer):
        name, call = scorer(as_sklearn(model), X)
        result, output = timed(name, call, name == OURS)
        predicted = output if output.ndim == 1 else output.reshape(n_rows, -1).argmax(axis=1)
        result.accuracy, result.leaves = float(np.mean(predicted == labels)), model.get_n_leaves()
        return result

    scorers = [lambda _, X: (OURS, partial(model.predict, X)), *peers.SCORERS]
    yield "Predict", [partial(measure, scorer) for scorer in scorers]


def _only_time(tool, call, note=None):
    result = timed(tool, call, tool == OURS)[0]
    result.note = note() if note else ""
    return result


def discretize(n_rows):
    X, labels = tables.synthetic_rows(n_rows)

    def measure(cutter):
        name, call = cutter(X, labels)
        result, cuts = timed(name, call, name.startswith(OURS))
        result.note = f"{n_cuts} cuts" if (n_cuts := sum(map(len, cuts))) else ""
        return result

    def ours(name, method):
        model = ej.MDLPDiscretizer(method)
        return lambda X, labels: (name, lambda: model.fit(X, labels).cut_points_.values())

    cutters = [ours(OURS, "fayyad-irani"), ours(f"{OURS}, RMEP", "rmep"), *peers.CUTTERS]
    yield "MDLP cuts of 20 columns", [partial(measure, cutter) for cutter in cutters]
    transform = partial(ej.MDLPDiscretizer().fit(X, labels).transform, X)
    yield "Put 20 columns in their bins", [partial(_only_time, OURS, transform)]
    yield "ID3", [partial(fit_ours, tables.synthetic(n_rows), ej.ID3Classifier())]


def small(_):
    X, labels = load_iris(return_X_y=True)
    models = {
        OURS: ej.C45Classifier(),
        f"{OURS}, default tree": ej.EntropyTreeClassifier(),
        "scikit-learn": DecisionTreeClassifier(criterion="entropy"),
    }
    yield (
        "Fit iris",
        [partial(_only_time, name, partial(m.fit, X, labels)) for name, m in models.items()],
    )
    yield (
        "Predict one row",
        [partial(_only_time, name, partial(m.predict, X[:1])) for name, m in models.items()],
    )


def interfaces(n_rows):
    import polars

    X, labels = tables.synthetic_rows(n_rows)
    table, scorer = tables.as_arrow(X), _scoring_model(n_rows)
    inputs = {
        "Arrow": table,
        "Arrow in chunks": pa.Table.from_batches(table.to_batches(1 << 16)),
        "NumPy, Fortran order": np.asfortranarray(X),
        "NumPy, float32": X.astype(np.float32),
        "pandas": table.to_pandas(),
        "Polars": polars.from_arrow(table),
    }
    for name, data in inputs.items():
        fit = partial(gain_tree(max_depth=DEPTH).fit, data, labels)
        yield f"Depth 10 from {name}", [partial(_only_time, OURS, fit)]
        yield f"Predict from {name}", [partial(_only_time, OURS, partial(scorer.predict, data))]


def files(n_rows):
    model = _scoring_model(n_rows)
    twin = as_sklearn(model)
    with tempfile.TemporaryDirectory() as folder:
        small, large, output, saved = (Path(folder, f"{name}.parquet") for name in "abcd")
        model.save(saved)
        pq.write_table(tables.as_arrow(tables.synthetic_rows(n_rows, seed=1)[0]), small)
        pq.write_table(tables.as_arrow(tables.synthetic_rows(5 * n_rows, seed=1)[0]), large)

        def with_sklearn():
            with pq.ParquetWriter(output, pa.schema([("prediction", pa.int64())])) as writer:
                for batch in pq.ParquetFile(large).iter_batches():
                    writer.write_table(
                        pa.table({"prediction": twin.predict(np.asarray(batch.to_tensor()))})
                    )

        def memory():
            peaks = [
                processes.in_new_process(processes.scoring_memory, saved, path, output)
                for path in (large, small)
            ]
            return "peak {:.0f} MB; {:.0f} MB for a fifth of the rows".format(
                *np.divide(peaks, 1e6)
            )

        yield (
            "Score a Parquet file of five times the rows",
            [
                partial(_only_time, OURS, partial(ej.predict_file, model, large, output), memory),
                partial(_only_time, "pyarrow, only reading", lambda: len(pq.read_table(large))),
                partial(_only_time, "pyarrow and scikit-learn", with_sklearn),
            ],
        )


def commands(_):
    with tempfile.TemporaryDirectory() as folder:
        model, output = Path(folder, "model"), Path(folder, "scored.parquet")
        for name in ("flights", "military"):
            path = tables.real_path(name)
            train = ("train", path, "--target", tables.TARGET, "-o", model)
            for arguments in (
                train,
                (*train, "--algorithm", "c45"),
                ("predict", model, path, "-o", output),
            ):
                title = " ".join(
                    a for a in arguments if a in ("train", "predict", "--algorithm", "c45")
                )
                run = partial(processes.run_command, *arguments)
                yield f"`entropyjit {title}`, {name}", [partial(_only_time, OURS, run)]


def first_run(_):
    with tempfile.TemporaryDirectory() as folder:
        data, model, output = (Path(folder, f"{name}.parquet") for name in "abc")
        split = tables.categorical(5000)
        table = split.train.append_column(tables.TARGET, pa.array(split.labels))
        table = table.set_column(
            1, "x1", pa.array(table["x1"].to_numpy(), mask=np.arange(5000) % 9 == 0)
        )
        pq.write_table(table, data)

        def cold_then_warm(algorithm):
            train = (
                "train",
                data,
                "--target",
                tables.TARGET,
                "-o",
                model,
                "--algorithm",
                algorithm,
            )
            both = (train, ("predict", model, data, "-o", output))
            cache = Path(folder, algorithm)
            cold, warm = (
                sum(processes.run_command(*c, cache=cache) for c in both) for _ in range(2)
            )
            result = summarise(OURS, [cold])
            result.note = f"{warm:.1f} s the second time"
            return result

        for algorithm in ("tree", "c45"):
            yield f"First `train` and `predict`, {algorithm}", [partial(cold_then_warm, algorithm)]


def growth(n_rows):
    def memory(rows, algorithm):
        share = processes.in_new_process(processes.fit_memory, rows, algorithm)
        return f"peak memory {share:.2f} times the input"

    for title, rows, algorithm in [
        ("Depth 10, a tenth of the rows", n_rows // 10, DEPTH),
        ("Depth 10, all rows", n_rows, DEPTH),
        ("Depth 10, ten times the rows", n_rows * 10, DEPTH),
        ("No depth limit, all rows", n_rows, None),
        ("C4.5, all rows", n_rows, "c45"),
        ("Default tree, all rows", n_rows, "default"),
    ]:
        model = processes.model_named(algorithm)
        fit = partial(model.fit, *tables.synthetic_rows(rows))
        yield title, [partial(_only_time, OURS, fit, partial(memory, rows, algorithm))]


def shapes(_):
    def measure(name, algorithm):
        (small, _), (seconds, peak) = (
            processes.in_new_process(processes.fit_shape, name, scale, algorithm)
            for scale in (1, 10)
        )
        result = summarise(f"{OURS}, {algorithm}", [seconds])
        result.note = f"{seconds / small:.0f} times a tenth of the size; peak {peak / 1e6:,.0f} MB"
        return result

    for name in SHAPES:
        for algorithm in ("default", "c45"):
            yield name, [partial(measure, name, algorithm)]


JOBS = {
    job.__name__: job
    for job in (
        depth10,
        unlimited,
        pruned,
        discretize,
        small,
        real,
        predict,
        files,
        interfaces,
        commands,
        first_run,
        growth,
        shapes,
    )
}
