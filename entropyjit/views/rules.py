"""A model as a table of rules."""

import itertools
from typing import Any

import numpy as np
import pyarrow as pa

from entropyjit.data.feature import is_text
from entropyjit.data.spelling import interval_labels, show_threshold, show_value
from entropyjit.model.conditions import Bound, Condition, bin_bounds
from entropyjit.model.rules import Rulebook
from entropyjit.views.outline import depth_first, rulebook_of

_CONDITION = pa.struct(
    {
        "column": pa.string(),
        "above": pa.float64(),
        "at_most": pa.float64(),
        "exact_above": pa.string(),
        "exact_at_most": pa.string(),
        "values": pa.list_(pa.string()),
        "null_share": pa.float64(),
    }
)


class _AsData:
    def __init__(self) -> None:
        self._values: dict[str, list[str]] = {}

    def _all_values(self, condition: Condition) -> list[str]:
        feature = condition.feature
        if feature.name not in self._values:
            self._values[feature.name] = (
                interval_labels(feature)
                if feature.categories is None
                else [
                    value.as_py() if is_text(value.type) else show_value(value)
                    for value in feature.categories
                ]
            )
        return self._values[feature.name]

    def __call__(self, condition: Condition) -> tuple[Any, ...]:
        feature, codes = condition.feature, condition.passing_codes()
        bounds: tuple[Bound, Bound] = (condition.above, condition.at_most)
        if codes and feature.categories is None and len(codes) == 1 and not feature.walls:
            bounds = bin_bounds(feature, codes[0])
            codes = None
        if codes is not None:
            values = [self._all_values(condition)[code] for code in codes]
            return feature.name, None, None, None, None, values, condition.null_share
        numbers = (None if bound is None else float(bound) for bound in bounds)
        exact = (None if b is None else show_threshold(feature, b, tidy=False) for b in bounds)
        return feature.name, *numbers, *exact, None, condition.null_share


def numbered_conditions(
    book: Rulebook, leaves: list[int]
) -> tuple[list[Condition], list[list[int]]]:
    """Neighbouring rules share most conditions: the distinct ones, and each rule's among them."""
    numbers: dict[Condition, int] = {}
    rules = [[numbers.setdefault(c, len(numbers)) for c in book.rule(leaf)] for leaf in leaves]
    return list(numbers), rules


def leaves_of(book: Rulebook) -> list[int]:
    """From the top of the tree's text to its bottom."""
    tree = book.model.tree
    return [node for node, _ in depth_first(tree, None) if tree.n_children[node] == 0]


def rule_measures(book: Rulebook, leaves: list[int]) -> dict[str, Any]:
    tree = book.model.tree
    labels, weights = tree.label[leaves], tree.weight[leaves]
    confidence = tree.class_weights[leaves, labels] / weights
    return {
        "rows": weights,
        "support": weights / tree.weight[0],
        "confidence": confidence,
        "lift": confidence * tree.weight[0] / tree.class_weights[0, labels],
    }


def export_rules(model: Any) -> pa.Table:
    """A row per leaf of a classifier, or per bin of a discretizer.

    The columns are `leaf`, `rule` (as text), `conditions` (as data, one per column), `class`,
    `rows`, `support` (their share of all), `confidence` (the class's share of them) and `lift`.
    """
    book = rulebook_of(model)
    leaves = leaves_of(book)
    conditions, rules = numbered_conditions(book, leaves)
    described = pa.array(list(map(_AsData(), conditions)), _CONDITION)
    chosen = pa.array(itertools.chain.from_iterable(rules), pa.int64())
    offsets = np.cumsum([0, *map(len, rules)])
    return pa.table(
        {
            "leaf": leaves,
            "rule": [book.show_rule(leaf) for leaf in leaves],
            "conditions": pa.ListArray.from_arrays(offsets, described.take(chosen)),
            "class": book.model.classes.take(book.model.tree.label[leaves]),
            **rule_measures(book, leaves),
        }
    )
