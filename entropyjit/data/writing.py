"""Write batches to one Parquet or CSV file, atomically."""

import base64
import contextlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq

from entropyjit.data.feature import is_binary, is_text
from entropyjit.data.sources import compression_of, is_csv
from entropyjit.errors import InputError
from entropyjit.files import StrPath, replacing

Write = Callable[[pa.Table], None]

_FORMULA_START = r"^\s*[=+\-@]|^[\t\r]"
_PLAIN_NUMBER = r"^\s*[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?\s*$|^-$"


def _conformed(rows: pa.Table, schema: pa.Schema) -> pa.Table:
    pairs = zip(rows.columns, schema.types, strict=True)
    return pa.table([c if c.type == kind else c.cast(kind) for c, kind in pairs], schema=schema)


def _as_inert_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A leading apostrophe stops a spreadsheet from running text as a formula."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if not (is_text(column.type) or is_binary(column.type)):
        return column
    column = column.cast(pa.string())
    suspect = pc.match_substring_regex(column, _FORMULA_START)
    if not pc.any(suspect).as_py():
        return column
    formula = pc.and_not(suspect, pc.match_substring_regex(column, _PLAIN_NUMBER))
    return pc.if_else(formula, pc.binary_join_element_wise("'", column, ""), column)


@contextlib.contextmanager
def _csv_writer(temporary: Path, destination: Path, schema: pa.Schema) -> Iterator[Write]:
    names = _as_inert_text(pa.chunked_array([schema.names])).to_pylist()
    for field in schema:
        if pa.types.is_nested(field.type):
            raise InputError(
                f"CSV cannot hold column {field.name!r} ({field.type}). Write Parquet."
            )

    def inert(rows: pa.Table) -> pa.Table:
        return pa.table([_as_inert_text(column) for column in rows.columns], names=names)

    options = arrow_csv.WriteOptions(delimiter="\t" if ".tsv" in destination.name.lower() else ",")
    with (
        pa.output_stream(temporary, compression=compression_of(destination)) as stream,
        arrow_csv.CSVWriter(
            stream, inert(schema.empty_table()).schema, write_options=options
        ) as csv,
    ):
        yield lambda rows: csv.write_table(inert(_conformed(rows, schema)))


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
        parquet.add_key_value_metadata({"ARROW:schema": base64.b64encode(schema.serialize())})
        yield lambda rows: parquet.write_table(_conformed(rows, written))


@contextlib.contextmanager
def table_writer(destination: StrPath, schema: pa.Schema, coded: Sequence[str]) -> Iterator[Write]:
    """CSV if the name says so, and otherwise Parquet.

    The `coded` columns have few values, and may be handed over as dictionary arrays.
    """
    path = Path(destination)
    with replacing(path) as temporary:
        writer = (
            _csv_writer(temporary, path, schema)
            if is_csv(path)
            else _parquet_writer(temporary, schema, coded)
        )
        with writer as write:
            yield write
