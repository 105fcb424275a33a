"""Infer the type of a column of CSV text, and raise an error rather than guess it wrongly."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from entropyjit.data import date_text, number_text
from entropyjit.data.feature import Feature, Notation
from entropyjit.data.number_text import TYPED_SHARE, Parser, attempt, share_matching
from entropyjit.data.values import without_markers
from entropyjit.errors import InputError, listed
from entropyjit.io.arrow_types import is_binary, is_number, is_text

# These mean missing in a column of numbers, dates or booleans. In a text column they are text.
_NULL_WORDS = ["?", "-", ".", "NA", "N/A", "#N/A", "NaN", "Null", "None", "<NA>", "NaT", r"\N"]
NULL_SPELLINGS = {spell(word) for word in _NULL_WORDS for spell in (str, str.lower, str.upper)}
USUAL_MARKERS = ("?",)
STRAY_REMEDY = (
    "Correct it, or set null_markers (--null) if it means missing, or categorical (--categorical) "
    "if the column holds codes."
)
_DATE_REMEDY = "date_format (--date-format), such as '%d/%m/%Y' or '%m/%d/%Y'"


class AmbiguousError(InputError):
    """A column's fields can be read in two ways. The message names the option that settles it."""


@dataclass(frozen=True)
class Origin:
    """The file that some fields come from, which may settle what they alone leave open."""

    notation: Notation = field(default_factory=Notation)  # as far as the user gave it
    separator: str = ","
    whole_column: Callable[[str], Iterable[pa.ChunkedArray]] = lambda _: ()
    proven_mark: Callable[[], str | None] = lambda: None
    # By column and rival spellings, those that the whole file fits.
    fitting: dict[tuple[str, ...], list[str]] = field(default_factory=dict)


class Typed(NamedTuple):
    values: pa.ChunkedArray
    notation: Notation


