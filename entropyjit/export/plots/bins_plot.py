"""Plot the mix of classes in each bin of one column."""

from typing import Any

import numpy as np

from entropyjit.data.feature import Feature
from entropyjit.data.spelling import show_text, show_threshold
from entropyjit.errors import InputError, no_such_column
from entropyjit.export.outline import rulebook_of, show_rows
from entropyjit.export.plots.canvas import FAINT, FONT_SIZE, Palette, new_axes, shortened
from entropyjit.model.base import fitted_model
from entropyjit.model.bins import BinsModel

# These are shares of the plot's width.
_NULL_GAP, _LEAST_WIDTH, _LEAST_LABEL_SPACING = 0.02, 0.035, 0.03
_MOST_RULED_CUTS = 200


def _chosen(model: BinsModel, column: str | None) -> Feature:
    features = {feature.name: feature for feature in model.binned}
    if not features:
        raise InputError("This discretizer cuts no column, so there is nothing to plot.")
    if column is None:
        return model.binned[rulebook_of(model).model.tree.importances(len(features)).argmax()]
    if column not in features:
        raise no_such_column(column, "among those that are cut", list(features), "")
    return features[column]


def plot_bins(model: Any, column: str | None = None, ax: Any = None) -> Any:
    """Draw the mix of classes in each bin of a column. A bin with more rows is wider.

    Args:
        model: A fitted discretizer.
        column: The name of a cut column; by default the one that tells most about the class.
        ax: Matplotlib axes; by default those of a new figure.

    Returns:
        The Matplotlib axes. Matplotlib comes with the extra `plot`.

    Example:
        >>> import entropyjit as ej
        >>> table = {"humidity": list(range(60, 100)), "play": ["yes"] * 20 + ["no"] * 20}
        >>> model = ej.MDLPDiscretizer().fit(table, "play")
        >>> ej.plot_bins(model, "humidity").figure.savefig("bins.png")
    """
    fitted = fitted_model(model, BinsModel)
    feature = _chosen(fitted, column)
    weights = fitted.class_weights[feature.name]
    if ax is None:
        ax = new_axes(9, 4)
        ax.figure.set_layout_engine("constrained")
    shares, held = weights.sum(axis=1) / weights.sum(), weights.sum(axis=1) > 0
    least = min(_LEAST_WIDTH, 0.7 / held.sum())
    widths = held * least + shares * (1 - least * held.sum())
    starts = np.cumsum(widths) - widths
    ticks: dict[float, str] = {}
    for place, cut in zip(starts[1:-1].tolist(), feature.cuts, strict=True):
        if place - next(reversed(ticks), -1.0) >= _LEAST_LABEL_SPACING:
            ticks[place] = show_threshold(feature, cut)
    if held[-1]:
        starts[-1] += _NULL_GAP
        ticks[starts[-1] + widths[-1] / 2] = "null"

    palette = Palette(fitted, weights.sum(axis=0))
    boxes = [(start, 0, width, 1) for start, width in zip(starts[held], widths[held], strict=True)]
    palette.draw_bars(ax, weights[held], boxes, upright=True)
    palette.draw_legend(ax)
    if len(feature.cuts) <= _MOST_RULED_CUTS:
        ax.vlines(starts[1:-1], 0, 1, colors="white", linewidths=1)
    ax.set(xlim=(0, starts[-1] + widths[-1]), ylim=(0, 1))
    ax.set_xticks(
        list(ticks), list(ticks.values()), rotation=45, ha="right", rotation_mode="anchor"
    )
    ax.yaxis.set_major_formatter("{x:.0%}")
    ax.tick_params(labelsize=FONT_SIZE, color=FAINT)
    ax.spines[:].set_visible(False)
    ax.set_title(shortened(show_text(feature.name), 70), loc="left", parse_math=False)
    ax.set_xlabel(
        f"Cuts. A wider bin holds more of the {show_rows(weights.sum())}.",
        color=FAINT,
        size=FONT_SIZE,
    )
    return ax
