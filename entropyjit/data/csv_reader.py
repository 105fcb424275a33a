"""Read one CSV file, whole or in batches.

Chunks of whole lines are parsed side by side. Should a chunk end inside quotes, or a row be faulty,
Arrow's own stream reads the rest, which is slower but knows where each row starts.
"""

import collections
import contextlib
import csv
import io
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from entropyjit.data.cells import NULL_SPELLINGS
from entropyjit.data.csv_header import read_header
from entropyjit.data.sources import Source, compression_of
from entropyjit.data.table import LAYOUT_REMEDY, Wanted, pandas_index
from entropyjit.errors import InputError
from entropyjit.locations import Location
from entropyjit.workers import Workers

_LONGEST_ROW_BYTES = 4 << 20
_CHUNK_BYTES, _BLOCKS_PER_CHUNK = 4 << 20, 8
_MOST_CHUNKS_AT_ONCE = 16
_TAIL_BYTES = 1 << 18
_PEEKED_LINES = 4
_DECIMALS = re.compile(r"(?:[-+0-9.eE ]++|NA)*")
_OFFSET_BYTES = _TYPED_BYTES = 4

# A batch without its blank rows, and how many those were.
_Filled: TypeAlias = tuple[pa.Table, int]


class CsvReader:
    """Unless they are plain decimals, cells are read as text, and `cells` gives them types."""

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
        """Estimated from the first lines, as if every cell stayed text."""
        size, lines = self._path.size(), self._header.next_lines
        n_rows = size * len(lines) // max(sum(map(len, lines)), 1)
        text_bytes = size * len(names) // len(self.names)
        return text_bytes + n_rows * len(names) * (_OFFSET_BYTES + _TYPED_BYTES)

    def _bytes(self) -> pa.NativeFile:
        return pa.input_stream(self._path.open(), compression=compression_of(self._path.path))

    def _utf8(self) -> pa.NativeFile:
        return pa.transcoding_input_stream(self._bytes(), self.options.encoding, "utf-8")

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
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

    def _decimal_columns(self, wanted: Wanted) -> list[str]:
        """Those that begin with decimal fractions. Arrow parses them faster while it reads."""
        decimal, separator = self.options.decimal, self._header.separator
        if decimal == "," or (decimal, separator) == (None, ";"):
            return []
        rows = [line.rstrip().split(separator) for line in self._header.next_lines[:_PEEKED_LINES]]
        columns = zip(*(row for row in rows if len(row) == len(self.names)), strict=True)
        allowed = set(wanted.numbers) - set(wanted.verbatim)
        return [
            name
            for name, cells in zip(self.names, map(" ".join, columns), strict=False)
            if name in allowed and "." in cells and _DECIMALS.fullmatch(cells)
        ]

    def _conversion(self, names: Sequence[str], floats: Sequence[str]) -> Any:
        return arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()) | dict.fromkeys(floats, pa.float64()),
            null_values=[*NULL_SPELLINGS, "", *self.options.null_markers],
            include_columns=names,
        )

    def _layout(self, has_header: bool, block_bytes: int) -> tuple[Any, Any]:
        return arrow_csv.ReadOptions(
            column_names=self.names,
            skip_rows=self._header.n_lines * has_header,
            block_size=block_bytes,
            use_threads=False,  # They would spend two thirds more on the same bytes.
        ), arrow_csv.ParseOptions(
            delimiter=self._header.separator,
            newlines_in_values=True,
            invalid_row_handler=lambda row: "error" if row.text.strip(" \t,;") else "skip",
        )

    def _chunks(self) -> Iterator[pa.Buffer]:
        """In Arrow's memory, which unlike Python's is not mapped afresh for each."""
        with self._utf8() as stream:
            rest = b""
            while True:
                room = memoryview(pa.allocate_buffer(len(rest) + _CHUNK_BYTES)).cast("B")
                room[: len(rest)] = rest
                if not (n_read := stream.readinto(room[len(rest) :])):
                    break
                chunk = room[: len(rest) + n_read]
                rest = _unfinished_row(chunk)
                yield pa.py_buffer(chunk[: len(chunk) - len(rest)])
            if rest:
                yield pa.py_buffer(rest)

    def _parse(self, conversion: Any, numbered: tuple[int, pa.Buffer]) -> _Filled:
        index, chunk = numbered
        layout, rows = self._layout(index == 0, _CHUNK_BYTES // _BLOCKS_PER_CHUNK), None
        with contextlib.suppress(pa.ArrowInvalid):
            rows = arrow_csv.read_csv(chunk, *layout, conversion)
        # Only the text of every cell can tell a blank row from one of null markers.
        if needs_text := rows is None or _blank_rows(rows) is not None:
            rows = arrow_csv.read_csv(chunk, *layout, self._conversion(self.names, ()))
        if (cell := _spans_lines(rows)) and chunk[-1] == cell[-1].encode()[-1]:
            raise pa.ArrowInvalid("the chunk may end inside quotes")
        return _without_blank_rows(rows) if needs_text else (rows, 0)

    def _by_chunks(self, wanted: Wanted) -> Iterator[_Filled]:
        needed = {*wanted.names, self.names[-1]}
        names = [name for name in self.names if name in needed]
        parse = partial(self._parse, self._conversion(names, self._decimal_columns(wanted)))
        with Workers.for_waiting_caller(min(self._n_threads, _MOST_CHUNKS_AT_ONCE)) as workers:
            yield from workers.in_order(parse, enumerate(self._chunks()))

    def _by_stream(self) -> Iterator[pa.Table]:
        layout, last_rows = self._layout(True, _LONGEST_ROW_BYTES), None
        with self._utf8() as stream:
            for batch in arrow_csv.open_csv(stream, *layout, self._conversion(self.names, ())):
                yield (rows := pa.Table.from_batches([batch]))
                last_rows = rows or last_rows
        if cell := _spans_lines(last_rows):
            self._check_last_quote(cell)

    def _check_last_quote(self, last_cell: str) -> None:
        """Arrow takes all that follows an unclosed quote for one last cell."""
        with io.TextIOWrapper(self._bytes(), self.options.encoding) as text:
            (last_line,) = collections.deque((line for line in text if line.strip()), maxlen=1)
        if not last_line.rstrip().endswith('"'):
            raise InputError(
                f"{str(self._path)!r} has a quote that is never closed, before "
                f"{last_cell.splitlines()[0]!r}. Close it or remove it."
            )

    def _filled_rows(self, wanted: Wanted) -> Iterator[_Filled]:
        if not self._header.next_lines:
            return
        n_read = 0
        with self._explained():
            with contextlib.suppress(pa.ArrowInvalid):
                for rows, n_blank in self._by_chunks(wanted):
                    yield rows.select(wanted.names), n_blank
                    n_read += len(rows) + n_blank
                return
            for text in self._by_stream():
                if n_read < len(text):
                    rows, n_blank = _without_blank_rows(text[n_read:])
                    yield rows.select(wanted.names), n_blank
                n_read = max(n_read - len(text), 0)

    def batches(self, wanted: Wanted, size: int) -> Iterator[pa.Table]:
        """A column may be numbers in one, and text in another."""
        n_skipped = 0
        for rows, n_blank in self._filled_rows(wanted):
            n_skipped += n_blank
            yield rows
        if n_skipped:
            message = (
                f"Skipped {n_skipped:,} row(s) of {str(self._path)!r} whose cells are all empty."
            )
            warnings.warn(message, stacklevel=2)

    def read(self, wanted: Wanted) -> pa.Table:
        parts = [rows for rows, _ in self._filled_rows(wanted)]
        if any(part.schema != parts[0].schema for part in parts):
            parts.clear()
            return self.read(wanted._replace(numbers=()))
        return pa.concat_tables(parts or [self.schema.empty_table().select(wanted.names)])

    def pieces(self) -> list[tuple[int, None]]:
        """A file can only be read from its start."""
        return [(0, None)]

    def read_piece(self, wanted: Wanted, piece: object) -> pa.Table:
        empty = self.schema.empty_table().select(wanted.names)
        return pa.concat_tables([empty, *self.batches(wanted._replace(numbers=()), 0)])


def _unfinished_row(chunk: memoryview) -> bytes:
    """What follows the last line end; if there is one, the last with even quotes before it."""
    tail = bytes(chunk[-_TAIL_BYTES:])
    last = end = tail.rfind(b"\n")
    if last < 0:
        raise pa.ArrowInvalid("its lines are very long, or end otherwise")
    if b'"' in tail:
        n_quotes = np.count_nonzero(np.asarray(chunk[: len(chunk) - len(tail) + end]) == ord('"'))
        while n_quotes % 2 and end >= 0:
            stop, end = end, tail.rfind(b"\n", 0, end)
            n_quotes -= tail.count(b'"', end + 1, stop)
    return tail[(last if end < 0 else end) + 1 :]


def _spans_lines(rows: pa.Table | None) -> str:
    """The last cell, if it does."""
    cell = rows.column(-1)[-1].as_py() if rows else None
    return cell if isinstance(cell, str) and {"\n", "\r"} & set(cell) else ""


def _blank_rows(rows: pa.Table) -> pa.ChunkedArray | None:
    """Those in which every cell is empty or null, if there are any."""
    blank = None
    if any(column.null_count == 0 and column.type != pa.string() for column in rows.itercolumns()):
        return None
    for column in rows.itercolumns():
        is_text = column.type == pa.string()
        empty = pc.equal(pc.utf8_trim_whitespace(column), "") if is_text else column.is_null()
        blank = empty if blank is None else pc.and_(blank, empty)
        if not pc.any(blank).as_py():
            return None
    return blank


def _without_blank_rows(text: pa.Table) -> _Filled:
    blank = _blank_rows(text)
    filled = text if blank is None else text.filter(pc.invert(blank))
    return filled, len(text) - len(filled)
