"""The first pass: the columns' types and categories, the classes, and the weight of each."""

import itertools
from collections import Counter
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pyarrow as pa

from entropyjit.data import labels
from entropyjit.data.cells import TextColumn
from entropyjit.data.encoding import label_feature
from entropyjit.data.feature import Feature, Kind, is_text
from entropyjit.data.limits import MOST_CLASSES
from entropyjit.data.table import Table
from entropyjit.data.training import ColumnReader, Reading, TrainingColumn, warn_of_case_twins
from entropyjit.data.values import MISSING_CODE
from entropyjit.errors import InputError
from entropyjit.kernels.arrays import Floats, Ints
from entropyjit.scaling.inputs import Input, Portion
from entropyjit.scaling.kinds import Sighting, agreed, is_text_after_all, merged
from entropyjit.scaling.sums import exact_totals

_MERGED_AT_ONCE = 16
_LEAST_LOG_WEIGHT = -1075


@dataclass(frozen=True)
class Survey:
    features: tuple[Feature, ...]
    classes: pa.Array
    target: str | None
    named: bool
    class_rows: Ints  # of those that have some weight
    class_weights: Floats
    scaling: labels.Scaling | None  # of the given weights; None if every row counts 1
    usual_weight: float  # that counts as one row of evidence
    part_rows: list[int]
    value_rows: dict[int, Ints]  # for each feature of unordered categories, the rows of each
    # The features that list only their most frequent values, each with its `most_dropped`.
    overflowing: dict[int, int]

    @property
    def n_rows(self) -> int:
        return int(self.class_rows.sum())

    @property
    def is_weighted(self) -> bool:
        return not np.array_equal(self.class_rows, self.class_weights)


@dataclass(frozen=True)
class _Seen:
    """In some parts. The labels are the last of the columns."""

    columns: list[list[Sighting]]
    class_rows: Counter[Any]
    class_weights: Counter[Any]
    class_log_weights: Counter[Any]  # each above that of the least positive float
    n_unlabelled: int
    header: tuple[str | None, bool, bool]  # the target, whether it is named, whether from CSV


def _with_text(table: Table, names: frozenset[str]) -> Table:
    @lru_cache(1)  # Each column is asked for twice in a row.
    def fetch(index: int) -> Any:
        column = table.fetch(index)
        return column.text() if isinstance(column, TextColumn) and column.name in names else column

    return replace(table, fetch=fetch)


def _sighting(raw: Any, column: TrainingColumn, n_rows: int) -> Sighting:
    from_text, values = isinstance(raw, TextColumn), column.values
    n_filled: Any
    if column.feature.kind is Kind.PASSED:
        is_typeless = from_text and not is_text(column.feature.type)
        n_filled = 0 if is_typeless else n_rows - getattr(raw, "null_count", 0)
    elif isinstance(values, np.ndarray):
        n_filled = np.count_nonzero(
            values == values if column.n_codes is None else values != MISSING_CODE
        )
    else:
        n_filled = len(values) - values.null_count
    value_rows = None
    if column.feature.kind is Kind.CATEGORY:
        value_rows = np.bincount(values + 1, minlength=(column.n_codes or 0) + 1)[1:]
    return Sighting(column.feature, int(n_filled), from_text, value_rows)


def _look(reading: Reading, text: frozenset[str], portion: Portion) -> tuple[int, _Seen | None]:
    if portion.table.n_rows == 0:
        return 0, None
    table, given = labels.split_off_weights(_with_text(portion.table, text), portion.weights)
    reader, target = ColumnReader(table, portion.y, reading), labels.target_name(table, portion.y)
    classes, codes = labels.classes_and_codes(table, portion.y)
    weights = labels.row_weights(codes, given)
    kept = weights > 0
    mask = None if kept.all() else kept
    columns = [
        _sighting(table.fetch(index), reader.read(index, mask), table.n_rows)
        for index in reader.features
    ]
    n_unlabelled = int(np.count_nonzero(codes == MISSING_CODE))
    from_text = target is not None and isinstance(table.fetch(table.index(target, "")), TextColumn)
    columns.append(
        Sighting(label_feature(target or "y", classes), len(codes) - n_unlabelled, from_text, None)
    )

    def by_class(own: Floats | None) -> Counter[Any]:
        totals = exact_totals(codes[kept], own, len(classes))
        return Counter(dict(zip(classes.to_pylist(), totals, strict=True)))

    return table.n_rows, _Seen(
        columns=[[column] for column in columns],
        class_rows=by_class(None),
        class_weights=by_class(None if given is None else weights[kept]),
        class_log_weights=Counter()
        if given is None
        else by_class(np.log2(weights[kept]) - _LEAST_LOG_WEIGHT),
        n_unlabelled=n_unlabelled,
        header=(target, table.named, table.from_csv),
    )