def _without(text: pa.ChunkedArray, words: list[str]) -> pa.ChunkedArray:
    marked = pc.is_in(text, value_set=pa.array(words, text.type))
    return pc.if_else(marked, None, text) if pc.any(marked).as_py() else text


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
    origin: Origin = field(default_factory=Origin)
    locate: Callable[[int], str] = lambda _: "a row"  # describes where a row is, for messages
    holds_codes: bool = False  # if so, 4.1 and 4.10 are two values
    stays_text: bool = False  # as other parts of the table have shown
    trained: Notation = field(default_factory=Notation)  # what the model remembers, if scoring

    def __getitem__(self, rows: slice) -> "TextColumn":
        return replace(self, raw=self.raw[rows], locate=lambda row: self.locate(rows.start + row))

    @property
    def _markers(self) -> tuple[str, ...]:
        given, known = self.origin.notation.null_markers, self.trained.null_markers
        if given is None and known is None:
            return USUAL_MARKERS
        return tuple(dict.fromkeys([*(given or ()), *(known or ())]))

    def _typed(self, values: pa.ChunkedArray, **spelling: Any) -> Typed:
        return Typed(values, Notation(self._markers, **spelling))

    def text(self) -> pa.ChunkedArray:
        return _without(pc.utf8_trim_whitespace(self.raw), ["", *self._markers])

    def _filled(self, text: pa.ChunkedArray) -> pa.ChunkedArray:
        """Return the fields with every spelling of a missing value made null."""
        chunks = filter(len, text.chunks)
        if self._markers != USUAL_MARKERS or not all(map(_end_in_digits, chunks)):
            return _without(text, [*NULL_SPELLINGS, "", *self._markers])
        # Looking up each number among the words would take longer than parsing it.
        is_empty = pc.equal(pc.binary_length(text), 0)
        return pc.if_else(is_empty, None, text) if pc.any(is_empty).as_py() else text

    def _parse(
        self, parse: Parser, filled: pa.ChunkedArray, what: str, remedy: str = STRAY_REMEDY
    ) -> pa.ChunkedArray:
        """Parse the fields, or raise an error that names the first one at fault."""
        if (parsed := attempt(parse, filled)) is not None:
            return parsed
        good, bad = 0, len(filled)
        while bad - good > 1:
            middle = (good + bad) // 2
            good, bad = (good, middle) if attempt(parse, filled[:middle]) is None else (middle, bad)
        raise InputError(
            f"Column {self.name!r} holds {what}, but {self.locate(good)} has "
            f"{filled[good].as_py()!r}. {remedy}"
        )

    def _fitting(
        self, parse: Callable[..., pa.ChunkedArray], rivals: Sequence[str], filled: pa.ChunkedArray
    ) -> list[str]:
        """Return the spellings that fit. If several fit these fields, the whole file decides."""

        def fitting(spellings: Sequence[str], text: pa.ChunkedArray) -> dict[str, Any]:
            tried = {own: attempt(partial(parse, spelling=own), text) for own in spellings}
            return {own: values for own, values in tried.items() if values is not None}

        readings = fitting(rivals, filled)
        left = list(readings)
        if all(values.equals(readings[left[0]]) for values in readings.values()):
            return left[:1]
        if (key := (self.name, *left)) not in self.origin.fitting:
            for raw in self.origin.whole_column(self.name):
                text = self._filled(replace(self, raw=raw).text())
                if len(left := list(fitting(left, text)) or left) == 1:
                    break
            self.origin.fitting[key] = left
        return self.origin.fitting[key]

    def _decimal_mark(self, filled: pa.ChunkedArray, usual: str | None) -> str:
        """Choose the decimal mark. `usual` is taken if neither the file nor the model tells."""
        marks = self._fitting(number_text.formatted_numbers, ".,", filled)
        if not marks:  # The error is to name a field that the likelier mark cannot read.
            return self.origin.proven_mark() or "."
        if len(marks) == 1 or share_matching(filled, "[$£]"):
            return marks[0]
        if mark := self.origin.proven_mark() or self.trained.decimal or usual:
            return mark
        example = filled.filter(pc.match_substring_regex(filled, "[.,]"))[0].as_py()
        raise AmbiguousError(
            f"In column {self.name!r}, the mark of {example!r} may set off decimals or thousands. "
            "Set decimal (--decimal) to the mark of decimals, '.' or ','."
        )

    def _as_numbers(self, filled: pa.ChunkedArray, usual: str | None = None) -> Typed:
        mark = self.origin.notation.decimal or self._decimal_mark(filled, usual)
        numbers = self._parse(
            partial(number_text.formatted_numbers, spelling=mark), filled, "numbers"
        )
        if examples := number_text.mixed_units(filled):
            raise InputError(
                f"Column {self.name!r} mixes units: {listed(examples)}. Convert them to one, or "
                "set categorical (--categorical)."
            )
        return self._typed(without_markers(numbers, self._markers), decimal=mark)

    def _if_plain_numbers(self, text: pa.ChunkedArray, keeps_codes: bool) -> Typed | None:
        """Return the fields as numbers, or None. Trying raw fields first saves trimming them."""
        given = self.origin.notation.decimal
        parse = partial(number_text.plain_numbers, mark=given or ".")
        first = text[: number_text.PROBED_FIELDS]
        if len(first) < len(text) and attempt(parse, self._filled(first)) is None:
            return None
        numbers = attempt(parse, filled := self._filled(text), probes=False)
        if numbers is None or numbers.null_count == len(numbers):
            return None
        if keeps_codes and number_text.are_codes(filled, numbers, self.holds_codes):
            return self._typed(self.text())
        has_points = given is None and pa.types.is_floating(numbers.type)
        if has_points and self.origin.separator != "," and number_text.may_group_by_points(filled):
            # Between semicolons, 1.029 beside 970 is as likely to mean 1029.
            is_open = self.origin.separator == ";" and share_matching(filled, r"\.") < 1
            return self._as_numbers(filled, None if is_open else ".")
        return self._typed(without_markers(numbers, self._markers), decimal=given)

    def _date_format(self, filled: pa.ChunkedArray) -> str | None:
        """Choose a `strptime` format, or None for ISO 8601."""
        given, known = self.origin.notation.date_format, self.trained.date_format
        if given and attempt(partial(date_text.spelled_dates, spelling=given), filled) is not None:
            return given
        if attempt(date_text.iso_dates, filled) is not None:
            return None
        rivals = list(dict.fromkeys([*filter(None, [known]), *date_text.possible_formats(filled)]))
        if (
            given
            and attempt(partial(date_text.spelled_dates, spelling=given), filled[:1]) is not None
        ):
            return given
        if not (forms := self._fitting(date_text.spelled_dates, rivals, filled)):
            return given or next((own for own in rivals if own != "%Y-%m-%d"), None)
        if len(forms) > 1 and known not in forms:
            raise AmbiguousError(
                f"The dates in column {self.name!r}, such as {filled.drop_null()[0].as_py()!r}, "
                f"fit {listed(forms)} alike. Set date_format (--date-format) to the right one."
            )
        return forms[0]

    def _as_dates(self, filled: pa.ChunkedArray) -> Typed:
        form = self._date_format(filled)
        parse = partial(date_text.spelled_dates, spelling=form) if form else date_text.iso_dates
        what = f"dates as {form!r}" if form else "dates"
        dates = self._parse(parse, filled, what, f"{STRAY_REMEDY[:-1]}, or {_DATE_REMEDY}.")
        if "%y" in (form or "") and (row := date_text.row_of_doubtful_century(dates)) >= 0:
            raise InputError(
                f"In column {self.name!r}, {self.locate(row)} has {filled[row].as_py()!r}, whose "
                "two-digit year may be of either century. Save the years with four digits."
            )
        return self._typed(dates, date_format=form)

    def if_dates(self) -> Typed | None:
        """Return the fields as dates, or None if some are no dates or their format is in doubt."""
        try:
            return self._as_dates(self._filled(self.text()))
        except InputError:
            return None

    def infer(self, categorical: bool = False) -> Typed:
        """Infer the type. A `categorical` column is text unless every field has one plain type."""
        if self.stays_text:
            return self._typed(self.text())
        if numbers := self._if_plain_numbers(self.raw, keeps_codes=True):
            return numbers
        filled = self._filled(text := self.text())
        if filled.null_count == len(filled):
            return self._typed(text if categorical else filled.cast(pa.float64()))
        if numbers := self._if_plain_numbers(text, keeps_codes=True):
            return numbers
        distinct = pc.unique(filled).drop_null()
        if share_matching(distinct, "(?i)^(true|false)$") == 1:
            return self._typed(filled.cast(pa.bool_()))
        if categorical or share_matching(distinct, r"\d") == 0:
            return self._typed(text)
        if share_matching(distinct, ":") == 1 and (
            times := attempt(date_text.times_of_day, filled)
        ):
            return self._typed(times)
        given = self.origin.notation.date_format
        if share_matching(filled, date_text.LOOKS_LIKE_DATE) >= TYPED_SHARE or (
            given and attempt(partial(date_text.spelled_dates, spelling=given), filled)
        ):
            return self._as_dates(filled)
        numeric = share_matching(filled, number_text.LOOKS_LIKE_NUMBER) >= TYPED_SHARE
        if numeric and not number_text.have_leading_zeros(filled):
            return self._as_numbers(filled)
        return self._typed(text)

    def like(self, feature: Feature) -> pa.ChunkedArray:
        """Parse the fields for scoring, as the type that the feature had in training."""
        kind, notation = feature.type, feature.plain_notation
        if is_text(kind) or is_binary(kind):
            if feature.categories is not None and notation.null_markers is None:
                is_known = pc.index(feature.categories.cast(pa.large_binary()), b"?").as_py() >= 0
                notation = Notation(()) if is_known else notation
            return replace(self, trained=notation).text()
        return replace(self, trained=notation)._as_type(kind)

    def _as_type(self, kind: pa.DataType) -> pa.ChunkedArray:
        if is_number(kind):
            typed = self._if_plain_numbers(self.raw, keeps_codes=False)
            numbers = (typed or self._as_numbers(self._filled(self.text()))).values
            # "0.7" stands for the nearest value of the type that the model saw.
            return numbers.cast(kind, safe=False) if pa.types.is_floating(kind) else numbers
        filled = self._filled(self.text())
        if pa.types.is_date(kind) or pa.types.is_timestamp(kind):
            return self._as_dates(filled).values

        def parse(fields: pa.ChunkedArray) -> pa.ChunkedArray:
            if pa.types.is_time(kind):
                return date_text.times_of_day(fields)
            return (fields.cast(pa.int64()) if pa.types.is_duration(kind) else fields).cast(kind)

        return self._parse(parse, filled, f"{kind} values")
