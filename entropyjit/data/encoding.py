"""Express a column to be scored in a model's terms, comparing by value whatever its type."""

import math
from fractions import Fraction
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from entropyjit.data.cells import TextColumn
from entropyjit.data.feature import Feature, Kind, is_binary, is_number, is_text, time_scale
from entropyjit.data.table import Table
from entropyjit.data.values import (
    Column,
    comparable,
    dictionary_of,
    positions_in,
    to_floats,
    to_integers,
    value_type,
)
from entropyjit.errors import InputError, listed
from entropyjit.kernels.arrays import Floats, Ints


def locate(
    features: tuple[Feature, ...], wanted: list[int], named: bool, table: Table
) -> list[int]:
    """The table's column for each wanted feature: by name where both have names."""
    found = (table.find(features[index].name) is not None for index in wanted)
    if table.named and (named or (wanted and all(found))):
        return [table.index(features[index].name, "the model needs it") for index in wanted]
    visible = table.visible()
    if len(visible) != len(features):
        raise InputError(
            f"X has {len(visible)} features, but entropyjit is expecting {len(features)} features "
            f"as input. Without names on both sides, give these in order: "
            f"{listed(feature.name for feature in features)}."
        )
    return [visible[index] for index in wanted]


def typed_like(column: Column | TextColumn, feature: Feature) -> Column:
    return column.like(feature) if isinstance(column, TextColumn) else column


def _is_all_null(column: Column) -> bool:
    if isinstance(column, np.ndarray):
        return bool(np.isnan(column).all())
    return bool(column.null_count == len(column))


def _mismatch(feature: Feature, found: pa.DataType) -> InputError:
    trained = "text" if is_text(feature.type) else feature.type
    return InputError(
        f"Column {feature.name!r} is of type {found}, but the model was trained on {trained}. "
        "Convert the column."
    )


def _positions_by_value(values: pa.Array, feature: Feature) -> Ints:
    categories = feature.categories
    assert categories is not None
    kinds = (values.type, categories.type)
    if values.null_count == len(values) or len(categories) == 0:
        return positions_in(pa.nulls(len(values), categories.type), categories)
    if values.type == categories.type:
        return positions_in(values, categories)
    if all(is_number(kind) or kind == pa.bool_() for kind in kinds):
        # Python compares integers, floats and booleans exactly, which no one Arrow type does.
        as_number = (
            float
            if any(map(pa.types.is_floating, kinds)) and any(map(pa.types.is_decimal, kinds))
            else None
        )
        keys = [
            [as_number(v) if as_number and v is not None else v for v in a.to_pylist()]
            for a in (values, categories)
        ]
        places = {key: place for place, key in enumerate(keys[1])}
        return np.array([places.get(key, -1) for key in [*keys[0], None]], np.int32)
    scales = [time_scale(kind) for kind in kinds]
    if scales[0] and scales[1] and scales[0][0] == scales[1][0]:
        finer = values.type if scales[0][1] < scales[1][1] else categories.type
        return positions_in(values.cast(finer), categories.cast(finer))
    if all(is_text(kind) or is_binary(kind) for kind in kinds):
        return positions_in(values.cast(pa.large_binary()), categories.cast(pa.large_binary()))
    raise _mismatch(feature, values.type)


def category_positions(column: Column, feature: Feature) -> tuple[Ints, NDArray[np.bool_], Ints]:
    """For each value of a dictionary: its position among the feature's categories, negative if it
    has none, and whether it is null. Then each row's index into that dictionary.
    """
    if pa.types.is_nested(value_type(column)):
        raise _mismatch(feature, value_type(column))
    dictionary, indices = dictionary_of(column)
    is_null = np.append(dictionary.is_null().to_numpy(zero_copy_only=False), True)
    return _positions_by_value(dictionary, feature), is_null, indices


def labels_like(table: Table, target: str, classes: pa.Array) -> tuple[Ints, NDArray[np.bool_]]:
    """Each row's position among the classes, negative if it has none, and which are labelled."""
    classes = comparable(classes)
    feature = Feature(target, Kind.CATEGORY, classes.type, classes)
    column = typed_like(table.fetch(table.index(target, "the target")), feature)
    positions, is_null, indices = category_positions(column, feature)
    return positions[indices], ~is_null[indices]


def plain_numbers(column: Column, feature: Feature) -> Floats:
    found = value_type(column)
    if is_number(found) or found == pa.bool_():
        return to_floats(column)
    if _is_all_null(column):
        return np.full(len(column), np.nan)
    raise _mismatch(feature, found)


class ExactCuts:
    """Counts the cuts below each value, for columns that float64 cannot compare exactly."""

    def __init__(self, feature: Feature, cuts: list[int | float]) -> None:
        self._feature, self._cuts = feature, cuts
        self._limits: dict[tuple[np.dtype[Any], Fraction], tuple[NDArray[Any], int]] = {}

    def _limits_in(self, dtype: np.dtype[Any], ratio: Fraction) -> tuple[NDArray[Any], int]:
        """Each cut rounded down into a type, less those that lie below all its values."""
        if (dtype, ratio) not in self._limits:
            if dtype.kind == "f":
                limits = [
                    math.nextafter(c, -math.inf) if float(c) > c else float(c) for c in self._cuts
                ]
            else:
                bounds = np.iinfo(dtype)
                scaled = (
                    c if math.isinf(c) else math.floor(Fraction(c) * ratio) for c in self._cuts
                )
                limits = [min(limit, bounds.max) for limit in scaled if limit >= bounds.min]
            self._limits[dtype, ratio] = np.array(limits, dtype), len(self._cuts) - len(limits)
        return self._limits[dtype, ratio]

    def __call__(self, column: Column) -> Floats:
        found = value_type(column)
        trained, given = time_scale(self._feature.type), time_scale(found)
        if _is_all_null(column):
            return np.full(len(column), np.nan)
        if (trained and trained[0]) != (given and given[0]):
            raise _mismatch(self._feature, found)
        if given or pa.types.is_integer(found):
            values, missing = to_integers(column)
        else:
            values = plain_numbers(column, self._feature)
            missing = np.isnan(values)
        ratio = Fraction(trained[1], given[1]) if trained and given else Fraction(1)
        limits, n_below_all = self._limits_in(values.dtype, ratio)
        counts = np.add(np.searchsorted(limits, values), n_below_all, dtype=np.float64)
        if missing is not None:
            counts[missing] = np.nan
        return counts
