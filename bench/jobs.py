"""The headline benchmarks. Each yields (title, measurements); the first measurement is ours."""

import functools
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.datasets import load_iris
from sklearn.tree import DecisionTreeClassifier

import entropyjit as ej
from bench import cutters, processes, programs, tables, workloads
from bench.encoding import is_text
from bench.grid import grid
from bench.learners import Ours, Sklearn, gain_tree, measure_fit
from bench.scaling import larger_than_memory
from bench.shapes import SHAPES
from bench.timing import OURS, summarise
from bench.vectors import vectors
from bench.workloads import BOOSTERS, DEPTH, EXACT_LEARNERS, only_time

_VIEWED_LEAVES = 20_000
_SAMPLE_ROWS = 20_000


def _pruned(split, suffix="", rivals=(programs.fit_c50,)):
    theirs = [functools.cache(partial(fit, split)) for fit in rivals]
    for title, model in [
        ("C4.5", ej.C45Classifier()),
        ("Default tree", ej.EntropyTreeClassifier()),
    ]:
        yield title + suffix, [partial(measure_fit, Ours(model), split), *theirs]


def fit(options):
    split, fitting = tables.synthetic(options.rows), workloads.fitting
    yield "Depth 10", fitting(split, BOOSTERS + EXACT_LEARNERS)
    yield "Depth 10, ten classes", fitting(tables.synthetic(options.rows, 10), BOOSTERS)
    yield "Depth 10, weights", fitting(tables.weighted(options.rows), BOOSTERS)
    yield "Depth 10, half categorical", fitting(tables.categorical(options.rows), BOOSTERS)
    yield "No depth limit", fitting(split, [Sklearn], depth=None)
    yield from _pruned(split)


def real(_):
    for name in ("diamonds", "Fertility", "flights", "weather-aus"):
        split = tables.real(name)
        yield f"Depth 10, {name}", workloads.fitting(split, BOOSTERS)
        yield from _pruned(split, f", {name}")


def own(options):
    """Every kind of work on the user's table."""
    split = tables.own_table(options.file, options.target)
    yield "Depth 10", workloads.fitting(split, BOOSTERS + EXACT_LEARNERS)
    yield from _pruned(split, rivals=(programs.fit_c50, programs.fit_j48))
    scoring = workloads.Scoring(split.train, split.labels)
    yield "Predict", scoring.predicting(split.test, split.test_labels)
    numbers = split.train.select([f.name for f in split.train.schema if not is_text(f.type)])
    if numbers.num_columns:
        yield "MDLP cuts", workloads.cutting(numbers, split.labels, cutters.CUTTERS)


@functools.cache
def _scoring(n_rows):
    return workloads.Scoring(*tables.synthetic_rows(n_rows))


def score(options):
    scoring = _scoring(options.rows)
    X, labels = tables.synthetic_rows(options.rows, seed=1)
    yield "Predict", scoring.predicting(X, labels)
    with tempfile.TemporaryDirectory() as folder:
        small, large, output, saved = (Path(folder, f"{name}.parquet") for name in "abcd")
        scoring.model.save(saved)
        for path, n_rows in [(small, options.rows), (large, 5 * options.rows)]:
            pq.write_table(tables.as_arrow(tables.synthetic_rows(n_rows, seed=1)[0]), path)

        def with_peaks(measure):
            peak = partial(processes.in_new_process, processes.scoring_memory, saved)
            result = measure()
            result.peak_bytes = peak(large, output)
            result.note = f"peak {peak(small, output) / 1e6:.0f} MB for a fifth of the rows"
            return result

        ours, *peers = scoring.file_scoring(large)
        reading = partial(only_time, "pyarrow, only reading", lambda: len(pq.read_table(large)))
        yield (
            "Score a Parquet file of five times the rows",
            [partial(with_peaks, ours), reading, *peers],
        )


def discretize(options):
    X, labels = tables.synthetic_rows(options.rows)
    peers, methods = [*cutters.CUTTERS, cutters.argsort_cutter], ("fayyad-irani", "rmep")
    yield "MDLP cuts of 20 columns", workloads.cutting(X, labels, peers, methods=methods)
    yield "ID3", [partial(measure_fit, Ours(ej.ID3Classifier()), tables.synthetic(options.rows))]


def small(_):
    X, labels = load_iris(return_X_y=True)
    models = {
        OURS: gain_tree(),
        f"{OURS}, C4.5": ej.C45Classifier(),
        f"{OURS}, default tree": ej.EntropyTreeClassifier(),
        "scikit-learn": DecisionTreeClassifier(criterion="entropy"),
    }
    yield (
        "Fit iris",
        [partial(only_time, name, partial(m.fit, X, labels)) for name, m in models.items()],
    )
    yield (
        "Predict one row",
        [partial(only_time, name, partial(m.predict, X[:1])) for name, m in models.items()],
    )


def views(options):
    X, labels = tables.synthetic_rows(options.rows)
    model = gain_tree(max_leaf_nodes=_VIEWED_LEAVES).fit(X, labels)
    pyplot = tables.module("matplotlib.pyplot")
    calls = {
        name: partial(getattr(ej, name), model) for name in ej.__all__ if name.startswith("export_")
    }
    calls["plot_tree"] = lambda: pyplot.close(ej.plot_tree(model).figure)
    calls["explain"] = partial(ej.explain, model, X)
    for name, call in calls.items():
        yield f"`{name}`", [partial(only_time, OURS, call)]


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
                yield f"`entropyjit {title}`, {name}", [partial(only_time, OURS, run)]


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


def growth(options):
    n_rows = options.rows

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
        yield title, [partial(only_time, OURS, fit, partial(memory, rows, algorithm))]


def file_memory(options):
    def synthetic(n_rows):
        X, labels = tables.synthetic_rows(n_rows)
        return tables.as_arrow(X).append_column(tables.TARGET, pa.array(labels))

    loaders = {
        "a tenth of the rows": partial(synthetic, options.rows // 10),
        "all rows": partial(synthetic, options.rows),
        "kddcup99": lambda: pq.read_table(tables.real_path("kddcup99"))[: options.rows],
    }

    @functools.lru_cache(1)
    def write(name):
        table = loaders[name]()
        pq.write_table(table, path)
        pq.write_table(table.take(np.arange(0, len(table), len(table) // _SAMPLE_ROWS + 1)), sample)
        return table.nbytes

    def measure(name, algorithm):
        n_bytes = write(name)
        # This also compiles what the new process would otherwise count in its peak.
        processes.model_named(algorithm).fit(sample, tables.TARGET)
        result = only_time(OURS, partial(processes.model_named(algorithm).fit, path, tables.TARGET))
        peak = processes.in_new_process(processes.file_fit_memory, sample, path, algorithm)
        note = f"{peak / n_bytes:.2f} times the table's {n_bytes / 1e6:,.0f} MB"
        return replace(result, peak_bytes=peak, note=note)

    algorithms = {"Depth 10": DEPTH, "C4.5": "c45", "Default tree": "default"}
    with tempfile.TemporaryDirectory() as folder:
        sample, path = Path(folder, "sample.parquet"), Path(folder, "table.parquet")
        for name in loaders:
            for title, algorithm in algorithms.items():
                yield f"{title}, {name}", [partial(measure, name, algorithm)]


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
        fit,
        real,
        score,
        discretize,
        small,
        views,
        commands,
        first_run,
        growth,
        file_memory,
        vectors,
        shapes,
        larger_than_memory,
        grid,
    )
}
