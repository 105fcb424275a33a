"""Present the files of a source as one training table, to be read whole or in parts."""

import bisect
import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa

from entropyjit.data.limits import check_size
from entropyjit.data.open_files import Batch, OpenFile, open_files, total_rows
from entropyjit.data.stored_columns import stored_columns
from entropyjit.data.table import Table, as_table
from entropyjit.errors import InputError
from entropyjit.io.arrow_types import decoded, is_text
from entropyjit.io.column_names import Wanted
from entropyjit.io.listing import list_files
from entropyjit.io.sources import Source, as_source


def is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike | Source)


def _untyped_if_empty(part: pa.Table) -> pa.Table:
    """Give all-null columns the null type, since writers pick one that may clash between files."""
    columns = [pa.nulls(len(c)) if c.null_count == len(c) else c for c in part.columns]
    return pa.table(columns, names=part.column_names)


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if getattr(column.type, "ordered", False):
        return column
    column = decoded(column)
    return column.cast(pa.large_string()) if is_text(column.type) else column


def _concatenate(parts: list[pa.Table], source: Source) -> pa.Table:
    if len(parts) == 1:
        return parts[0]
    typed = [_untyped_if_empty(part) for part in parts]
    # One file may store text with a dictionary, and another without.
    for index, name in enumerate(parts[0].column_names):
        if len({part.field(index).type for part in typed} - {pa.null()}) > 1:
            typed = [part.set_column(index, name, _plain(part.column(index))) for part in typed]
    try:
        rows = pa.concat_tables(typed, promote_options="permissive")
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        raise InputError(
            f"The files of {str(source)!r} disagree on a column's type ({error}). "
            "Write them with one schema, or leave the column out with ignore (--ignore)."
        ) from error
    for index, field in enumerate(parts[0].schema):
        if pa.types.is_null(rows.field(index).type):
            rows = rows.set_column(index, field, pa.nulls(len(rows), field.type))
    return rows


def _as_part(fields: dict[str, pa.Field], hidden: frozenset[str], batch: Batch) -> Table:
    """Make a `Table` of a batch, with nulls in the columns that were not read.

    `fields` maps each of the table's column names to its field in the batch's own file.
    """
    rows, read = batch.rows, set(batch.rows.column_names)
    columns = [
        rows[f.name] if f.name in read else pa.nulls(len(rows), f.type) for f in fields.values()
    ]
    return batch.as_table(pa.table(columns, names=list(fields)), hidden)


def _loaded_part(convert: Callable[[Batch], Table], load: Callable[[], Batch]) -> Table:
    return convert(load())


class FileTable:
    """A table made of files with the same columns. The target is looked up before rows are read."""

    def __init__(self, source: Source, y: Any, n_jobs: int | None) -> None:
        self.source, self._files = source, open_files(source, n_jobs)
        header = self.header = self._files[0].header
        for name in source.ignore:
            header.index(name, "to ignore")
        target = header.names[header.index(y, "the target")] if isinstance(y, str) else None
        self._target = target
        self._names = [name for name in header.names if name not in header.hidden or name == target]
        self._own_names = list(map(self._names_in, self._files))
        self.n_rows = total_rows(self._files)

    def _names_in(self, file: OpenFile) -> list[str]:
        first, other = str(self._files[0].path), str(file.path)
        role = f"it is in {first!r} but not in {other!r}"
        own = [file.header.names[file.header.index(name, role)] for name in self._names]
        for name in set(file.header.names) - set(own) - file.header.hidden:
            self.header.index(name, f"it is in {other!r} but not in {first!r}")
        return own

    def whole(self, may_store: bool = False) -> Table:
        """Read all the files into one table. With `may_store`, some columns may stay unread."""
        files, names = self._files, self._names
        features = [name for name in names if name != self._target]
        stored = stored_columns(files, features) if may_store else {}
        n_bytes = sum(file.least_bytes([n for n in names if n not in stored]) for file in files)
        check_size(self.n_rows or 0, len(names) - 1, n_bytes, bool(stored), repr(str(self.source)))

        def read(file: OpenFile, own: list[str]) -> pa.Table:
            if not stored:
                return file.read(Wanted(own)).rename_columns(names)
            held, none = (
                file.read(Wanted([n for n in own if n not in stored])),
                pa.nulls(file.n_rows),
            )
            return pa.table([none if n in stored else held[n] for n in own], names=names)

        parts = list(map(read, files, self._own_names))
        starts = [0, *itertools.accumulate(map(len, parts))]

        def locate(row: int) -> str:
            part = bisect.bisect_right(starts, row) - 1
            return files[part].place(row - starts[part])

        table = files[0].as_table(_concatenate(parts, self.source), locate, self.header.hidden)

        def fetch(index: int) -> Any:
            return stored[names[index]].read() if names[index] in stored else table.fetch(index)

        return replace(table, fetch=fetch, stored=stored)

    def _plans(
        self, floats: Sequence[str] | None
    ) -> Iterator[tuple[OpenFile, list[str], Callable[[Batch], Table]]]:
        """Yield each file, the columns to read, and a function that makes a `Table` of a batch.

        Unless `floats` is None, float columns that it does not name are skipped.
        """
        for file, own in zip(self._files, self._own_names, strict=True):
            fields = dict(zip(self._names, map(file.schema.field, own), strict=True))
            read = [
                f.name
                for f in fields.values()
                if floats is None or f.name in floats or not pa.types.is_floating(f.type)
            ]
            yield file, read or own[:1], partial(_as_part, fields, self.header.hidden)

    def batches(self, size: int, floats: Sequence[str] | None) -> Iterator[Table]:
        for file, names, convert in self._plans(floats):
            yield from map(convert, file.batches(Wanted(names), size))

    def loaders(self, floats: Sequence[str] | None) -> list[Callable[[], Table]]:
        return [
            partial(_loaded_part, convert, load)
            for file, names, convert in self._plans(floats)
            for load in file.loaders(Wanted(names))
        ]


def target_of(data: Any, y: Any) -> Any:
    """Return `y`, or without one the target that a file's format implies, if any."""
    if y is not None or not is_path(data):
        return y
    return OpenFile(list_files(source := as_source(data))[0], source, 1).default_target


def load_table(data: Any, y: Any, n_jobs: int | None, may_store: bool = False) -> Table:
    """Return any input as a `Table` in memory, reading its files if it is a path."""
    return (
        FileTable(as_source(data), y, n_jobs).whole(may_store) if is_path(data) else as_table(data)
    )
