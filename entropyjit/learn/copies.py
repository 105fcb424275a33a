"""Tell rows that were copied, by a join or by oversampling, from rows that are equal by chance.

A copy is no new evidence: held out, it would reward a tree for memorising its original. So
copies are merged into one row with all their weight. Rows that are equal by chance, as in a table
of a few coarse columns, are independent, and stay apart. Near-copies differ only in a key or
two, such as a row number or a timestamp that the join added, and are merged on stricter evidence.

The opposite case is a table of counts, where one row stands for many independent ones.
"""

import itertools
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from entropyjit.data.feature import Kind
from entropyjit.data.labels import Labels
from entropyjit.data.training_set import TrainingSet
from entropyjit.data.typed_columns import TrainingColumn
from entropyjit.kernels.arrays import Floats, Ints, groups_of, read_only
from entropyjit.kernels.split.sorting import mix_into_hashes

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
_MOST_EXPANDED_ROWS = 2_000_000
# Near-copies may differ in this many keys. The first rows rule out most other columns.
_MOST_KEYS, _FIRST_ROWS = 2, 512
# There must be this many sets of near-copies, and this many times the repeats that chance gives.
_LEAST_SETS, _LEAST_EXCESS = 10, 4
# A common factor shows near-copies only if it leaves this share of the groups with a single row.
_LEAST_SINGLE_SHARE = 0.25


def _numbered(keys: NDArray[np.generic]) -> tuple[Ints, Ints]:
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


def _hashes_of(columns: list[TrainingColumn], n_rows: int) -> Ints:
    add_to_hashes(columns, hashes := np.zeros(n_rows, np.int64))
    return hashes


def _repeats(values: Ints) -> Ints:
    """Return the values that equal an earlier one."""
    ordered = np.sort(values)
    return ordered[1:][ordered[1:] == ordered[:-1]]


def _are_common(repeated: NDArray[Any], rows: NDArray[Any]) -> bool:
    """Check whether so many rows with an equal, of so many in each class, can mislead the folds."""
    is_common = repeated.sum() > _LEAST_TABLE_SHARE * rows.sum()
    return bool(is_common or (repeated > _LEAST_CLASS_SHARE * rows).any())


