"""Awkward tables, each at a tenth of its full size and at its full size."""

import numpy as np
import pyarrow as pa

from bench.tables import as_arrow, synthetic_rows


def _wide(scale):
    X = np.random.default_rng(0).standard_normal((10_000, 1000 * scale), np.float32)
    return X, X[:, 0] * X[:, 1] + X[:, 2] > 0


def _classes(scale):
    return synthetic_rows(20_000 * scale, 1000)


def _strings(scale):
    """Most values occur once, and a few thousand recur."""
    X, labels = synthetic_rows(110_000 * scale)
    codes = np.minimum(np.arange(len(X)), 100_000 * scale + np.arange(len(X)) % 3000)
    return as_arrow(X[:, :5]).append_column("name", pa.array(codes).cast(pa.string())), labels


def _nulls(scale):
    X, labels = synthetic_rows(100_000 * scale)
    X[np.random.default_rng(1).random(X.shape) < 0.5] = np.nan
    return X, labels


def _sorted(scale):
    X, labels = synthetic_rows(100_000 * scale)
    order = np.lexsort((X[:, 3], labels))
    return np.column_stack([X[order], np.arange(len(X)) % (len(X) // 2 + 1)]), labels[order]


def _ties(scale):
    X, labels = synthetic_rows(100_000 * scale)
    return np.where(abs(X) < 1.5, 0.0, X), labels


SHAPES = {
    "10 million rows": lambda scale: synthetic_rows(1_000_000 * scale),
    "10,000 columns of 10,000 rows": _wide,
    "1,000 classes in 200,000 rows": _classes,
    "A million distinct strings": _strings,
    "A million rows, half of all cells null": _nulls,
    "A million sorted rows": _sorted,
    "A million rows, 87% ties": _ties,
}
