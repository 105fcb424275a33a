"""Tell rows that were copied, by a join or by oversampling, from rows that are equal by chance.

A copy is no new evidence: held out, it would reward a tree for learning its original by heart. So
copies are merged into one row with all their weight. Rows that are equal by chance, as in a table
of a few coarse columns, are independent, and stay apart.
"""

from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from entropyjit.data.feature import Kind
from entropyjit.data.training import TrainingColumn, TrainingSet
from entropyjit.kernels.arrays import Floats, Ints, read_only
from entropyjit.kernels.ordering import mix_into_hashes

# Most tables show after this many columns that their rows differ, and then no more are read.
_FIRST_COLUMNS = 2
# Rows that have an equal can mislead the folds once they are this share of the table or a class.
_LEAST_TABLE_SHARE, _LEAST_CLASS_SHARE = 0.12, 0.5
# A row is a copy if independent columns would give it fewer equals than this.
_MOST_EQUALS_BY_CHANCE = 0.25
# Copies share their class. If more of the suspects disagree, dependent columns made them equal.
_MOST_MIXED_SHARE = 0.15
# If the usual row recurs this often, new rows will be among the same ones.
_MOST_USUAL_COPIES = 25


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


def _row_hashes(data: TrainingSet) -> Ints | None:
    """Hash each row's features. None if hardly any row repeats, or all repeat very often."""
    hashes, class_rows = np.zeros(len(data.labels.codes), np.int64), np.bincount(data.labels.codes)
    fewest = class_rows[class_rows > 0].min()
    least_repeats = min(_LEAST_TABLE_SHARE * len(hashes), _LEAST_CLASS_SHARE * fewest) / 2
    for columns in (data.columns[:_FIRST_COLUMNS], data.columns[_FIRST_COLUMNS:]):
        add_to_hashes(columns, hashes)
        ordered = np.sort(hashes)
        is_repeat = ordered[1:] == ordered[:-1]
        if np.count_nonzero(is_repeat) < least_repeats:
            return None
    sizes = np.diff(np.flatnonzero(~is_repeat), prepend=-1, append=len(is_repeat))
    return None if np.median(sizes) >= _MOST_USUAL_COPIES else hashes


def _value_shares(column: TrainingColumn, sizes: Ints) -> Floats:
    """For each distinct row, the share of all rows that have its value in this column."""
    values = column.floats()
    numbers, _ = _numbered(values)
    rows = np.bincount(numbers, sizes)[numbers]
    # A measurement with a fraction is not expected to recur unless other rows have it too.
    is_measured = column.feature.kind is Kind.NUMBER and (np.floor(values) < values).any()
    return (rows - sizes * is_measured) / sizes.sum()


def _copied_groups(data: TrainingSet, groups: Ints, firsts: Ints) -> NDArray[np.bool_] | None:
    """Mark the groups of equal rows that are copies. None if there are too few to matter."""
    codes, sizes = data.labels.codes, np.bincount(groups)
    class_rows = np.bincount(codes)
    repeats = np.bincount(codes, sizes[groups] > 1)
    is_common = repeats.sum() > _LEAST_TABLE_SHARE * len(codes)
    if not is_common and (repeats <= _LEAST_CLASS_SHARE * class_rows).all():
        return None
    equals = np.full(len(sizes), float(len(codes)))
    for column in data.columns:
        equals *= _value_shares(column.take(firsts), sizes)
    is_suspect = (sizes > 1) & (equals < _MOST_EQUALS_BY_CHANCE)
    is_mixed = np.bincount(groups, codes != codes[firsts][groups]) > 0
    # Where one class is nearly everything, its rows agree whatever made them equal.
    is_telling = is_suspect & (is_mixed | (codes[firsts] != class_rows.argmax()))
    if np.count_nonzero(is_suspect & is_mixed) > _MOST_MIXED_SHARE * np.count_nonzero(is_telling):
        return None
    return is_suspect if is_suspect.any() else None


def find_originals(data: TrainingSet) -> tuple[Ints, Ints]:
    """The rows that are no copy of an earlier one, and for each row its original among those."""
    rows = np.arange(len(data.labels.codes))
    if (hashes := _row_hashes(data)) is None:
        return rows, rows
    groups, firsts = _numbered(hashes)
    if (is_copied := _copied_groups(data, groups, firsts)) is None:
        return rows, rows
    with_class = groups.astype(np.int64) * len(data.labels.classes) + data.labels.codes
    numbers, originals = _numbered(np.where(is_copied[groups], with_class, ~rows))
    return originals, numbers


def merge_copies(data: TrainingSet) -> tuple[TrainingSet, Ints]:
    """The table with one weighted row for each set of copies, and the rows that it keeps."""
    originals, numbers = find_originals(data)
    if len(originals) == len(numbers):
        return data, originals
    merged, weights = data.take(originals), np.bincount(numbers, data.labels.weights)
    labels = replace(merged.labels, weights=weights.astype(np.float64))
    return replace(merged, labels=labels), originals
