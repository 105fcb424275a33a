"""Turn a table in memory into a training set: typed columns, class codes and weights."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from entropyjit.data import labels
from entropyjit.data.column_types import each_column
from entropyjit.data.feature import Feature
from entropyjit.data.labels import Labels
from entropyjit.data.leaks import find_leaks
from entropyjit.data.limits import check_size
from entropyjit.data.schema import Findings, Schema, settle_schema
from entropyjit.data.table import Table
from entropyjit.data.typed_columns import ColumnReader, Reading, TrainingColumn
from entropyjit.data.values import MISSING_CODE, StoredColumn
from entropyjit.kernels.arrays import Ints
from entropyjit.workers import Workers


@dataclass(frozen=True)
class TrainingSet:
    """The learners' input: the columns and labels of the labelled rows of positive weight."""

    columns: list[TrainingColumn]
    labels: Labels
    target: str | None = None
    named: bool = True
    share: float = 1.0  # the fraction of the whole table's rows that these are

    @property
    def features(self) -> tuple[Feature, ...]:
        return tuple(column.feature for column in self.columns)

    @property
    def schema(self) -> Schema:
        return Schema(self.features, self.labels.classes, self.target, self.named)

    def in_memory(self, workers: Workers) -> "TrainingSet":
        """Read any stored columns, for work that goes over the values many times."""
        return replace(self, columns=workers.map(TrainingColumn.in_memory, self.columns))

    def forget_reads(self) -> None:
        """Give back the memory in which stored columns were read, which Arrow would keep."""
        if any(isinstance(column.values, StoredColumn) for column in self.columns):
            pa.default_memory_pool().release_unused()

    def take(self, rows: Ints) -> "TrainingSet":
        columns = [column.take(rows) for column in self.columns]
        return replace(self, columns=columns, labels=self.labels.take(rows))


@dataclass(frozen=True)
class TypedTable:
    """A typed table, or a part of one, whose weights have not been scaled yet."""

    columns: list[TrainingColumn]
    labels: Labels
    findings: Findings


def type_table(table: Table, y: Any, y_name: Any, reading: Reading, workers: Workers) -> TypedTable:
    """Read the labels, the weights and each feature, leaving out rows without a label or weight."""
    table, given = labels.split_off_weights(table, reading.sample_weight)
    reader = ColumnReader(table, y, reading)
    check_size(table.n_rows, len(reader.features), grows_tree=not reading.only_numbers)
    classes, codes = labels.classes_and_codes(table, y)
    is_kept = codes != MISSING_CODE
    n_unlabelled = len(codes) - int(np.count_nonzero(is_kept))
    own = Labels(classes, codes, None if given is None else labels.row_weights(codes, given))
    is_kept = is_kept if own.weights is None else own.weights > 0
    mask = None if is_kept.all() else is_kept
    own = own if mask is None else own.take(mask)
    columns = each_column(
        lambda index: reader.read(index, mask),
        reader.features,
        workers.for_columns(table.n_rows).map,
    )
    features = tuple(column.feature for column in columns)
    findings = Findings(
        Schema(features, classes, labels.target_name(table, y), table.named),
        class_rows=(own if given is None else replace(own, weights=None)).class_weights,
        class_weights=own.class_weights,
        n_rows=table.n_rows,
        n_unlabelled=n_unlabelled,
        from_csv=table.from_csv,
        y_name=y_name,
        declared=reader.declared_names,
        leaks=find_leaks(table, features, y_name, codes),
        with_nulls=frozenset(
            own.feature.name
            for own in columns
            if own.feature.categories is not None and np.any(own.values == MISSING_CODE)
        ),
    )
    return TypedTable(columns, own, findings)


def read_training_set(table: Table, y: Any, reading: Reading, workers: Workers) -> TrainingSet:
    """Type a whole table, settle its schema, and scale its weights."""
    typed = type_table(table, y, getattr(y, "name", None), reading, workers)
    schema, scaling, is_kept = settle_schema(
        typed.findings, reading.class_weight, not reading.only_numbers
    )
    by_name = {column.feature.name: column for column in typed.columns}
    kept = ((by_name[feature.name], feature) for feature in schema.features)
    columns = [own if own.feature is f else replace(own, feature=f) for own, f in kept]
    data = TrainingSet(columns, typed.labels, schema.target, schema.named)
    if typed.labels.weights is None and reading.class_weight is None:
        return data
    codes, given = typed.labels.codes, typed.labels.weights
    if not is_kept.all():  # Only the discretizer drops classes, and those have no rows.
        codes = (is_kept.cumsum(dtype=np.int32) - 1)[codes]
    weights = scaling.apply(np.ones(len(codes)) if given is None else given, codes)
    data = replace(
        data, labels=Labels(schema.classes, codes, None if (weights == 1).all() else weights)
    )
    return data if weights.all() else data.take(np.flatnonzero(weights))
