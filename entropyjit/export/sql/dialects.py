"""Spell names, values and times in the SQL of each supported database."""

import math
from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pyarrow as pa

from entropyjit.data.feature import Feature
from entropyjit.data.spelling import show_value
from entropyjit.data.values import marked_values
from entropyjit.errors import InputError, listed
from entropyjit.io.arrow_types import is_number, is_text, time_scale

# Our own names in a query start with this, to stay clear of the user's.
OWN = "entropyjit_"
ROW, ROWS = f"{OWN}row", f"{OWN}rows"

SPACES = " \t\r\n\xa0"

_TRUTH_WORDS = {"true": ("true", "yes", "t"), "false": ("false", "no", "f")}
_SECOND, _MICROSECOND = 10**9, 1000


def aliased(values: Iterable[str], names: Iterable[str]) -> list[str]:
    return [f"{value} AS {name}" for value, name in zip(values, names, strict=True)]


def select(outputs: Iterable[str], table: str) -> str:
    return "SELECT\n  " + ",\n  ".join(outputs) + f"\nFROM {table} AS t"


class Dialect:
    """The SQL that DuckDB and PostgreSQL agree on. The input table's alias is always `t`."""

    most_case_nodes: float = math.inf
    ignores_case_of_names = True
    _own_columns = f"t.* EXCLUDE ({ROW})"
    _nul, _quote = "chr(0)", '"'
    double, _text_type = "DOUBLE PRECISION", "TEXT"
    has_recursion = True

    def quoted(self, name: str) -> str:
        if not name or "\0" in name:
            raise InputError(f"SQL cannot name a column or table {name!r}. Rename it.")
        return self._quote + name.replace(self._quote, 2 * self._quote) + self._quote

    def column(self, feature: Feature) -> str:
        """Return a feature's column as the expression that is compared with values."""
        column = self._stored(f"t.{self.quoted(feature.name)}", feature)
        if not is_text(feature.type):
            for value in marked_values(feature.notation.null_markers or (), feature.type):
                column = f"nullif({column}, {self.value(value)})"
        return column

    def _stored(self, column: str, feature: Feature) -> str:
        """Return the column in the feature's type, whichever way the database holds it."""
        return f"CAST({column} AS {self._text_type})" if is_text(feature.type) else column

    def trimmed(self, text: str) -> str:
        """Return text without the `SPACES` around it."""
        return rf"trim({text}, E' \t\r\n' || chr(160))"

    def exactly(self, text: str) -> str:
        """Make text compare byte for byte, whatever its column's collation."""
        return f'{text} COLLATE "C"'

    def nan(self, feature: Feature) -> str | None:
        """Return the NaN literal if the column can hold one. NaN compares above every number."""
        return "'NaN'::float8" if is_number(feature.type) else None

    def text(self, text: str) -> str:
        parts = ["'" + part.replace("'", "''") + "'" for part in text.split("\0")]
        return parts[0] if len(parts) == 1 else "(" + f" || {self._nul} || ".join(parts) + ")"

    def binary(self, value: bytes) -> str:
        return f"unhex('{value.hex()}')"

    def number(self, number: int | float) -> str:
        return f"'{number}'::float8" if math.isinf(number) else repr(number)

    def boolean(self, value: bool) -> str:
        return str(value).upper()

    def _tick(self, kind: pa.DataType) -> int:
        """Return the database's resolution for a temporal type, in nanoseconds."""
        return _MICROSECOND

    def time(self, kind: pa.DataType, count: int | float) -> str:
        """Return a time literal, rounded down to what the database can hold."""
        measure, unit = time_scale(kind) or ("", 1)
        tick = self._tick(kind)
        ticks = math.floor(Fraction(count) * unit / tick)
        if measure == "durations":
            return f"INTERVAL '{ticks} microseconds'"
        instant = np.datetime64(ticks, "us") if tick == _MICROSECOND else np.datetime64(ticks, "ns")
        day, clock = str(instant).split("T")
        clock, fine = clock.rstrip("0").removesuffix("."), "" if tick == _MICROSECOND else "_NS"
        if pa.types.is_date(kind) and clock == "00:00:00":
            return f"DATE '{day}'"
        if pa.types.is_time(kind):
            return f"TIME{fine} '{clock}'"
        return (
            f"TIMESTAMPTZ '{day} {clock}+00'"
            if getattr(kind, "tz", None)
            else f"TIMESTAMP{fine} '{day} {clock}'"
        )

    def holds(self, value: pa.Scalar) -> bool:
        """Return whether the database can store this category, and so match it."""
        scale = time_scale(value.type)
        return not scale or value.value * scale[1] % self._tick(value.type) == 0

    def value(self, value: pa.Scalar) -> str:
        if time_scale(value.type):
            return self.time(value.type, value.value)
        item = value.as_py()
        if isinstance(item, bool):
            return self.boolean(item)
        if isinstance(item, str):
            return self.text(item)
        if isinstance(item, bytes):
            return self.binary(item)
        return f"{item:f}" if isinstance(item, Decimal) else self.number(item)

    def label(self, value: pa.Scalar) -> str:
        return self.value(value)

    def values(self, rows: list[str]) -> str:
        return "VALUES\n" + ",\n".join(rows)

    def numbered_rows(self, table: str, features: list[Feature]) -> str:
        """Return a query for a row number, named `ROW`, and at least these features."""
        return f"SELECT row_number() OVER () AS {ROW}, * FROM {table}"

    def with_scores(
        self, table: str, features: list[Feature], scores: str, kept: str, outputs: str
    ) -> str:
        """Select `kept`, or all columns, and `outputs` in row order. `scores` has the alias `s`."""
        return (
            f"SELECT {kept or self._own_columns},\n  {outputs}\n"
            f"FROM {ROWS} AS t JOIN {scores} AS s ON s.{ROW} = t.{ROW} ORDER BY t.{ROW}"
        )