def _merge(seen: list[_Seen], most_values: int) -> _Seen:
    *features, classes = (
        [*itertools.chain(*own)] for own in zip(*(s.columns for s in seen), strict=True)
    )
    columns = [
        *(merged(own, most_values) for own in features),
        merged(classes, MOST_CLASSES),
    ]
    if any(sighting.overflows for sighting in columns[-1]):
        raise labels.too_many_classes(seen[0].header[0])
    return _Seen(
        columns,
        sum((s.class_rows for s in seen), Counter()),
        sum((s.class_weights for s in seen), Counter()),
        sum((s.class_log_weights for s in seen), Counter()),
        sum(s.n_unlabelled for s in seen),
        seen[0].header,
    )


def _look_at_all(source: Input, reading: Reading, text: frozenset[str]) -> tuple[list[int], _Seen]:
    portions = source.without_floats if reading.categorical is None else source.portions
    part_rows, seen = [], []
    for n_rows, own in portions.results(partial(_look, replace(reading, few_values=0), text)):
        part_rows.append(n_rows)
        seen += [own] if own else []
        if len(seen) > _MERGED_AT_ONCE:
            seen = [_merge(seen, source.budget.rows)]
    if not seen:
        raise InputError("Found a table with 0 sample(s), while a minimum of 1 is required.")
    return part_rows, _merge(seen, source.budget.rows)


def _usual_weight(rows: Floats, log_weights: Floats, scaling: labels.Scaling) -> float:
    """The geometric mean, which stands in for the median that parts cannot add up to."""
    held = (rows > 0) & (scaling.factors > 0)
    logs = np.log2(scaling.factors[held]) - np.log2(scaling.divisor)
    if log_weights.any():
        logs += log_weights[held] / rows[held] + _LEAST_LOG_WEIGHT
    return max(1.0, float(2 ** np.average(logs, weights=rows[held])))


def survey(source: Input, reading: Reading) -> Survey:
    # Weights and labels stay with their portions, and need not travel with the settings.
    weighted, reading = reading.sample_weight is not None, replace(reading, sample_weight=None)
    part_rows, seen = _look_at_all(source, reading, frozenset())
    if text := frozenset(own[0].feature.name for own in seen.columns if is_text_after_all(own)):
        part_rows, seen = _look_at_all(source, reading, text)
    (target, named, from_csv), (*columns, label_sightings) = seen.header, seen.columns
    classes = labels.as_classes(agreed(label_sightings, MOST_CLASSES).feature.categories)
    labels.check_labels(classes, target, from_csv, seen.n_unlabelled, sum(part_rows))
    rows, totals, log_weights = (
        np.array([own[label] for label in classes.to_pylist()], float)
        for own in (seen.class_rows, seen.class_weights, seen.class_log_weights)
    )
    scaling = labels.weight_scaling(classes, totals, int(rows.sum()), reading.class_weight)
    class_weights = scaling.apply(totals, slice(None))
    # Bins have no use for a class without rows, but a classifier gives it a probability of 0.
    kept = class_weights > 0 if reading.only_numbers else np.ones(len(classes), np.bool_)
    is_scaled = weighted or reading.class_weight is not None
    found = [agreed(own, source.budget.rows) for own in columns]
    for column in found if from_csv else ():
        warn_of_case_twins(column.feature)
    return Survey(
        features=tuple(replace(own.feature, pooled=own.overflows) for own in found),
        classes=classes.filter(kept),
        target=target,
        named=named,
        class_rows=np.where(class_weights > 0, rows, 0)[kept].astype(np.int64),
        class_weights=class_weights[kept],
        scaling=replace(scaling, factors=scaling.factors[kept]) if is_scaled else None,
        usual_weight=_usual_weight(rows, log_weights, scaling),
        part_rows=part_rows,
        value_rows={i: own.value_rows for i, own in enumerate(found) if own.value_rows is not None},
        overflowing={index: own.most_dropped for index, own in enumerate(found) if own.overflows},
    )
