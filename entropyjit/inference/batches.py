"""Score any input batch by batch, or into one array."""

import itertools
import warnings
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from entropyjit.data.column_types import all_typed_like
from entropyjit.data.file_table import is_path
from entropyjit.data.small_tables import small_matrix
from entropyjit.data.table import Table, as_table
from entropyjit.data.values import Column
from entropyjit.errors import NewValuesWarning, describe_new_values
from entropyjit.inference.predictor import Predictor
from entropyjit.inference.runs import Run
from entropyjit.inference.streams import Pass
from entropyjit.inference.traversal import Scores
from entropyjit.workers import Workers

Result = TypeVar("Result")

_LEAST_CHUNK_ROWS = 1 << 14

# An output is a `Predictor` method that turns scores into result rows, optionally in `out`.
Output: TypeAlias = Callable[..., NDArray[Any]]
OUTPUTS: dict[str, Output] = {
    "prediction": Predictor.predictions,
    "probabilities": Predictor.probabilities,
    "log_probabilities": Predictor.log_probabilities,
    "leaf": Predictor.nodes,
}


def _batches(n_rows: int, columns: list[Any], size: int, n_threads: int) -> list[slice]:
    """Divide the rows evenly among threads, within large Arrow chunks to avoid joining them."""
    lengths = [len(chunk) for chunk in getattr(next(iter(columns), None), "chunks", ())]
    if not 1 < len(lengths) <= n_rows // _LEAST_CHUNK_ROWS:
        lengths = [n_rows]
    edges = [0]
    for length in filter(None, lengths):
        multiple = -(-n_threads // len(lengths))
        start, count = edges[-1], -(-length // (size * multiple)) * multiple
        edges += [start + length * (i + 1) // count for i in range(count)]
    return [slice(*pair) for pair in itertools.pairwise(edges)]


def _scorer(
    predictor: Predictor, table: Table, workers: Workers, trace: bool = False
) -> tuple[Callable[[slice], Scores], list[slice]]:
    """Return a function that scores a slice of rows, and the slices to call it on."""
    places = predictor.locate(table)
    matrix = table.matrix if predictor.takes_matrix and not trace else None
    columns = [] if matrix is not None else workers.map(table.fetch, places)

    def score(rows: slice) -> Scores:
        if matrix is not None:
            return predictor.score_matrix(matrix[rows], tuple(places))
        parts = all_typed_like((column[rows] for column in columns), predictor.features)
        return predictor.score_columns(parts, rows.stop - rows.start, trace)

    return score, _batches(table.n_rows, columns, predictor.batch_rows, workers.count) or [
        slice(0, 0)
    ]


def score_batches(
    predictor: Predictor,
    data: Any,
    extract: Callable[[Scores], Result],
    n_jobs: int | None,
    trace: bool = False,
) -> list[Result]:
    """Score the data, and return `extract` of each batch in order. There is at least one batch."""
    if not is_path(data):
        table = as_table(data)
        with Workers(n_jobs, table.n_rows * predictor.n_members) as workers:
            score, batches = _scorer(predictor, table, workers, trace)
            return workers.map(lambda rows: extract(score(rows)), batches)

    def work(columns: list[Column], _: object, n_rows: int) -> Result:
        return extract(predictor.score_columns(columns, n_rows, trace))

    job = Pass(predictor.features, predictor.locate, (), predictor.batch_rows, work)
    return [*Run(None, data, n_jobs).results(job)] or [extract(predictor.no_scores())]


def score_input(
    predictor: Predictor, data: Any, output: Output, n_jobs: int | None
) -> NDArray[Any]:
    """Score a table or files, and return the chosen output as one array."""
    if predictor.takes_matrix and (small := small_matrix(data)):
        matrix, header = small
        return output(
            predictor, predictor.score_matrix(matrix, predictor.locate.in_small(header, data))
        )
    if (scores := predictor.score_records(data)) is not None:
        return output(predictor, scores)

    def extract(scores: Scores, out: Any = None) -> tuple[NDArray[Any], Mapping[str, int]]:
        return output(predictor, scores, out), scores.new_values

    if is_path(data):
        parts = score_batches(predictor, data, extract, n_jobs)
        result = np.concatenate([values for values, _ in parts])
    else:
        table = as_table(data)
        with Workers(n_jobs, table.n_rows * predictor.n_members) as workers:
            score, batches = _scorer(predictor, table, workers)
            sample = output(predictor, predictor.no_scores())
            result = np.empty((table.n_rows, *sample.shape[1:]), sample.dtype)
            parts = workers.map(lambda rows: extract(score(rows), result[rows]), batches)
    if counts := sum((Counter(new) for _, new in parts if new), Counter[str]()):
        warnings.warn(" ".join(describe_new_values(counts)), NewValuesWarning, stacklevel=4)
    return result
