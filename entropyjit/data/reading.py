"""Read the files of a source as one table, or as a stream of tables."""

import bisect
import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from entropyjit.data.cells import TextColumn
from entropyjit.data.csv_reader import CsvReader
from entropyjit.data.limits import check_size
from entropyjit.data.parquet_reader import ParquetReader
from entropyjit.data.sources import DataFile, Source, as_source, is_csv, list_files
from entropyjit.data.table import Table, as_table
from entropyjit.errors import InputError
from entropyjit.workers import thread_count


def is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike | Source)


class OpenFile:
    """One file, with its partition keys as further columns of text."""

    def __init__(self, file: DataFile, options: Source, threaded: bool) -> None:
        self.path, self._options = file.path, options
        self._reader: CsvReader | ParquetReader
        if is_csv(file.path):
            self._reader = CsvReader(file.path, options, threaded)
            self._options = self._reader.options
        else:
            self._reader = ParquetReader(file.path, threaded)
        self.pandas_metadata = self._reader.schema.pandas_metadata
        self._keys = {k: v for k, v in file.partition.items() if k not in self._reader.names}
        self.n_rows = self._reader.n_rows
        self.schema = pa.schema([*self._reader.schema, *((k, pa.string()) for k in self._keys)])
        self._text = set(self.schema.names if self._reader.holds_text else self._keys)
        header = self.as_table(self.schema.empty_table(), self.place, frozenset())
        found = (header.find(name) for name in options.ignore)
        ignored = {header.names[index] for index in found if index is not None}
        self.header = replace(header, hidden=self._reader.hidden | ignored)

    def as_table(
        self, rows: pa.Table, locate: Callable[[int], str], hidden: frozenset[str]
    ) -> Table:
        names = rows.column_names

        def fetch(index: int) -> pa.ChunkedArray | TextColumn:
            if names[index] not in self._text:
                return rows.column(index)
            return TextColumn(names[index], rows.column(index), self._options, locate)

        return Table(names, rows.num_rows, fetch, hidden=hidden, from_csv=self._reader.holds_text)

    def is_all_null(self, name: str) -> bool:
        return name not in self._keys and self._reader.is_all_null(name)

    def least_bytes(self, names: Sequence[str]) -> int:
        return self._reader.least_bytes(names)

    def place(self, row: int) -> str:
        return f"data row {row + 1} of {str(self.path)!r}"

    def _stored(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if name not in self._keys]

    def _with_keys(self, rows: pa.Table, names: Sequence[str]) -> pa.Table:
        for key, value in self._keys.items():
            rows = rows.append_column(key, pa.repeat(pa.scalar(value, pa.string()), len(rows)))
        return rows.select(names)

    def read(self, names: Sequence[str]) -> pa.Table:
        return self._with_keys(self._reader.read(self._stored(names)), names)

    def batches(
        self, names: Sequence[str], verbatim: Sequence[str], size: int
    ) -> Iterator["Batch"]:
        start = 0
        for rows in self._reader.batches(self._stored(names), verbatim, size):
            yield Batch(self, self._with_keys(rows, names), start)
            start += len(rows)


@dataclass(frozen=True)
class Batch:
    file: OpenFile
    rows: pa.Table
    start: int

    def as_table(self) -> Table:
        return self.file.as_table(
            self.rows, lambda row: self.file.place(self.start + row), frozenset()
        )


def open_files(source: Source, n_jobs: int | None) -> list[OpenFile]:
    """Arrow reads on its own pool of threads, unless `n_jobs` asks for one."""
    threaded = thread_count(n_jobs) > 1
    return [OpenFile(file, source, threaded) for file in list_files(source)]


def _untyped_if_empty(part: pa.Table) -> pa.Table:
    """Writers give a column of nulls any type, which must not clash with its type elsewhere."""
    columns = [pa.nulls(len(c)) if c.null_count == len(c) else c for c in part.columns]
    return pa.table(columns, names=part.column_names)


def _concatenate(parts: list[pa.Table], source: Source) -> pa.Table:
    if len(parts) == 1:
        return parts[0]
    typed = [_untyped_if_empty(part) for part in parts]
    try:
        rows = pa.concat_tables(typed, promote_options="permissive")
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        raise InputError(
            f"The files of {source.path!r} disagree on a column's type ({error}). "
            "Write them with one schema, or leave the column out with ignore (--ignore)."
        ) from error
    for index, field in enumerate(parts[0].schema):
        if pa.types.is_null(rows.field(index).type):
            rows = rows.set_column(index, field, pa.nulls(len(rows), field.type))
    return rows


def _read_source(source: Source, target: str | None, n_jobs: int | None) -> Table:
    files = open_files(source, n_jobs)
    first = files[0]
    for name in source.ignore:
        first.header.index(name, "to ignore")
    hidden = first.header.hidden
    target = (
        None if target is None else first.header.names[first.header.index(target, "the target")]
    )
    names = [name for name in first.header.names if name not in hidden or name == target]
    n_rows = sum(file.n_rows or 0 for file in files)
    check_size(n_rows, len(names) - 1, sum(file.least_bytes(names) for file in files))
    parts = []
    for file in files:
        role = f"it is in {str(first.path)!r} but not in {str(file.path)!r}"
        own = [file.header.names[file.header.index(name, role)] for name in names]
        for name in set(file.header.names) - set(own) - file.header.hidden:
            first.header.index(name, f"it is in {str(file.path)!r} but not in {str(first.path)!r}")
        parts.append(file.read(own).rename_columns(names))
    starts = [0, *itertools.accumulate(map(len, parts))]

    def locate(row: int) -> str:
        part = bisect.bisect_right(starts, row) - 1
        return files[part].place(row - starts[part])

    return first.as_table(_concatenate(parts, source), locate, hidden)


def load_table(data: Any, y: Any, n_jobs: int | None) -> Table:
    """Any input as a table in memory. A column that `y` names is looked for before any is read."""
    if not is_path(data):
        return as_table(data)
    return _read_source(as_source(data), y if isinstance(y, str) else None, n_jobs)
