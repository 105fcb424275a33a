"""Read one CSV file, whole or in batches."""

import codecs
import collections
import contextlib
import csv
import io
import itertools
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from entropyjit.data.cells import NULL_SPELLINGS
from entropyjit.data.sources import Source, compression_of, format_suffix
from entropyjit.data.table import LAYOUT_REMEDY, Wanted, pandas_index, refuse_repeats
from entropyjit.errors import InputError
from entropyjit.locations import Location

_BLOCK_BYTES = 4 << 20
_CHUNK_BYTES, _BLOCKS_PER_CHUNK = 8 << 20, 16
_SAMPLED_LINES, _PEEKED_LINES = 100, 4
_DECIMALS = re.compile(r"(?:[-+\d.eE ]|NA)*")
_OFFSET_BYTES = _TYPED_BYTES = 4
_INDEX_NAME = "__index_level_0__"


class CsvReader:
    """Unless they are plain decimals, cells are read as text, and `cells` gives them types."""

    holds_text = True
    n_rows: int | None = None

    def __init__(self, path: Location, options: Source, threaded: bool) -> None:
        self._path, self._options, self._threaded = path, options, threaded
        with self._explained():
            header = self._read_header()
        if len(header) > 2 and sum(map(bool, header)) == 1:
            raise InputError(f"{str(path)!r} starts with a title, not a header. {LAYOUT_REMEDY}")
        self.options = replace(options, separator=self._separator)
        # pandas and R write their row index as a first column with no name.
        header[0] = _INDEX_NAME if header[0] in ("", "Unnamed: 0") else header[0]
        self.names = [name or f"column {i + 1}" for i, name in enumerate(header)]
        refuse_repeats(self.names)
        self.schema = pa.schema([(name, pa.string()) for name in self.names])
        self.hidden = pandas_index(self.schema)

    def is_all_null(self, name: str) -> bool:
        return False

    def least_bytes(self, names: Sequence[str]) -> int:
        """Estimated from the first lines. Every column is held while the file is read."""
        size = self._path.size()
        n_rows = size * len(self._first_lines) // max(sum(map(len, self._first_lines)), 1)
        return size + n_rows * (_OFFSET_BYTES * len(self.names) + _TYPED_BYTES * len(names))

    def _stream(self) -> pa.NativeFile:
        return pa.input_stream(self._path.open(), compression=compression_of(self._path.path))

    def _read_header(self) -> list[str]:
        with io.TextIOWrapper(self._stream(), self._options.encoding, newline="") as text:
            self._n_header_lines = self._options.skip_rows
            for line in itertools.islice(text, self._options.skip_rows, None):
                line = line.removeprefix("\ufeff")
                if line.strip(" \t\r\n,;"):
                    break
                self._n_header_lines += 1
            else:
                raise InputError(
                    f"{str(self._path)!r} has no header. Check that the file is whole."
                )
            given = self._options.separator or (
                "\t" if format_suffix(self._path.path) == ".tsv" else None
            )
            self._separator = given or ","
            if given is None:
                with contextlib.suppress(csv.Error):  # One column has no separator to find.
                    self._separator = csv.Sniffer().sniff(line, ",;\t|").delimiter
            lines = itertools.chain([line], text)
            rows = csv.reader(lines, delimiter=self._separator, skipinitialspace=True)
            header = [name.strip() for name in next(rows)]
            self._n_header_lines += rows.line_num
            self._first_lines = list(itertools.islice(text, _SAMPLED_LINES))
            return header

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

    def _arrow_options(self, floats: list[str]) -> dict[str, Any]:
        types = dict.fromkeys(self.names, pa.string()) | dict.fromkeys(floats, pa.float64())
        nulls = [*NULL_SPELLINGS, "", *self.options.null_markers]
        return {
            "read_options": arrow_csv.ReadOptions(
                column_names=self.names,
                skip_rows=self._n_header_lines,
                encoding=self._options.encoding,
                block_size=_BLOCK_BYTES,
                use_threads=self._threaded,
            ),
            "parse_options": arrow_csv.ParseOptions(
                delimiter=self._separator,
                newlines_in_values=True,
                invalid_row_handler=lambda row: "error" if row.text.strip(" \t,;") else "skip",
            ),
            "convert_options": arrow_csv.ConvertOptions(column_types=types, null_values=nulls),
        }

    def _check_last_quote(self, rows: pa.Table | None) -> None:
        """Arrow takes all that follows an unclosed quote for one last cell."""
        if not (cell := _spans_lines(rows)):
            return
        with io.TextIOWrapper(self._stream(), self._options.encoding) as text:
            (last_line,) = collections.deque((line for line in text if line.strip()), maxlen=1)
        if not last_line.rstrip().endswith('"'):
            raise InputError(
                f"{str(self._path)!r} has a quote that is never closed, before "
                f"{cell.splitlines()[0]!r}. Close it or remove it."
            )

    def _decimal_columns(self, wanted: Wanted) -> list[str]:
        """Those that begin with decimal fractions. Arrow parses them faster while it reads."""
        if self.options.decimal == "," or (self.options.decimal, self._separator) == (None, ";"):
            return []
        rows = [line.rstrip().split(self._separator) for line in self._first_lines[:_PEEKED_LINES]]
        columns = zip(*(row for row in rows if len(row) == len(self.names)), strict=True)
        allowed = set(wanted.numbers) - set(wanted.verbatim)
        return [
            name
            for name, cells in zip(self.names, columns, strict=False)
            if name in allowed and _DECIMALS.fullmatch(" ".join(cells)) and "." in "".join(cells)
        ]

    def pieces(self) -> list[tuple[int, None]]:
        """A file can only be read from its start."""
        return [(0, None)]

    def read_piece(self, wanted: Wanted, piece: object) -> pa.Table:
        empty = self.schema.empty_table().select(wanted.names)
        return pa.concat_tables([empty, *self.batches(wanted._replace(numbers=()), 0)])

    def _read(self, floats: list[str]) -> pa.Table:
        if not self._first_lines:
            return self.schema.empty_table()
        with self._stream() as stream:
            rows = arrow_csv.read_csv(stream, **self._arrow_options(floats))
        self._check_last_quote(rows)
        return _without_blank_rows(rows)

    def read(self, wanted: Wanted) -> pa.Table:
        with self._explained():
            if floats := self._decimal_columns(wanted):
                with contextlib.suppress(pa.ArrowInvalid):
                    return self._read(floats).select(wanted.names)
            return self._read([]).select(wanted.names)

    def _chunks(self) -> Iterator[pa.Buffer]:
        """Of whole lines."""
        with self._stream() as stream:
            rest = b""
            while more := stream.read(_CHUNK_BYTES):
                data = rest + more
                end = data.rfind(b"\n") + 1
                if rest and not end:
                    raise pa.ArrowInvalid("its lines end otherwise")
                yield pa.py_buffer(data)[:end]
                rest = data[end:]
            yield pa.py_buffer(rest)

    def _plain_batches(self, wanted: Wanted) -> Iterator[pa.Table]:
        """On all threads, unlike Arrow's own stream. Gives up at anything that is not plain."""
        if codecs.lookup(self._options.encoding).name != "utf-8":
            raise pa.ArrowInvalid("its lines cannot be told from its bytes")
        options = self._arrow_options(self._decimal_columns(wanted))
        options["read_options"].block_size = _CHUNK_BYTES // _BLOCKS_PER_CHUNK
        options["convert_options"].include_columns = sorted(
            {*wanted.names, self.names[-1]}, key=self.schema.get_field_index
        )
        for chunk in filter(len, self._chunks()):
            rows = arrow_csv.read_csv(chunk, **options)
            options["read_options"].skip_rows = 0
            # A line end inside quotes may have cut a row, and a row that looks blank may not be.
            if _spans_lines(rows) or len(_without_blank_rows(rows)) < len(rows):
                raise pa.ArrowInvalid("it needs every cell's text")
            yield rows

    def _text_batches(self) -> Iterator[pa.Table]:
        last_rows, n_blank = None, 0
        with self._stream() as stream:
            for batch in arrow_csv.open_csv(stream, **self._arrow_options([])):
                rows = pa.Table.from_batches([batch])
                last_rows, filled = rows or last_rows, _without_blank_rows(rows)
                n_blank += len(batch) - len(filled)
                yield filled
        self._check_last_quote(last_rows)
        if n_blank:
            message = (
                f"Skipped {n_blank:,} row(s) of {str(self._path)!r} whose cells are all empty."
            )
            warnings.warn(message, stacklevel=2)

    def batches(self, wanted: Wanted, size: int) -> Iterator[pa.Table]:
        if not self._first_lines:
            return
        n_given = 0
        with self._explained():
            with contextlib.suppress(pa.ArrowInvalid):
                for rows in self._plain_batches(wanted):
                    yield rows.select(wanted.names)
                    n_given += len(rows)
                return
            for rows in self._text_batches():
                if n_given < len(rows):
                    yield rows[n_given:].select(wanted.names)
                n_given = max(n_given - len(rows), 0)


def _spans_lines(rows: pa.Table | None) -> str:
    """The last cell, if it does."""
    cell = rows.columns[-1][-1].as_py() if rows else None
    return cell if isinstance(cell, str) and {"\n", "\r"} & set(cell) else ""


def _without_blank_rows(rows: pa.Table) -> pa.Table:
    blank, parsed = None, [column for column in rows.columns if column.type != pa.string()]
    if any(column.null_count == 0 for column in parsed):
        return rows
    for column in rows.columns:
        is_text = column.type == pa.string()
        empty = pc.equal(pc.utf8_trim_whitespace(column), "") if is_text else column.is_null()
        blank = empty if blank is None else pc.and_(blank, empty)
        if not pc.any(blank).as_py():
            return rows
    if parsed:
        raise pa.ArrowInvalid("only the text can tell a blank row from a row of null markers")
    return rows.filter(pc.invert(blank))
