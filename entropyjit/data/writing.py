"""Write batches to one Parquet or CSV file, atomically."""

import base64
import contextlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PurePath

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq

from entropyjit.data.feature import is_quantity, is_text
from entropyjit.data.sources import compression_of, format_suffix, is_csv
from entropyjit.data.values import decoded
from entropyjit.errors import InputError
from entropyjit.files import replacing
from entropyjit.locations import StrPath, location_of

Write = Callable[[pa.Table], None]

_GROUP_ROWS, _GROUP_BYTES = 1 << 18, 32 << 20
_OTHER_FORMATS = {".arrow", ".feather", ".json", ".jsonl", ".orc", ".xls", ".xlsx", ".zip"}
_FORMULA_START = r"^\s*[=+\-@]|^[\t\r]"
_PLAIN_NUMBER = r"^\s*[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?\s*$|^-$"


def _conformed(rows: pa.Table, schema: pa.Schema) -> pa.Table:
    if rows.schema == schema:
        return rows

    def convert(column: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
        if column.type == kind:
            return column
        return (
            pa.nulls(len(column), kind) if column.null_count == len(column) else column.cast(kind)
        )

    return pa.table(list(map(convert, rows.columns, schema.types)), schema=schema)


def _as_inert_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A leading apostrophe stops a spreadsheet from running text as a formula."""
    column = decoded(column)
    if not is_text(column.type):
        return column
    column = column.cast(pa.string())
    suspect = pc.match_substring_regex(column, _FORMULA_START)
    if not pc.any(suspect).as_py():
        return column
    formula = pc.and_not(suspect, pc.match_substring_regex(column, _PLAIN_NUMBER))
    return pc.if_else(formula, pc.binary_join_element_wise("'", column, ""), column)


@contextlib.contextmanager
def _csv_writer(temporary: Path, destination: PurePath, schema: pa.Schema) -> Iterator[Write]:
    names = _as_inert_text(pa.chunked_array([schema.names])).to_pylist()
    for field in schema:
        kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        if not (is_text(kind) or is_quantity(kind) or kind == pa.bool_()):
            raise InputError(f"CSV cannot hold column {field.name!r} ({kind}). Write Parquet.")

    def inert(rows: pa.Table) -> pa.Table:
        return pa.table([_as_inert_text(column) for column in rows.columns], names=names)

    options = arrow_csv.WriteOptions(
        delimiter="\t" if format_suffix(destination) == ".tsv" else ","
    )
    with (
        pa.output_stream(temporary, compression=compression_of(destination)) as stream,
        arrow_csv.CSVWriter(
            stream, inert(schema.empty_table()).schema, write_options=options
        ) as csv,
    ):
        yield lambda rows: csv.write_table(inert(_conformed(rows, schema)))


class _RowGroup:
    """Batches are sized for the processor's cache, which is too small for a row group."""

    def __init__(self, parquet: pq.ParquetWriter) -> None:
        self._parquet = parquet
        self._batches: list[pa.Table] = []
        self._n_rows = self._n_bytes = 0

    def add(self, rows: pa.Table) -> None:
        self._batches.append(rows)
        self._n_rows += len(rows)
        self._n_bytes += rows.get_total_buffer_size()
        if self._n_rows >= _GROUP_ROWS or self._n_bytes >= _GROUP_BYTES:
            self.flush()

    def flush(self) -> None:
        if self._batches:
            self._parquet.write_table(pa.concat_tables(self._batches))
        self._batches, self._n_rows, self._n_bytes = [], 0, 0


@contextlib.contextmanager
def _parquet_writer(temporary: Path, schema: pa.Schema, coded: Sequence[str]) -> Iterator[Write]:
    # Hashing is most of the cost of writing few distinct values, and both of these avoid it.
    integers = [name for name in coded if pa.types.is_integer(schema.field(name).type)]
    text = [name for name in coded if is_text(schema.field(name).type)]
    written = pa.schema(
        field.with_type(pa.dictionary(pa.int32(), field.type)) if field.name in text else field
        for field in schema
    )
    with pq.ParquetWriter(
        temporary,
        written,
        use_dictionary=[name for name in schema.names if name not in integers],
        column_encoding=dict.fromkeys(integers, "DELTA_BINARY_PACKED"),
        write_statistics=[name for name in schema.names if name not in coded],
        store_schema=False,
    ) as parquet:
        # Readers get the plain types back, whatever form they were written from.
        stored = {b"ARROW:schema": base64.b64encode(schema.serialize())}
        parquet.add_key_value_metadata((schema.metadata or {}) | stored)
        group = _RowGroup(parquet)
        yield lambda rows: group.add(_conformed(rows, written))
        group.flush()


@contextlib.contextmanager
def table_writer(destination: StrPath, schema: pa.Schema, coded: Sequence[str]) -> Iterator[Write]:
    """CSV if the name says so, and otherwise Parquet.

    The `coded` columns have few values, and may be handed over as dictionary arrays.
    """
    path = location_of(destination).path
    if format_suffix(path) in _OTHER_FORMATS:
        raise InputError(f"Cannot write {path.suffix} files. End the name in .parquet or .csv.")
    with replacing(destination) as temporary:
        writer = (
            _csv_writer(temporary, path, schema)
            if is_csv(path)
            else _parquet_writer(temporary, schema, coded)
        )
        with writer as write:
            yield write
