"""Score files batch by batch, reading and scoring at once, in bounded memory."""

import collections
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

import pyarrow as pa

from entropyjit.data.encoding import typed_like
from entropyjit.data.reading import Batch, OpenFile
from entropyjit.errors import InputError
from entropyjit.scoring.predictor import Predictor, Scores
from entropyjit.workers import Task, Workers

Result = TypeVar("Result")

# A read has more to set up than a batch in memory, and becomes a row group of the output.
_BATCHES_PER_READ = 3


def kept_names(file: OpenFile, keep: Sequence[str]) -> list[str]:
    return [file.header.names[file.header.index(name, "to keep")] for name in keep]


def _needed_names(
    predictor: Predictor, file: OpenFile, keep: Sequence[str]
) -> tuple[list[str], list[str]]:
    try:
        return [file.header.names[i] for i in predictor.locate(file.header)], kept_names(file, keep)
    except InputError as error:
        raise InputError(f"{str(file.path)!r}: {error}") from None


def score_files(
    predictor: Predictor,
    files: list[OpenFile],
    keep: Sequence[str],
    finish: Callable[[list[pa.ChunkedArray], Scores], Result],
    workers: Workers,
) -> Iterator[Result]:
    """`finish` takes each batch's kept columns and scores; its results come in input order."""

    def score(batch: Batch, tested: list[str], kept: list[str]) -> Result:
        table = batch.as_table()
        fetched = (table.fetch(table.index(name, "the model needs it")) for name in tested)
        columns = [typed_like(c, f) for c, f in zip(fetched, predictor.features, strict=True)]
        scores = predictor.score_columns(columns, table.n_rows)
        return finish([batch.rows.column(name) for name in kept], scores)

    needs = [_needed_names(predictor, file, keep) for file in files]
    waiting: collections.deque[Task[Result]] = collections.deque()
    for file, (tested, kept) in zip(files, needs, strict=True):
        names = list(dict.fromkeys(tested + kept))
        for batch in file.batches(names, kept, _BATCHES_PER_READ * predictor.batch_rows):
            waiting.append(workers.start(partial(score, batch, tested, kept)))
            while waiting and (waiting[0].done or len(waiting) > workers.count):
                yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()
