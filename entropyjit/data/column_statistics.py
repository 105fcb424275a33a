"""Merge the statistics of one column across the parts of a table, and settle its type."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from entropyjit.data.feature import Feature, Kind
from entropyjit.data.number_text import TYPED_SHARE
from entropyjit.errors import InputError, listed
from entropyjit.io.arrow_types import is_number, is_text, promoted_type, time_scale
from entropyjit.kernels.arrays import Ints

# The memory that a row is given covers a category of this size.
_SHORT_VALUE_BYTES = 48


class Room(NamedTuple):
    """How many categories of one column can be held, and how many bytes of them."""

    n_values: int
    n_bytes: float = math.inf

    def values_like(self, categories: pa.Array) -> int:
        if categories.nbytes <= max(self.n_bytes, _SHORT_VALUE_BYTES * len(categories)):
            return self.n_values
        # A power of two is the same however the table was divided, but for a rare borderline.
        fitting = max(int(self.n_bytes * len(categories) / categories.nbytes), 1)
        return min(self.n_values, 1 << fitting.bit_length() - 1)


@dataclass(frozen=True)
class ColumnStatistics:
    """The type, categories and non-null count of a column, in one or more parts of a table."""

    feature: Feature
    n_filled: int
    from_text: bool  # its type was inferred from CSV fields or folder names
    value_rows: Ints | None  # the row count of each category, for a feature that has categories
    # If it has more categories than can be held, it lists only some, and at most this many.
    capacity: int | None = None
    most_dropped: int = 0  # the highest known row count of any category that was dropped

    @property
    def family(self) -> tuple[Kind, str, bool]:
        """The key under which statistics can merge: kind, type family, and having any value."""
        kind = self.feature.type
        name = "numbers" if is_number(kind) else (time_scale(kind) or (str(kind),))[0]
        return self.feature.kind, name, self.n_filled > 0


def _common_type(features: list[Feature]) -> pa.DataType:
    types = [feature.type for feature in features]
    if any(map(pa.types.is_timestamp, types)):
        types = [pa.timestamp("s") if pa.types.is_date(kind) else kind for kind in types]
    return promoted_type(features[0].name, types)


def _category_union(parts: list[ColumnStatistics], kind: pa.DataType) -> tuple[pa.Array, Ints]:
    """Return the union of the categories, in order of first appearance, and their row counts."""
    lists = [own.feature.categories for own in parts if own.feature.categories is not None]
    encoded = pa.concat_arrays([values.cast(kind) for values in lists]).dictionary_encode()
    rows = [
        np.ones(len(values)) if own.value_rows is None else own.value_rows
        for own, values in zip(parts, lists, strict=True)
    ]
    totals = np.bincount(encoded.indices.to_numpy(), np.concatenate(rows))
    return encoded.dictionary, totals.astype(np.int64)


def _most_frequent(categories: pa.Array, rows: Ints, most: int) -> tuple[pa.Array, Ints, int]:
    """Keep at most `most` categories, by the Misra-Gries heavy hitters summary.

    A value that has over one in `most` rows is never lost. Also returns the count that was
    subtracted from every value; those that had no more rows than that are dropped.
    """
    if len(rows) <= most:
        return categories, rows, 0
    dropped = int(np.partition(rows, -most - 1)[-most - 1])
    return categories.filter(rows > dropped), rows[rows > dropped] - dropped, dropped


def _merge_family(parts: list[ColumnStatistics], room: Room) -> ColumnStatistics:
    features, first = [part.feature for part in parts], parts[0]
    try:
        kind = _common_type(features)
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        raise _disagreement(parts) from error
    is_exact = pa.types.is_integer(kind) or time_scale(kind) is not None
    # A time that float64 held exactly may no longer fit once it is counted in a finer unit.
    rescaled = time_scale(kind) is not None and any(f.type != kind for f in features)
    wide = (
        first.feature.kind is Kind.NUMBER
        and is_exact
        and (rescaled or any(f.wide for f in features))
    )
    categories, rows = None, None
    capacity = min(filter(None, (part.capacity for part in parts)), default=None)
    most_dropped = max(part.most_dropped for part in parts)
    if first.feature.categories is not None:
        categories, rows = _category_union(parts, kind)
        if len(categories) > (most := room.values_like(categories)):
            capacity = min(most, capacity or most)
        categories, rows, dropped = _most_frequent(categories, rows, most)
        most_dropped = max(most_dropped, dropped)
        rows = None if first.value_rows is None else rows
    notation = next(
        (f.notation for f in features if f.notation.decimal or f.notation.date_format),
        first.feature.notation,
    )
    feature = replace(first.feature, type=kind, wide=wide, categories=categories, notation=notation)
    n_filled = sum(part.n_filled for part in parts)
    return ColumnStatistics(feature, n_filled, first.from_text, rows, capacity, most_dropped)


def merged(parts: list[ColumnStatistics], room: Room) -> list[ColumnStatistics]:
    """Merge a column's statistics into one entry for each family of types."""
    families: dict[object, list[ColumnStatistics]] = {}
    for part in parts:
        families.setdefault(part.family, []).append(part)
    return [_merge_family(family, room) for family in families.values()]


