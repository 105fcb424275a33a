"""Tabulate a discretizer's bins, with their class counts and weight of evidence."""

import itertools
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from entropyjit.data.feature import Feature
from entropyjit.kernels.arrays import Floats
from entropyjit.model.base import fitted_model
from entropyjit.model.bins import BinsModel


class BinRows(NamedTuple):
    """A column's bins. Only with two classes is there evidence."""

    labels: list[str]
    class_weights: Floats
    evidence: Floats
    information: Floats

    def rates(self, label: int) -> Floats:
        """Return a class's share of each bin, which is 0 in an empty one."""
        return self.class_weights[:, label] / self.class_weights.sum(axis=1).clip(1e-300)


def bin_rows(model: BinsModel, feature: Feature, most_values: int | None = None) -> BinRows:
    weights = model.bins[feature.name].class_weights
    held = weights.sum(axis=1) > 0
    if feature.cuts:  # A bin that was cut by hand may be empty, and still takes new rows.
        held[: len(feature.cuts) + 1] = True
    labels = list(itertools.compress([*model.labels(feature, most_values), "null"], held))
    figures = model.evidence(feature) if len(model.classes) == 2 else np.zeros((2, len(held)))
    return BinRows(labels, weights[held], figures[0][held], figures[1][held])


def tabulate_bins(model: BinsModel, event: Any, most_values: int | None = None) -> pa.Table:
    """Make the table of `bin_table`, in which a group names at most `most_values` categories."""
    classes = model.classes.to_pylist()
    found = [bin_rows(model, feature, most_values) for feature in model.binned]
    lengths = [len(own.labels) for own in found]
    counts = np.concatenate([np.empty((0, len(classes))), *(own.class_weights for own in found)])
    if np.all(counts == np.floor(counts)):
        counts = counts.astype(np.int64)
    names = [f.name for f, own in zip(model.binned, found, strict=True) for _ in own.labels]
    table = {
        "column": pa.array(names, pa.string()),
        "interval": pa.array([label for own in found for label in own.labels], pa.string()),
        "rows": counts.sum(axis=1),
    }
    table |= {f"count_{label}": column for label, column in zip(classes, counts.T, strict=True)}
    if len(classes) == 2:
        table["woe"] = np.concatenate([[], *(own.evidence for own in found)])
        table["iv"] = np.concatenate([[], *(own.information for own in found)])
    if (position := model.shown_event(event)) is not None:
        rates = np.concatenate([[], *(own.rates(position) for own in found)])
        table["event_rate"] = pa.array(rates, mask=counts.sum(axis=1) == 0)
    if len(classes) == 2:
        table["column_iv"] = np.repeat([own.information.sum() for own in found], lengths)
    return pa.table(table)


def bin_table(model: Any, *, event: Any = None) -> pa.Table:
    """Tabulate a discretizer's bins, with the training rows of each class.

    Args:
        model: A fitted discretizer.
        event: The class whose rate is given; by default the model's own, or else the rarer of two.

    Returns:
        An Arrow table with a row per bin, and a "null" row for each column that had nulls. It has
        `column`, `interval`, `rows` and `count_<class>`, which are weights if the fit had weights.
        With two classes it also has `woe`, the natural logarithm of the bin's share of the other
        class over its share of the model's event (without one, of the first class over the second),
        `iv`, `event_rate`, and `column_iv`, the column's information value: the sum of its `iv`.

    Example:
        >>> import entropyjit as ej
        >>> table = {"humidity": list(range(60, 100)), "play": ["yes"] * 20 + ["no"] * 20}
        >>> model = ej.MDLPDiscretizer().fit(table, "play")
        >>> ej.bin_table(model).select(["interval", "count_yes"]).to_pydict()
        {'interval': ['(-inf, 79.5]', '(79.5, inf)'], 'count_yes': [20, 0]}
    """
    return tabulate_bins(fitted_model(model, BinsModel), event)
