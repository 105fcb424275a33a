"""Summarize each part of a table in little memory, and merge the summaries into `Findings`."""

import itertools
from collections import Counter
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from entropyjit.data import labels
from entropyjit.data.column_statistics import ColumnStatistics, Room, agreed, merged
from entropyjit.data.column_types import as_text_column
from entropyjit.data.csv_typing import TextColumn
from entropyjit.data.encoding import label_feature
from entropyjit.data.exact_sums import exact_totals
from entropyjit.data.feature import Kind
from entropyjit.data.limits import MOST_CLASSES
from entropyjit.data.schema import Findings
from entropyjit.data.table import Table
from entropyjit.data.training_set import type_table
from entropyjit.data.typed_columns import Reading, TrainingColumn
from entropyjit.data.values import MISSING_CODE, value_type
from entropyjit.io.arrow_types import is_text
from entropyjit.kernels.arrays import Floats
from entropyjit.workers import Workers

# Log weights are summed as offsets from this, since exact sums take only positive numbers.
_LEAST_LOG_WEIGHT = -1075


@dataclass(frozen=True)
class PartStatistics:
    """A summary of one or more parts. Its totals are exact, so merging order cannot change them."""

    first: Findings  # of the first part, for what all parts have in common
    columns: list[list[ColumnStatistics]]  # the labels are the last
    class_rows: Counter[Any]
    class_weights: Counter[Any]
    class_log_weights: Counter[Any]
    n_rows: int
    n_unlabelled: int

    @property
    def n_bytes(self) -> int:
        lists = (own.feature.categories for column in self.columns for own in column)
        return sum(values.nbytes for values in lists if values is not None)


class Retyping(NamedTuple):
    """The columns that an earlier scan found to be of different types in different parts."""

    as_csv: frozenset[str] = frozenset()  # text of a typed table, to be typed as CSV is
    as_text: frozenset[str] = frozenset()
    as_dates: tuple[tuple[str, str | None], ...] = ()  # text of a typed table, and its date format


def _retyped(table: Table, retyping: Retyping) -> Table:
    date_formats = dict(retyping.as_dates)

    @lru_cache(None)  # Each column is asked for twice.
    def fetch(index: int) -> Any:
        column, name = table.fetch(index), table.names[index]
        if isinstance(column, TextColumn):
            return replace(column, stays_text=name in retyping.as_text)
        if name in date_formats and is_text(value_type(column)):
            text = as_text_column(name, column, date_formats[name])
            return replace(text, stays_text=name in retyping.as_text or text.if_dates() is None)
        if name in retyping.as_csv and is_text(value_type(column)):
            return replace(as_text_column(name, column), stays_text=name in retyping.as_text)
        return column

    return replace(table, fetch=fetch)


def _column_statistics(table: Table, column: TrainingColumn) -> ColumnStatistics:
    feature, values, value_rows = column.feature, column.values, None
    raw = table.fetch(table.index(feature.name, "a feature"))
    from_text = isinstance(raw, TextColumn)
    n_filled: Any
    if feature.kind is Kind.PASSED:
        is_typeless = from_text and not is_text(feature.type)
        n_filled = 0 if is_typeless else table.n_rows - getattr(raw, "null_count", 0)
    elif isinstance(values, np.ndarray):
        is_filled = values == values if column.n_codes is None else values != MISSING_CODE
        n_filled = np.count_nonzero(is_filled)
    else:
        n_filled = len(values) - values.null_count
    if feature.categories is not None:
        value_rows = np.bincount(values + 1, minlength=(column.n_codes or 0) + 1)[1:]
    return ColumnStatistics(feature, int(n_filled), from_text, value_rows)


def scan_part(
    table: Table, y: Any, y_name: Any, reading: Reading, retyping: Retyping
) -> PartStatistics:
    """Summarize one part, typed as if it were the whole table."""
    table = _retyped(table, retyping)
    typed = type_table(table, y, y_name, reading, Workers(1))
    found, codes, weights = typed.findings, typed.labels.codes, typed.labels.weights
    target, classes = found.schema.target, found.schema.classes
    from_text = target is not None and isinstance(table.fetch(table.index(target, "")), TextColumn)
    n_labelled = found.n_rows - found.n_unlabelled
    of_labels = ColumnStatistics(
        label_feature(target or "y", found.schema), n_labelled, from_text, None
    )

    def by_class(own: Floats | None) -> Counter[Any]:
        totals = exact_totals(codes, own, len(classes))
        return Counter(dict(zip(classes.to_pylist(), totals, strict=True)))

    if weights is None:
        log_weights = Counter({c: -_LEAST_LOG_WEIGHT * n for c, n in by_class(None).items()})
    else:
        log_weights = by_class(np.log2(weights) - _LEAST_LOG_WEIGHT)
    return PartStatistics(
        first=replace(found, schema=replace(found.schema, features=())),
        columns=[*([_column_statistics(table, column)] for column in typed.columns), [of_labels]],
        class_rows=by_class(None),
        class_weights=by_class(weights),
        class_log_weights=log_weights,
        n_rows=found.n_rows,
        n_unlabelled=found.n_unlabelled,
    )


def merge_parts(parts: list[PartStatistics], room: Room) -> PartStatistics:
    """Merge summaries. A column with too many categories keeps only the frequent ones."""
    *features, classes = (
        [*itertools.chain(*own)] for own in zip(*(part.columns for part in parts), strict=True)
    )
    columns = [*(merged(own, room) for own in features), merged(classes, Room(MOST_CLASSES))]
    if any(family.capacity for family in columns[-1]):
        raise labels.too_many_classes(parts[0].first.schema.target)
    return PartStatistics(
        replace(parts[0].first, leaks=frozenset.intersection(*(own.first.leaks for own in parts))),
        columns,
        sum((part.class_rows for part in parts), Counter()),
        sum((part.class_weights for part in parts), Counter()),
        sum((part.class_log_weights for part in parts), Counter()),
        sum(part.n_rows for part in parts),
        sum(part.n_unlabelled for part in parts),
    )


def findings_of(
    whole: PartStatistics, room: Room
) -> tuple[Findings, list[ColumnStatistics], Floats]:
    """Return the table's findings, each column's statistics, and each class's mean log2 weight."""
    columns = [agreed(own, room) for own in whole.columns[:-1]]
    features = tuple(replace(column.feature, pooled=bool(column.capacity)) for column in columns)
    classes = labels.as_classes(agreed(whole.columns[-1], Room(MOST_CLASSES)).feature.categories)
    rows, weights, logs = (
        np.array([own[label] for label in classes.to_pylist()], float)
        for own in (whole.class_rows, whole.class_weights, whole.class_log_weights)
    )
    found = replace(
        whole.first,
        schema=replace(whole.first.schema, features=features, classes=classes),
        class_rows=rows,
        class_weights=weights,
        n_rows=whole.n_rows,
        n_unlabelled=whole.n_unlabelled,
        with_nulls=frozenset(own.feature.name for own in columns if own.n_filled < rows.sum()),
    )
    return found, columns, logs / rows.clip(1) + _LEAST_LOG_WEIGHT
