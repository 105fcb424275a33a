"""Infer the type of a column of CSV text, and raise an error rather than guess it wrongly."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from operator import methodcaller

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from entropyjit.data.feature import Feature
from entropyjit.data.letter_case import match_case
from entropyjit.data.values import Column, simplified
from entropyjit.errors import InputError
from entropyjit.io.arrow_types import is_binary, is_number, is_text
from entropyjit.io.sources import Source

# These mean missing in a column of numbers, dates or booleans. In a text column they are text.
_NULL_WORDS = ["?", "-", ".", "NA", "N/A", "#N/A", "NaN", "Null", "None", "<NA>", "NaT", r"\N"]
NULL_SPELLINGS = {spell(word) for word in _NULL_WORDS for spell in (str, str.lower, str.upper)}
# If this share of a column looks like numbers or dates, the other fields are errors, not text.
TYPED_SHARE = 0.95
_EARLIEST_YEAR = 100
_PROBED_FIELDS, _SHORT_COLUMN = 64, 256

_NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_SPACE = r"[ \x{a0}\x{202f}]"
_SIGN = r"[+\-\x{2212}]"
_FORMATTED_NUMBER = (
    rf"(?i)^['(]?{_SIGN}?(\p{{Sc}}{_SPACE}*)?[(]?{_SIGN}?"
    rf"(\d{{1,3}}(([,.'\x{{2019}}]|{_SPACE})\d{{3}})+|\d+|-)([.,]\d+)?(e[+-]?\d+)?"
    rf"({_SPACE}*(%|\p{{Sc}}))?[)-]?$"
)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAYS = [
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    r"\d\d?[-/.]\d\d?[-/.]\d{4}",
    r"\d\d?/\d\d?/\d\d",
    r"\d\d[-.]\d\d[-.]\d\d",
    rf"\d\d?[- ]{_MONTH}([- ]\d{{2,4}})?",
    rf"{_MONTH}( \d\d?,? \d{{4}}|-\d{{2,4}})",
]
_DATE = rf"(?i)^(([a-z]{{3,9}}, )?({'|'.join(_DAYS)})([T ,]+\d\d?:.*)?|\d\d?:[\d:]+ ?[ap]m)$"
_TIME_TYPES = [
    pa.date32(),
    *(pa.timestamp(unit, zone) for zone in (None, "UTC") for unit in ("s", "us", "ns")),
]

Parser = Callable[[pa.ChunkedArray], pa.ChunkedArray]


def _without(text: pa.ChunkedArray, words: list[str]) -> pa.ChunkedArray:
    marked = pc.is_in(text, value_set=pa.array(words, text.type))
    return pc.if_else(marked, None, text) if pc.any(marked).as_py() else text


def _share(text: pa.ChunkedArray, pattern: str) -> float:
    return float(pc.mean(pc.match_substring_regex(text, pattern)).as_py() or 0.0)


def _attempt(parse: Parser, text: pa.ChunkedArray) -> pa.ChunkedArray | None:
    try:
        return parse(text)
    except pa.ArrowInvalid:
        return None


def _fails_early(parse: Parser, text: pa.ChunkedArray) -> bool:
    """Return whether parsing fails on a long column's first fields. A full failing cast is slow."""
    return len(text) > _SHORT_COLUMN and _attempt(parse, text[:_PROBED_FIELDS]) is None


def _first_cast(text: pa.ChunkedArray, types: list[pa.DataType]) -> pa.ChunkedArray:
    for kind in types:
        cast = methodcaller("cast", kind)
        if not _fails_early(cast, text) and (typed := _attempt(cast, text)) is not None:
            return typed
    raise pa.ArrowInvalid("the cells fit none of the types")


