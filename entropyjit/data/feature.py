"""What a model remembers about one of its input columns."""

import enum
from dataclasses import dataclass

import pyarrow as pa

# Up to here, integers and the midpoints between them are all exact in float64.
LARGEST_EXACT_INTEGER = 2**52

_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_DAY = 86_400 * 10**9


class Kind(enum.StrEnum):
    NUMBER = "number"  # also dates, times and durations, as counts of their unit
    CATEGORY = "category"
    ORDERED = "ordered"  # categories that are tested by their position


@dataclass(frozen=True)
class Feature:
    name: str
    kind: Kind
    type: pa.DataType
    categories: pa.Array | None = None
    wide: bool = False  # holds integers that float64 cannot, so its thresholds are integers


def is_text(arrow_type: pa.DataType) -> bool:
    return arrow_type in (pa.string(), pa.large_string(), pa.string_view())


def is_binary(arrow_type: pa.DataType) -> bool:
    variable = (pa.binary(), pa.large_binary(), pa.binary_view())
    return arrow_type in variable or bool(pa.types.is_fixed_size_binary(arrow_type))


def is_number(arrow_type: pa.DataType) -> bool:
    tests = (pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_null)
    return any(test(arrow_type) for test in tests)


def time_scale(arrow_type: pa.DataType) -> tuple[str, int] | None:
    """What a temporal type measures, and its unit in nanoseconds."""
    if pa.types.is_date(arrow_type):
        return "dates", _DAY if arrow_type == pa.date32() else _NANOSECONDS["ms"]
    if pa.types.is_timestamp(arrow_type):
        return "dates with a time zone" if arrow_type.tz else "dates", _NANOSECONDS[arrow_type.unit]
    if pa.types.is_time(arrow_type):
        return "times of day", _NANOSECONDS[arrow_type.unit]
    if pa.types.is_duration(arrow_type):
        return "durations", _NANOSECONDS[arrow_type.unit]
    return None
