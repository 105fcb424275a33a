"""Write batches to one Parquet or CSV file, atomically."""

import contextlib
from collections.abc import Callable, Iterator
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
        yield lambda rows: csv.write_table(inert(rows))


@contextlib.contextmanager
def _parquet_writer(temporary: Path, schema: pa.Schema) -> Iterator[Write]:
    with pq.ParquetWriter(temporary, schema) as parquet:
        yield parquet.write_table


@contextlib.contextmanager
def table_writer(destination: StrPath, schema: pa.Schema) -> Iterator[Write]:
    """CSV if the name says so, and otherwise Parquet."""
    path = Path(destination)
    with (
        replacing(path) as temporary,
        _csv_writer(temporary, path, schema)
        if is_csv(path)
        else _parquet_writer(temporary, schema) as write,
    ):
        yield write
