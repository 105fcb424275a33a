"""Tell rows that were copied, by a join or by oversampling, from rows that are equal by chance.

A copy is no new evidence: held out, it would reward a tree for memorising its original. So
copies are merged into one row with all their weight. Rows that are equal by chance, as in a table
of a few coarse columns, are independent, and stay apart. Near-copies differ only in a key or
two, such as a row number or a timestamp that the join added, and are merged on stricter evidence.

The opposite case is a table of counts, where one row stands for many independent ones.
"""

import itertools
from dataclasses import replace

import numpy as np

from entropyjit.data.labels import Labels
from entropyjit.data.training_set import TrainingSet
from entropyjit.data.typed_columns import TrainingColumn
from entropyjit.kernels.arrays import Floats, Ints
from entropyjit.learn.equal_rows import EqualRows, are_common, hashes_of, numbered, repeats_among
from entropyjit.workers import Workers

_MOST_EXPANDED_ROWS = 2_000_000
# Near-copies may differ in this many keys. The first rows rule out most other columns.
_MOST_KEYS, _FIRST_ROWS = 2, 512
# A common factor shows near-copies only if it leaves this share of the groups with a single row.
_LEAST_SINGLE_SHARE = 0.25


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


def _copy_sets(data: TrainingSet, workers: Workers) -> Ints | None:
    """Return a number per row that only its copies share, or None if there are no copies."""
    if (equal := EqualRows.of(data, workers)) is None:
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
    if len(repeats_among(hashes_of([column.take(slice(n_first))], n_first))) > n_first / 2:
        return False
    bits = n_classes.bit_length()
    repeats = repeats_among(hashes_of([column], len(codes)) << bits | codes)
    # Each repeat makes up to two rows that have an equal.
    repeated = 2.0 * np.bincount(repeats & (1 << bits) - 1, minlength=n_classes)
    return not are_common(repeated, np.bincount(codes, minlength=n_classes))


def key_columns(data: TrainingSet, workers: Workers) -> list[int]:
    """List the columns whose values hardly repeat, or none if they are too many to be keys."""
    shared = workers.for_columns(len(data.labels.codes))
    are_keys = shared.in_order(lambda column: _is_key(column, data.labels), data.columns)
    found = itertools.compress(itertools.count(), are_keys)
    keys = list(itertools.islice(found, _MOST_KEYS + 1))
    return keys if len(keys) <= _MOST_KEYS else []


def _near_copy_sets(data: TrainingSet, workers: Workers) -> tuple[Ints, Ints] | None:
    """Return the rows in a shuffled order, and for each a number that only its near-copies share.

    The first row of a set stands for all. Shuffled, its keys are a fair sample of theirs, so a
    key that tells something about the class still does.
    """
    keys = key_columns(data, workers)
    others = [column for i, column in enumerate(data.columns) if i not in keys]
    if not keys or not others:
        return None
    if (equal := EqualRows.of(replace(data, columns=others), workers)) is None:
        return None

    def shuffled() -> Ints:
        return hashes_of(data.columns, len(equal.codes)).argsort(kind="stable")

    if (factors := equal.common_factors()) is not None:
        is_single = equal.sizes == factors[equal.codes[equal.firsts]]
        if is_single.mean() >= _LEAST_SINGLE_SHARE:
            rows = shuffled()
            return rows, _in_runs(equal.subgroups[rows], factors[equal.codes[rows]])
    if (is_copied := equal.near_copy_groups()) is None:
        return None
    rows = shuffled()
    return rows, np.where(is_copied[equal.groups[rows]], equal.subgroups[rows], ~rows)


def find_originals(data: TrainingSet, workers: Workers) -> tuple[Ints, Ints]:
    """Return one row for each set of copies, and each row's original among those."""
    if (sets := _copy_sets(data, workers)) is not None:
        numbers, originals = numbered(sets)
        return originals, numbers
    if (near := _near_copy_sets(data, workers)) is not None:
        rows, (numbers, firsts) = near[0], numbered(near[1])
        by_row = np.empty_like(numbers)
        by_row[rows] = numbers
        return rows[firsts], by_row
    rows = np.arange(len(data.labels.codes))
    return rows, rows


def _reweighted(data: TrainingSet, weights: Floats) -> TrainingSet:
    return replace(
        data, labels=replace(data.labels, weights=None if (weights == 1).all() else weights)
    )


def merge_copies(data: TrainingSet, workers: Workers) -> tuple[TrainingSet, Ints]:
    """Return the table with one weighted row for each set of copies, and the rows that it keeps."""
    originals, numbers = find_originals(data, workers)
    if len(originals) == len(numbers):
        return data, originals
    weights = np.bincount(numbers, data.labels.weights).astype(np.float64)
    return _reweighted(data.take(originals), weights), originals


def is_table_of_counts(data: TrainingSet) -> bool:
    """Check that weights are whole, and that most rows have an equal, but none in their class."""
    weights = data.labels.weights
    if weights is None or (weights % 1).any() or (equal := EqualRows.of(data, Workers(1))) is None:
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
