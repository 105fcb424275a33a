"""Naive Bayes for tables of text and numbers. A missing value adds no evidence."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_N_BINS = 10


def equal_width(train, test):
    if np.isnan(train).all():
        return np.full(len(train), -1), np.full(len(test), -1)
    edges = np.linspace(np.nanmin(train), np.nanmax(train), _N_BINS + 1)[1:-1]
    return [np.where(np.isnan(x), -1, np.searchsorted(edges, x)) for x in (train, test)]


def _from_counts(train, test, labels, n_classes):
    """Log likelihoods by Laplace's rule. Codes of -1 are missing."""
    counts = np.ones((max(train.max(), test.max(), 0) + 1, n_classes))
    np.add.at(counts, (train[train >= 0], labels[train >= 0]), 1)
    return np.log(counts / counts.sum(axis=0))[test] * (test >= 0)[:, None]


def _from_normals(train, test, labels, n_classes):
    known = ~np.isnan(train)
    distinct = np.unique(train[known])
    if len(distinct) < 2:
        return 0.0
    groups = [train[known & (labels == label)] for label in range(n_classes)]
    groups = [group if len(group) else train[known] for group in groups]
    # No class is taken to be sharper than the precision with which values were recorded.
    least_spread = np.diff(distinct).mean() / np.sqrt(12)
    mean, spread = np.transpose([(g.mean(), max(g.std(), least_spread)) for g in groups])
    return np.nan_to_num(-(((test[:, None] - mean) / spread) ** 2) / 2 - np.log(spread))


def accuracy(split, binning=None):
    """Numbers are modelled as normal, unless `binning` turns them into codes."""
    n_classes = max(split.labels.max(), split.test_labels.max()) + 1
    prior = np.log(np.bincount(split.labels, minlength=n_classes) + 1)
    evidence = np.tile(prior, (len(split.test_labels), 1))
    for pair in zip(split.train.columns, split.test.columns, strict=True):
        likelihood = _from_counts
        if pa.types.is_string(pair[0].type):
            values = pc.unique(pair[0]).drop_null()
            columns = [pc.index_in(c, value_set=values).fill_null(-1).to_numpy() for c in pair]
        elif binning:
            columns = binning(*(column.to_numpy() for column in pair))
        else:
            likelihood, columns = _from_normals, [column.to_numpy() for column in pair]
        evidence += likelihood(*columns, split.labels, n_classes)
    return float(np.mean(evidence.argmax(axis=1) == split.test_labels))
