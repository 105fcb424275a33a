"""Describe each branch of a node as a condition on one column. All exports build on these."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from entropyjit.data.feature import Feature
from entropyjit.kernels.nodes import EVERY_CHILD
from entropyjit.model.tree import TreeModel

Bound = int | float | None


@dataclass(frozen=True, eq=False, slots=True)
class Condition:
    """A test on one column. A value passes if it is in `codes`, or if `above < x <= at_most`.

    The bounds apply only where `codes` is None. Empty `codes` let nothing but nulls pass.
    """

    feature: Feature
    null_share: float  # how much of a row passes if its value is null
    nulls_seen: bool  # whether that was learned from nulls in training
    codes: tuple[int, ...] | None = None  # positions among the feature's categories or bins
    above: Bound = None
    at_most: Bound = None

    def narrowed(self, later: "Condition") -> "Condition":
        """Return the conjunction of this condition and a later one on the same column."""
        codes = self.codes if later.codes is None else later.codes
        if self.codes is not None and later.codes is not None:
            codes = tuple(sorted(set(self.codes).intersection(later.codes)))
        lows = [bound for bound in (self.above, later.above) if bound is not None]
        highs = [bound for bound in (self.at_most, later.at_most) if bound is not None]
        share = self.null_share * later.null_share
        low = max(lows, default=None)
        high = min(highs, default=None)
        return Condition(self.feature, share, later.nulls_seen, codes, low, high)

    @property
    def takes_pool(self) -> bool:
        """Whether the pool of rare and unseen categories passes. It has the last code."""
        return self.feature.pooled and (self.codes or ())[-1:] == (self.feature.pool,)

    def failing_codes(self) -> list[int]:
        """Return the codes of the categories outside the pool that do not pass."""
        return sorted(set(range(self.feature.pool)).difference(self.codes or ()))

    def passing_codes(self) -> range | tuple[int, ...] | None:
        """Return the codes that pass, also of an ordered category; None for plain numbers."""
        if self.codes is not None or self.feature.categories is None:
            return self.codes
        first = 0 if self.above is None else math.floor(self.above) + 1
        last = len(self.feature.categories) - 1 if self.at_most is None else self.at_most
        return range(first, math.floor(last) + 1)


def merged(conditions: Iterable[Condition]) -> list[Condition]:
    """Join conditions that must all hold into one per column, in order of first appearance."""
    by_column: dict[str, Condition] = {}
    for later in conditions:
        earlier = by_column.get(later.feature.name)
        by_column[later.feature.name] = later if earlier is None else earlier.narrowed(later)
    return list(by_column.values())


def bin_bounds(feature: Feature, code: int) -> tuple[Bound, Bound]:
    cuts = feature.cuts
    return cuts[code - 1] if code else None, cuts[code] if code < len(cuts) else None


def conditions_of(model: TreeModel, node: int) -> list[Condition]:
    """Return the condition that leads to each child of a node."""
    tree = model.tree
    feature, null_child = model.features[tree.feature[node]], int(tree.null_child[node])
    first = int(tree.first_child[node])
    count = int(tree.n_children[node])
    seen = bool(tree.nulls_seen[node])
    shares = [float(child == null_child) for child in range(count)]
    if null_child == EVERY_CHILD:
        shares = (tree.weight[first : first + count] / tree.weight[node]).tolist()
    if feature.multiway:
        groups: list[list[int]] = [[] for _ in range(count)]
        own = slice(*tree.category_start[node : node + 2])
        for code, child in zip(
            tree.category_code[own].tolist(), tree.category_child[own].tolist(), strict=True
        ):
            groups[child].append(code)
        return [
            Condition(feature, share, seen, tuple(g))
            for share, g in zip(shares, groups, strict=True)
        ]
    threshold = model.exact_threshold(node)
    if threshold == math.inf:
        return [Condition(feature, shares[0], True), Condition(feature, shares[1], True, ())]
    return [
        Condition(feature, shares[0], seen, at_most=threshold),
        Condition(feature, shares[1], seen, above=threshold),
    ]
