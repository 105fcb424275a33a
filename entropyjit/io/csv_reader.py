"""Read one CSV file as text, whole or in batches. `data/csv_typing.py` infers the types."""

import contextlib
import csv
import io
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from entropyjit.errors import InputError
from entropyjit.io.column_names import LAYOUT_REMEDY, Wanted, pandas_index
from entropyjit.io.csv_header import read_header
from entropyjit.io.csv_rows import RowError, refuse_open_quote, row_chunks
from entropyjit.io.locations import Location
from entropyjit.io.sources import Source, compression_of
from entropyjit.workers import Workers

_MOST_CHUNKS_AT_ONCE = 16
_OFFSET_BYTES = _TYPED_BYTES = 4


class _RaggedRowError(Exception):
    """Holds Arrow's description of a row with too few or too many fields."""


class CsvReader:
    holds_text = True
    n_rows: int | None = None

    def __init__(self, path: Location, options: Source, n_threads: int) -> None:
        self._path, self._n_threads = path, n_threads
        with (
            self._explained(),
            io.TextIOWrapper(self._bytes(), options.encoding, newline="") as text,
        ):
            self._header = read_header(text, path, options)
        self.options = replace(options, separator=self._header.separator)
        self.names = self._header.names
        self.schema = pa.schema(dict.fromkeys(self.names, pa.string()))
        self.hidden = pandas_index(self.schema)

    def is_all_null(self, name: str) -> bool:
        return False

    def least_bytes(self, names: Sequence[str]) -> int:
        """Estimate the columns' size in memory from the first lines, as if all stayed text."""
        size, lines = self._path.size(), self._header.next_lines
        n_rows = size * len(lines) // max(sum(map(len, lines)), 1)
        text_bytes = size * len(names) // len(self.names)
        return text_bytes + n_rows * len(names) * (_OFFSET_BYTES + _TYPED_BYTES)

    def _bytes(self) -> pa.NativeFile:
        return pa.input_stream(self._path.open(), compression=compression_of(self._path.path))

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except RowError as error:
            raise InputError(f"{str(self._path)!r} {error}") from None
        except (pa.ArrowInvalid, UnicodeError, LookupError, OSError, csv.Error) as error:
            undecodable = isinstance(error, UnicodeError | LookupError) or "UTF8" in str(error)
            remedy = (
                "Check that the file is whole." if isinstance(error, OSError) else LAYOUT_REMEDY
            )
            if undecodable:
                remedy = "Set encoding (--encoding), such as 'cp1252' or 'utf-16'."
            raise InputError(
                f"Cannot read {str(self._path)!r} as CSV ({error}). {remedy}"
            ) from error

    def _parse(self, chunk: memoryview, names: Sequence[str]) -> pa.Table:
        ragged = []

        def on_invalid(row: Any) -> str:
            ragged.extend([row] if row.text.strip(" \t,;") else [])
            return "error" if ragged else "skip"

        # Arrow's own threads would spend two thirds more CPU time on the same bytes.
        reading = arrow_csv.ReadOptions(
            column_names=self.names, block_size=len(chunk) + 1, use_threads=False
        )
        parsing = arrow_csv.ParseOptions(
            delimiter=self._header.separator,
            newlines_in_values=True,
            invalid_row_handler=on_invalid,
        )
        conversion = arrow_csv.ConvertOptions(column_types=self.schema, include_columns=names)
        try:
            return arrow_csv.read_csv(pa.py_buffer(chunk), reading, parsing, conversion)
        except pa.ArrowInvalid:
            if not ragged:
                raise
        raise _RaggedRowError(ragged[0])

    def _filled_rows(self, names: Sequence[str], chunk: memoryview) -> tuple[pa.Table, int]:
        """Parse a chunk, and drop and count the rows whose fields are all empty."""
        rows = self._parse(chunk, list(dict.fromkeys([*names, self.names[-1]])))
        if rows and {"\n", "\r"} & set(rows[self.names[-1]][-1].as_py()):
            refuse_open_quote(chunk, self._header.separator)
        if (
            _blank_rows(rows) is None
            or (blank := _blank_rows(self._parse(chunk, self.names))) is None
        ):
            return rows.select(names), 0
        return rows.select(names).filter(pc.invert(blank)), pc.sum(blank).as_py()

    def _chunks(self, wanted: Wanted) -> Iterator[tuple[pa.Table, int]]:
        n_threads, n_rows = min(self._n_threads, _MOST_CHUNKS_AT_ONCE), 0
        with (
            self._explained(),
            pa.transcoding_input_stream(self._bytes(), self.options.encoding, "utf-8") as stream,
            Workers.for_waiting_caller(n_threads) as workers,
        ):
            stream.read(self._header.n_bytes)
            chunks = row_chunks(stream, self._header.separator)
            try:
                for rows, n_blank in workers.in_order(
                    partial(self._filled_rows, wanted.names), chunks
                ):
                    yield rows, n_blank
                    n_rows += len(rows) + n_blank
            except _RaggedRowError as error:
                (row,) = error.args
                raise RowError(
                    f"has {row.actual_columns} cells in data row {n_rows + row.number}, "
                    f"where the header has {row.expected_columns}: {row.text[:80]!r}. "
                    f"Look there for a stray quote. {LAYOUT_REMEDY}"
                ) from None

    def batches(self, wanted: Wanted, size: int) -> Iterator[pa.Table]:
        """Yield a table for each chunk of some megabytes, whatever `size` asks for."""
        n_skipped = 0
        for rows, n_blank in self._chunks(wanted):
            n_skipped += n_blank
            yield rows
        if n_skipped:
            message = (
                f"Skipped {n_skipped:,} row(s) of {str(self._path)!r} whose cells are all empty."
            )
            warnings.warn(message, stacklevel=2)

    def _joined(self, wanted: Wanted, parts: Iterator[pa.Table]) -> pa.Table:
        return pa.concat_tables(list(parts) or [self.schema.empty_table().select(wanted.names)])

    def read(self, wanted: Wanted) -> pa.Table:
        return self._joined(wanted, (rows for rows, _ in self._chunks(wanted)))

    def pieces(self) -> list[tuple[int, None]]:
        """Return the whole file as one piece, since CSV can only be read from its start."""
        return [(0, None)]

    def read_piece(self, wanted: Wanted, piece: object) -> pa.Table:
        return self._joined(wanted, self.batches(wanted, 0))


def _blank_rows(rows: pa.Table) -> pa.ChunkedArray | None:
    """Mark the rows in which every field is empty, or return None if there are none."""
    blank = None
    for column in rows.itercolumns():
        empty = pc.equal(pc.utf8_trim_whitespace(column), "")
        blank = empty if blank is None else pc.and_(blank, empty)
        if not pc.any(blank).as_py():
            return None
    return blank