def _integers(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Parse decimal integers. A cast alone would accept hexadecimal, and be slow to fail."""
    if not _are_digits(text):
        if not _are_digits(pc.ascii_ltrim(text, "+-")):
            raise pa.ArrowInvalid("some fields are not integers")
        if pc.any(pc.starts_with(text, "+")).as_py():  # Arrow's integers have no plus sign.
            text = pc.replace_substring_regex(text, r"^\+(\d)", r"\1")
    return _first_cast(text, [pa.int64(), pa.uint64()])


def _are_digits(text: pa.ChunkedArray) -> bool:
    return bool(pc.all(pc.ascii_is_decimal(text), min_count=0).as_py())


def _end_in_digits(fields: pa.Array) -> bool:
    """Return whether each field is empty or ends in a digit, which no word for null does."""
    fields = fields.cast(pa.large_binary())
    _, offsets, data = fields.buffers()
    edges = np.frombuffer(offsets, np.int64, len(fields) + 1, 8 * fields.offset)
    last_bytes = np.frombuffer(data or b"", np.uint8)[edges[1:][edges[1:] > edges[:-1]] - 1]
    return bool(np.all((last_bytes >= ord("0")) & (last_bytes <= ord("9"))))


@dataclass(frozen=True)
class TextColumn:
    """A column of CSV fields or folder keys that has not been given a type yet."""

    name: str
    raw: pa.ChunkedArray
    options: Source
    locate: Callable[[int], str]  # describes where a row is, for error messages

    def __getitem__(self, rows: slice) -> "TextColumn":
        return replace(self, raw=self.raw[rows], locate=lambda row: self.locate(rows.start + row))

    def text(self) -> pa.ChunkedArray:
        text = self.raw
        if pc.any(pc.starts_with(text, " ")).as_py():  # After a space, Arrow keeps the quotes.
            text = pc.replace_substring_regex(text, r'^ +"([^"]*)" *$', r"\1")
        return _without(pc.utf8_trim_whitespace(text), ["", *self.options.null_markers])

    def is_padded(self) -> bool:
        edges = pc.or_(pc.starts_with(self.raw, " "), pc.ends_with(self.raw, " "))
        return bool(pc.any(edges).as_py())

    def _filled(self, text: pa.ChunkedArray) -> pa.ChunkedArray:
        """Return the fields with every spelling of a missing value made null."""
        if self.options.null_markers or not all(map(_end_in_digits, filter(len, text.chunks))):
            return _without(text, [*NULL_SPELLINGS, "", *self.options.null_markers])
        # Looking up each number among the words would take longer than parsing it.
        is_empty = pc.equal(pc.binary_length(text), 0)
        return pc.if_else(is_empty, None, text) if pc.any(is_empty).as_py() else text

    def _with_points(self, text: pa.ChunkedArray) -> pa.ChunkedArray:
        if self.options.decimal != ",":
            return text
        # With decimal commas, a point groups thousands and must not parse as a decimal mark.
        return pc.replace_substring(pc.replace_substring(text, ".", "'"), ",", ".")

    def _numbers(self, text: pa.ChunkedArray) -> pa.ChunkedArray:
        text = self._with_points(text)
        whole = None if _fails_early(_integers, text) else _attempt(_integers, text)
        return _first_cast(text, [pa.float64()]) if whole is None else whole

    def _refuse_thousands_points(self, filled: pa.ChunkedArray) -> None:
        """Raise if points are ambiguous: in a semicolon file, 1.029 beside 970 may mean 1029."""
        if self.options.decimal is None and self.options.separator == ";":
            grouped = _share(filled, r"^-?[1-9]\d{0,2}\.\d{3}$")
            if 0 < grouped < 1 and _share(filled, r"^-?(\d{1,3}|[1-9]\d{0,2}\.\d{3})$") == 1:
                raise InputError(
                    f"The points in column {self.name!r} may mark decimals or thousands. Set "
                    "decimal (--decimal) to '.' for decimals, or save the file without them."
                )

    def _dates(self, text: pa.ChunkedArray) -> pa.ChunkedArray:
        spelled = _attempt(self._spelled_dates, text) if self.options.date_format else None
        return _first_cast(text, _TIME_TYPES) if spelled is None else spelled

    def _spelled_dates(self, text: pa.ChunkedArray) -> pa.ChunkedArray:
        dates = pc.strptime(text, format=self.options.date_format, unit="s")
        if (pc.min(pc.year(dates)).as_py() or _EARLIEST_YEAR) < _EARLIEST_YEAR:
            raise pa.ArrowInvalid("%Y took a year of two digits")
        return dates

    @staticmethod
    def _times_of_day(text: pa.ChunkedArray) -> pa.ChunkedArray:
        on_a_day = pc.binary_join_element_wise(
            "1970-01-01", pc.replace_substring_regex(text, r"^(\d:)", r"0\1"), "T"
        )
        stamps = _first_cast(on_a_day, [pa.timestamp("s"), pa.timestamp("ns")])
        return stamps.cast(pa.time32("s") if stamps.type.unit == "s" else pa.time64("ns"))

    def _parse(
        self, parse: Parser, filled: pa.ChunkedArray, what: str, remedy: str
    ) -> pa.ChunkedArray:
        parsed = _attempt(parse, filled)
        if parsed is not None:
            return parsed
        good, bad = 0, len(filled)
        while bad - good > 1:
            middle = (good + bad) // 2
            good, bad = (
                (good, middle) if _attempt(parse, filled[:middle]) is None else (middle, bad)
            )
        raise InputError(
            f"Column {self.name!r} holds {what}, but {self.locate(good)} has "
            f"{filled[good].as_py()!r}. {remedy}"
        )

    def _as_numbers(self, filled: pa.ChunkedArray) -> pa.ChunkedArray:
        remedy = (
            "Save numbers without units or thousands marks, or set decimal (--decimal) for commas, "
            "null_markers (--null) if it means missing, or categorical (--categorical) for codes."
        )
        return self._parse(self._numbers, filled, "numbers", remedy)

    def _as_dates(self, filled: pa.ChunkedArray) -> pa.ChunkedArray:
        remedy = (
            "Write dates as 2027-01-31, or set date_format (--date-format), such as '%d/%m/%Y' "
            "or '%b-%Y', "
            "null_markers (--null) if it means missing, or categorical (--categorical) for text."
        )
        if given := self.options.date_format:
            remedy = f"That does not fit the strptime format {given!r}. {remedy}"
        return self._parse(self._dates, filled, "dates", remedy)

    @staticmethod
    def _are_padded_codes(filled: pa.ChunkedArray) -> bool:
        lengths = pc.min_max(pc.binary_length(filled)).as_py()
        if lengths["max"] == 1:
            return False
        starts_with_zero = filled.filter(pc.starts_with(filled, "0"))
        n_padded = _share(starts_with_zero, r"^0\d+$") * len(starts_with_zero)
        if n_padded == 0:
            return False
        same_width = lengths["min"] == lengths["max"]
        return same_width or n_padded > (1 - TYPED_SHARE) * (len(filled) - filled.null_count)

    def _if_numbers(self, text: pa.ChunkedArray, codes_are_text: bool) -> pa.ChunkedArray | None:
        """Return the fields as numbers, or None. Trying raw fields first saves trimming them."""
        if _fails_early(lambda first: self._numbers(self._filled(first)), text):
            return None
        filled = self._filled(text)
        numbers = _attempt(self._numbers, filled)
        if numbers is None or numbers.null_count == len(numbers):
            return None
        self._refuse_thousands_points(filled)
        are_codes = (
            codes_are_text and pa.types.is_integer(numbers.type) and self._are_padded_codes(filled)
        )
        return None if are_codes else numbers

    def infer(self, categorical: bool = False) -> pa.ChunkedArray:
        """Infer the type. A `categorical` column is text unless every field has one other type."""
        if (numbers := self._if_numbers(self.raw, codes_are_text=True)) is not None:
            return numbers
        text = self.text()
        filled = self._filled(text)
        if filled.null_count == len(filled):
            return text if categorical else filled.cast(pa.float64())
        if (numbers := self._if_numbers(text, codes_are_text=True)) is not None:
            return numbers
        distinct = pc.unique(filled).drop_null()
        if _share(distinct, "(?i)^(true|false)$") == 1:
            return filled.cast(pa.bool_())
        if categorical or _share(distinct, r"\d") == 0:
            return text
        times = _attempt(self._times_of_day, filled) if _share(distinct, ":") == 1 else None
        if times is not None:
            return times
        if _share(filled, _DATE) >= TYPED_SHARE:
            return self._as_dates(filled)
        if self.options.date_format and (dates := _attempt(self._dates, filled)) is not None:
            return dates
        numeric = _share(filled, f"{_NUMBER}|{_FORMATTED_NUMBER}") >= TYPED_SHARE
        return self._as_numbers(filled) if numeric and not self._are_padded_codes(filled) else text

    def like(self, feature: Feature) -> pa.ChunkedArray:
        """Parse the fields for scoring, as the type that the feature had in training."""
        if is_text(feature.type):
            return match_case(self.text(), feature.categories)
        if is_binary(feature.type):
            return self.text()
        if is_number(feature.type):
            numbers = self._if_numbers(self.raw, codes_are_text=False)
            if numbers is None:
                self._refuse_thousands_points(filled := self._filled(self.text()))
                numbers = self._as_numbers(filled)
            # "0.7" stands for the nearest value of the type that the model saw.
            return (
                numbers.cast(feature.type, safe=False)
                if pa.types.is_floating(feature.type)
                else numbers
            )
        filled = self._filled(self.text())
        if pa.types.is_date(feature.type) or pa.types.is_timestamp(feature.type):
            return self._as_dates(filled)

        def parse(fields: pa.ChunkedArray) -> pa.ChunkedArray:
            if pa.types.is_duration(feature.type):
                fields = fields.cast(pa.int64())
            elif pa.types.is_time(feature.type):
                return self._times_of_day(fields)
            return fields.cast(feature.type)

        remedy = "Correct it, or set null_markers (--null) if it means missing."
        return self._parse(parse, filled, f"{feature.type} values", remedy)


def as_read(column: Column | TextColumn, categorical: bool = False) -> Column:
    return column.infer(categorical) if isinstance(column, TextColumn) else column


def inferred(column: Column | TextColumn, categorical: bool = False) -> Column:
    """Return a column for fitting, with its type inferred if it is CSV text."""
    return simplified(as_read(column, categorical))


def typed_like(column: Column | TextColumn, feature: Feature) -> Column:
    """Return a column for scoring, parsed as the feature's type if it is CSV text."""
    return column.like(feature) if isinstance(column, TextColumn) else simplified(column)