class _DuckDB(Dialect):
    def _stored(self, column: str, feature: Feature) -> str:
        # DuckDB's CSV reader makes booleans of a column of yes and no.
        stored = super()._stored(column, feature)
        values = (
            feature.categories.to_pylist() if feature.categories and is_text(feature.type) else []
        )
        spellings = {own.lower(): own for own in values if len(own) <= len("false")}
        cases = [
            f"WHEN 'BOOLEAN {truth}' THEN {self.text(spellings[word])}"
            for truth, words in _TRUTH_WORDS.items()
            if (word := next(filter(spellings.get, words), truth)) != truth
        ]
        return (
            f"(CASE typeof({column}) || ' ' || {stored} {' '.join(cases)} ELSE {stored} END)"
            if cases
            else stored
        )

    def number(self, number: int | float) -> str:
        # Without an exponent it would be a DECIMAL, and be rounded to a FLOAT column's width.
        text = super().number(number)
        return f"{text}e0" if "." in text and "e" not in text else text

    def _tick(self, kind: pa.DataType) -> int:
        is_fine = getattr(kind, "unit", "") == "ns" and not getattr(kind, "tz", None)
        return 1 if is_fine and not pa.types.is_duration(kind) else _MICROSECOND


class _PostgreSQL(Dialect):
    # Its JIT compiler, which is on by default, takes milliseconds for each node of a CASE.
    most_case_nodes = 4000
    ignores_case_of_names = False
    _own_columns = f"(t.{OWN}whole).*"

    def text(self, text: str) -> str:
        if "\0" in text:
            raise InputError(f"PostgreSQL cannot hold the NUL character of {text!r}. Remove it.")
        # An escape string means the same whatever `standard_conforming_strings` is set to.
        return (
            "E" + super().text(text.replace("\\", "\\\\")) if "\\" in text else super().text(text)
        )

    def binary(self, value: bytes) -> str:
        return f"decode('{value.hex()}', 'hex')"

    def holds(self, value: pa.Scalar) -> bool:
        return super().holds(value) and not (is_text(value.type) and "\0" in value.as_py())

    def numbered_rows(self, table: str, features: list[Feature]) -> str:
        return (
            f"SELECT row_number() OVER () AS {ROW}, {OWN}t AS {OWN}whole, * FROM {table} AS {OWN}t"
        )


