"""What a node's test asks of the rows that take one of its branches."""

import json
import math
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from entropyjit.data.feature import Feature, Kind, time_scale
from entropyjit.model.tree import TreeModel


@dataclass(frozen=True)
class Condition:
    """Known values pass if they are among `categories`, or else if `above < x <= at_most`."""

    feature: Feature
    takes_nulls: bool  # as learned from nulls in training
    categories: tuple[int, ...] | None = None  # positions among the feature's
    above: int | float | None = None
    at_most: int | float | None = None


def conditions_of(model: TreeModel, node: int) -> list[Condition]:
    """One for each child."""
    tree = model.tree
    feature = model.features[tree.feature[node]]
    null_child = int(tree.null_child[node]) if tree.nulls_seen[node] else None
    if feature.kind is Kind.CATEGORY:
        groups: list[list[int]] = [[] for _ in range(tree.n_children[node])]
        own = slice(*tree.category_start[node : node + 2])
        for code, child in zip(
            tree.category_code[own].tolist(), tree.category_child[own], strict=True
        ):
            groups[child].append(code)
        return [Condition(feature, i == null_child, tuple(group)) for i, group in enumerate(groups)]
    threshold = model.exact_threshold(node)
    if threshold == math.inf:
        return [Condition(feature, False), Condition(feature, True, categories=())]
    return [
        Condition(feature, null_child == 0, at_most=threshold),
        Condition(feature, null_child == 1, above=threshold),
    ]


def show_text(text: str) -> str:
    """Quoted where it could be misread, and with nothing that a terminal would act on."""
    plain = text.isprintable() and text == text.strip() and not set(text) & set('",:{}')
    if plain and text not in ("", "null"):
        return text
    quoted = json.dumps(text, ensure_ascii=False)
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in quoted)


def show_value(value: pa.Scalar) -> str:
    if pa.types.is_duration(value.type):
        return f"{value.value} {value.type.unit}"
    if pa.types.is_temporal(value.type):
        return str(value.cast(pa.string()))
    item = value.as_py()
    if isinstance(item, str):
        return show_text(item)
    return repr(item).removesuffix(".0") if isinstance(item, float) else str(item)


def _shortest(threshold: float, float_type: type) -> str:
    """Few digits, without moving the threshold further than its column can tell."""
    if float_type is np.float64:
        rounded = float(f"{threshold:.15g}")
        # Halving and adding leaves noise in the last digit.
        return repr(
            rounded
            if abs(rounded - threshold) <= math.ulp(threshold) and len(repr(rounded)) < 14
            else threshold
        )
    narrow = float_type(threshold)
    return str(np.nextafter(narrow, float_type(-np.inf)) if float(narrow) > threshold else narrow)


def show_threshold(feature: Feature, threshold: int | float) -> str:
    """In the column's own type: for whole values, the last one on the lower side."""
    if feature.categories is not None:
        return show_value(feature.categories[math.floor(threshold)])
    if time_scale(feature.type):
        counts = pa.int32() if feature.type.bit_width == 32 else pa.int64()
        return show_value(pa.array([math.floor(threshold)], counts).view(feature.type)[0])
    if isinstance(threshold, int):
        return str(threshold)
    float_type = {pa.float32(): np.float32, pa.float16(): np.float16}.get(feature.type, np.float64)
    return _shortest(threshold, float_type).removesuffix(".0")


def show_condition(condition: Condition) -> str:
    feature, name = condition.feature, show_text(condition.feature.name)
    if condition.categories == ():
        return f"{name} is null"
    if condition.categories is not None:
        assert feature.categories is not None
        values = [show_value(feature.categories[code]) for code in condition.categories]
        test = f"= {values[0]}" if len(values) == 1 else f"in {{{', '.join(values)}}}"
    elif condition.at_most is not None:
        test = f"<= {show_threshold(feature, condition.at_most)}"
    elif condition.above is not None:
        test = f"> {show_threshold(feature, condition.above)}"
    else:
        return f"{name} is not null"
    return f"{name} {test} or null" if condition.takes_nulls else f"{name} {test}"
