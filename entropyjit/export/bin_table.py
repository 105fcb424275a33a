"""Tabulate a discretizer's bins, with their class counts and weight of evidence."""

from typing import Any

import numpy as np
import pyarrow as pa

from entropyjit.data.spelling import interval_labels
from entropyjit.kernels.arrays import Floats
from entropyjit.model.base import fitted_model
from entropyjit.model.bins import BinsModel

_PSEUDOCOUNT = 0.5


def _evidence(weights: Floats) -> Floats:
    """Return each bin's weight of evidence for the first class, and its information value."""
    totals = weights.sum(axis=0)
    # Adding the customary half row to both counts keeps the logarithm finite in a pure bin.
    padded = weights + _PSEUDOCOUNT * (weights == 0).any(axis=1, keepdims=True)
    first, second = (padded / totals).T
    evidence = np.log(first / second)
    return np.column_stack([evidence, (first - second) * evidence])


def bin_table(model: Any) -> pa.Table:
    """Tabulate a discretizer's bins, with the training rows of each class.

    Args:
        model: A fitted discretizer.

    Returns:
        An Arrow table with a row per bin, and a "null" row for each column that had nulls. It has
        `column`, `interval`, `rows` and `count_<class>`, which are weights if the fit had weights.
        With two classes it also has `woe`, the natural logarithm of the bin's share of the first
        class over its share of the second, and `iv`, which sums to the column's information value.

    Example:
        >>> import entropyjit as ej
        >>> table = {"humidity": list(range(60, 100)), "play": ["yes"] * 20 + ["no"] * 20}
        >>> model = ej.MDLPDiscretizer().fit(table, "play")
        >>> ej.bin_table(model).select(["interval", "count_yes"]).to_pydict()
        {'interval': ['(-inf, 79.5]', '(79.5, inf)'], 'count_yes': [20, 0]}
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
    all_counts = np.concatenate(counts)
    if np.all(all_counts == np.floor(all_counts)):
        all_counts = all_counts.astype(np.int64)
    table = {"column": pa.array(columns, pa.string()), "interval": pa.array(intervals, pa.string())}
    table |= {"rows": all_counts.sum(axis=1)}
    table |= {f"count_{label}": column for label, column in zip(classes, all_counts.T, strict=True)}
    if len(classes) == 2:
        table["woe"], table["iv"] = np.concatenate(evidence).T
    return pa.table(table)
