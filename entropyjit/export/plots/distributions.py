"""Count, and draw, the classes along the column that a node tests."""

from typing import Any, NamedTuple

import numpy as np

from entropyjit.data.values import to_arrow, to_integers
from entropyjit.export.plots.canvas import INK, Palette
from entropyjit.inference.batches import score_batches
from entropyjit.inference.decision_path import path_indicator
from entropyjit.inference.evaluation import labelled_table
from entropyjit.inference.predictor import predictor_of
from entropyjit.io.arrow_types import time_scale
from entropyjit.kernels.arrays import Floats
from entropyjit.kernels.predict.transitions import FIRST_CATEGORY
from entropyjit.model.tree import TreeModel

_N_BARS = 24
# The bars leave out this share of the values at each end, so that outliers do not squeeze them.
_TAIL = 0.005


class Distribution(NamedTuple):
    counts: Floats  # by bar and class
    borders: list[float]  # between the branches, in bars from the left


def _of_numbers(values: Floats, cut: float) -> tuple[Floats, list[float]]:
    """Return each value's bar, with the cut between two bars."""
    finite = values[np.isfinite(values)]
    low, high = np.quantile(finite, [_TAIL, 1 - _TAIL]) if len(finite) else (0.0, 0.0)
    anchor = cut if np.isfinite(cut) else high
    step = (max(high, anchor) - min(low, anchor)) / (_N_BARS - 1) or 1.0
    step = np.ceil(step) if (finite % 1 == 0).all() else step
    first, last = np.ceil((np.array([min(low, anchor), max(high, anchor)]) - anchor) / step)
    return np.ceil((values - anchor) / step).clip(first, last) - first, [1 - first] * bool(
        np.isfinite(cut)
    )


def _of_categories(model: TreeModel, node: int, codes: Floats) -> tuple[Floats, list[float]]:
    """Return each value's bar, with those of a branch side by side. Many categories share bars."""
    tree = model.tree
    own = slice(*tree.category_start[node : node + 2])
    order, scale = (
        tree.category_child[own].argsort(kind="stable"),
        min(1, 2 * _N_BARS / (own.stop - own.start)),
    )
    bars = np.full(FIRST_CATEGORY + (model.features[tree.feature[node]].n_categories or 0), np.nan)
    bars[FIRST_CATEGORY + tree.category_code[own][order]] = np.floor(np.arange(len(order)) * scale)
    borders = (np.flatnonzero(np.diff(tree.category_child[own][order])) + 1) * scale
    return bars[codes.astype(int)], borders.tolist()


def distributions(model: TreeModel, nodes: list[int], X: Any, y: Any) -> list[Distribution]:
    """Count the labelled rows that reach each of some inner nodes. Nulls are left out."""
    (table, labels, _), tree = labelled_table(model, X, y), model.tree
    batches = score_batches(predictor_of(model), table, lambda scores: scores, None, trace=True)
    reaches = np.vstack([path_indicator(tree, own)[:, nodes].toarray() for own in batches])

    def count(node: int, rows: Any) -> Distribution:
        feature, place = (
            model.features[tree.feature[node]],
            model.tested_features.index(tree.feature[node]),
        )
        values, cut = (
            np.concatenate([own.encoded[place] for own in batches])[rows],
            tree.threshold[node],
        )
        if feature.multiway:
            bars, borders = _of_categories(model, node, values)
        elif feature.categories is not None:
            bars, borders = _of_numbers(
                np.where(values < FIRST_CATEGORY, np.nan, values - FIRST_CATEGORY), cut
            )
        elif time_scale(feature.type) or feature.wide:  # These are encoded as ranks among cuts.
            parts = [to_arrow(own.columns[place]).cast(feature.type, safe=False) for own in batches]
            whole = [np.where(own.is_null(), np.nan, to_integers(own)[0]) for own in parts]
            bars, borders = _of_numbers(np.concatenate(whole)[rows], cut)
        else:
            bars, borders = _of_numbers(values, cut)
        is_counted = ~np.isnan(bars) & (labels[rows] >= 0)
        counts = np.zeros(
            (int(max([*borders, bars[is_counted].max(initial=0)])) + 1, len(model.classes))
        )
        np.add.at(counts, (bars[is_counted].astype(int), labels[rows][is_counted]), 1)
        return Distribution(counts, borders)

    return list(map(count, nodes, reaches.T))


def draw_distribution(
    ax: Any, own: Distribution, palette: Palette, area: tuple[float, ...], scale: float
) -> None:
    """Draw the bars upwards from the bottom of an area (x, bottom, width, height)."""
    (x, bottom, width, height), sizes = area, own.counts.sum(axis=1)
    step, held = width / len(sizes), np.flatnonzero(sizes)
    boxes = [
        (x + bar * step, bottom, 0.9 * step, -height * sizes[bar] / sizes.max()) for bar in held
    ]
    if boxes:
        palette.draw_bars(ax, own.counts[held], boxes, upright=True)
    places = [x + (border - 0.05) * step for border in own.borders]
    ax.vlines(
        places, bottom - height, bottom, colors=INK, linewidths=0.7 * scale, linestyles="dashed"
    )
