"""Read one CSV file as text, whole or in batches. `data/csv_typing.py` infers the types."""

import contextlib
import csv
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from entropyjit.errors import InputError
from entropyjit.io import csv_rows
from entropyjit.io.column_names import LAYOUT_REMEDY, Wanted, pandas_index
from entropyjit.io.csv_header import read_header
from entropyjit.io.csv_rows import RowError
from entropyjit.io.locations import Location
from entropyjit.io.reader import ENCODING_REMEDY, Reader, open_bytes, open_text
from entropyjit.io.sources import Format, Source, format_of
from entropyjit.workers import Workers

_MOST_CHUNKS_AT_ONCE = 16
_PLAIN_NULLS = ["", "NA", "NULL", "?", "nan", "NaN", "NAN"]
_OFFSET_BYTES = _TYPED_BYTES = 4


class _RaggedRowError(Exception):
    """Holds Arrow's description of a row with too few or too many fields."""


class _StrayQuoteError(Exception):
    """Holds the quote's line within its chunk, and the text after it."""


class _Chunk(NamedTuple):
    rows: pa.Table
    n_blank: int  # the rows that were dropped because all their fields are empty
    n_lines: int


class CsvReader(Reader):
    holds_text = True

    def __init__(self, path: Location, options: Source, n_threads: int) -> None:
        self._path, self._options, self._n_threads = path, options, n_threads
        with self._explained(), open_text(path, options.encoding) as text:
            header = self._header = read_header(text, path, options)
        self.separator, self.named, self._names = header.separator, header.named, header.names
        self.schema = pa.schema(dict.fromkeys(self._names, pa.string()))
        is_usual = options.decimal is None and options.null_markers is None
        self._has_plain_numbers = is_usual and header.separator == ","  # until a field is not
        self.hidden = pandas_index(self.schema)
        if format_of(path.path) is Format.C45 and not header.named:
            self.default_target = self._names[-1]
        self.layout = [
            f"separator {header.separator!r}",
            *[f"{header.n_titles} line(s) above the table left out"] * bool(header.n_titles),
            *[f"no header, so the columns are x0 to {self._names[-1]}"] * (not header.named),
        ]

    def least_bytes(self, names: Sequence[str]) -> int:
        """Estimate the columns' size in memory from the first lines, as if all stayed text."""
        size = self._path.size()
        text_bytes, n_rows = size * len(names) // len(self._names), size // self._header.line_length
        return int(text_bytes + n_rows * len(names) * (_OFFSET_BYTES + _TYPED_BYTES))

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except RowError as error:
            raise InputError(f"{str(self._path)!r} {error}") from None
        except (pa.ArrowInvalid, UnicodeError, OSError, csv.Error) as error:
            remedy = (
                "Check that the file is whole." if isinstance(error, OSError) else LAYOUT_REMEDY
            )
            if isinstance(error, UnicodeError) or "UTF8" in str(error):
                remedy = ENCODING_REMEDY
            raise InputError(
                f"Cannot read {str(self._path)!r} as CSV ({error}). {remedy}"
            ) from error

    def _parse(
        self, chunk: memoryview, names: Sequence[str], doubles: Sequence[str] = ()
    ) -> pa.Table:
        ragged = []

        def on_invalid(row: Any) -> str:
            ragged.extend([row] if row.text.strip(" \t,;") else [])
            return "error" if ragged else "skip"

        # Arrow's own threads would spend two thirds more CPU time on the same bytes.
        reading = arrow_csv.ReadOptions(
            column_names=self._names, block_size=len(chunk) + 1, use_threads=False
        )
        parsing = arrow_csv.ParseOptions(
            delimiter=self.separator,
            quote_char=self._options.quoting is not False and '"',
            newlines_in_values=True,
            ignore_empty_lines=len(self._names) > 1,  # In one column, an empty line is a null.
            invalid_row_handler=on_invalid,
        )
        conversion = arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()) | dict.fromkeys(doubles, pa.float64()),
            include_columns=names,
            null_values=_PLAIN_NULLS,
        )
        try:
            return arrow_csv.read_csv(pa.py_buffer(chunk), reading, parsing, conversion)
        except pa.ArrowInvalid:
            if not ragged:
                raise
        raise _RaggedRowError(ragged[0])

    def _parse_with_doubles(self, chunk: memoryview, wanted: Wanted) -> pa.Table:
        """Parse the wanted columns and the last, which stays text to show an open quote.

        Plain numbers take half the time if they never become text. Any other field ends that.
        """
        names, last = list(dict.fromkeys([*wanted.names, self._names[-1]])), self._names[-1]
        if self._has_plain_numbers and (doubles := [n for n in wanted.doubles if n != last]):
            with contextlib.suppress(pa.ArrowInvalid):
                return self._parse(chunk, names, doubles)
            self._has_plain_numbers = False
        return self._parse(chunk, names)

    def _refuse_stray_quotes(self, chunk: memoryview) -> None:
        """Raise if a quote runs to the end of the text, or over lines that are rows themselves."""
        rows = self._parse(chunk, self._names)
        if rows and {"\n", "\r"} & set(rows[self._names[-1]][-1].as_py()):
            csv_rows.refuse_open_quote(chunk, self.separator)
        may_swallow = self._options.quoting is None and len(self._names) > 1
        if may_swallow and (start := csv_rows.swallowed_rows(rows, self.separator)) is not None:
            place = bytes(chunk).find(b'"' + start.partition('"')[0].encode())
            raise _StrayQuoteError(csv_rows.count_lines(chunk[: place + 1]), start)

    def _filled_rows(self, wanted: Wanted, text: csv_rows.Text) -> _Chunk:
        """Parse a chunk, and drop the rows whose fields are all empty."""
        chunk, names = text.rows, wanted.names
        if self.separator == " " and self._options.separator is None:
            chunk = csv_rows.with_single_spaces(chunk) or memoryview(b"\n")
        rows = self._parse_with_doubles(chunk, wanted)
        may_be_open = rows and rows[self._names[-1]][-1].as_py().endswith(("\n", "\r"))
        n_lines = csv_rows.count_lines(chunk) if text.has_quotes else len(rows)
        if len(rows) < n_lines or (may_be_open and text.has_quotes):
            self._refuse_stray_quotes(chunk)
        if (
            len(self._names) == 1
            or _blank_rows(rows) is None
            or (blank := _blank_rows(self._parse(chunk, self._names))) is None
        ):
            return _Chunk(rows.select(names), 0, n_lines)
        return _Chunk(rows.select(names).filter(pc.invert(blank)), pc.sum(blank).as_py(), n_lines)

    def _chunks(self, wanted: Wanted) -> Iterator[_Chunk]:
        n_rows, n_lines, encoding = 0, self._header.n_lines, self._options.encoding
        with (
            self._explained(),
            pa.transcoding_input_stream(open_bytes(self._path), encoding, "utf-8") as stream,
            Workers.for_waiting_caller(min(self._n_threads, _MOST_CHUNKS_AT_ONCE)) as workers,
        ):
            stream.read(self._header.n_bytes)
            quoting = self._options.quoting is not False
            texts = csv_rows.row_chunks(stream, self.separator, quoting, len(self._names))
            try:
                for chunk in workers.in_order(partial(self._filled_rows, wanted), texts):
                    yield chunk
                    n_rows += len(chunk.rows) + chunk.n_blank
                    n_lines += chunk.n_lines
            except _RaggedRowError as error:
                (row,) = error.args
                raise RowError(
                    f"has {row.actual_columns} cells in data row {n_rows + row.number}, "
                    f"where the header has {row.expected_columns}: {row.text[:80]!r}. "
                    f"Look there for a stray quote. {LAYOUT_REMEDY}"
                ) from None
            except _StrayQuoteError as error:
                line, start = error.args
                raise RowError(
                    f"has a quote in line {n_lines + line}, before {start[:60]!r}, that makes "
                    f"one cell of several rows. {csv_rows.QUOTING_REMEDY} If it is one cell, set "
                    "quoting=True (--quoting)."
                ) from None

    def batches(self, wanted: Wanted, size: int) -> Iterator[pa.Table]:
        """Yield a table for each chunk of some megabytes, whatever `size` asks for."""
        n_skipped = 0
        for chunk in self._chunks(wanted):
            n_skipped += chunk.n_blank
            yield chunk.rows
        if n_skipped:
            message = (
                f"Skipped {n_skipped:,} row(s) of {str(self._path)!r} whose cells are all empty."
            )
            warnings.warn(message, stacklevel=2)

    def read(self, wanted: Wanted) -> pa.Table:
        return self._joined(wanted, (chunk.rows for chunk in self._chunks(wanted)))


def _blank_rows(rows: pa.Table) -> pa.ChunkedArray | None:
    """Mark the rows in which every field is empty, or return None if there are none."""
    blank = None
    for column in rows.itercolumns():
        is_text = column.type == pa.string()
        empty = pc.equal(pc.utf8_trim_whitespace(column), "") if is_text else column.is_null()
        blank = empty if blank is None else pc.and_(blank, empty)
        if not pc.any(blank).as_py():
            return None
    return blank