class _EqualRows:
    """Group the rows that have equal features, and split each group into a subgroup per class."""

    def __init__(self, data: TrainingSet, hashes: Ints) -> None:
        self.data, self.codes = data, data.labels.codes
        self.groups, self.firsts = _numbered(hashes)
        n_classes = len(data.labels.classes)
        self.subgroups, subgroup_firsts = _numbered(self.groups * np.int64(n_classes) + self.codes)
        self.subgroup_sizes, self.subgroup_classes = (
            np.bincount(self.subgroups),
            self.codes[subgroup_firsts],
        )
        self.subgroup_groups = self.groups[subgroup_firsts]
        self.sizes = np.bincount(self.subgroup_groups, self.subgroup_sizes)
        self.is_mixed = np.bincount(self.subgroup_groups) > 1

    @classmethod
    def of(cls, data: TrainingSet) -> "_EqualRows | None":
        """Group a table's equal rows, or return None if hardly any row has an equal."""
        hashes, class_rows = (
            np.zeros(len(data.labels.codes), np.int64),
            np.bincount(data.labels.codes),
        )
        fewest = class_rows[class_rows > 0].min()
        least_repeats = min(_LEAST_TABLE_SHARE * len(hashes), _LEAST_CLASS_SHARE * fewest) / 2
        for columns in (data.columns[:_FIRST_COLUMNS], data.columns[_FIRST_COLUMNS:]):
            add_to_hashes(columns, hashes)
            if len(_repeats(hashes)) < least_repeats:
                return None
        return cls(data, hashes)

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
        return _are_common(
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
        equals = np.full(len(self.sizes), float(len(self.sizes)))
        for column in self.data.columns:
            values = column.take(self.firsts).floats()
            numbers, _ = _numbered(values)
            # A measurement with a fraction is not expected to recur unless other rows have it too.
            is_measured = column.feature.kind is Kind.NUMBER and (np.floor(values) < values).any()
            equals *= (np.bincount(numbers)[numbers] - int(is_measured)) / len(numbers)
        return equals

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


def _in_runs(subgroups: Ints, lengths: Ints) -> Ints:
    """Split each subgroup into runs, and return a key per run. `lengths` has an item per row."""
    order, ranks, sizes = (
        subgroups.argsort(kind="stable"),
        np.empty_like(lengths),
        np.bincount(subgroups),
    )
    starts = (sizes.cumsum() - sizes)[subgroups]
    ranks[order] = np.arange(len(subgroups))
    return starts + (ranks - starts) // lengths


def _copy_sets(data: TrainingSet) -> Ints | None:
    """Return a number per row that only its copies share, or None if there are no copies."""
    if (equal := _EqualRows.of(data)) is None:
        return None
    if (factors := equal.common_factors()) is not None:
        return _in_runs(equal.subgroups, factors[equal.codes])
    if (is_copied := equal.improbable_groups()) is None:
        return None
    return np.where(is_copied[equal.groups], equal.subgroups, ~np.arange(len(equal.codes)))


def _is_key(column: TrainingColumn, labels: Labels) -> bool:
    """Check whether a column's values repeat so seldom that it would hide any copies."""
    column, codes, n_classes = column.in_memory(), labels.codes, len(labels.classes)
    n_first = min(_FIRST_ROWS, len(codes))
    if len(_repeats(_hashes_of([column.take(slice(n_first))], n_first))) > n_first / 2:
        return False
    bits = n_classes.bit_length()
    repeats = _repeats(_hashes_of([column], len(codes)) << bits | codes)
    # Each repeat makes up to two rows that have an equal.
    repeated = 2.0 * np.bincount(repeats & (1 << bits) - 1, minlength=n_classes)
    return not _are_common(repeated, np.bincount(codes, minlength=n_classes))


def key_columns(data: TrainingSet) -> list[int]:
    """List the columns whose values hardly repeat, or none if they are too many to be keys."""
    found = (i for i, column in enumerate(data.columns) if _is_key(column, data.labels))
    keys = list(itertools.islice(found, _MOST_KEYS + 1))
    return keys if len(keys) <= _MOST_KEYS else []


def _near_copy_sets(data: TrainingSet) -> tuple[Ints, Ints] | None:
    """Return the rows in a shuffled order, and for each a number that only its near-copies share.

    The first row of a set stands for all. Shuffled, its keys are a fair sample of theirs, so a
    key that tells something about the class still does.
    """
    keys = key_columns(data)
    others = [column for i, column in enumerate(data.columns) if i not in keys]
    if not keys or not others:
        return None
    if (equal := _EqualRows.of(replace(data, columns=others))) is None:
        return None

    def shuffled() -> Ints:
        return _hashes_of(data.columns, len(equal.codes)).argsort(kind="stable")

    if (factors := equal.common_factors()) is not None:
        is_single = equal.sizes == factors[equal.codes[equal.firsts]]
        if is_single.mean() >= _LEAST_SINGLE_SHARE:
            rows = shuffled()
            return rows, _in_runs(equal.subgroups[rows], factors[equal.codes[rows]])
    if (is_copied := equal.near_copy_groups()) is None:
        return None
    rows = shuffled()
    return rows, np.where(is_copied[equal.groups[rows]], equal.subgroups[rows], ~rows)


def find_originals(data: TrainingSet) -> tuple[Ints, Ints]:
    """Return one row for each set of copies, and each row's original among those."""
    if (sets := _copy_sets(data)) is not None:
        numbers, originals = _numbered(sets)
        return originals, numbers
    if (near := _near_copy_sets(data)) is not None:
        rows, (numbers, firsts) = near[0], _numbered(near[1])
        by_row = np.empty_like(numbers)
        by_row[rows] = numbers
        return rows[firsts], by_row
    rows = np.arange(len(data.labels.codes))
    return rows, rows


def _reweighted(data: TrainingSet, weights: Floats) -> TrainingSet:
    return replace(
        data, labels=replace(data.labels, weights=None if (weights == 1).all() else weights)
    )


def merge_copies(data: TrainingSet) -> tuple[TrainingSet, Ints]:
    """Return the table with one weighted row for each set of copies, and the rows that it keeps."""
    originals, numbers = find_originals(data)
    if len(originals) == len(numbers):
        return data, originals
    weights = np.bincount(numbers, data.labels.weights).astype(np.float64)
    return _reweighted(data.take(originals), weights), originals


def fixed_order(data: TrainingSet) -> Ints:
    """Sort the rows by their values, reading only as many columns as tell them apart."""
    labels, keys = data.labels, np.zeros(len(data.labels.codes), np.int64)
    rest = [labels.codes] if labels.weights is None else [labels.codes, labels.weights]
    order, tied = np.arange(len(keys)), np.arange(len(keys))
    columns: list[Any] = [*data.columns, *rest]
    for column in columns:
        rows = order[tied]
        values = column[rows] if isinstance(column, np.ndarray) else column.take(rows).floats()
        ranks = np.unique(values, return_inverse=True)[1]
        keys = keys * len(order) + ranks
        by_key = keys.argsort()
        order[tied], keys = rows[by_key], keys[by_key]
        is_new = np.diff(keys, prepend=-1, append=-1) != 0
        has_equal = ~(is_new[:-1] & is_new[1:])
        tied, keys = tied[has_equal], is_new[:-1].cumsum()[has_equal]
        if not len(tied):
            break
    return order


def is_table_of_counts(data: TrainingSet) -> bool:
    """Check that weights are whole, and that most rows have an equal, but none in their class."""
    weights = data.labels.weights
    if weights is None or (weights % 1).any() or (equal := _EqualRows.of(data)) is None:
        return False
    return bool(equal.subgroup_sizes.max() == 1 and equal.is_mixed[equal.groups].mean() >= 0.5)


def expand_counts(data: TrainingSet) -> TrainingSet:
    """Repeat each row by its weight, so that folds can divide it.

    If that would make too many rows, the repeats are capped and share the row's weight.
    """
    weights = data.labels.weights
    assert weights is not None
    most = np.inf if weights.sum() <= _MOST_EXPANDED_ROWS else _MOST_EXPANDED_ROWS // len(weights)
    repeats = np.minimum(weights, max(most, 1)).astype(np.int64)
    return _reweighted(
        data.take(np.arange(len(weights)).repeat(repeats)), (weights / repeats).repeat(repeats)
    )