def _disagreement(parts: list[ColumnStatistics]) -> InputError:
    return InputError(
        f"Column {parts[0].feature.name!r} is of different types in different parts of the "
        f"table: {listed(dict.fromkeys(str(s.feature.type) for s in parts))}. "
        "Give it one type, or leave it out with ignore (--ignore)."
    )


def may_hide_numbers(parts: list[ColumnStatistics]) -> bool:
    """Return whether a typed table's text became numbers only in the parts that have blanks."""
    kinds = {is_text(part.feature.type) for part in parts if part.n_filled}
    was_text = any(part.feature.notation.null_markers is not None for part in parts)
    return was_text and len(kinds) > 1 and not parts[0].from_text


def hidden_dates(parts: list[ColumnStatistics]) -> tuple[str, str | None] | None:
    """Return a column's name and date format, if its text became dates in only some parts."""
    dates = (own.feature for own in parts if own.n_filled and time_scale(own.feature.type))
    first = next(dates, None)
    return (first.name, first.notation.date_format) if first and may_hide_numbers(parts) else None


def is_text_after_all(parts: list[ColumnStatistics]) -> bool:
    """Return whether a column that some parts read as numbers, dates or nulls is really text."""
    filled = [part for part in parts if part.n_filled]
    has_text = any(is_text(part.feature.type) for part in filled)
    if not parts[0].from_text or (len(filled) < 2 and not has_text):
        return False
    most = max(filled, key=lambda part: part.n_filled)
    if most.feature.kind is Kind.NUMBER and most.n_filled >= TYPED_SHARE * sum(
        s.n_filled for s in filled
    ):
        other = next(part.feature for part in filled if part is not most)
        examples = listed(other.categories[:3].to_pylist()) if other.categories else other.type
        raise InputError(
            f"Column {most.feature.name!r} holds {most.family[1]}, but some rows have {examples}. "
            "Set null_markers (--null) if that means missing, or categorical (--categorical)."
        )
    return not all(is_text(part.feature.type) for part in parts)


def agreed(parts: list[ColumnStatistics], room: Room) -> ColumnStatistics:
    """Reduce a column's merged statistics to one entry, or raise if its types conflict.

    Parts in which the column is all null are ignored, except that they may widen its type.
    """
    filled = [part for part in parts if part.n_filled] or parts[:1]
    if len(filled) > 1:
        raise _disagreement(filled)
    alike = [part for part in parts if part.family[:2] == filled[0].family[:2]]
    found = _merge_family(alike, room)
    if found.feature.kind is not Kind.CATEGORY or found.feature.categories is None:
        return found
    order = pc.sort_indices(found.feature.categories)
    feature = replace(found.feature, categories=found.feature.categories.take(order))
    rows = None if found.value_rows is None else found.value_rows[order.to_numpy()]
    return replace(found, feature=feature, value_rows=rows)
