"""Sort a numeric column by value, and count the classes between cuts, for both discretizers."""

from dataclasses import dataclass

import numpy as np

from entropyjit.data.labels import Labels
from entropyjit.kernels.arrays import Floats, Ints, read_only
from entropyjit.kernels.split.entries import SortedColumn, count_known
from entropyjit.kernels.split.mdlp import count_bins
from entropyjit.learn.presort import EntryFormat, sort_into_entries


def least_bin_weight(min_size: float, labels: Labels) -> float:
    """Convert `min_bin_size`, which below 1 is a share of the table, to a weight."""
    return float(min_size * (labels.total_weight if min_size < 1 else 1))


@dataclass(frozen=True)
class SortedValues:
    """A column's entries in value order, nulls last. A cut is the position of the next entry."""

    column: SortedColumn
    values: Floats  # by row
    n_known: int
    n_classes: int

    def rows_at(self, positions: Ints | slice) -> Ints:
        return self.column.entries[positions] >> self.column.slot_shift

    def around(self, cuts: Ints) -> tuple[Floats, Floats]:
        """Return the last value below each cut, and the first above it."""
        return self.values[self.rows_at(cuts - 1)], self.values[self.rows_at(cuts)]

    def class_weights(self, cuts: Ints) -> Floats:
        """Return a row of class weights for each bin between the cuts, and one for the nulls."""
        weights = np.zeros((len(cuts) + 2, self.n_classes))
        count_bins(self.column, np.array([0, *cuts, self.n_known, len(self.values)]), weights)
        return weights


class ColumnSorter:
    def __init__(self, labels: Labels) -> None:
        self._format, self._n_classes = EntryFormat.of(labels), len(labels.classes)
        self._weights = np.ones(0) if labels.weights is None else labels.weights

    def __call__(self, values: Floats) -> SortedValues:
        entries, shift = np.empty(len(values), self._format.dtype), self._format.slot_shift
        sort_into_entries(read_only(values), self._format, entries)
        column = SortedColumn(entries, self._weights, shift, len(self._weights) == 0)
        return SortedValues(column, values, count_known(entries), self._n_classes)
