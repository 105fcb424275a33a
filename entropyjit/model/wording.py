"""Put conditions into words."""

import math
from collections.abc import Iterable, Sequence

import pyarrow as pa

from entropyjit.data.feature import LARGEST_EXACT_INTEGER, Feature
from entropyjit.data.spelling import is_shown_above, show_text, show_threshold, show_value
from entropyjit.errors import abridged
from entropyjit.model.conditions import Bound, Condition, bin_bounds

EVERY_ROW = "every row"

# A branch that takes the pooled values names those that it does not take, unless they are many.
_MOST_EXCLUDED, _OR_RARE = 5, " or rare"
MOST_EXPLAINED = 8


def _show_bound(feature: Feature, bound: int | float) -> tuple[str, bool]:
    """Format a bound, and say whether the value shown belongs to the upper side."""
    if pa.types.is_integer(feature.type) and feature.categories is None and not feature.walls:
        bound = math.floor(bound) if abs(bound) < LARGEST_EXACT_INTEGER else bound
    return show_threshold(feature, bound, not feature.walls), feature.walls or is_shown_above(
        feature, bound
    )


def _show_range(feature: Feature, above: Bound, at_most: Bound) -> str:
    text = show_text(feature.name)
    if above is not None:
        low, passes = _show_bound(feature, above)
        text = (
            f"{text} >{'=' * passes} {low}" if at_most is None else f"{low} <{'=' * passes} {text}"
        )
    if at_most is not None:
        high, fails = _show_bound(feature, at_most)
        return f"{text} {'<' if fails else '<='} {high}"
    return f"{text} is not null" if above is None else text


def names_own_value(condition: Condition) -> bool:
    """Return whether an explanation names the row's category, as the list would be too long."""
    is_long = len(condition.codes or ()) > MOST_EXPLAINED
    return is_long and condition.feature.categories is not None


class Wording:
    """Words conditions on demand, and caches the text."""

    def __init__(self) -> None:
        self._tests: dict[Condition, str] = {}
        self._values: dict[tuple[str, int], str] = {}

    def _show_category(self, feature: Feature, code: int) -> str:
        assert feature.categories is not None
        if (feature.name, code) not in self._values:
            self._values[feature.name, code] = show_value(feature.categories[code])
        return self._values[feature.name, code]

    def _show_test(self, condition: Condition, most_values: int | None = None) -> str:
        feature, codes = condition.feature, condition.codes
        if codes is None:
            return _show_range(feature, condition.above, condition.at_most)
        if feature.categories is None:
            return " or ".join(_show_range(feature, *bin_bounds(feature, code)) for code in codes)
        if not condition.takes_pool:
            return self._show_among(feature, codes, most_values)
        failing = condition.failing_codes()
        if not failing:
            return f"{show_text(feature.name)} is not null"
        if len(failing) <= max(len(codes), _MOST_EXCLUDED):
            return self._show_among(feature, failing, most_values, ("!=", "not in"))
        if len(codes) == 1:
            return f"{show_text(feature.name)} is rare"
        return f"{self._show_among(feature, codes[:-1], most_values)}{_OR_RARE}"

    def _show_among(
        self,
        feature: Feature,
        codes: Sequence[int],
        most: int | None,
        verbs: tuple[str, str] = ("=", "in"),
    ) -> str:
        values = abridged([self._show_category(feature, own) for own in codes[:most]], len(codes))
        shown = (
            f"{verbs[0]} {values[0]}" if len(values) == 1 else f"{verbs[1]} {{{', '.join(values)}}}"
        )
        return f"{show_text(feature.name)} {shown}"

    def show(self, condition: Condition, most_values: int | None = None) -> str:
        """Word a condition, mentioning nulls only if training sent some this way."""
        if condition.codes == ():
            return f"{show_text(condition.feature.name)} is null"
        test = (
            self._test(condition)
            if most_values is None
            else self._show_test(condition, most_values)
        )
        return f"{test} or null" if condition.null_share > 0 and condition.nulls_seen else test

    def _test(self, condition: Condition) -> str:
        if condition not in self._tests:
            self._tests[condition] = self._show_test(condition)
        return self._tests[condition]

    def show_clause(self, condition: Condition, most_values: int | None = None) -> str:
        """Word a condition for joining with "and", in parentheses if it contains an "or"."""
        text = self.show(condition, most_values)
        has_bins = condition.feature.categories is None and len(condition.codes or ()) > 1
        return f"({text})" if has_bins or text.endswith((" or null", _OR_RARE)) else text

    def show_reason(self, condition: Condition, code: int) -> str:
        """Word why one row passed a condition, given its category. A negative `code` is null."""
        feature, name = condition.feature, show_text(condition.feature.name)
        if code >= 0 and names_own_value(condition):
            if feature.pooled and code == feature.pool:
                return f"{name} is rare"
            among = f"one of {len(condition.codes or ()):,} values"
            return f"{name} = {self._show_category(feature, code)} ({among})"
        if code >= 0:
            return self._test(condition)
        null = f"{name} is null"
        return (
            null
            if condition.nulls_seen or condition.codes == ()
            else f"{null} (as if {self._show_test(condition, MOST_EXPLAINED)})"
        )

    def show_all(self, conditions: Iterable[Condition], most_values: int | None = None) -> str:
        return " and ".join(self.show_clause(own, most_values) for own in conditions) or EVERY_ROW
