"""Turn the inputs of an ONNX graph into the numbers that the prediction kernels would get."""

import numpy as np
import pyarrow as pa

from entropyjit.data.feature import LARGEST_EXACT_INTEGER, Feature, Kind
from entropyjit.data.float_widths import DOUBLE_BITS, float_bits, limits_at_width
from entropyjit.data.values import marked_values, to_floats
from entropyjit.errors import InputError
from entropyjit.export.onnx.builder import ML, OWN, Graph, tensor
from entropyjit.inference.categories import CategoryEncoder
from entropyjit.io.arrow_types import is_binary, is_text
from entropyjit.kernels.arrays import Floats
from entropyjit.kernels.predict.transitions import FIRST_CATEGORY, NEW_CATEGORY, NULL_CATEGORY

OUTPUTS = "label", "probabilities"


def limits_of(feature: Feature, thresholds: Floats) -> Floats:
    """Return thresholds for inputs in double precision, whatever the width in training."""
    return limits_at_width(thresholds, float_bits(feature.type), DOUBLE_BITS)


def _doubles(values: pa.Array) -> Floats:
    return to_floats(pa.chunked_array([values]))


def _why_inexact(feature: Feature) -> str | None:
    categories = feature.categories
    if feature.name in OUTPUTS or feature.name.startswith(OWN) or not feature.name:
        return "the graph needs that name itself. Rename the column"
    if is_binary(feature.type):
        return "it holds bytes. Turn them into text"
    if categories is not None and is_text(feature.type):
        has_blank = "" in categories.to_pylist()
        return 'there "" means null, but here it is a category. Make it null' if has_blank else None
    is_whole = categories is not None and not pa.types.is_floating(feature.type)
    if feature.wide or (
        is_whole and abs(_doubles(categories)).max(initial=0) > LARGEST_EXACT_INTEGER
    ):
        return "a double cannot hold its values. Use a coarser unit, such as microseconds, or text"
    return None


def _of_text(graph: Graph, feature: Feature) -> str:
    """Match text exactly, and in the other letter cases in which people commonly write it."""
    assert feature.categories is not None
    spelled = [*feature.categories.to_pylist(), "", *(feature.notation.null_markers or ())]
    cases = (str, str.lower, str.upper, str.title, str.capitalize)
    keys = list(dict.fromkeys(case(text) for case in cases for text in spelled))
    return _looked_up(
        graph, graph.input(feature.name, object), feature, pa.array(keys), np.array(keys, object)
    )


def _looked_up(graph: Graph, name: str, feature: Feature, values: pa.Array, keys: object) -> str:
    codes = CategoryEncoder(feature)(pa.chunked_array([values])).astype(np.int64)
    other = FIRST_CATEGORY + feature.pool if feature.pooled else NEW_CATEGORY
    tables = {"keys_tensor": keys, "values_tensor": codes, "default_tensor": [np.int64(other)]}
    found = graph.add("LabelEncoder", name, domain=ML, **{k: tensor(v) for k, v in tables.items()})
    return graph.cast(found, float)


def encoded_input(graph: Graph, feature: Feature, is_tested: bool) -> str:
    """Add a feature's input to the graph, and return the name of its encoded column."""
    if not is_tested:  # It only gives the number of rows.
        name = graph.input(feature.name, object if is_text(feature.type) else float)
        return graph.add("Expand", [[0.0]], graph.add("Shape", name))
    if reason := _why_inexact(feature):
        raise InputError(
            f"ONNX cannot take column {feature.name!r} exactly: {reason}, and fit again."
        )
    if is_text(feature.type):
        return _of_text(graph, feature)
    name = graph.input(feature.name, float)
    for marker in _doubles(marked_values(feature.notation.null_markers or (), feature.type)):
        name = graph.add("Where", graph.add("Equal", name, marker), np.nan, name)
    if feature.kind is Kind.NUMBER:
        return name
    if feature.categories is None:
        is_above = graph.add(
            "Greater", name, limits_of(feature, np.array([*feature.cuts, np.inf], float))
        )
        count = graph.add("ReduceSum", graph.cast(is_above, float), [1])
        codes = graph.add("Add", count, float(FIRST_CATEGORY))
    else:
        # Adding zero makes the two zeros one key.
        keys, own = _doubles(feature.categories) + 0.0, graph.add("Add", name, 0.0)
        if feature.type == pa.float32():
            own = graph.cast(graph.cast(own, np.float32), float)
        codes = _looked_up(graph, own, feature, feature.categories, keys)
    return graph.add("Where", graph.add("IsNaN", name), float(NULL_CATEGORY), codes)
