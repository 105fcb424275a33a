"""Decide which columns of a table are features, and read each as numbers or category codes."""

import numbers
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from entropyjit.data.column_types import check_for_stray_text, feature_values
from entropyjit.data.csv_typing import TextColumn
from entropyjit.data.feature import Feature, Kind, Notation
from entropyjit.data.table import Table
from entropyjit.data.values import (
    MISSING_CODE,
    Column,
    StoredColumn,
    is_wide,
    keep_rows,
    to_codes,
    to_floats,
    to_integers,
    value_type,
)
from entropyjit.errors import InputError
from entropyjit.io.arrow_types import is_binary, is_quantity, is_text, time_scale
from entropyjit.kernels.arrays import Floats, Ints

_FIRST_LOOK_ROWS = 4096


@dataclass(frozen=True)
class Reading:
    """The options that control how a table is read for fitting."""

    sample_weight: Any = None
    class_weight: Mapping[Any, float] | str | None = None
    categorical: Any = None
    few_values: int = 0  # a numeric column with at most this many distinct values is categorical
    only_numbers: bool = False  # if so, other columns become `Kind.PASSED`
    only: Any = None  # the columns to read, if not all


@dataclass(frozen=True)
class TrainingColumn:
    """A feature's training values: numbers, category codes, or indices into its `integers`."""

    feature: Feature
    values: Any  # a `Column`, or for numbers a `StoredColumn`
    integers: Ints | None = None  # the sorted distinct values of a wide feature
    rows: Ints | None = None  # the rows of numeric `values` that are in use; None for all

    @property
    def n_codes(self) -> int | None:
        return self.feature.n_categories if self.integers is None else len(self.integers)

    def in_memory(self) -> "TrainingColumn":
        is_stored = isinstance(self.values, StoredColumn)
        return replace(self, values=self.values.read()) if is_stored else self

    def floats(self) -> Floats:
        """Convert the values to floats on demand, so that a fit never copies the whole table."""
        if self.n_codes is None:
            values = to_floats(self.in_memory().values)
            return values if self.rows is None else values[self.rows]
        return np.where(self.values == MISSING_CODE, np.nan, self.values)

    def take(self, rows: Ints | slice) -> "TrainingColumn":
        if self.rows is not None:
            return replace(self, rows=self.rows[rows])
        if self.n_codes is None and not isinstance(rows, slice):
            return replace(self, rows=rows)
        return replace(self, values=self.in_memory().values[rows])


def numeric_column(feature: Feature, column: Column) -> TrainingColumn:
    if not feature.wide:
        return TrainingColumn(feature, column)
    integers, missing = to_integers(column)
    known = slice(None) if missing is None else ~missing
    codes = np.full(len(integers), MISSING_CODE, np.int32)
    distinct, codes[known] = np.unique(integers[known], return_inverse=True)
    return TrainingColumn(feature, codes, distinct)


def _numeric_feature(name: str, column: Column) -> Feature:
    kind = value_type(column)
    may_be_wide = bool(pa.types.is_integer(kind) or time_scale(kind)) and kind.bit_width == 64
    return Feature(name, Kind.NUMBER, kind, wide=may_be_wide and is_wide(to_integers(column)[0]))


def _holds_numbers(column: Column) -> bool:
    return isinstance(column, np.ndarray) or is_quantity(column.type)


def _category_column(name: str, column: Column, ordered: bool = False) -> TrainingColumn:
    categories, codes = to_codes(column, keep_order=ordered)
    kind = Kind.ORDERED if ordered else Kind.CATEGORY
    return TrainingColumn(Feature(name, kind, categories.type, categories), codes)


def if_few_values(name: str, column: Column, most: int) -> TrainingColumn | None:
    if most == 0:
        return None
    for rows in (_FIRST_LOOK_ROWS, len(column)):
        typed = _category_column(name, column[:rows])
        if (typed.n_codes or 0) > most:
            return None
    return typed


def _training_column(
    name: str, column: Column, categorical: bool, few_values: int
) -> TrainingColumn:
    arrow_type = value_type(column)
    numeric = is_quantity(arrow_type)
    if not (numeric or is_text(arrow_type) or is_binary(arrow_type) or arrow_type == pa.bool_()):
        raise InputError(
            f"Column {name!r} is of type {arrow_type}, which cannot be a feature. Drop it, or "
            f"leave it out with source(path, ignore=[{name!r}]) (--ignore)."
        )
    if _holds_numbers(column) and not categorical:
        few = if_few_values(name, column, few_values)
        return few or numeric_column(_numeric_feature(name, column), column)
    ordered = getattr(getattr(column, "type", None), "ordered", False)
    return _category_column(name, column, ordered and not categorical)


