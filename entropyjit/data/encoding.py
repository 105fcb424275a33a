"""Encode a column for scoring as a model's codes or numbers, matching by value across types."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from entropyjit.data.csv_typing import typed_like
from entropyjit.data.feature import Feature, Kind
from entropyjit.data.labels import label_column
from entropyjit.data.table import Table
from entropyjit.data.values import (
    MISSING_CODE,
    Column,
    comparable,
    dictionary_of,
    positions_in,
    to_floats,
    value_type,
)
from entropyjit.errors import InputError, listed
from entropyjit.io.arrow_types import count_type, is_binary, is_number, is_text, time_scale
from entropyjit.kernels.arrays import Floats, Ints


def locate(
    features: tuple[Feature, ...], wanted: list[int], named: bool, table: Table
) -> list[int]:
    """Find the table's column for each wanted feature, by name if both sides have names."""
    visible = table.visible()
    # A model fitted on an array matches by position, unless the table has its names x0, x1, ...
    telling = range(len(features)) if len(visible) == len(features) else wanted
    found = (table.find(features[index].name) is not None for index in telling)
    if table.named and (named or (telling and all(found))):
        return [table.index(features[index].name, "the model needs it") for index in wanted]
    if len(visible) != len(features):
        raise InputError(
            f"X has {len(visible)} features, but entropyjit is expecting {len(features)} features "
            f"as input. Without names on both sides, give these in order: "
            f"{listed(feature.name for feature in features)}."
        )
    return [visible[index] for index in wanted]


def is_all_null(column: Column) -> bool:
    if isinstance(column, np.ndarray):
        return bool(np.isnan(column).all())
    return bool(column.null_count == len(column))


def mismatch(feature: Feature, found: pa.DataType) -> InputError:
    given, trained = ("text" if is_text(kind) else kind for kind in (found, feature.type))
    example = ", with pandas.to_datetime for instance" * (
        is_text(found) and bool(time_scale(feature.type))
    )
    return InputError(
        f"Column {feature.name!r} is of type {given}, but the model was trained on {trained}. "
        f"Convert the column{example}."
    )


def _as_python_numbers(values: pa.Array, beside_floats: bool) -> list[Any]:
    if beside_floats and pa.types.is_decimal(values.type):
        # The decimal 0.1 is meant to match the float 0.1, although they differ.
        return to_floats(pa.chunked_array([values])).tolist()
    return values.to_pylist()


def _nanoseconds(values: pa.Array, unit: int) -> list[int | None]:
    counts = values.view(count_type(values.type)).to_pylist()
    return [None if count is None else count * unit for count in counts]


def _positions_of_keys(values: list[Any], categories: list[Any]) -> Ints:
    places = {key: place for place, key in enumerate(categories)}
    return np.array([places.get(key, MISSING_CODE) for key in [*values, None]], np.int32)


def _with_float32_matches(positions: Ints, values: pa.Array, categories: pa.Array) -> Ints:
    """Match the remaining fractions in float32, so that 0.1 is one category at either precision."""
    narrow = [array.cast(pa.float32(), safe=False) for array in (values, categories)]
    if not any(
        a.cast(pa.float64()).equals(b) for a, b in zip(narrow, (values, categories), strict=True)
    ):
        return positions
    numbers = np.append(to_floats(pa.chunked_array([values])), 0.0)
    unmatched = (positions == MISSING_CODE) & (numbers != np.floor(numbers))
    return np.where(unmatched, positions_in(*narrow), positions)


def _positions_by_value(values: pa.Array, feature: Feature) -> Ints:
    categories = feature.categories
    assert categories is not None
    kinds = (values.type, categories.type)
    if values.null_count == len(values) or len(categories) == 0:
        return positions_in(pa.nulls(len(values), categories.type), categories)
    if values.type == categories.type:
        positions = positions_in(values, categories)
        return (
            _with_float32_matches(positions, values, categories)
            if values.type == pa.float64()
            else positions
        )
    if all(is_number(kind) or kind == pa.bool_() for kind in kinds):
        # Python compares integers, floats and booleans exactly, which no one Arrow type does.
        keys = [
            _as_python_numbers(array, any(map(pa.types.is_floating, kinds)))
            for array in (values, categories)
        ]
        return _positions_of_keys(*keys)
    scales = [time_scale(kind) for kind in kinds]
    if scales[0] and scales[1] and scales[0][0] == scales[1][0]:
        keys = [_nanoseconds(values, scales[0][1]), _nanoseconds(categories, scales[1][1])]
        return _positions_of_keys(*keys)
    if all(is_text(kind) or is_binary(kind) for kind in kinds):
        return positions_in(values.cast(pa.large_binary()), categories.cast(pa.large_binary()))
    raise mismatch(feature, values.type)


def category_positions(column: Column, feature: Feature) -> tuple[Ints, NDArray[np.bool_], Ints]:
    """Dictionary-encode a column, and look its values up among the feature's categories.

    Returns each dictionary value's position (negative if it has none), whether each is null, and
    each row's index into the dictionary.
    """
    if pa.types.is_nested(value_type(column)):
        raise mismatch(feature, value_type(column))
    dictionary, indices = dictionary_of(column)
    if feature.padded and is_text(dictionary.type):
        dictionary = pc.utf8_trim(dictionary, " ")
        dictionary = pc.if_else(pc.equal(dictionary, ""), None, dictionary)
    is_null = np.append(dictionary.is_null().to_numpy(zero_copy_only=False), True)
    return _positions_by_value(dictionary, feature), is_null, indices


def label_feature(name: str, classes: pa.Array) -> Feature:
    classes = comparable(classes)
    return Feature(name, Kind.CATEGORY, classes.type, classes)


def label_positions(column: Column, labels: Feature) -> tuple[Ints, NDArray[np.bool_]]:
    """Return each row's class index, or -1 if it has none, and a mask of the labelled rows."""
    positions, is_null, indices = category_positions(column, labels)
    return positions[indices], ~is_null[indices]


def labels_like(table: Table, y: Any, classes: pa.Array) -> tuple[Ints, NDArray[np.bool_]]:
    if not isinstance(y, str):
        return label_positions(label_column(table, y), label_feature("y", classes))
    labels = label_feature(y, classes)
    return label_positions(typed_like(table.fetch(table.index(y, "the target")), labels), labels)


def plain_numbers(column: Column, feature: Feature) -> Floats:
    found = value_type(column)
    if is_number(found) or found == pa.bool_():
        return to_floats(column)
    if is_all_null(column):
        return np.full(len(column), np.nan)
    raise mismatch(feature, found)
