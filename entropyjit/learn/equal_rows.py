"""Group the rows whose features are equal, and judge whether chance explains them."""

import math
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from entropyjit.data.feature import Kind
from entropyjit.data.training_set import TrainingSet
from entropyjit.data.typed_columns import TrainingColumn
from entropyjit.kernels.arrays import Floats, Ints, groups_of, read_only
from entropyjit.kernels.row_hashes import mix_into_hashes
from entropyjit.workers import Workers

# Most tables show after this many columns that their rows differ, and then no more are read.
_FIRST_COLUMNS = 2
# Rows that have an equal can mislead the folds once they are this share of the table or a class.
_LEAST_TABLE_SHARE, _LEAST_CLASS_SHARE = 0.12, 0.5
# A row is a copy if independent columns would give it fewer equals than this.
_MOST_EQUALS_BY_CHANCE = 0.5
# Copies share their class. If more of the suspects disagree, dependent columns made them equal.
_MOST_MIXED_SHARE = 0.15
# If few different rows each recur this often, new rows will be among the same ones.
_MANY_REPEATS, _FEW_GROUPS = 25, 200
# An identifier with up to this many attributes, such as a product and its price, recurs naturally.
_MOST_ATTRIBUTES = 2
# This many counts do not share a factor by chance.
_LEAST_COUNTS = 30
# There must be this many sets of near-copies, and this many times the repeats that chance gives.
_LEAST_SETS, _LEAST_EXCESS = 10, 4


def numbered(keys: NDArray[np.generic]) -> tuple[Ints, Ints]:
    """Number the keys by first appearance. Also returns the first position of each."""
    numbers = pa.array(keys).dictionary_encode().indices.to_numpy()
    return numbers, np.flatnonzero(np.diff(np.maximum.accumulate(numbers), prepend=-1))


def add_to_hashes(columns: list[TrainingColumn], hashes: Ints) -> None:
    """Mix more columns into each row's hash, which is then the same in any part of a table."""
    for column in columns:
        if column.integers is None:
            values = column.floats() if column.n_codes is None else column.values
            mix_into_hashes(read_only(values), hashes)
            continue
        for half in np.divmod(column.integers, 1 << 32):
            mix_into_hashes(read_only(np.append(half, np.nan)[column.values]), hashes)


def hashes_of(columns: list[TrainingColumn], n_rows: int) -> Ints:
    add_to_hashes(columns, hashes := np.zeros(n_rows, np.int64))
    return hashes


def repeats_among(values: Ints) -> Ints:
    """Return the values that equal an earlier one."""
    ordered = np.sort(values)
    return ordered[1:][ordered[1:] == ordered[:-1]]


def are_common(repeated: NDArray[Any], rows: NDArray[Any]) -> bool:
    """Check whether so many rows with an equal, of so many in each class, can mislead the folds."""
    is_common = repeated.sum() > _LEAST_TABLE_SHARE * rows.sum()
    return bool(is_common or (repeated > _LEAST_CLASS_SHARE * rows).any())


