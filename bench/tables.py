"""The tables that benchmarks run on."""

import functools
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

TARGET = "class"


class Unavailable(Exception):
    """A peer or a table is not on this machine."""


@dataclass
class Split:
    """`train` and `test` are NumPy arrays or Arrow tables."""

    train: object
    labels: np.ndarray
    test: object
    test_labels: np.ndarray
    weights: np.ndarray | None = None


def synthetic_rows(n_rows, n_classes=2, seed=0):
    """Twenty normal columns, of which seven decide the class; a tenth of the labels is redrawn."""
    random = np.random.default_rng(seed)
    X = random.standard_normal((n_rows, 20))
    x = X.T
    score = x[0] * x[1] + np.sin(2 * x[2]) + 0.7 * x[3] + abs(x[4]) - 0.5 * x[5] ** 2 + 0.3 * x[6]
    labels = np.searchsorted(np.quantile(score, np.arange(1, n_classes) / n_classes), score)
    redrawn = random.random(n_rows) < 0.1
    labels[redrawn] = random.integers(n_classes, size=redrawn.sum())
    return X, labels


def synthetic(n_rows, n_classes=2):
    return Split(*synthetic_rows(n_rows, n_classes), *synthetic_rows(n_rows // 5, n_classes, 1))


def weighted(n_rows):
    split = synthetic(n_rows)
    split.weights = np.random.default_rng(2).uniform(0.5, 1.5, n_rows)
    return split


def as_arrow(X):
    return pa.table({f"x{i}": column for i, column in enumerate(X.T)})


def categorical(n_rows):
    """The synthetic table with every other column cut into eight named categories."""
    split, names = synthetic(n_rows), pa.array([f"level {i}" for i in range(8)])

    def convert(X):
        table = as_arrow(X)
        for i in range(0, X.shape[1], 2):
            codes = np.digitize(X[:, i], np.linspace(-1.5, 1.5, 7)).astype(np.int8)
            table = table.set_column(i, f"x{i}", pa.DictionaryArray.from_arrays(codes, names))
        return table

    return Split(convert(split.train), split.labels, convert(split.test), split.test_labels)


def real_path(name):
    if "ENTROPYJIT_DATA" not in os.environ:
        raise Unavailable("ENTROPYJIT_DATA does not name the folder of reference data")
    return Path(os.environ["ENTROPYJIT_DATA"], "data", "large", f"{name}.parquet")


@functools.cache
def real(name):
    """Shuffled with seed 0; four fifths train. Text columns stay plain text."""
    table = pq.read_table(real_path(name))
    table = table.take(np.random.RandomState(0).permutation(len(table)))
    labels = np.unique(table[TARGET].to_numpy(), return_inverse=True)[1]
    X, n_train = table.drop_columns(TARGET).combine_chunks(), len(table) * 4 // 5
    return Split(X[:n_train], labels[:n_train], X[n_train:], labels[n_train:])
