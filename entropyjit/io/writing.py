"""Write batches to one Parquet or CSV file, atomically."""

import base64
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePath

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq

from entropyjit.errors import InputError
from entropyjit.io.arrow_types import decoded, is_quantity, is_text
from entropyjit.io.atomic import replacing
from entropyjit.io.locations import StrPath, location_of
from entropyjit.io.sources import compression_of, format_suffix, is_csv
from entropyjit.workers import Workers

_GROUP_ROWS, _GROUP_BYTES = 1 << 18, 32 << 20
_OTHER_FORMATS = {".arrow", ".feather", ".json", ".jsonl", ".orc", ".xls", ".xlsx", ".zip"}
_OTHER_FORMATS |= {".arff", ".data", ".names", ".test"}
_FORMULA_START = r"^\s*[=+\-@]|^[\t\r]"
# A plain number, or signs alone, can run nothing.
_NO_FORMULA = r"^\s*[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?\s*$|^[-+=@/ ]+$"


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
    """Prefix an apostrophe to any text that a spreadsheet would run as a formula."""
    column = decoded(column)
    if not is_text(column.type):
        return column
    column = column.cast(pa.string())
    suspect = pc.match_substring_regex(column, _FORMULA_START)
    if not pc.any(suspect).as_py():
        return column
    formula = pc.and_not(suspect, pc.match_substring_regex(column, _NO_FORMULA))
    return pc.if_else(formula, pc.binary_join_element_wise("'", column, ""), column)


def _csv_text(
    batches: Iterable[pa.Table], schema: pa.Schema, path: PurePath, workers: Workers
) -> Iterator[pa.Buffer]:
    names = _as_inert_text(pa.chunked_array([schema.names])).to_pylist()
    separator = "\t" if format_suffix(path) == ".tsv" else ","
    for field in schema:
        kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        if not (is_text(kind) or is_quantity(kind) or kind == pa.bool_()):
            raise InputError(f"CSV cannot hold column {field.name!r} ({kind}). Write Parquet.")

    def text(rows: pa.Table, header: bool = False) -> pa.Buffer:
        inert = pa.table(list(map(_as_inert_text, _conformed(rows, schema).columns)), names=names)
        sink, options = (
            pa.BufferOutputStream(),
            arrow_csv.WriteOptions(include_header=header, delimiter=separator),
        )
        arrow_csv.write_csv(inert, sink, options)
        return sink.getvalue()

    yield text(schema.empty_table(), header=True)
    yield from workers.in_order(text, batches)


def _dictionaries(rows: pa.Table, names: Sequence[str]) -> list[pa.Array]:
    return [chunk.dictionary for name in names for chunk in rows[name].chunks]


def _row_groups(batches: Iterable[pa.Table], categorical: Sequence[str]) -> Iterator[pa.Table]:
    """Join batches into row groups, since one, such as a chunk of CSV, may be too small alone."""
    group: list[pa.Table] = []
    n_rows = n_bytes = 0
    for rows in batches:
        # Different dictionaries together could outgrow their index type, or lose their order.
        if group and _dictionaries(rows, categorical) != _dictionaries(group[-1], categorical):
            yield pa.concat_tables(group)
            group, n_rows, n_bytes = [], 0, 0
        group.append(rows)
        n_rows, n_bytes = n_rows + len(rows), n_bytes + rows.get_total_buffer_size()
        if n_rows >= _GROUP_ROWS or n_bytes >= _GROUP_BYTES:
            yield pa.concat_tables(group)
            group, n_rows, n_bytes = [], 0, 0
    if group:
        yield pa.concat_tables(group)


def _write_parquet(
    batches: Iterable[pa.Table], schema: pa.Schema, temporary: Path, coded: Sequence[str]
) -> None:
    # Hashing dominates writing few distinct values. Delta encoding and ready dictionaries avoid it.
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
        conformed = (_conformed(rows, written) for rows in batches)
        categorical = [field.name for field in schema if pa.types.is_dictionary(field.type)]
        for group in _row_groups(conformed, categorical):
            parquet.write_table(group)


def write_batches(
    batches: Iterable[pa.Table],
    schema: pa.Schema,
    destination: StrPath,
    coded: Sequence[str] = (),
    n_threads: int = 1,
) -> None:
    """Write batches atomically, as CSV if the file's name says so, and otherwise as Parquet.

    The `coded` columns have few distinct values, and may be passed as dictionary arrays.
    """
    path = location_of(destination).path
    if format_suffix(path) in _OTHER_FORMATS:
        raise InputError(f"Cannot write {path.suffix} files. End the name in .parquet or .csv.")
    with replacing(destination) as temporary:
        if is_csv(path):
            with (
                pa.output_stream(temporary, compression_of(path)) as stream,
                Workers.for_waiting_caller(n_threads) as workers,
            ):
                stream.writelines(_csv_text(batches, schema, path, workers))
        else:
            _write_parquet(batches, schema, temporary, coded)
