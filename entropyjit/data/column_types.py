"""Give a column of any table its type: by inference for fitting, and a feature's for scoring."""

import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from entropyjit.data import date_text, number_text
from entropyjit.data.csv_typing import (
    NULL_SPELLINGS,
    STRAY_REMEDY,
    AmbiguousError,
    Origin,
    TextColumn,
)
from entropyjit.data.feature import Feature, Kind, Notation
from entropyjit.data.values import (
    Column,
    comparable,
    dictionary_of,
    simplified,
    value_type,
    without_markers,
)
from entropyjit.errors import InputError
from entropyjit.io.arrow_types import decoded, is_binary, is_text

Item = TypeVar("Item")
Result = TypeVar("Result")

# Text of no more values is categories, whatever it looks like.
_FEW_NUMBERS, _FEW_CODES = 10, 30
_MOST_STRAY_WORDS = 3
_FIRST_FIELDS = 16
_STARTS_LIKE_NUMBER = re.compile(r"\s*[-+.]?\d")


def as_text_column(
    name: str, column: pa.ChunkedArray, date_format: str | None = None
) -> TextColumn:
    text = decoded(column).cast(pa.large_string()).cast(pa.string())
    return TextColumn(name, text, Origin(Notation(date_format=date_format)))


def _is_ordered(column: pa.ChunkedArray) -> bool:
    return bool(getattr(column.type, "ordered", False))


def _first_filled(fields: pa.ChunkedArray | pa.Array) -> str:
    trimmed = map(str.strip, filter(None, fields.to_pylist()))
    return next((field for field in trimmed if field and field not in NULL_SPELLINGS), "")


def _starts_with_date(column: pa.ChunkedArray) -> bool:
    first = _first_filled(column[:_FIRST_FIELDS])
    if not first:
        dictionary, indices = dictionary_of(column)
        used = np.flatnonzero(np.bincount(indices)[: len(dictionary)])
        first = _first_filled(comparable(dictionary).take(used[: number_text.PROBED_FIELDS]))
    return date_text.is_full_date(first)


def _hides_numbers(column: pa.ChunkedArray) -> bool:
    """Return whether a typed table's column is text only because some of its numbers are blank."""
    first = filter(None, column[:_FIRST_FIELDS].to_pylist())
    if not any(map(_STARTS_LIKE_NUMBER.match, first)):
        return False
    values = pc.utf8_trim_whitespace(pc.unique(comparable(dictionary_of(column)[0])).drop_null())
    is_blank = pc.is_in(values, value_set=pa.array(["", *NULL_SPELLINGS], values.type))
    filled = values.filter(pc.invert(is_blank))
    is_plain = number_text.share_matching(filled, number_text.PLAIN_NUMBER) == 1
    return is_plain and _FEW_NUMBERS < len(filled) < len(values)


def feature_values(
    name: str, column: Column | TextColumn, categorical: bool
) -> tuple[Column, Notation]:
    """Return a feature's column for fitting, and how its fields were spelled if they were text."""
    if isinstance(column, TextColumn):
        return replace(column, holds_codes=column.holds_codes or categorical).infer(categorical)
    if not categorical and is_text(value_type(column)) and not _is_ordered(column):
        if _starts_with_date(column) and (dates := as_text_column(name, column).if_dates()):
            return dates
        if _hides_numbers(column):
            return as_text_column(name, column).infer()
    return simplified(column), Notation()


def inferred(column: Column | TextColumn, categorical: bool = False) -> Column:
    """Return labels or weights, with their type inferred if they are CSV text."""
    if isinstance(column, TextColumn):
        return feature_values(column.name, column, categorical)[0]
    return simplified(column)


def as_passed(column: Column | TextColumn) -> Column:
    """Return a column that a discretizer hands on."""
    return column.infer(categorical=True).values if isinstance(column, TextColumn) else column


def check_for_stray_text(feature: Feature, source: Column | TextColumn) -> None:
    """Object to categories that are many numbers and a few other cells, such as "<0.5"."""
    values = feature.categories
    if values is None or len(values) <= _FEW_CODES or not is_text(values.type):
        return
    if not _STARTS_LIKE_NUMBER.match(values[len(values) // 3].as_py().lstrip("<>")):
        return
    is_number = pc.match_substring_regex(values, number_text.PLAIN_NUMBER)
    numbers, others = values.filter(is_number), values.filter(pc.invert(is_number))
    is_bound = pc.match_substring_regex(others, r"^[<>≤≥]=? ?[-+]?[.\d]+$")
    is_mixed = len(others) and len(others.filter(pc.invert(is_bound))) <= _MOST_STRAY_WORDS
    if not is_mixed or len(numbers) <= _FEW_CODES or number_text.have_leading_zeros(numbers):
        return
    words = [word for word in others.to_pylist() if word not in NULL_SPELLINGS]
    cause = f"Column {feature.name!r} holds numbers, but"
    if words and isinstance(source, TextColumn):
        place = source.locate(pc.index(source.text(), words[0]).as_py())
        raise InputError(f"{cause} {place} has {words[0]!r}. {STRAY_REMEDY}")
    if words:
        warnings.warn(
            f"{cause} also {words[0]!r}, so they are read as categories. Convert it to numbers, "
            "or name it in categorical (--categorical).",
            stacklevel=2,
        )


def check_for_unread_dates(feature: Feature) -> None:
    """Warn of categories that are many dates, which no format was sure to fit."""
    values = feature.categories
    if feature.kind is not Kind.CATEGORY or not is_text(feature.type):
        return
    if values is None or len(values) <= _FEW_CODES:
        return
    if not date_text.is_full_date(example := values[len(values) // 3].as_py()):
        return
    if number_text.share_matching(values, date_text.LOOKS_LIKE_DATE) >= number_text.TYPED_SHARE:
        warnings.warn(
            f"Column {feature.name!r} holds dates such as {example!r}, but no single format is "
            "sure to fit them all, so they are read as categories. Convert it to dates, or name "
            "it in categorical (--categorical).",
            stacklevel=2,
        )


def typed_like(column: Column | TextColumn, feature: Feature) -> Column:
    """Return a column for scoring. Text is parsed as the feature's type, as it was in training."""
    if isinstance(column, TextColumn) and feature.categories is not None and is_text(feature.type):
        values, indices = dictionary_of(column.raw)  # Each distinct field is then read only once.
        values = replace(column, raw=pa.chunked_array([values])).like(feature).combine_chunks()
        return pa.chunked_array(
            [pa.DictionaryArray.from_arrays(pa.array(indices, mask=indices == len(values)), values)]
        )
    if isinstance(column, TextColumn):
        return column.like(feature)
    column, kind = simplified(column), feature.type
    if is_text(kind) or is_binary(kind) or feature.kind is Kind.PASSED:
        return column
    if is_text(value_type(column)):
        return as_text_column(feature.name, column).like(feature)
    return without_markers(column, feature.notation.null_markers or ())


def each_column(
    work: Callable[[Item], Result], items: Iterable[Item], map_over: Callable[..., Any] = map
) -> list[Result]:
    """Work on each column, and name all those that are ambiguous in one error."""

    def tried(item: Item) -> Any:
        try:
            return work(item)
        except AmbiguousError as error:
            return error

    results = list(map_over(tried, items))
    if errors := [str(result) for result in results if isinstance(result, AmbiguousError)]:
        raise AmbiguousError(" ".join(errors))
    return results


def all_typed_like(columns: Iterable[Any], features: Sequence[Feature]) -> list[Column]:
    return each_column(lambda pair: typed_like(*pair), zip(columns, features, strict=True))
