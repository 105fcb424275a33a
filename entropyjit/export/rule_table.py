"""Turn a model into a table of rules."""

import itertools
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from entropyjit.data.feature import Feature
from entropyjit.data.spelling import interval_labels, show_threshold
from entropyjit.export.outline import leaves_of, rulebook_of
from entropyjit.export.phrases import plain_names
from entropyjit.export.rule_measures import leaf_measures, rule_set_measures
from entropyjit.export.rule_sets import rule_texts
from entropyjit.model.base import Model, fitted_model
from entropyjit.model.conditions import Bound, Condition, bin_bounds
from entropyjit.model.rule_set import RuleModel

_CONDITION = pa.struct(
    {
        "column": pa.string(),
        "above": pa.float64(),
        "at_most": pa.float64(),
        "exact_above": pa.string(),
        "exact_at_most": pa.string(),
        "values": pa.list_(pa.string()),
        "null_share": pa.float64(),
        "other_values": pa.bool_(),
    }
)


def _value_names(feature: Feature) -> list[str]:
    return (
        interval_labels(feature) if feature.categories is None else plain_names(feature.categories)
    )


def _as_data(condition: Condition, value_names: dict[str, list[str]]) -> dict[str, Any]:
    """Return the fields of `_CONDITION` that are not null. `value_names` is a cache, by column."""
    feature, codes = condition.feature, condition.passing_codes()
    fields = {"column": feature.name, "null_share": condition.null_share, "other_values": False}
    bounds: tuple[Bound, Bound] = (condition.above, condition.at_most)
    if codes and feature.categories is None and len(codes) == 1 and not feature.walls:
        bounds = bin_bounds(feature, codes[0])
    elif codes is not None:
        if feature.name not in value_names:
            value_names[feature.name] = _value_names(feature)
        listed = codes[:-1] if condition.takes_pool else codes
        values = [value_names[feature.name][code] for code in listed]
        return fields | {"values": values, "other_values": condition.takes_pool}
    for side, bound in zip(("above", "at_most"), bounds, strict=True):
        if bound is not None:
            fields[side] = float(bound)
            fields[f"exact_{side}"] = show_threshold(feature, bound, tidy=False)
    return fields


def numbered_conditions(
    rules: Iterable[Iterable[Condition]],
) -> tuple[list[Condition], list[list[int]]]:
    """Return the distinct conditions, which rules share, and each rule's indices into them."""
    numbers: dict[Condition, int] = {}
    indices = [[numbers.setdefault(c, len(numbers)) for c in rule] for rule in rules]
    return list(numbers), indices


def _conditions_column(rules: Iterable[Iterable[Condition]]) -> pa.Array:
    conditions, indices = numbered_conditions(rules)
    value_names: dict[str, list[str]] = {}
    described = pa.array([_as_data(c, value_names) for c in conditions], _CONDITION)
    chosen = pa.array(itertools.chain.from_iterable(indices), pa.int64())
    return pa.ListArray.from_arrays(np.cumsum([0, *map(len, indices)]), described.take(chosen))


def export_rules(model: Any, *, event: Any = None) -> pa.Table:
    """List a rule set's rules, or one for each leaf of a tree or each bin of a discretizer.

    Args:
        model: A fitted classifier or discretizer.
        event: A class whose figures are added; by default the rarer class of a binary classifier.

    Returns:
        An Arrow table of `leaf`, `rule` (as text), `conditions` (as data, one per column), `class`,
        `rows`, their `weight` if they have one, `support` (their share of all), `confidence` (the
        class's share of them) and `lift`. For an event there are also `rate_<event>`,
        `lift_<event>` and `proba_<event>`. A rule set has `number` in place of `leaf`, adds
        `decided_rows` and `matched_rows`, and ends with its default rule.

    Example:
        >>> import entropyjit as ej
        >>> table = {"humidity": list(range(60, 100)), "play": ["yes"] * 20 + ["no"] * 20}
        >>> model = ej.C45Classifier().fit(table, "play")
        >>> ej.export_rules(model).select(["rule", "class"]).to_pydict()
        {'rule': ['humidity <= 79', 'humidity > 79'], 'class': ['yes', 'no']}
    """
    if isinstance(fitted := fitted_model(model, Model), RuleModel):
        return pa.table(
            {
                "number": pa.array([*range(1, fitted.rules.n_rules + 1), None], pa.int64()),
                "rule": rule_texts(fitted),
                "conditions": _conditions_column(fitted.conditions),
                "class": fitted.classes.take(fitted.rules.label),
                **rule_set_measures(fitted, fitted.shown_event(event)),
            }
        )
    book = rulebook_of(model, event)
    leaves = leaves_of(book)
    return pa.table(
        {
            "leaf": leaves,
            "rule": [book.show_rule(leaf) for leaf in leaves],
            "conditions": _conditions_column(map(book.rule, leaves)),
            "class": book.model.classes.take(book.model.tree.label[leaves]),
            **leaf_measures(book, leaves),
        }
    )
