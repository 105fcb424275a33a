"""Every kind of work on tables of every size, shape and interface. One thing varies at a time."""

import functools
import tempfile

import entropyjit as ej
from bench import cutters, workloads
from bench.cases import FILES, Case

LEAVES = 1024
# Above these, in cells, the peers that are far behind in any case are left out.
_MOST_CELLS_FOR_SLOW_LEARNERS = 200_000
_MOST_CELLS_FOR_CUTTERS = 20_000_000
_MOST_CELLS_FOR_OPTBINNING = 2_000_000

IN_MEMORY = [
    *(Case(10**power) for power in range(2, 8)),
    *(
        Case(rows, interface)
        for interface in ("Fortran order", "float32", "Arrow", "pandas", "Polars")
        for rows in (100, 100_000)
    ),
    Case(columns=3),
    Case(10_000, columns=1000),
    Case(classes=10),
    Case(classes=100),
    Case(text_labels=True),
    *(
        Case(interface=interface, text_categories=True)
        for interface in ("Arrow", "pandas", "Polars")
    ),
    Case(100, "pandas", text_categories=True),
    Case(nulls=True),
    Case(interface="Arrow", nulls=True),
    Case(weights=True),
    Case(one_thread=True),
]
ON_DISK = [Case(rows, kind) for kind in FILES for rows in (100, 100_000, 1_000_000)]


@functools.cache
def _scoring(shape):
    return workloads.Scoring(*shape.training_rows(), LEAVES)


@functools.cache
def _bins(shape):
    return ej.MDLPDiscretizer().fit(*shape.training_rows())


def _fit(case, split):
    is_small = case.rows * case.columns <= _MOST_CELLS_FOR_SLOW_LEARNERS
    return workloads.fitting(
        split, workloads.BOOSTERS + workloads.EXACT_LEARNERS * is_small, case.threads
    )


def _predict(case, split, proba=False):
    if case.weights:
        return []
    scoring = _scoring(case.shape())
    return scoring.predicting(
        [split.train, *case.other_tables()], split.labels, proba, case.threads, case.text_categories
    )


def _are_plain_numbers(case):
    return not (case.weights or case.text_categories or case.text_labels)


def _cut(case, split):
    if (
        not _are_plain_numbers(case)
        or (n_cells := case.rows * case.columns) > _MOST_CELLS_FOR_CUTTERS
    ):
        return []
    peers = cutters.CUTTERS if n_cells <= _MOST_CELLS_FOR_OPTBINNING else [cutters.orange_cutter]
    return workloads.cutting(split.train, split.labels, peers, case.threads)


def _transform(case, split):
    return (
        workloads.binning(_bins(case.shape()), [split.train, *case.other_tables()], case.threads)
        if _are_plain_numbers(case)
        else []
    )


def _over(cases, measurements):
    def job(_):
        with tempfile.TemporaryDirectory() as folder:
            for case in cases:
                if found := measurements(case, case.split(folder)):
                    yield str(case), found

    return job


GRID = {
    "grid_fit": _over(IN_MEMORY + ON_DISK, _fit),
    "grid_predict": _over(IN_MEMORY, _predict),
    "grid_predict_proba": _over(IN_MEMORY, functools.partial(_predict, proba=True)),
    "grid_cut": _over(IN_MEMORY, _cut),
    "grid_transform": _over(IN_MEMORY, _transform),
    "grid_predict_file": _over(
        ON_DISK, lambda case, split: _scoring(case.shape()).file_scoring(split.train)
    ),
    "grid_train_command": _over(ON_DISK, lambda _, split: workloads.train_command(split.train)),
    "grid_predict_command": _over(
        ON_DISK, lambda case, split: _scoring(case.shape()).predict_command(split.train)
    ),
}
