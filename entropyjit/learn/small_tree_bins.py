"""Cut each column into at most 255 bins, on which the search for a small tree can try much."""

import numpy as np

from entropyjit.data.cut_lookup import find_buckets
from entropyjit.data.labels import Labels
from entropyjit.data.training_set import TrainingSet
from entropyjit.data.typed_columns import TrainingColumn
from entropyjit.kernels.arrays import Floats, Ints
from entropyjit.kernels.refine.state import N_BINS, NULL_BIN, BinnedTable
from entropyjit.workers import Workers

_SAMPLED_ROWS = 20_000


def _limits(values: Floats) -> Floats:
    """Return the largest value of each bin but the last: every value, or else quantiles."""
    sample = np.sort(values[:: max(1, len(values) // _SAMPLED_ROWS)])
    sample = sample[~np.isnan(sample)]
    distinct = np.unique(sample)
    if len(distinct) >= NULL_BIN:
        # Half of the limits divide the distinct values, for columns in which one value is common.
        places = np.linspace(0, 1, NULL_BIN // 2 + 1, endpoint=False)[1:]
        distinct = np.union1d(*(own[(places * len(own)).astype(int)] for own in (sample, distinct)))
    return distinct


def _bins_of_categories(column: TrainingColumn, labels: Labels) -> Ints:
    """Give each category a bin. If they are too many, those of like classes share one."""
    n_codes = column.n_codes or 0
    if n_codes <= NULL_BIN:
        return np.arange(n_codes)
    rows, sums = (
        np.bincount(column.values + 1, own, n_codes + 1)[1:] for own in (None, labels.codes)
    )
    order = np.argsort((sums + labels.codes.mean()) / (rows + 1), kind="stable")
    bins = np.empty(n_codes, np.int64)
    bins[order] = (rows[order].cumsum() - rows[order]) * NULL_BIN // (rows.sum() + 1)
    return bins


def binned_table(data: TrainingSet, workers: Workers) -> BinnedTable:
    labels, n_features = data.labels, len(data.columns)
    weights = np.ones(len(labels.codes)) if labels.weights is None else labels.weights.copy()
    table = BinnedTable(
        bins=np.empty((n_features, len(weights)), np.uint8),
        labels=labels.codes.astype(np.int32),
        weights=weights,
        n_bins=np.empty(n_features, np.int64),
        is_categorical=np.array([column.feature.multiway for column in data.columns]),
        n_values=np.zeros((n_features, N_BINS)),
    )

    def fill(index: int) -> None:
        column = data.columns[index]
        if column.feature.multiway:
            codes, bins = column.values, _bins_of_categories(column, labels)
            table.n_values[index] = np.bincount(bins, minlength=N_BINS)
        else:
            limits = _limits(values := column.floats())
            codes, bins = find_buckets(values, limits)[0], np.arange(len(limits) + 1)
        table.bins[index] = np.append(bins, NULL_BIN).astype(np.uint8)[codes]
        table.n_bins[index] = bins.max(initial=0) + 1

    workers.map(fill, range(n_features))
    return table
