"""Divide a scorecard's column into many small prebins, and merge neighbours into bins."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from entropyjit.data.labels import Labels
from entropyjit.kernels.arrays import Floats, Ints
from entropyjit.learn.sorted_values import ColumnSorter
from entropyjit.learn.trend_partition import best_edges

# A bin must save this many bits, or it is taken for noise.
BIN_BITS = 3.0
# Candidate cuts lie at this many quantiles, and on both sides of a value that holds one.
_N_QUANTILES = 100


class ColumnSettings(NamedTuple):
    trend: str
    special_codes: Sequence[Any]
    cuts: Sequence[Any] | None  # if the user fixed them


def candidate_cuts(below: Floats | Ints, total: float) -> Ints:
    """Choose among the possible cuts, given the weight below each."""
    if len(below) <= _N_QUANTILES:
        return np.arange(len(below))
    quantiles = total * np.arange(1, _N_QUANTILES) / _N_QUANTILES
    quantiles = np.ceil(quantiles).astype(below.dtype) if below.dtype.kind == "i" else quantiles
    after = below.searchsorted(quantiles).clip(1, len(below) - 1)
    is_heavy = below[after] - below[after - 1] > total / _N_QUANTILES
    return np.union1d(after, after[is_heavy] - 1)


@dataclass(frozen=True)
class BinSearch:
    """The labels and the limits, which are the same for all columns."""

    labels: Labels
    event: int
    max_bins: int
    least_weight: float
    design_effect: float  # the weight that is as much evidence as one independent row

    @cached_property
    def sort(self) -> ColumnSorter:
        return ColumnSorter(self.labels)

    def class_weights(self, keys: Ints, n_keys: int) -> Floats:
        """Return a row of class weights for each key, given the key of each training row."""
        places = 2 * keys.astype(np.intp) + self.labels.codes
        return np.bincount(places, self.labels.weights, 2 * n_keys).reshape(-1, 2).astype(float)

    def edges(self, prebins: Floats, trend: str) -> Ints:
        """Return the prebins at which later bins start, given their class weights."""
        event_last, penalty = [1 - self.event, self.event], BIN_BITS * self.design_effect
        return best_edges(prebins[:, event_last], trend, self.max_bins, self.least_weight, penalty)
