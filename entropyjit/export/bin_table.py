"""A discretizer's bins as a table."""

from typing import Any

import numpy as np
import pyarrow as pa

from entropyjit.data.spelling import interval_labels
from entropyjit.kernels.arrays import Floats
from entropyjit.model.base import fitted_model
from entropyjit.model.bins import BinsModel

_EMPTY_CELL_WEIGHT = 0.5


def _evidence(weights: Floats) -> Floats:
    """Per bin: the weight of evidence for the first class, and its information value."""
    totals = weights.sum(axis=0)
    # The usual half row keeps a bin of one class finite.
    padded = weights + _EMPTY_CELL_WEIGHT * (weights == 0).any(axis=1, keepdims=True)
    first, second = (padded / totals).T
    evidence = np.log(first / second)
    return np.column_stack([evidence, (first - second) * evidence])


def bin_table(model: Any) -> pa.Table:
    """A row per bin of a fitted discretizer, and one per column that had nulls.

    The columns are `column`, `interval`, `rows` and `count_<class>`, which are weights where the
    fit had weights. With two classes there are also `woe`, the natural logarithm of the bin's share
    of the first class over its share of the second, and `iv`, which sums to the information value.
    """
    fitted = fitted_model(model, BinsModel)
    classes, columns, intervals = fitted.classes.to_pylist(), [], []
    counts, evidence = [np.empty((0, len(classes)))], [np.empty((0, 2))]
    for feature in fitted.binned:
        weights = fitted.class_weights[feature.name]
        held = weights.any(axis=1)
        intervals += np.array([*interval_labels(feature), "null"])[held].tolist()
        columns += [feature.name] * int(held.sum())
        counts.append(weights[held])
        if len(classes) == 2:
            evidence.append(_evidence(weights[held]))
    cells = np.concatenate(counts)
    if np.all(cells == np.floor(cells)):
        cells = cells.astype(np.int64)
    table = {"column": pa.array(columns, pa.string()), "interval": pa.array(intervals, pa.string())}
    table |= {"rows": cells.sum(axis=1)}
    table |= {f"count_{label}": column for label, column in zip(classes, cells.T, strict=True)}
    if len(classes) == 2:
        table["woe"], table["iv"] = np.concatenate(evidence).T
    return pa.table(table)
