"""Read each file of a source, whole or in batches."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pyarrow as pa

from entropyjit.data.csv_typing import TextColumn
from entropyjit.data.table import Table
from entropyjit.io.column_names import Wanted
from entropyjit.io.csv_reader import CsvReader
from entropyjit.io.listing import DataFile, list_files
from entropyjit.io.parquet_reader import ParquetReader
from entropyjit.io.reader import Reader
from entropyjit.io.sources import Source, is_csv
from entropyjit.workers import thread_count

# Counting the cores imports joblib, which would add a fifth to a command on a small file.
_LEAST_SHARED_BYTES = 1 << 17


class OpenFile:
    """A CSV or Parquet file, whose `key=value` folder names appear as further text columns."""

    def __init__(self, file: DataFile, options: Source, n_threads: int) -> None:
        self.path, self._options, self._given = file.location, options, (file, options)
        self.n_threads = n_threads
        self._reader: Reader
        if is_csv(self.path.path):
            self._reader = csv_reader = CsvReader(self.path, options, n_threads)
            self._options = csv_reader.options
        else:
            self._reader = ParquetReader(self.path, n_threads)
        self.pandas_metadata = self._reader.schema.pandas_metadata
        self._keys = {k: v for k, v in file.partition.items() if k not in self._reader.names}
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
            is_typed = not self._reader.holds_text and names[index] not in self._keys
            if is_typed:
                return column
            return TextColumn(names[index], column, self._options, locate)

        return Table(names, rows.num_rows, fetch, hidden=hidden, from_csv=self._reader.holds_text)

    def is_all_null(self, name: str) -> bool:
        return name not in self._keys and self._reader.is_all_null(name)

    def least_bytes(self, names: Sequence[str]) -> int:
        return self._reader.least_bytes(names)

    def place(self, row: int) -> str:
        return f"data row {row + 1} of {str(self.path)!r}"

    def _stored(self, wanted: Wanted) -> Wanted:
        return wanted._replace(names=[name for name in wanted.names if name not in self._keys])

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