def _passed(name: str, kind: pa.DataType, notation: Notation) -> TrainingColumn:
    kind = pa.string() if is_text(kind) else kind
    return TrainingColumn(Feature(name, Kind.PASSED, kind, notation=notation), np.empty(0))


def _chosen_indices(table: Table, features: list[int], names: Any, parameter: str) -> set[int]:
    """Resolve column names, positions among the features, or a mask, to column indices."""
    chosen: list[Any] = [names] if isinstance(names, str | numbers.Integral) else list(names)
    if all(isinstance(item, bool | np.bool_) for item in chosen) and len(chosen) == len(features):
        chosen = list(np.flatnonzero(chosen))
    indices = set()
    for item in chosen:
        is_position = isinstance(item, int | np.integer) and not isinstance(item, bool)
        if isinstance(item, str):
            indices.add(table.index(item, f"named in {parameter}"))
        elif is_position and 0 <= item < len(features):
            indices.add(features[item])
        else:
            raise InputError(
                f"{parameter} takes column names, or positions below {len(features)}, not {item!r}."
            )
    return indices


def _feature_indices(table: Table, y: Any) -> list[int]:
    target = table.index(y, "the target") if isinstance(y, str) else None
    features = [index for index in table.visible() if index != target]
    shape = (table.n_rows, len(features))
    if table.n_rows == 0 or not features:
        lacking = "feature" if table.n_rows else "sample"
        raise InputError(
            f"Found a table with 0 {lacking}(s) (shape={shape}) while a minimum of 1 is required."
        )
    return features


class ColumnReader:
    """Decides which of a table's columns are features, and how each is read."""

    def __init__(self, table: Table, y: Any, reading: Reading) -> None:
        self._table, self._reading = table, reading
        self.features = _feature_indices(table, y)
        categorical = () if reading.categorical is None else reading.categorical
        self._declared = _chosen_indices(table, self.features, categorical, "categorical")
        self._chosen = None
        if reading.only is not None:
            self._chosen = _chosen_indices(table, self.features, reading.only, "columns")
            if not self._chosen <= set(self.features):
                raise InputError(
                    "columns names the target or an ignored column. Name only features."
                )

    @property
    def declared_names(self) -> frozenset[str]:
        return frozenset(self._table.names[index] for index in self._declared)

    def read(self, index: int, kept: Ints | None) -> TrainingColumn:
        table, name, is_declared = self._table, self._table.names[index], index in self._declared
        if self._chosen is not None and index not in self._chosen:
            # Its type is recorded, so that it parses alike in every file that is transformed.
            if not isinstance(text := table.from_csv and table.fetch(index), TextColumn):
                return _passed(name, pa.null(), Notation())
            parsed, notation = text.infer(categorical=True)
            return _passed(name, parsed.type, notation)
        stored = None if is_declared or self._reading.few_values else table.stored.get(name)
        if stored and kept is not None:
            stored = stored._replace(read=lambda: keep_rows(table.stored[name].read(), kept))
        if stored:  # Only large integers must be seen to tell how their column is held.
            column = stored.read() if stored.type == pa.int64() else pa.nulls(0, stored.type)
            typed = numeric_column(_numeric_feature(name, column), column)
            return typed if typed.feature.wide else replace(typed, values=stored)
        column, notation = feature_values(name, fetched := table.fetch(index), is_declared)
        if self._chosen is not None and self._reading.only_numbers and not _holds_numbers(column):
            raise InputError(
                f"Column {name!r} holds {value_type(column)}; only numbers can be cut."
            )
        if self._reading.only_numbers and not _holds_numbers(column):
            is_known = table.from_csv or is_text(value_type(column))
            return _passed(name, value_type(column) if is_known else pa.null(), notation)
        column = column if kept is None else keep_rows(column, kept)
        typed = _training_column(name, column, is_declared, self._reading.few_values)
        if not is_declared:
            check_for_stray_text(typed.feature, fetched)
        return replace(typed, feature=replace(typed.feature, notation=notation))
