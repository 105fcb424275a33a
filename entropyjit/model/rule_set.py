"""The fitted model of a rule set: rules in order, of which the first that a row matches decides."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from entropyjit.kernels.arrays import Floats, Ints
from entropyjit.model.conditions import Condition, merged
from entropyjit.model.information import normalized
from entropyjit.model.outcomes import ClassifierModel, Outcomes


@dataclass(frozen=True, eq=False, kw_only=True)
class RuleSet(Outcomes):
    """Rules as flat arrays. The last is the default rule, which has no conditions.

    Attributes:
        rule_start: Rule i's conditions are `rule_start[i] : rule_start[i + 1]`.
        feature, threshold, exact_threshold, category_start, category_code: By condition, as a
            `Tree` has them by node. The listed categories are those that pass.
        is_upper: Whether numbers above the threshold pass, rather than the others.
        takes_null: Whether a null passes.
        class_weights, class_rows: By rule and class, the training rows that the rule decides.
        matched_weights, matched_rows: The same of the rows that it matches.
    """

    rule_start: Ints
    is_upper: NDArray[np.bool_]
    takes_null: NDArray[np.bool_]
    category_start: Ints
    category_code: Ints
    matched_weights: Floats
    matched_rows: Floats | None = None

    @property
    def n_rules(self) -> int:
        """The number of rules, without the default rule."""
        return len(self.rule_start) - 2

    def of_table(self, by_end: Floats) -> Floats:
        return by_end.sum(axis=0)

    def codes_of(self, condition: int) -> Ints:
        return self.category_code[slice(*self.category_start[condition : condition + 2])]


@dataclass(frozen=True, eq=False)
class RuleModel(ClassifierModel):
    described = "a rule set"

    rules: RuleSet

    @property
    def members(self) -> tuple[RuleSet]:
        return (self.rules,)

    def importances(self) -> Floats:
        """Share the information that each rule gains evenly among its conditions."""
        rules, lengths = self.rules, np.diff(self.rules.rule_start)
        totals = rules.of_table(rules.class_weights)
        expected = np.outer(rules.weight, totals / totals.sum())
        ratios = np.divide(
            rules.class_weights, expected, where=rules.class_weights > 0, out=expected * 0 + 1
        )
        gains = (rules.class_weights * np.log2(ratios)).sum(axis=1).clip(0)
        shares = np.bincount(
            rules.feature, (gains / lengths.clip(1)).repeat(lengths), len(self.features)
        )
        return normalized(np.asarray(shares, np.float64))

    def _condition(self, index: int) -> Condition:
        rules = self.rules
        feature, takes_null = self.features[rules.feature[index]], bool(rules.takes_null[index])
        nulls = (feature, float(takes_null), takes_null)
        if feature.multiway:
            return Condition(*nulls, tuple(rules.codes_of(index).tolist()))
        cut = feature.exact_cut(rules.threshold[index], rules.exact_threshold[index])
        if cut == math.inf:
            return Condition(*nulls, () if rules.is_upper[index] else None)
        return (
            Condition(*nulls, above=cut)
            if rules.is_upper[index]
            else Condition(*nulls, at_most=cut)
        )

    @cached_property
    def conditions(self) -> list[list[Condition]]:
        """Each rule's conditions, merged into one per column."""
        spans = itertools.starmap(range, itertools.pairwise(self.rules.rule_start.tolist()))
        return [merged(map(self._condition, span)) for span in spans]
