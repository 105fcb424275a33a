"""Read one Parquet or CSV file, whole or in batches."""

import contextlib
import csv
import io
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq

from entropyjit.data.feature import is_text
from entropyjit.data.sources import Source, compression_of, is_csv
from entropyjit.data.table import LAYOUT_REMEDY, pandas_index, refuse_repeats
from entropyjit.errors import InputError

_CSV_BLOCK_BYTES = 4 << 20
_PARQUET_BUFFER_BYTES = 1 << 16


class ParquetReader:
    holds_text = False

    def __init__(self, path: Path, threaded: bool) -> None:
        self._path, self._threaded = path, threaded
        with self._explained(), pq.ParquetFile(path) as file:
            self._metadata, self.schema = file.metadata, file.schema_arrow
        self.names: list[str] = self.schema.names
        self.hidden = pandas_index(self.schema)
        self.n_rows: int | None = self._metadata.num_rows

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError) as error:
            raise InputError(
                f"Cannot read {str(self._path)!r} as Parquet ({error}). "
                "Check that the file is whole; a CSV file's name must end in .csv."
            ) from error

    def _open(self, names: Sequence[str], verbatim: Sequence[str]) -> pq.ParquetFile:
        # Text is stored by dictionary as a rule, and then never needs hashing.
        text = [n for n in names if n not in verbatim and is_text(self.schema.field(n).type)]
        return pq.ParquetFile(
            self._path,
            metadata=self._metadata,
            read_dictionary=text,
            pre_buffer=False,
            buffer_size=_PARQUET_BUFFER_BYTES,
            page_checksum_verification=True,
        )

    def read(self, names: Sequence[str]) -> pa.Table:
        with self._explained(), self._open(names, ()) as file:
            return file.read(names, use_threads=self._threaded)

    def batches(
        self, names: Sequence[str], verbatim: Sequence[str], size: int
    ) -> Iterator[pa.Table]:
        """The `verbatim` ones among the columns keep the type that they were written with."""
        with self._explained(), self._open(names, verbatim) as file:
            for batch in file.iter_batches(size, columns=names, use_threads=self._threaded):
                yield pa.Table.from_batches([batch])


class CsvReader:
    """Every cell is read as text; `cells` gives them their types."""

    holds_text = True
    n_rows: int | None = None

    def __init__(self, path: Path, options: Source, threaded: bool) -> None:
        self._path, self._options, self._threaded = path, options, threaded
        with self._explained():
            header = self._read_header()
        if len(header) > 2 and sum(map(bool, header)) == 1:
            raise InputError(f"{str(path)!r} starts with a title, not a header. {LAYOUT_REMEDY}")
        self.names = [name or f"column {i + 1}" for i, name in enumerate(header)]
        refuse_repeats(self.names)
        self.schema = pa.schema([(name, pa.string()) for name in self.names])
        # pandas and R write their row index as a first column with no name.
        self.hidden = frozenset(self.names[:1] if header[0] in ("", "Unnamed: 0") else ())

    def _stream(self) -> pa.NativeFile:
        return pa.input_stream(self._path, compression=compression_of(self._path))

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
            self._separator = self._options.separator or ","
            if self._options.separator is None:
                with contextlib.suppress(csv.Error):  # One column has no separator to find.
                    self._separator = csv.Sniffer().sniff(line, ",;\t|").delimiter
            lines = itertools.chain([line], text)
            rows = csv.reader(lines, delimiter=self._separator, skipinitialspace=True)
            header = [name.strip() for name in next(rows)]
            self._n_header_lines += rows.line_num
            return header

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowInvalid, UnicodeError, LookupError, csv.Error) as error:
            undecodable = isinstance(error, UnicodeError | LookupError) or "UTF8" in str(error)
            remedy = "Set encoding (--encoding), such as 'cp1252' or 'utf-16'."
            raise InputError(
                f"Cannot read {str(self._path)!r} as CSV ({error}). "
                + (remedy if undecodable else LAYOUT_REMEDY)
            ) from error

    def _arrow_options(self) -> dict[str, object]:
        return {
            "read_options": arrow_csv.ReadOptions(
                column_names=self.names,
                skip_rows=self._n_header_lines,
                encoding=self._options.encoding,
                block_size=_CSV_BLOCK_BYTES,
                use_threads=self._threaded,
            ),
            "parse_options": arrow_csv.ParseOptions(
                delimiter=self._separator,
                newlines_in_values=True,
                invalid_row_handler=lambda row: "error" if row.text.strip(" \t,;") else "skip",
            ),
            "convert_options": arrow_csv.ConvertOptions(column_types=self.schema),
        }

    def read(self, names: Sequence[str]) -> pa.Table:
        with self._explained(), self._stream() as stream:
            rows = arrow_csv.read_csv(stream, **self._arrow_options())
        return _without_blank_rows(rows).select(names)

    def batches(
        self, names: Sequence[str], verbatim: Sequence[str], size: int
    ) -> Iterator[pa.Table]:
        with self._explained(), self._stream() as stream:
            for batch in arrow_csv.open_csv(stream, **self._arrow_options()):
                yield _without_blank_rows(pa.Table.from_batches([batch])).select(names)


def _without_blank_rows(rows: pa.Table) -> pa.Table:
    blank = None
    for column in rows.columns:
        empty = pc.equal(pc.utf8_trim_whitespace(column), "")
        blank = empty if blank is None else pc.and_(blank, empty)
        if not pc.any(blank).as_py():
            return rows
    return rows.filter(pc.invert(blank))


Reader = ParquetReader | CsvReader


def open_file(path: Path, options: Source, threaded: bool) -> Reader:
    return CsvReader(path, options, threaded) if is_csv(path) else ParquetReader(path, threaded)
