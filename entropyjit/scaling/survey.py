"""The first pass: the columns' types and categories, the classes, and the weight of each."""

import itertools
import warnings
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


@dataclass(frozen=True)
class Survey:
    features: tuple[Feature, ...]
    classes: pa.Array
    target: str | None
    named: bool
    class_rows: Ints  # of those that have some weight
    class_weights: Floats
    factors: Floats | None  # by class, for the given weights; None if every row counts 1
    part_rows: list[int]

    @property
    def usual_label(self) -> int:
        """What a single leaf would predict."""
        return int(self.class_weights.argmax())


@dataclass(frozen=True)
class _Seen:
    """In some parts. The labels are the last of the columns."""

    columns: list[list[Sighting]]
    class_rows: Counter[Any]
    class_weights: Counter[Any]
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
    return Sighting(column.feature, int(n_filled), from_text)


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
        Sighting(label_feature(target or "y", classes), len(codes) - n_unlabelled, from_text)
    )

    def by_class(own: Floats | None) -> Counter[Any]:
        totals = exact_totals(codes[kept], own, len(classes))
        return Counter(dict(zip(classes.to_pylist(), totals, strict=True)))

    return table.n_rows, _Seen(
        columns=[[column] for column in columns],
        class_rows=by_class(None),
        class_weights=by_class(None if given is None else weights[kept]),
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


def _feature(sightings: list[Sighting], most_values: int, from_csv: bool) -> Feature:
    found = agreed(sightings, most_values)
    if found.overflows:
        warnings.warn(
            f"Column {found.feature.name!r} has over {most_values:,} distinct values, more than "
            "memory_limit holds, so no test uses it. Raise the limit if it is no identifier.",
            stacklevel=2,
        )
    if from_csv:
        warn_of_case_twins(found.feature)
    return found.feature


def survey(source: Input, reading: Reading) -> Survey:
    # Weights and labels stay with their portions, and need not travel with the settings.
    weighted, reading = reading.sample_weight is not None, replace(reading, sample_weight=None)
    part_rows, seen = _look_at_all(source, reading, frozenset())
    if text := frozenset(own[0].feature.name for own in seen.columns if is_text_after_all(own)):
        part_rows, seen = _look_at_all(source, reading, text)
    (target, named, from_csv), (*columns, label_sightings) = seen.header, seen.columns
    classes = labels.as_classes(agreed(label_sightings, MOST_CLASSES).feature.categories)
    labels.check_labels(classes, target, from_csv, seen.n_unlabelled, sum(part_rows))
    rows, totals = (
        np.array([own[label] for label in classes.to_pylist()], float)
        for own in (seen.class_rows, seen.class_weights)
    )
    factors = labels.weight_factors(classes, totals, int(rows.sum()), reading.class_weight)
    present = totals * factors > 0
    return Survey(
        features=tuple(_feature(own, source.budget.rows, from_csv) for own in columns),
        classes=classes.filter(present),
        target=target,
        named=named,
        class_rows=rows[present].astype(np.int64),
        class_weights=(totals * factors)[present],
        factors=factors[present] if weighted or reading.class_weight is not None else None,
        part_rows=part_rows,
    )
