"""Read each file of a source, whole or in batches."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import pyarrow as pa

from entropyjit.data.csv_typing import Origin, TextColumn
from entropyjit.data.feature import Notation
from entropyjit.data.number_text import proven_mark
from entropyjit.data.table import Table
from entropyjit.io.arff_reader import ArffReader
from entropyjit.io.c45_reader import C45Reader
from entropyjit.io.column_names import Wanted
from entropyjit.io.csv_reader import CsvReader
from entropyjit.io.listing import DataFile, list_files
from entropyjit.io.locations import Location
from entropyjit.io.parquet_reader import ParquetReader
from entropyjit.io.reader import Reader
from entropyjit.io.sources import Format, Source, format_of
from entropyjit.workers import thread_count

# Counting the cores imports joblib, which would add a fifth to a command on a small file.
_LEAST_SHARED_BYTES = 1 << 17
_SAMPLED_ROWS = 1000


def _reader_of(path: Location, options: Source, n_threads: int) -> Reader:
    match format_of(path.path):
        case Format.PARQUET:
            return ParquetReader(path, n_threads)
        case Format.ARFF:
            return ArffReader(path, options.encoding)
        case Format.C45 if reader := C45Reader.of(path, options.encoding):
            return reader
    return CsvReader(path, options, n_threads)


class OpenFile:
    """A file of any format, whose `key=value` folder names appear as further text columns."""

    def __init__(self, file: DataFile, options: Source, n_threads: int) -> None:
        self.path, self.n_threads, self._given = file.location, n_threads, (file, options)
        self._reader = reader = _reader_of(self.path, options, n_threads)
        self.default_target, self.layout = reader.default_target, reader.layout
        self._origin = Origin(
            Notation(options.null_markers, options.decimal, options.date_format),
            reader.separator,
            self._whole_column,
            lambda: self._proven_mark,
        )
        self.pandas_metadata = self._reader.schema.pandas_metadata
        self._keys = {k: v for k, v in file.partition.items() if k not in reader.schema.names}
        self.n_rows = self._reader.n_rows
        self.schema = pa.schema([*self._reader.schema, *((k, pa.string()) for k in self._keys)])
        header = self.as_table(pa.Table.from_batches([], self.schema), self.place, frozenset())
        found = (header.find(name) for name in options.ignore)
        ignored = {header.names[index] for index in found if index is not None}
        self.header = replace(header, hidden=self._reader.hidden | ignored)

    def as_table(
        self, rows: pa.Table, locate: Callable[[int], str], hidden: frozenset[str]
    ) -> Table:
        names = rows.column_names

        def fetch(index: int) -> pa.ChunkedArray | TextColumn:
            column = rows.column(index)
            is_key = names[index] in self._keys
            if not (is_key or self._reader.holds_text) or column.type == pa.float64():
                return column
            return TextColumn(names[index], column, self._origin, locate, holds_codes=is_key)

        return Table(names, len(rows), fetch, self._reader.named, hidden, self._reader.holds_text)

    def _whole_column(self, name: str) -> Iterator[pa.ChunkedArray]:
        if name not in self._keys:
            own = self.header.names[self.header.index(name, "a feature")]
            yield from (rows[own] for rows in self._reader.batches(Wanted([own]), _SAMPLED_ROWS))

    @cached_property
    def _proven_mark(self) -> str | None:
        if self._reader.holds_text:
            for rows in self._reader.batches(Wanted(self._reader.schema.names), _SAMPLED_ROWS):
                return proven_mark(rows[:_SAMPLED_ROWS])
        return None

    def is_all_null(self, name: str) -> bool:
        return name not in self._keys and self._reader.is_all_null(name)

    def least_bytes(self, names: Sequence[str]) -> int:
        return self._reader.least_bytes(names)

    def place(self, row: int) -> str:
        return f"data row {row + 1} of {str(self.path)!r}"

    def _stored(self, wanted: Wanted) -> Wanted:
        return Wanted(*([name for name in names if name not in self._keys] for names in wanted))

    def _with_keys(self, rows: pa.Table, wanted: Wanted) -> pa.Table:
        for key, value in self._keys.items():
            rows = rows.append_column(key, pa.repeat(pa.scalar(value, pa.string()), len(rows)))
        return rows.select(wanted.names)

    def read(self, wanted: Wanted) -> pa.Table:
        return self._with_keys(self._reader.read(self._stored(wanted)), wanted)

    def batches(self, wanted: Wanted, size: int) -> Iterator["Batch"]:
        start = 0
        for rows in self._reader.batches(self._stored(wanted), size):
            yield Batch(self, self._with_keys(rows, wanted), start)
            start += len(rows)

    def read_piece(self, wanted: Wanted, piece: tuple[int, Any]) -> "Batch":
        rows = self._reader.read_piece(self._stored(wanted), piece[1])
        return Batch(self, self._with_keys(rows, wanted), piece[0])

    def loaders(self, wanted: Wanted) -> list[Callable[[], "Batch"]]:
        """Return a picklable function for each piece of the file, which reads it in any process."""
        file, options = self._given
        file = replace(file, location=file.location.absolute())
        return [partial(_read_piece, file, options, wanted, own) for own in self._reader.pieces()]


@dataclass(frozen=True)
class Batch:
    file: OpenFile
    rows: pa.Table
    start: int

    def as_table(self, rows: pa.Table | None = None, hidden: frozenset[str] = frozenset()) -> Table:
        """Wrap the batch as a `Table`. `rows`, if given, has the same rows with other columns."""
        own = self.rows if rows is None else rows
        return self.file.as_table(own, lambda row: self.file.place(self.start + row), hidden)


def _read_piece(file: DataFile, options: Source, wanted: Wanted, piece: tuple[int, Any]) -> Batch:
    return OpenFile(file, options, 1).read_piece(wanted, piece)


def total_rows(files: list[OpenFile]) -> int | None:
    """Return the row count from the files' metadata, or None if they have none, as with CSV."""
    counts = [file.n_rows for file in files if file.n_rows is not None]
    return sum(counts) if counts else None


def open_files(source: Source, n_jobs: int | None) -> list[OpenFile]:
    files = list_files(source)
    n_threads = thread_count(
        n_jobs, len(files) > 1 or files[0].location.size() >= _LEAST_SHARED_BYTES
    )
    return [OpenFile(file, source, n_threads) for file in files]
