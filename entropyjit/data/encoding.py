"""Encode a column for scoring as a model's codes or numbers, matching by value across types."""

from collections import Counter
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from entropyjit.data import number_text
from entropyjit.data.column_types import typed_like
from entropyjit.data.feature import Feature, Kind, Notation
from entropyjit.data.labels import label_column
from entropyjit.data.letter_case import folded, respelled
from entropyjit.data.schema import Schema
from entropyjit.data.table import Table
from entropyjit.data.values import (
    MISSING_CODE,
    Column,
    comparable,
    dictionary_of,
    positions_in,
    to_floats,
    uuid_text,
    value_type,
)
from entropyjit.errors import InputError, listed
from entropyjit.io.arrow_types import count_type, is_binary, is_number, is_text, time_scale
from entropyjit.kernels.arrays import Floats, Ints

_UUID, _UUID_BYTES = r"(?i)^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$", 16
_INTERVAL = r"^[(\[](\S+), (\S+)[)\]]$"


def locate(
    features: tuple[Feature, ...], wanted: list[int], named: bool, table: Table
) -> list[int]:
    """Find the table's column for each wanted feature, by name if both sides have names."""
    visible = table.visible()
    # A model fitted on an array matches by position, unless the table has its names x0, x1, ...
    telling = range(len(features)) if len(visible) == len(features) else wanted
    found = (table.find(features[index].name) is not None for index in telling)
    if not table.named and table.from_csv and len(visible) > len(features):
        # A file without a header may still hold the target, as the training file did.
        by_name = all(table.find(feature.name) is not None for feature in features)
    else:
        by_name = table.named and (named or bool(telling and all(found)))
    if by_name:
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
    return InputError(
        f"Column {feature.name!r} is of type {given}, but the model was trained on {trained}. "
        "Convert the column."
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


def _are_uuids(raw: pa.Array) -> bool:
    return bool(pc.all(pc.equal(pc.binary_length(raw), _UUID_BYTES)).as_py())


def _positions_of_codes(numbers: pa.Array, feature: Feature) -> Ints:
    """Match numbers with codes such as "01", which another reader has taken for numbers."""
    assert feature.categories is not None
    is_code = pc.match_substring_regex(feature.categories, number_text.PLAIN_NUMBER)
    if not pc.any(is_code).as_py():
        raise mismatch(feature, numbers.type)
    codes = pc.if_else(is_code, feature.categories, None).to_pylist()
    exact = Decimal if pa.types.is_integer(numbers.type) else float
    keys = ["" if code is None else exact(code) for code in codes]
    values, counts = _as_python_numbers(numbers, True), Counter(keys)
    if merged := [value for value in values if counts[value] > 1]:
        raise InputError(
            f"Column {feature.name!r} holds the number {merged[0]}, but the model tells "
            f"{listed(c for c, key in zip(codes, keys, strict=True) if key == merged[0])} apart. "
            "Read the column as text."
        )
    return _positions_of_keys(values, keys)


def _positions_by_value(values: pa.Array, feature: Feature) -> Ints:
    categories = feature.categories
    assert categories is not None
    pair, kinds = (values, categories), (values.type, categories.type)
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
        keys = [_as_python_numbers(array, any(map(pa.types.is_floating, kinds))) for array in pair]
        return _positions_of_keys(*keys)
    scales = [time_scale(kind) for kind in kinds]
    if scales[0] and scales[1] and scales[0][0] == scales[1][0]:
        keys = [_nanoseconds(values, scales[0][1]), _nanoseconds(categories, scales[1][1])]
        return _positions_of_keys(*keys)
    if all(is_text(kind) or is_binary(kind) for kind in kinds):
        text, raw = (values, categories) if is_text(values.type) else (categories, values)
        if number_text.share_matching(text, _UUID) and _are_uuids(raw):
            return positions_in(*(folded(a if a is text else uuid_text(a)) for a in pair))
        return positions_in(*(array.cast(pa.large_binary()) for array in pair))
    if is_text(categories.type) and is_number(values.type):
        return _positions_of_codes(values, feature)
    raise mismatch(feature, values.type)


def _match_loosely(text: pa.Array, feature: Feature) -> tuple[Ints, NDArray[np.bool_]]:
    """Look up text that is no category as it stands. Also return which of it means null."""
    assert feature.categories is not None
    categories = feature.categories.cast(text.type)
    text = respelled(text, categories, feature.notation.null_markers or ())
    positions = positions_in(text, categories)
    if feature.kind is Kind.ORDERED:  # Format 1 names the interval (0, 1] "0 to 1".
        ranges = pc.replace_substring_regex(text, _INTERVAL, r"\1 to \2")
        positions = np.maximum(positions, positions_in(ranges, categories))
    return positions[:-1], text.is_null().to_numpy(zero_copy_only=False)


def category_positions(column: Column, feature: Feature) -> tuple[Ints, NDArray[np.bool_], Ints]:
    """Dictionary-encode a column, and look its values up among the feature's categories.

    Returns each dictionary value's position (negative if it has none), whether each is null, and
    each row's index into the dictionary.
    """
    dictionary, indices = checked_dictionary(column, feature)
    return *look_up(dictionary, feature), indices


def checked_dictionary(column: Column, feature: Feature) -> tuple[pa.Array, Ints]:
    if pa.types.is_nested(value_type(column)):
        raise mismatch(feature, value_type(column))
    return dictionary_of(column)


def look_up(dictionary: pa.Array, feature: Feature) -> tuple[Ints, NDArray[np.bool_]]:
    """Return each value's position among the categories and whether it is null, then null's."""
    dictionary = comparable(dictionary)
    positions = _positions_by_value(dictionary, feature)
    is_null = np.append(dictionary.is_null().to_numpy(zero_copy_only=False), True)
    others = np.flatnonzero((positions < 0) & ~is_null)
    if len(others) and is_text(dictionary.type) and is_text(feature.type):
        positions[others], is_null[others] = _match_loosely(dictionary.take(others), feature)
    if feature.null_code is not None:
        positions[is_null], is_null[:] = feature.null_code, False
    return positions, is_null


def label_feature(name: str, schema: Schema) -> Feature:
    """Describe the target as a feature. Its nulls were spelled as those of the other columns."""
    classes, markers = comparable(schema.classes), schema.null_markers
    if markers and is_text(classes.type):  # A missing label never counts as a class.
        markers = tuple(own for own in markers if pc.index(classes, own).as_py() < 0)
    return Feature(name, Kind.CATEGORY, classes.type, classes, notation=Notation(markers))


def label_positions(column: Column, labels: Feature) -> tuple[Ints, NDArray[np.bool_]]:
    """Return each row's class index, or -1 if it has none, and a mask of the labelled rows."""
    positions, is_null, indices = category_positions(column, labels)
    return positions[indices], ~is_null[indices]


def labels_like(table: Table, y: Any, schema: Schema) -> tuple[Ints, NDArray[np.bool_]]:
    if not isinstance(y, str):
        return label_positions(label_column(table, y), label_feature("y", schema))
    labels = label_feature(y, schema)
    return label_positions(typed_like(table.fetch(table.index(y, "the target")), labels), labels)


def plain_numbers(column: Column, feature: Feature) -> Floats:
    found = value_type(column)
    if is_number(found) or found == pa.bool_():
        return to_floats(column)
    if is_all_null(column):
        return np.full(len(column), np.nan)
    raise mismatch(feature, found)