class _Spark(Dialect):
    # Spark compiles a CASE to one Java method, whose size is limited.
    most_case_nodes = 400
    double, _text_type, _quote = "DOUBLE", "STRING", "`"
    has_recursion = False
    # Spark replaces ${name} by a setting's value anywhere in a query, even within quotes.
    _ESCAPES = str.maketrans({"\\": "\\\\", "'": "\\'", "$": "\\u0024", "\0": "\\u0000"})

    def quoted(self, name: str) -> str:
        if "${" in name:
            raise InputError(f"Spark would take the name {name!r} for a variable. Rename it.")
        return super().quoted(name)

    def trimmed(self, text: str) -> str:
        return rf"btrim({text}, ' \t\r\n\u00a0')"

    def exactly(self, text: str) -> str:
        return text

    def nan(self, feature: Feature) -> str | None:
        return "double('NaN')" if is_number(feature.type) else None

    def text(self, text: str) -> str:
        return f"'{text.translate(self._ESCAPES)}'"

    def number(self, number: int | float) -> str:
        if isinstance(number, int):
            return repr(number)
        return f"double('{number}')" if math.isinf(number) else f"{number!r}D"

    def time(self, kind: pa.DataType, count: int | float) -> str:
        literal = super().time(kind, count)
        return literal.replace("TIMESTAMP ", "TIMESTAMP_NTZ ").replace("TIMESTAMPTZ", "TIMESTAMP")


def _bare(column: str, decimal: str) -> str:
    """Return SQL that strips a formatted number to its sign, digits and decimal point."""
    # Each call takes room in SQLite's parser, so few are nested.
    digits = f"replace({column}, '{',' if decimal == '.' else '.'}', '')"
    digits = f"replace({digits}, ',', '.')" if decimal == "," else digits
    sign = f"iif(ltrim({column}, ' $€£¥') GLOB '[-(]*', '-', '')"
    return f"{sign} || trim({digits}, ' $€£¥%()-')"