class EqualRows:
    """Group the rows that have equal features, and split each group into a subgroup per class."""

    def __init__(self, data: TrainingSet, hashes: Ints, workers: Workers) -> None:
        self.data, self.codes, self._workers = data, data.labels.codes, workers
        self.groups, self.firsts = numbered(hashes)
        n_classes = len(data.labels.classes)
        self.subgroups, subgroup_firsts = numbered(self.groups * np.int64(n_classes) + self.codes)
        self.subgroup_sizes, self.subgroup_classes = (
            np.bincount(self.subgroups),
            self.codes[subgroup_firsts],
        )
        self.subgroup_groups = self.groups[subgroup_firsts]
        self.sizes = np.bincount(self.subgroup_groups, self.subgroup_sizes)
        self.is_mixed = np.bincount(self.subgroup_groups) > 1

    @classmethod
    def of(cls, data: TrainingSet, workers: Workers) -> "EqualRows | None":
        """Group a table's equal rows, or return None if hardly any row has an equal."""
        hashes, class_rows = (
            np.zeros(len(data.labels.codes), np.int64),
            np.bincount(data.labels.codes),
        )
        fewest = class_rows[class_rows > 0].min()
        least_repeats = min(_LEAST_TABLE_SHARE * len(hashes), _LEAST_CLASS_SHARE * fewest) / 2
        for columns in (data.columns[:_FIRST_COLUMNS], data.columns[_FIRST_COLUMNS:]):
            add_to_hashes(columns, hashes)
            if len(repeats_among(hashes)) < least_repeats:
                return None
        return cls(data, hashes, workers)

    def common_factors(self) -> Ints | None:
        """Find how many times all the rows of each class were repeated. None if never."""
        # A lookup table that was tiled has a common factor too, but no equal rows that disagree.
        if not self.is_mixed.any():
            return None
        factors = np.ones(len(self.data.labels.classes), np.int64)
        for label, subgroups in groups_of(self.subgroup_classes).items():
            if len(subgroups) >= _LEAST_COUNTS:
                factors[label] = np.gcd.reduce(self.subgroup_sizes[subgroups])
        return factors if factors.max() > 1 else None

    def _hold_many_rows(self, is_chosen: NDArray[np.bool_]) -> bool:
        chosen = self.subgroup_sizes * is_chosen[self.subgroup_groups]
        return are_common(
            *(np.bincount(self.subgroup_classes, own) for own in (chosen, self.subgroup_sizes))
        )

    def _recur_by_nature(self) -> bool:
        n_groups, features = len(self.sizes), self.data.features
        if n_groups < _FEW_GROUPS and np.median(self.sizes) >= _MANY_REPEATS:
            return True
        is_code = any(f.kind is Kind.CATEGORY and f.n_categories == n_groups for f in features)
        return is_code and len(features) <= 1 + _MOST_ATTRIBUTES and bool(np.ptp(self.sizes))

    @cached_property
    def _equals_by_chance(self) -> Floats:
        """Estimate how many of the different rows would equal each, if columns were independent."""

        def shares(column: TrainingColumn) -> Floats:
            values = column.take(self.firsts).floats()
            numbers, _ = numbered(values)
            # A measurement with a fraction is not expected to recur unless other rows have it too.
            is_measured = column.feature.kind is Kind.NUMBER and (np.floor(values) < values).any()
            return (np.bincount(numbers)[numbers] - int(is_measured)) / len(numbers)

        by_column = self._workers.for_columns(len(self.sizes)).in_order(shares, self.data.columns)
        return math.prod(by_column, start=np.full(len(self.sizes), float(len(self.sizes))))

    def improbable_groups(self) -> NDArray[np.bool_] | None:
        """Mark the groups that chance does not explain. None if they are too few, or natural."""
        if not self._hold_many_rows(self.sizes > 1) or self._recur_by_nature():
            return None
        is_suspect = (self.sizes > 1) & (self._equals_by_chance < _MOST_EQUALS_BY_CHANCE)
        # Where one class is nearly everything, its rows agree whatever made them equal.
        commonest = np.bincount(self.subgroup_classes, self.subgroup_sizes).argmax()
        is_telling = is_suspect & (self.is_mixed | (self.codes[self.firsts] != commonest))
        n_mixed, n_telling = np.count_nonzero(is_suspect & self.is_mixed), is_telling.sum()
        return is_suspect if is_suspect.any() and n_mixed <= _MOST_MIXED_SHARE * n_telling else None

    def near_copy_groups(self) -> NDArray[np.bool_] | None:
        """Mark the groups of near-copies, in a table without its keys. None if there are few.

        Where a group's classes differ, the keys may be what decides them, so its rows stay apart.
        """
        if (is_suspect := self.improbable_groups()) is None:
            return None
        is_copied, equals = is_suspect & ~self.is_mixed, self._equals_by_chance
        by_chance = equals[equals < _MOST_EQUALS_BY_CHANCE].sum()
        is_clear = (self.sizes[is_copied] - 1).sum() > _LEAST_EXCESS * by_chance
        are_many = is_copied.sum() >= _LEAST_SETS and self._hold_many_rows(is_copied)
        return is_copied if is_clear and are_many else None
