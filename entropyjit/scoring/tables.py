"""Score any input into one array."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from entropyjit.data.encoding import typed_like
from entropyjit.data.reading import is_path, open_files
from entropyjit.data.sources import as_source
from entropyjit.data.table import Table, as_table
from entropyjit.scoring.predictor import Predictor, Scores
from entropyjit.scoring.streams import score_files
from entropyjit.workers import Workers

Extract = Callable[[Scores], NDArray[Any]]

# A row costs about as much to score as this many cells cost to fit.
_CELLS_PER_ROW = 2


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

        n_batches = -(-n_rows // (predictor.batch_rows * workers.count)) * workers.count
        if n_batches <= 1:
            return score(slice(0, n_rows))
        sample = extract(predictor.no_scores())
        result = np.empty((n_rows, *sample.shape[1:]), sample.dtype)

        def fill(batch: int) -> None:
            rows = slice(n_rows * batch // n_batches, n_rows * (batch + 1) // n_batches)
            result[rows] = score(rows)

        workers.map(fill, range(n_batches))
        return result


def score_input(
    predictor: Predictor, data: Any, extract: Extract, n_jobs: int | None
) -> NDArray[Any]:
    """`extract` turns a batch's scores into its rows of the result."""
    if not is_path(data):
        return _score_table(predictor, as_table(data), extract, n_jobs)
    with Workers(n_jobs) as workers:
        files = open_files(as_source(data))
        parts = score_files(predictor, files, (), lambda _, scores: extract(scores), workers)
        return np.concatenate([extract(predictor.no_scores()), *parts])
