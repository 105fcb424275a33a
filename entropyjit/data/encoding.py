"""Express a column to be scored in a model's terms, comparing by value whatever its type."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from entropyjit.data.cells import typed_like
from entropyjit.data.feature import Feature, Kind, is_binary, is_number, is_text, time_scale
from entropyjit.data.table import Table
from entropyjit.data.values import (
    Column,
    comparable,
    dictionary_of,
    positions_in,
    to_floats,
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


def is_all_null(column: Column) -> bool:
    if isinstance(column, np.ndarray):
        return bool(np.isnan(column).all())
    return bool(column.null_count == len(column))


def mismatch(feature: Feature, found: pa.DataType) -> InputError:
    trained = "text" if is_text(feature.type) else feature.type
    return InputError(
        f"Column {feature.name!r} is of type {found}, but the model was trained on {trained}. "
        "Convert the column."
    )


def _as_python_numbers(values: pa.Array, beside_floats: bool) -> list[Any]:
    # The decimal 0.1 is meant to match the float 0.1, although they differ.
    loosely = beside_floats and pa.types.is_decimal(values.type)
    return (values.cast(pa.string()).cast(pa.float64()) if loosely else values).to_pylist()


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
        keys = [
            _as_python_numbers(array, any(map(pa.types.is_floating, kinds)))
            for array in (values, categories)
        ]
        places = {key: place for place, key in enumerate(keys[1])}
        return np.array([places.get(key, -1) for key in [*keys[0], None]], np.int32)
    scales = [time_scale(kind) for kind in kinds]
    if scales[0] and scales[1] and scales[0][0] == scales[1][0]:
        finer = values.type if scales[0][1] < scales[1][1] else categories.type
        return positions_in(values.cast(finer), categories.cast(finer))
    if all(is_text(kind) or is_binary(kind) for kind in kinds):
        return positions_in(values.cast(pa.large_binary()), categories.cast(pa.large_binary()))
    raise mismatch(feature, values.type)


def category_positions(column: Column, feature: Feature) -> tuple[Ints, NDArray[np.bool_], Ints]:
    """For each value of a dictionary: its position among the feature's categories, negative if it
    has none, and whether it is null. Then each row's index into that dictionary.
    """
    if pa.types.is_nested(value_type(column)):
        raise mismatch(feature, value_type(column))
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
    if is_all_null(column):
        return np.full(len(column), np.nan)
    raise mismatch(feature, found)
