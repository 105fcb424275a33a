"""What a node's test asks of the rows that take one of its branches."""

import math
from dataclasses import dataclass

from entropyjit.data.feature import Feature
from entropyjit.data.spelling import show_text, show_threshold, show_value
from entropyjit.model.tree import TreeModel


@dataclass(frozen=True)
class Condition:
    """Known values pass if they are among `categories`, or else if `above < x <= at_most`."""

    feature: Feature
    takes_nulls: bool  # as learned from nulls in training
    categories: tuple[int, ...] | None = None  # positions among the feature's, or its bins
    above: int | float | None = None
    at_most: int | float | None = None


def conditions_of(model: TreeModel, node: int) -> list[Condition]:
    """One for each child."""
    tree = model.tree
    feature = model.features[tree.feature[node]]
    null_child = int(tree.null_child[node]) if tree.nulls_seen[node] else None
    if feature.multiway:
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


def _show_range(feature: Feature, above: int | float | None, at_most: int | float | None) -> str:
    name = show_text(feature.name)
    if at_most is None:
        return (
            f"{name} is not null" if above is None else f"{name} > {show_threshold(feature, above)}"
        )
    lower = "" if above is None else f"{show_threshold(feature, above)} < "
    return f"{lower}{name} <= {show_threshold(feature, at_most)}"


def show_condition(condition: Condition) -> str:
    feature, name = condition.feature, show_text(condition.feature.name)
    if condition.categories == ():
        return f"{name} is null"
    if condition.categories is None:
        test = _show_range(feature, condition.above, condition.at_most)
    elif feature.categories is None:
        edges = [None, *feature.cuts, None]
        test = " or ".join(
            _show_range(feature, *edges[code : code + 2]) for code in condition.categories
        )
    else:
        values = [show_value(feature.categories[code]) for code in condition.categories]
        test = f"{name} = {values[0]}" if len(values) == 1 else f"{name} in {{{', '.join(values)}}}"
    return f"{test} or null" if condition.takes_nulls else test
