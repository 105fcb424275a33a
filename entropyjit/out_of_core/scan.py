"""Make the first pass over a table in parts, which finds its schema and its class weights."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from entropyjit.data.column_statistics import (
    ColumnStatistics,
    hidden_dates,
    is_text_after_all,
    may_hide_numbers,
)
from entropyjit.data.labels import Scaling
from entropyjit.data.part_statistics import (
    PartStatistics,
    Retyping,
    findings_of,
    merge_parts,
    scan_part,
)
from entropyjit.data.schema import Schema, settle_schema
from entropyjit.data.typed_columns import Reading
from entropyjit.errors import InputError
from entropyjit.kernels.arrays import Floats, Ints
from entropyjit.out_of_core.inputs import Input, LabelledPart

_MERGED_AT_ONCE = 16


@dataclass(frozen=True)
class SchemaScan:
    """All that the later passes know about the table as a whole."""

    schema: Schema
    class_rows: Ints  # counts only rows of positive weight
    class_weights: Floats
    scaling: Scaling | None  # of the given weights; None if every row counts 1
    usual_weight: float  # the typical row weight, which counts as one row of evidence
    part_rows: list[int]
    value_rows: dict[int, Ints]  # by categorical feature, each one's row count
    # The features that list only their most frequent values, each with its `capacity` and
    # `most_dropped`.
    overflowing: dict[int, tuple[int, int]]

    @property
    def n_rows(self) -> int:
        return int(self.class_rows.sum())

    @property
    def is_weighted(self) -> bool:
        return not np.array_equal(self.class_rows, self.class_weights)


def _scan_one(
    y_name: Any, reading: Reading, retyping: Retyping, part: LabelledPart
) -> PartStatistics | None:
    reading = replace(reading, sample_weight=part.weights, few_values=0)
    return scan_part(part.table, part.y, y_name, reading, retyping) if part.table.n_rows else None


def _scan_all(
    source: Input, reading: Reading, retyping: Retyping
) -> tuple[list[int], PartStatistics]:
    needs_floats = reading.categorical is not None or source.y_name is not None
    parts = source.parts if needs_floats else source.without_floats
    part_rows, scanned = [], []
    for own in parts.results(partial(_scan_one, source.y_name, reading, retyping)):
        part_rows.append(own.n_rows if own else 0)
        scanned += [own] if own else []
        is_large = sum(own.n_bytes for own in scanned[1:]) > source.budget.room.n_bytes
        if is_large or len(scanned) > _MERGED_AT_ONCE:
            scanned = [merge_parts(scanned, source.budget.room)]
    if not scanned:
        raise InputError("Found a table with 0 sample(s), while a minimum of 1 is required.")
    return part_rows, merge_parts(scanned, source.budget.room)


def _usual_weight(rows: Floats, mean_logs: Floats, scaling: Scaling) -> float:
    """Return the geometric mean of the weights, since a median cannot be merged across parts."""
    held = rows > 0
    logs = mean_logs[held] + np.log2(scaling.factors[held]) - np.log2(scaling.divisor)
    return max(1.0, float(2 ** np.average(logs, weights=rows[held])))


def scan_schema(source: Input, reading: Reading) -> SchemaScan:
    """Read the table once, and again if its parts disagree on whether text is numbers or dates."""
    is_scaled = reading.sample_weight is not None or reading.class_weight is not None
    # Weights and labels stay with their parts, and need not travel with the settings.
    reading = replace(reading, sample_weight=None)
    part_rows, whole = _scan_all(source, reading, retyping := Retyping())

    def names(applies: Callable[[list[ColumnStatistics]], bool]) -> frozenset[str]:
        return frozenset(own[0].feature.name for own in whole.columns if applies(own))

    if dates := tuple(filter(None, map(hidden_dates, whole.columns))):
        part_rows, whole = _scan_all(source, reading, retyping := Retyping(as_dates=dates))
    if numbers := names(may_hide_numbers):
        part_rows, whole = _scan_all(source, reading, retyping := retyping._replace(as_csv=numbers))
    if text := names(is_text_after_all):
        part_rows, whole = _scan_all(source, reading, retyping._replace(as_text=text))
    found, columns, mean_logs = findings_of(whole, source.budget.room)
    columns = [own for own in columns if own.feature.name not in found.leaks]
    schema, scaling, is_kept = settle_schema(found, reading.class_weight, not reading.only_numbers)
    class_weights = scaling.apply(found.class_weights[is_kept], slice(None))
    class_rows = found.class_rows[is_kept] * (class_weights > 0)
    return SchemaScan(
        schema=schema,
        class_rows=class_rows.astype(np.int64),
        class_weights=class_weights,
        scaling=scaling if is_scaled else None,
        usual_weight=_usual_weight(class_rows, mean_logs[is_kept], scaling),
        part_rows=part_rows,
        value_rows={
            i: own.value_rows for i, own in enumerate(columns) if own.value_rows is not None
        },
        overflowing={
            i: (own.capacity, own.most_dropped) for i, own in enumerate(columns) if own.capacity
        },
    )
