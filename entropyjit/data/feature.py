"""What a model remembers about one of its input columns."""

import enum
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

# Up to here, integers and the midpoints between them are all exact in float64.
LARGEST_EXACT_INTEGER = 2**52

_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_DAY = 86_400 * 10**9
_KINDS = pa.types.TypesEnum
_TEXT = {_KINDS.STRING, _KINDS.LARGE_STRING, _KINDS.STRING_VIEW}
_BINARY = {_KINDS.BINARY, _KINDS.LARGE_BINARY, _KINDS.BINARY_VIEW, _KINDS.FIXED_SIZE_BINARY}
_NUMBERS = {
    kind for kind in _KINDS if re.fullmatch(r"NA|U?INT\d+|DECIMAL\d+|.*FLOAT|DOUBLE", kind.name)
}


class Kind(enum.StrEnum):
    NUMBER = "number"  # also dates, times and durations, as counts of their unit
    CATEGORY = "category"
    ORDERED = "ordered"  # categories that are tested by their position
    BINNED = "binned"  # numbers whose bins are the categories
    PASSED = "passed"  # not read: a discretizer hands it on as it is


@dataclass(frozen=True)
class Feature:
    name: str
    kind: Kind
    type: pa.DataType
    categories: pa.Array | None = None
    wide: bool = False  # holds integers that float64 cannot, so its thresholds are integers
    cuts: tuple[int | float, ...] = ()  # between its bins
    walls: bool = False  # whether a cut belongs to the bin above it, not the one below
    padded: bool = False  # its CSV cells had spaces around them, which then count in no table
    pooled: bool = False  # one more category, after those listed, stands for every other value

    @property
    def multiway(self) -> bool:
        return self.kind in (Kind.CATEGORY, Kind.BINNED)

    @property
    def n_categories(self) -> int | None:
        if self.kind is Kind.BINNED:
            return len(self.cuts) + 1
        return None if self.categories is None else len(self.categories) + self.pooled

    @property
    def pool(self) -> int:
        """The code of the pooled values, if there are any."""
        return (self.n_categories or 0) - 1

    @property
    def cut_type(self) -> pa.DataType:
        if not self.wide:
            return pa.float64()
        return pa.uint64() if self.type == pa.uint64() else pa.int64()

    def as_times(self, counts: Sequence[int | float]) -> pa.Array:
        """Counts of a temporal column's unit, rounded down."""
        return pa.array([math.floor(count) for count in counts], count_type(self.type)).view(
            self.type
        )

    def typed_cuts(self) -> NDArray[Any]:
        cuts = (
            self.as_times(self.cuts)
            if time_scale(self.type)
            else pa.array(self.cuts, self.cut_type)
        )
        return np.array(cuts)


def is_text(arrow_type: pa.DataType) -> bool:
    return arrow_type.id in _TEXT


def is_binary(arrow_type: pa.DataType) -> bool:
    return arrow_type.id in _BINARY


def is_number(arrow_type: pa.DataType) -> bool:
    return arrow_type.id in _NUMBERS


def is_quantity(arrow_type: pa.DataType) -> bool:
    return is_number(arrow_type) or time_scale(arrow_type) is not None


def promoted_type(name: str, types: Iterable[pa.DataType]) -> pa.DataType:
    """One that holds them all. If there is none, Arrow's error names the column."""
    schemas = [pa.schema([(name, kind)]) for kind in dict.fromkeys(types)]
    return pa.unify_schemas(schemas, promote_options="permissive").types[0]


def count_type(temporal_type: pa.DataType) -> pa.DataType:
    return pa.int32() if temporal_type.bit_width == 32 else pa.int64()


def time_scale(arrow_type: pa.DataType) -> tuple[str, int] | None:
    """What a temporal type measures, and its unit in nanoseconds."""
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
