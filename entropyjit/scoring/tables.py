"""Score any input into one array."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from entropyjit.data.cells import typed_like
from entropyjit.data.reading import is_path, open_files
from entropyjit.data.sources import as_source
from entropyjit.data.table import Table, as_table
from entropyjit.data.values import Column
from entropyjit.scoring.descent import Scores
from entropyjit.scoring.predictor import Predictor
from entropyjit.scoring.streams import Pass, run_pass
from entropyjit.workers import Workers

Extract = Callable[[Scores], NDArray[Any]]

# A row costs about as much to score as this many cells cost to fit.
_CELLS_PER_ROW = 2
_LEAST_CHUNK_ROWS = 1 << 14


def _batches(n_rows: int, columns: list[Any], size: int, n_threads: int) -> list[slice]:
    """Even batches for the threads, or else within Arrow's chunks, which saves joining those."""
    lengths = [len(chunk) for chunk in getattr(next(iter(columns), None), "chunks", ())]
    if not 1 < len(lengths) <= n_rows // _LEAST_CHUNK_ROWS:
        lengths = [n_rows]
    edges = [0]
    for length in filter(None, lengths):
        multiple = -(-n_threads // len(lengths))
        start, count = edges[-1], -(-length // (size * multiple)) * multiple
        edges += [start + length * (i + 1) // count for i in range(count)]
    return [slice(*pair) for pair in itertools.pairwise(edges)]


def _score_table(
    predictor: Predictor, table: Table, extract: Extract, n_jobs: int | None
) -> NDArray[Any]:
    places, n_rows = predictor.locate(table), table.n_rows
    matrix = table.matrix if predictor.reads_in_place(table) else None
    with Workers(n_jobs, n_rows * _CELLS_PER_ROW) as workers:
        columns = [] if matrix is not None else workers.map(table.fetch, places)

        def score(rows: slice) -> NDArray[Any]:
            if matrix is not None:
                return extract(predictor.score_matrix(matrix[rows], places))
            parts = [
                typed_like(c[rows], f) for c, f in zip(columns, predictor.features, strict=True)
            ]
            return extract(predictor.score_columns(parts, rows.stop - rows.start))

        batches = _batches(n_rows, columns, predictor.batch_rows, workers.count)
        if len(batches) <= 1:
            return score(slice(0, n_rows))
        sample = extract(predictor.no_scores())
        result = np.empty((n_rows, *sample.shape[1:]), sample.dtype)

        def fill(rows: slice) -> None:
            result[rows] = score(rows)

        workers.map(fill, batches)
        return result


def score_input(
    predictor: Predictor, data: Any, extract: Extract, n_jobs: int | None
) -> NDArray[Any]:
    """`extract` turns a batch's scores into its rows of the result."""
    if not is_path(data):
        return _score_table(predictor, as_table(data), extract, n_jobs)

    def work(columns: list[Column], _: object, n_rows: int) -> NDArray[Any]:
        return extract(predictor.score_columns(columns, n_rows))

    with Workers(n_jobs) as workers:
        files = open_files(as_source(data), n_jobs)
        parts = run_pass(
            Pass(predictor.features, predictor.locate, (), predictor.batch_rows, work),
            files,
            workers,
        )
        return np.concatenate([extract(predictor.no_scores()), *parts])
