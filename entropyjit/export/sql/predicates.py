"""Write conditions, and a column's bins or categories, as SQL expressions."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa

from entropyjit.data.feature import Feature
from entropyjit.data.float_widths import DOUBLE_BITS, float_bits, limits_at_width
from entropyjit.data.letter_case import has_twin
from entropyjit.export.sql.dialects import SPACES, Dialect
from entropyjit.io.arrow_types import is_text, time_scale
from entropyjit.kernels.arrays import groups_of
from entropyjit.model.bins import ColumnBins
from entropyjit.model.conditions import Bound, Condition, bin_bounds

NO_POSITION = -1


def sql_limit(feature: Feature, bound: int | float) -> int | float:
    """Return a bound that compares a narrow float at its own width, also if stored as a double."""
    if (bits := float_bits(feature.type)) == DOUBLE_BITS:
        return bound
    limit = math.nextafter(bound, -math.inf) if feature.walls else bound
    (moved,) = limits_at_width(np.array([limit], float), bits, DOUBLE_BITS).tolist()
    return math.nextafter(moved, math.inf) if feature.walls and math.isfinite(bound) else moved


def _blanks(feature: Feature) -> dict[str, None]:
    """Return the texts that mean null."""
    return dict.fromkeys(("", *(feature.plain_notation.null_markers or ())))


class Predicates:
    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._columns: dict[str, str] = {}
        self._exact: dict[str, dict[str, None]] = {}
        self._categories: dict[tuple[str, int], str] = {}

    def _text_column(self, feature: Feature) -> str:
        """Return text as `predict` matches it: without case and spaces, and null if it is blank.

        Categories that this would confuse are marked with a capital, which no other key has.
        """
        dialect, column = self._dialect, self._dialect.column(feature)
        key = trimmed = dialect.trimmed(column)
        for blank in _blanks(feature):
            key = f"nullif({key}, {dialect.text(blank)})"
        if not (exact := [dialect.text(own) for own in self._exact_values(feature)]):
            return f"lower({key})"
        cases = (
            f"WHEN {dialect.exactly(own)} IN ({', '.join(exact)}) THEN 'X' || {own}"
            for own in (column, trimmed)
        )
        return dialect.exactly(f"(CASE {' '.join(cases)} ELSE lower({key}) END)")

    def _exact_values(self, feature: Feature) -> dict[str, None]:
        """Return the categories that only their own spelling matches."""
        if feature.name not in self._exact:
            assert feature.categories is not None
            blanks, values = _blanks(feature), feature.categories
            self._exact[feature.name] = {
                value.as_py(): None
                for value, is_twin in zip(values, has_twin(values).to_pylist(), strict=True)
                if (is_twin or value.as_py().strip(SPACES) in blanks) and self._dialect.holds(value)
            }
        return self._exact[feature.name]

    def _column(self, feature: Feature) -> str:
        if feature.name not in self._columns:
            spell = self._text_column if is_text(feature.type) else self._dialect.column
            column, null = spell(feature), feature.null_code
            self._columns[feature.name] = (
                column if null is None else f"coalesce({column}, {self._category(feature, null)})"
            )
        return self._columns[feature.name]

    def _literal(self, feature: Feature, value: pa.Scalar) -> str:
        if not is_text(feature.type):
            return self._dialect.value(value)
        if (text := value.as_py()) in self._exact_values(feature):
            return self._dialect.text(f"X{text}")
        if text.isascii():
            return self._dialect.text(text.strip(SPACES).lower())
        return (
            f"lower({self._dialect.text(text.strip(SPACES))})"  # Engines differ on other letters.
        )

    def _category(self, feature: Feature, code: int) -> str:
        """Return a category's literal, or "" if the database cannot store it."""
        assert feature.categories is not None
        if (feature.name, code) not in self._categories:
            value = feature.categories[code]
            spelled = self._literal(feature, value) if self._dialect.holds(value) else ""
            self._categories[feature.name, code] = spelled
        return self._categories[feature.name, code]

    def _missing(self, feature: Feature) -> str:
        column, nan = self._column(feature), self._dialect.nan(feature)
        return f"({column} IS NULL OR {column} = {nan})" if nan else f"{column} IS NULL"

    def _bound(self, feature: Feature, bound: int | float) -> str:
        if time_scale(feature.type) and math.isfinite(bound):
            return self._dialect.time(feature.type, bound)
        return self._dialect.number(sql_limit(feature, bound))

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

    def column_bin(self, feature: Feature, bins: ColumnBins, names: list[str]) -> str:
        """Return a CASE that gives a discretizer's bin. `names` has those of all but the nulls."""
        if bins.groups is not None:
            groups = groups_of(bins.groups)
            tests = {
                i: Condition(feature, 0, False, tuple(own.tolist())) for i, own in groups.items()
            }
            clauses = [
                f"WHEN {self.passes(own, False)} THEN {names[i]}" for i, own in tests.items()
            ]
            return self._unless_missing(feature, clauses, names[-1])
        n_plain, column = len(feature.cuts) + 1, self._column(feature)
        plain = self.bin(feature, feature.cuts, names[:n_plain])
        specials = "".join(
            f"WHEN {column} = {self._dialect.number(code)} THEN {name} "
            for code, name in zip(bins.specials, names[n_plain:], strict=True)
        )
        return f"CASE {specials}ELSE {plain} END" if specials else plain

    def position(self, feature: Feature) -> str:
        """Return a CASE that gives a value's position among the feature's categories."""
        values = (self._category(feature, code) for code in range(len(feature.categories or ())))
        column = self._column(feature)
        clauses = (f"WHEN {column} = {value} THEN {i}" for i, value in enumerate(values) if value)
        return self._unless_missing(
            feature, clauses, feature.pool if feature.pooled else NO_POSITION
        )

    def plain_number(self, feature: Feature) -> str:
        column = f"CAST({self._column(feature)} AS {self._dialect.double})"
        nan = self._dialect.nan(feature)
        return f"nullif({column}, {nan})" if nan else column
