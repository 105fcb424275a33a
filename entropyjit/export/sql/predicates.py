"""Write conditions, and a column's bins or categories, as SQL expressions."""

import math
from collections.abc import Iterable, Sequence

from entropyjit.data.feature import Feature
from entropyjit.export.sql.dialects import Dialect
from entropyjit.io.arrow_types import time_scale
from entropyjit.model.conditions import Bound, Condition, bin_bounds

NO_POSITION = -1


class Predicates:
    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._columns: dict[str, str] = {}
        self._categories: dict[tuple[str, int], str] = {}

    def _column(self, feature: Feature) -> str:
        if feature.name not in self._columns:
            self._columns[feature.name] = self._dialect.column(feature)
        return self._columns[feature.name]

    def _category(self, feature: Feature, code: int) -> str:
        """Return a category's literal, or "" if the database cannot store it."""
        assert feature.categories is not None
        if (feature.name, code) not in self._categories:
            value = feature.categories[code]
            spelled = self._dialect.value(value) if self._dialect.holds(value) else ""
            self._categories[feature.name, code] = spelled
        return self._categories[feature.name, code]

    def _missing(self, feature: Feature) -> str:
        column, nan = self._column(feature), self._dialect.nan(feature)
        return f"({column} IS NULL OR {column} = {nan})" if nan else f"{column} IS NULL"

    def _bound(self, feature: Feature, bound: int | float) -> str:
        if time_scale(feature.type) and math.isfinite(bound):
            return self._dialect.time(feature.type, bound)
        return self._dialect.number(bound)

    def _within(self, feature: Feature, above: Bound, at_most: Bound, or_nan: bool = False) -> str:
        column, nan = self._column(feature), self._dialect.nan(feature)
        lower, upper = (">=", "<") if feature.walls else (">", "<=")
        tests = [] if above is None else [f"{column} {lower} {self._bound(feature, above)}"]
        if at_most is not None:
            tests.append(f"{column} {upper} {self._bound(feature, at_most)}")
        elif nan and not or_nan:
            tests.append(f"{column} <> {nan}")
        return " AND ".join(tests) or f"{column} IS NOT NULL"

    def passes(self, condition: Condition, with_nulls: bool) -> str:
        """Return SQL that is true just for the rows that pass, and safe to join with AND.

        For the other rows it is false or null.
        """
        feature, codes = condition.feature, condition.passing_codes()
        if codes is None:
            choices = [self._within(feature, condition.above, condition.at_most, with_nulls)]
        elif feature.categories is None:
            choices = [self._within(feature, *bin_bounds(feature, c), with_nulls) for c in codes]
        else:
            listed = condition.failing_codes() if condition.takes_pool else codes
            values = ", ".join(filter(None, (self._category(feature, code) for code in listed)))
            choices = [f"{self._column(feature)} IN ({values})"] if values else []
            if condition.takes_pool:
                choices = [f"NOT ({' OR '.join([self._missing(feature), *choices])})"]
        if with_nulls:
            # NaN is above every number, and so has passed already.
            has_nan = codes is None and condition.at_most is None
            choices.append(
                f"{self._column(feature)} IS NULL" if has_nan else self._missing(feature)
            )
        return f"({' OR '.join(choices)})" if len(choices) > 1 else "".join(choices) or "1 = 0"

    def _unless_missing(self, feature: Feature, clauses: Iterable[str], otherwise: object) -> str:
        lines = ["CASE", f"WHEN {self._missing(feature)} THEN NULL", *clauses, f"ELSE {otherwise}"]
        return "\n    ".join(lines) + "\n  END"

    def bin(self, feature: Feature, cuts: Sequence[int | float], names: list[str]) -> str:
        """Return a CASE that gives a value's bin. `names` has one more item than `cuts`."""
        pairs = zip(cuts, names, strict=False)
        clauses = (f"WHEN {self._within(feature, None, cut)} THEN {name}" for cut, name in pairs)
        return self._unless_missing(feature, clauses, names[-1])

    def position(self, feature: Feature) -> str:
        """Return a CASE that gives a value's position among the feature's categories."""
        values = (self._category(feature, code) for code in range(len(feature.categories or ())))
        column = self._column(feature)
        clauses = (f"WHEN {column} = {value} THEN {i}" for i, value in enumerate(values) if value)
        return self._unless_missing(
            feature, clauses, feature.pool if feature.pooled else NO_POSITION
        )

    def plain_number(self, feature: Feature) -> str:
        column = f"CAST({self._column(feature)} AS DOUBLE PRECISION)"
        nan = self._dialect.nan(feature)
        return f"nullif({column}, {nan})" if nan else column
