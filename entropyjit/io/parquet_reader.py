"""Read one Parquet file, whole or in batches."""

import contextlib
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from entropyjit.errors import InputError
from entropyjit.io.arrow_types import is_quantity, is_text
from entropyjit.io.column_names import Wanted, pandas_index
from entropyjit.io.locations import Location
from entropyjit.io.reader import Reader
from entropyjit.io.sources import format_suffix

_BUFFER_BYTES = 1 << 16
_REMOTE_BUFFER_BYTES = 1 << 22
# Before version 20, Arrow's buffered reads fail on files with tiny pages.
if pa.cpp_version_info.major < 20:
    _BUFFER_BYTES = _REMOTE_BUFFER_BYTES = 0
_LEAST_PIECE_ROWS = 100_000
_ELEMENTS_PER_READ = 10_000_000
_LEAST_ROWS_PER_READ = 1000
_LARGEST_DICTIONARY_BYTES, _INDEX_BYTES = 1 << 21, 4
# A batch of long text has fewer rows, so that it takes about this many bytes of it.
_SHORT_TEXT_BYTES, _TEXT_BYTES_PER_BATCH = 64, 1 << 21


def _is_long_text(chunk: pq.ColumnChunkMetaData) -> bool:
    """Return whether a chunk holds its text itself, since it is too large for mere indices."""
    size = chunk.total_uncompressed_size
    return bool(size > _LARGEST_DICTIONARY_BYTES + _INDEX_BYTES * chunk.num_values)


class ParquetReader(Reader):
    def __init__(self, path: Location, n_threads: int) -> None:
        self._path, self._threaded = path, n_threads > 1
        with self._explained(), path.open() as stream, pq.ParquetFile(stream) as file:
            self._metadata, self.schema = file.metadata, file.schema_arrow
        # Spark's timestamps are microseconds, and its years 1 and 9999 overflow nanoseconds.
        self._int96_unit = "ns" if b"ARROW:schema" in (self._metadata.metadata or {}) else "us"
        if self._int96_unit != "ns":
            with self._explained(), self._open(Wanted(())) as file:
                self.schema = file.schema_arrow
        self.hidden = pandas_index(self.schema)
        self.n_rows = self._metadata.num_rows

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError) as error:
            path, suffix = str(self._path), format_suffix(self._path.path)
            with self._path.open() as stream:
                is_parquet = stream.read(3) == b"PAR" or suffix in (".parquet", ".parq", ".pq")
            raise InputError(
                f"Cannot read {path!r} as Parquet ({error}). Check that the file is whole."
                if is_parquet
                else f"{path!r} is in an unknown format{f' ({suffix})' * bool(suffix)}. Save it "
                "as Parquet, CSV or ARFF. The name of a CSV file must end in .csv, .tsv or .txt."
            ) from error

    def _chunks(self, names: Sequence[str]) -> Iterator[pq.ColumnChunkMetaData]:
        leaves = self._metadata.schema
        wanted = set(names)
        places = [i for i in range(len(leaves)) if leaves.column(i).path in wanted] if names else []
        for group in map(self._metadata.row_group, range(self._metadata.num_row_groups)):
            yield from map(group.column, places)

    def is_all_null(self, name: str) -> bool:
        """Return whether the file's statistics show a column to be entirely null."""
        known = [chunk.statistics for chunk in self._chunks([name]) if chunk.statistics]
        return bool(sum(statistics.null_count or 0 for statistics in known) == self.n_rows)

    def least_bytes(self, names: Sequence[str]) -> int:
        """Return a lower bound on the columns' size in memory. Text counts as an index per row."""
        wanted = set(names)
        types = [field.type for field in self.schema if field.name in wanted]
        bits = sum(
            kind.bit_width if pa.types.is_primitive(kind) and kind != pa.null() else 32
            for kind in types
        )
        return int(self._metadata.num_rows * bits // 8)

    def _open(self, wanted: Wanted) -> pq.ParquetFile:
        names, verbatim, _ = wanted
        # Text is usually stored with a dictionary, and reading it as one avoids hashing.
        text = [n for n in names if n not in verbatim and is_text(self.schema.field(n).type)]
        # Arrow cannot do so for delta encoding, and for unique text its dictionary never resets.
        plain = {
            chunk.path_in_schema
            for chunk in self._chunks(text)
            if "DELTA" in "".join(chunk.encodings) or _is_long_text(chunk)
        }
        return pq.ParquetFile(
            str(self._path.path),
            filesystem=self._path.system or fs.LocalFileSystem(),
            metadata=self._metadata,
            read_dictionary=[name for name in text if name not in plain],
            coerce_int96_timestamp_unit=self._int96_unit,
            pre_buffer=False,
            buffer_size=_REMOTE_BUFFER_BYTES if self._path.system else _BUFFER_BYTES,
            page_checksum_verification=True,
        )

    def read(self, wanted: Wanted) -> pa.Table:
        names = wanted.names
        with self._explained(), self._open(wanted) as file:
            # A large file is read in batches, because Ctrl-C cannot interrupt a single read.
            size = max(_ELEMENTS_PER_READ // max(len(names), 1), _LEAST_ROWS_PER_READ)
            if self._metadata.num_rows <= size:
                return file.read(names, use_threads=self._threaded)
            return pa.Table.from_batches(
                file.iter_batches(size, columns=names, use_threads=self._threaded)
            )

    def pieces(self) -> list[tuple[int, list[int]]]:
        """Divide the row groups into runs that are worth a task, each paired with its first row."""
        pieces: list[tuple[int, list[int]]] = []
        start = 0
        for group in range(self._metadata.num_row_groups):
            if not pieces or start - pieces[-1][0] >= _LEAST_PIECE_ROWS:
                pieces.append((start, []))
            pieces[-1][1].append(group)
            start += self._metadata.row_group(group).num_rows
        return pieces

    def read_piece(self, wanted: Wanted, piece: object) -> pa.Table:
        with self._explained(), self._open(wanted) as file:
            return file.read_row_groups(piece, wanted.names, use_threads=self._threaded)

    def batches(self, wanted: Wanted, size: int) -> Iterator[pa.Table]:
        text = [name for name in wanted.names if not is_quantity(self.schema.field(name).type)]
        text_bytes = sum(c.total_uncompressed_size for c in self._chunks(text) if _is_long_text(c))
        if text_bytes > _SHORT_TEXT_BYTES * self._metadata.num_rows:
            size = min(size, _TEXT_BYTES_PER_BATCH * self._metadata.num_rows // text_bytes + 1)
        with self._explained(), self._open(wanted) as file:
            for batch in file.iter_batches(size, columns=wanted.names, use_threads=self._threaded):
                yield pa.Table.from_batches([batch])
