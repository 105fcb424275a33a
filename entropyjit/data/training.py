"""A table, its labels and its weights, checked and typed for fitting."""

import numbers
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from entropyjit.data.cells import TextColumn, case_twins
from entropyjit.data.feature import (
    LARGEST_EXACT_INTEGER,
    Feature,
    Kind,
    is_binary,
    is_number,
    is_text,
    time_scale,
)
from entropyjit.data.labels import Labels, read_labels
from entropyjit.data.table import Table
from entropyjit.data.values import (
    MISSING_CODE,
    Column,
    keep_rows,
    to_codes,
    to_floats,
    to_integers,
    value_type,
)
from entropyjit.errors import InputError, listed
from entropyjit.kernels.arrays import Floats, Ints
from entropyjit.workers import Workers

MOST_ROWS = 2**31 - 1


@dataclass(frozen=True)
class TrainingColumn:
    """`values` are numbers, or else codes: of categories, or of a wide column's `integers`."""

    feature: Feature
    values: Column
    integers: Ints | None = None  # sorted and distinct

    @property
    def n_codes(self) -> int | None:
        named = self.feature.categories if self.integers is None else self.integers
        return None if named is None else len(named)

    def floats(self) -> Floats:
        """Made on demand, so that a fit never holds a second copy of the table."""
        if self.n_codes is None:
            return to_floats(self.values)
        return np.where(self.values == MISSING_CODE, np.nan, self.values)


@dataclass(frozen=True)
class TrainingSet:
    columns: list[TrainingColumn]
    labels: Labels
    named: bool


def _numeric_column(name: str, column: Column) -> TrainingColumn:
    arrow_type = value_type(column)
    if (pa.types.is_integer(arrow_type) or time_scale(arrow_type)) and arrow_type.bit_width == 64:
        integers, missing = to_integers(column)
        if max(int(integers.max()), -int(integers.min())) > LARGEST_EXACT_INTEGER:
            known = slice(None) if missing is None else ~missing
            codes = np.full(len(integers), MISSING_CODE, np.int32)
            distinct, codes[known] = np.unique(integers[known], return_inverse=True)
            return TrainingColumn(
                Feature(name, Kind.NUMBER, arrow_type, wide=True), codes, distinct
            )
    return TrainingColumn(Feature(name, Kind.NUMBER, arrow_type), column)


def _training_column(name: str, column: Column, categorical: bool) -> TrainingColumn:
    arrow_type = value_type(column)
    numeric = is_number(arrow_type) or time_scale(arrow_type) is not None
    if not (numeric or is_text(arrow_type) or is_binary(arrow_type) or arrow_type == pa.bool_()):
        raise InputError(
            f"Column {name!r} is of type {arrow_type}, which cannot be a feature. Drop it, or "
            f"leave it out with source(path, ignore=[{name!r}]) (--ignore)."
        )
    is_dictionary = not isinstance(column, np.ndarray) and pa.types.is_dictionary(column.type)
    if numeric and not categorical and not is_dictionary:
        return _numeric_column(name, column)
    ordered = is_dictionary and column.type.ordered and not categorical  # type: ignore[union-attr]
    categories, codes = to_codes(column, keep_order=ordered)
    kind = Kind.ORDERED if ordered else Kind.CATEGORY
    return TrainingColumn(Feature(name, kind, categories.type, categories), codes)


def _categorical_indices(table: Table, features: list[int], categorical: Any) -> set[int]:
    if categorical is None:
        return set()
    chosen: list[Any] = (
        [categorical] if isinstance(categorical, str | numbers.Integral) else list(categorical)
    )
    if all(isinstance(item, bool | np.bool_) for item in chosen) and len(chosen) == len(features):
        chosen = list(np.flatnonzero(chosen))
    indices = set()
    for item in chosen:
        if isinstance(item, str):
            indices.add(table.index(item, "named in categorical"))
        elif (
            isinstance(item, int | np.integer)
            and not isinstance(item, bool)
            and 0 <= item < len(features)
        ):
            indices.add(features[item])
        else:
            raise InputError(
                f"categorical takes column names, or positions below {len(features)}, not {item!r}."
            )
    return indices


def read_training_set(
    table: Table,
    y: Any,
    workers: Workers,
    *,
    sample_weight: Any = None,
    class_weight: Mapping[Any, float] | str | None = None,
    categorical: Any = None,
) -> TrainingSet:
    target = table.index(y, "the target") if isinstance(y, str) else None
    features = [index for index in table.visible() if index != target]
    shape = (table.n_rows, len(features))
    if table.n_rows == 0 or not features:
        lacking = "feature" if table.n_rows else "sample"
        raise InputError(
            f"Found a table with 0 {lacking}(s) (shape={shape}) while a minimum of 1 is required."
        )
    if table.n_rows > MOST_ROWS:
        raise InputError(f"A fit takes at most {MOST_ROWS:,} rows. Fit on a sample.")
    declared = _categorical_indices(table, features, categorical)
    labels = read_labels(table, y, sample_weight, class_weight)

    def read(index: int) -> tuple[TrainingColumn, list[str]]:
        fetched = table.fetch(index)
        column = fetched.infer(index in declared) if isinstance(fetched, TextColumn) else fetched
        if labels.kept is not None:
            column = keep_rows(column, labels.kept)
        typed = _training_column(table.names[index], column, index in declared)
        was_typed_by_hand = isinstance(fetched, TextColumn) and typed.feature.categories is not None
        return typed, case_twins(typed.feature.categories) if was_typed_by_hand else []

    columns = []
    for column, twins in workers.map(read, features):
        columns.append(column)
        if twins:
            warnings.warn(
                f"Column {column.feature.name!r} holds {listed(twins)}, which differ only in "
                "letter case and count as different values. Spell them alike if they are one.",
                stacklevel=2,
            )
    return TrainingSet(columns, labels, table.named)
