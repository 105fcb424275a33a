"""Work through files batch by batch, reading and computing at once, in bounded memory."""

from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Generic, TypeVar

import pyarrow as pa

from entropyjit import cluster
from entropyjit.data.column_types import all_typed_like
from entropyjit.data.csv_typing import NULL_SPELLINGS
from entropyjit.data.feature import Feature, Kind
from entropyjit.data.float_widths import DOUBLE_BITS, float_bits
from entropyjit.data.open_files import Batch, OpenFile
from entropyjit.data.table import Table
from entropyjit.data.values import Column
from entropyjit.errors import InputError
from entropyjit.io.arrow_types import is_number, is_text, promoted_type
from entropyjit.io.column_names import Wanted
from entropyjit.workers import Workers

Result = TypeVar("Result")

# A read from a file has more overhead than a batch in memory, so it takes more rows.
_BATCHES_PER_READ = 3


@dataclass(frozen=True)
class Pass(Generic[Result]):
    """A job to run on every batch of some files.

    `work` takes a batch's columns for `features`, its kept columns and its number of rows.
    """

    features: Sequence[Feature]
    locate: Callable[[Table], list[int]]
    keep: Sequence[str]
    batch_rows: int
    work: Callable[[list[Column], list[pa.ChunkedArray], int], Result]


def _kept_names(file: OpenFile, keep: Sequence[str]) -> list[str]:
    role = f"to keep, in {str(file.path)!r}"
    return [file.header.names[file.header.index(name, role)] for name in keep]


def _common_type(name: str, columns: list[tuple[OpenFile, str]]) -> pa.DataType:
    types = [file.schema.field(own).type for file, own in columns]
    if len(set(types)) > 1:
        filled = [
            kind
            for kind, (file, own) in zip(types, columns, strict=True)
            if not file.is_all_null(own)
        ]
        types = filled or types[:1]
    if len(set(types)) > 1:
        types = [kind.value_type if pa.types.is_dictionary(kind) else kind for kind in types]
        types = [pa.large_string() if is_text(kind) else kind for kind in types]
    try:
        return promoted_type(name, types)
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        raise InputError(f"The files disagree on a column ({error}). Take them apart.") from error


def kept_fields(files: list[OpenFile], keep: Sequence[str]) -> list[pa.Field]:
    """Return the fields of the kept columns, in types that hold the values of every file."""
    by_column = zip(*(_kept_names(file, keep) for file in files), strict=True)
    return [
        pa.field(name, _common_type(name, list(zip(files, own, strict=True))))
        for name, own in zip(keep, by_column, strict=True)
    ]


def _located_names(job: Pass[Result], file: OpenFile) -> list[str]:
    try:
        return [file.header.names[index] for index in job.locate(file.header)]
    except InputError as error:
        raise InputError(f"{str(file.path)!r}: {error}") from None


def _takes_doubles(feature: Feature) -> bool:
    """Return whether a CSV parser's doubles mean what this feature's own parsing of text would."""
    is_plain = feature.kind is Kind.NUMBER and is_number(feature.type) and not feature.wide
    has_own_markers = not set(feature.notation.null_markers or ()) <= NULL_SPELLINGS
    return is_plain and float_bits(feature.type) == DOUBLE_BITS and not has_own_markers


def _work_on(
    job: Pass[Result], item: tuple[Callable[[], Batch], list[str], list[str]]
) -> tuple[int, Result]:
    load, located, kept = item
    batch = load()
    table = batch.as_table()
    fetched = (table.fetch(table.index(name, "the model needs it")) for name in located)
    columns = all_typed_like(fetched, job.features)
    return table.n_rows, job.work(columns, [batch.rows.column(name) for name in kept], table.n_rows)


def run_pass(
    job: Pass[Result], files: list[OpenFile], scheduler: str | None
) -> Generator[tuple[int, Result]]:
    """Yield each batch's row count and result in order, after checking every file's columns."""

    def loaders(
        file: OpenFile, located: list[str], kept: list[str]
    ) -> Iterable[Callable[[], Batch]]:
        wanted = Wanted(list(dict.fromkeys(located + kept)), kept)
        if scheduler is not None:
            return file.loaders(wanted)
        pairs = zip(located, job.features, strict=True)
        doubles = [name for name, feature in pairs if _takes_doubles(feature) and name not in kept]
        wanted = wanted._replace(doubles=doubles)
        batches = file.batches(wanted, _BATCHES_PER_READ * job.batch_rows)
        return (partial(replace, batch) for batch in batches)

    needs = [(file, _located_names(job, file), _kept_names(file, job.keep)) for file in files]
    items = ((load, *need[1:]) for need in needs for load in loaders(*need))
    if scheduler is None:
        with Workers(files[0].n_threads) as workers:
            yield from workers.in_order(partial(_work_on, job), items)
    else:
        with cluster.connected(scheduler) as client:
            yield from cluster.in_order(client, partial(_work_on, job), items)
