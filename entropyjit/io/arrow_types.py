"""Sort Arrow's many types into the few families that matter here."""

from collections.abc import Iterable

import pyarrow as pa

_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_DAY = 86_400 * 10**9
_TEXT = {kind.id for kind in (pa.string(), pa.large_string(), pa.string_view())}
_BINARY = {kind.id for kind in (pa.binary(), pa.large_binary(), pa.binary_view(), pa.binary(1))}
_NUMBER_TESTS = (pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_null)


def is_text(arrow_type: pa.DataType) -> bool:
    return arrow_type.id in _TEXT


def is_binary(arrow_type: pa.DataType) -> bool:
    return arrow_type.id in _BINARY


def is_number(arrow_type: pa.DataType) -> bool:
    return any(test(arrow_type) for test in _NUMBER_TESTS)


def is_quantity(arrow_type: pa.DataType) -> bool:
    return is_number(arrow_type) or time_scale(arrow_type) is not None


def promoted_type(name: str, types: Iterable[pa.DataType]) -> pa.DataType:
    """Return a type that holds all `types`. If there is none, Arrow's error names the column."""
    schemas = [pa.schema([(name, kind)]) for kind in dict.fromkeys(types)]
    return pa.unify_schemas(schemas, promote_options="permissive").types[0]


def count_type(temporal_type: pa.DataType) -> pa.DataType:
    return pa.int32() if temporal_type.bit_width == 32 else pa.int64()


def time_scale(arrow_type: pa.DataType) -> tuple[str, int] | None:
    """Return what a temporal type measures and its unit in nanoseconds, or None for other types."""
    if not pa.types.is_temporal(arrow_type):
        return None
    if pa.types.is_date(arrow_type):
        return "dates", _DAY if arrow_type == pa.date32() else _NANOSECONDS["ms"]
    if pa.types.is_timestamp(arrow_type):
        return "dates with a time zone" if arrow_type.tz else "dates", _NANOSECONDS[arrow_type.unit]
    if pa.types.is_time(arrow_type):
        return "times of day", _NANOSECONDS[arrow_type.unit]
    if pa.types.is_duration(arrow_type):
        return "durations", _NANOSECONDS[arrow_type.unit]
    return None


def decoded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pa.types.is_dictionary(column.type):
        return column
    if is_text(column.type.value_type):  # Arrow cannot take from string views.
        return pa.chunked_array(
            (c.dictionary.cast(pa.large_string()).take(c.indices) for c in column.chunks),
            pa.large_string(),
        )
    return column.cast(column.type.value_type)


def with_signed_indices(field: pa.Field) -> pa.Field:
    """Replace the unsigned dictionary indices of Polars, which older Arrow cannot give pandas."""
    kind = field.type
    if not (pa.types.is_dictionary(kind) and pa.types.is_unsigned_integer(kind.index_type)):
        return field
    return field.with_type(pa.dictionary(pa.int32(), kind.value_type, kind.ordered))