class _SQLite(Dialect):
    """SQLite compares times as counts of their unit; they may be stored so or as ISO 8601 text."""

    _nul = "char(0)"
    _LONGEST_LIST = 20_000
    _SMALL, _SCALE = 2.0**-900, 2.0**-300

    def trimmed(self, text: str) -> str:
        return f"trim({text}, char(32, 9, 13, 10, 160))"

    def exactly(self, text: str) -> str:
        return f"{text} COLLATE BINARY"

    def _stored(self, column: str, feature: Feature) -> str:
        # SQLite's CSV import leaves every field as text, and empty ones too.
        scale, notation = time_scale(feature.type), feature.notation
        if feature.type == pa.bool_():
            first = f"substr(lower(trim({column})), 1, 1)"
            return f"iif({first} IN ('t', '1'), 1, iif({first} IN ('f', '0'), 0, NULL))"
        if is_number(feature.type) or pa.types.is_duration(feature.type):
            if notation.decimal:
                column = (
                    f"iif(typeof({column}) = 'text', {_bare(column, notation.decimal)}, {column})"
                )
            # A cast makes 0 of any word, and only a number equals its own cast.
            number = f"CAST({column} AS NUMERIC)"
            return f"iif({number} = {column}, {number}, NULL)"
        if scale is None:
            return column
        if scale[1] > _SECOND:
            count = f"unixepoch({column}) / {scale[1] / _SECOND}"
        else:
            is_clock, per_second = pa.types.is_time(feature.type), _SECOND // scale[1]
            # SQLite's own functions round to milliseconds, so the fraction is read apart.
            fraction = f"('0' || substr({column}, {9 if is_clock else 20}))"
            seconds = (
                f"unixepoch({column}, (0.5 - {fraction}) || ' seconds')" + " % 86400" * is_clock
            )
            ticks = f"CAST(0.5 + {fraction} * {_SECOND} AS INTEGER)"
            count = f"{seconds} * {per_second} + {ticks}" + f" / {scale[1]}.0" * (scale[1] > 1)
        if notation.date_format:  # A JSON path that is not one is SQLite's way to raise an error.
            fault = f"json_extract('{{}}', 'this date is not in ISO 8601: ' || {column})"
            count = f"coalesce({count}, iif({column} GLOB '*[0-9]*[0-9]*', {fault}, NULL))"
        return f"iif(typeof({column}) = 'text', {count}, {column})"

    def nan(self, feature: Feature) -> str | None:
        return None  # SQLite stores NaN as null.

    def binary(self, value: bytes) -> str:
        return f"X'{value.hex()}'"

    def number(self, number: int | float) -> str:
        """Spell a float exactly, though SQLite's parser can misround tiny ones and near-ties."""
        if math.isinf(number):
            return "9e999" if number > 0 else "-9e999"
        if 0 < abs(number) < self._SMALL:
            return f"({self.number(number / self._SCALE)} * {self.number(self._SCALE)})"
        text = repr(number)
        is_clear = abs(Decimal(text) - Decimal(number)) <= 0.2 * math.ulp(number)
        return text if is_clear else f"{number:.18g}"

    def boolean(self, value: bool) -> str:
        return str(int(value))

    def _tick(self, kind: pa.DataType) -> int:
        return 1

    def time(self, kind: pa.DataType, count: int | float) -> str:
        return self.number(count)

    def label(self, value: pa.Scalar) -> str:
        is_dated = time_scale(value.type) and not pa.types.is_duration(value.type)
        return self.text(show_value(value)) if is_dated else self.value(value)

    def values(self, rows: list[str]) -> str:
        """Write a union of short lists, since SQLite 3.40 may plan no index on a very long one."""
        starts, one = range(0, len(rows), self._LONGEST_LIST), super().values
        lists = (f"SELECT * FROM ({one(rows[i : i + self._LONGEST_LIST])})" for i in starts)
        return "\nUNION ALL ".join(lists)

    def _key(self, alias: str, features: list[Feature]) -> list[str]:
        return [f"{alias}.{self.quoted(feature.name)} COLLATE BINARY" for feature in features]

    def numbered_rows(self, table: str, features: list[Feature]) -> str:
        # SQLite cannot exclude a row number from `*`, so rows are matched by their values.
        named = (
            f"{key} AS {self.quoted(f.name)}"
            for key, f in zip(self._key("t", features), features, strict=True)
        )
        return super().numbered_rows(
            f"(SELECT DISTINCT {', '.join(named)} FROM {table} AS t)", features
        )

    def with_scores(
        self, table: str, features: list[Feature], scores: str, kept: str, outputs: str
    ) -> str:
        numbered, own = (", ".join(self._key(alias, features)) for alias in "rt")
        return (
            f"SELECT {kept or 't.*'},\n  {outputs}\nFROM {table} AS t\n"
            f"LEFT JOIN {ROWS} AS r ON ({numbered}) IS ({own})\n"
            f"LEFT JOIN {scores} AS s ON s.{ROW} = r.{ROW}"
        )


_DIALECTS = {"duckdb": _DuckDB, "postgresql": _PostgreSQL, "sqlite": _SQLite, "spark": _Spark}


def dialect_named(name: str) -> Dialect:
    if name not in _DIALECTS:
        raise InputError(f"dialect must be one of {listed(_DIALECTS)}, not {name!r}.")
    return _DIALECTS[name]()
