"""Plot the bins of one column."""

from typing import Any

import numpy as np

from entropyjit.data.feature import Feature
from entropyjit.data.spelling import show_text, show_threshold, show_value
from entropyjit.errors import InputError, no_such_column
from entropyjit.export.bin_table import BinRows, bin_rows
from entropyjit.export.colours import class_colours
from entropyjit.export.phrases import show_amount, show_rate, show_rows
from entropyjit.export.plots.canvas import FAINT, FONT_SIZE, INK, LINE, Palette, new_axes, shortened
from entropyjit.model.base import fitted_model
from entropyjit.model.bins import BinsModel

# These are shares of the plot's width.
_NULL_GAP, _LEAST_WIDTH, _LEAST_LABEL_SPACING = 0.02, 0.035, 0.03
_MOST_RULED_CUTS, _MOST_LISTED, _MOST_VALUES = 200, 40, 3


def _chosen(model: BinsModel, column: str | None) -> Feature:
    features = {feature.name: feature for feature in model.binned}
    if not features:
        raise InputError("This discretizer cuts no column, so there is nothing to plot.")
    if column is None:
        return max(model.binned, key=model.information)
    if column not in features:
        raise no_such_column(column, "among those that are cut", list(features), "")
    return features[column]


def plot_bins(model: Any, column: str | None = None, ax: Any = None) -> Any:
    """Draw a column's bins: with two classes their rows, event rate and weight of evidence.

    With more classes, or over 40 bins, it draws each bin's mix of classes, wider for more rows.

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
    rows = bin_rows(fitted, feature, _MOST_VALUES)
    is_listed = len(fitted.classes) == 2 and (
        len(rows.labels) <= _MOST_LISTED or fitted.is_scorecard
    )
    if ax is None:
        ax = new_axes(9, 1.3 + 0.34 * len(rows.labels) if is_listed else 4)
        ax.figure.set_layout_engine("constrained")
    title = shortened(show_text(feature.name), 70)
    if is_listed:
        _draw_evidence(ax, fitted, rows)
        title += f" (information value {rows.information.sum():.3f})"
    else:
        _draw_mix(ax, fitted, feature)
    ax.spines[:].set_visible(False)
    ax.set_title(title, loc="left", parse_math=False, pad=24 if is_listed else None)
    return ax


def _draw_evidence(ax: Any, model: BinsModel, rows: BinRows) -> None:
    """Draw three panels of bars, each on its own scale, so that a rare event is legible."""
    event, places = model.event_position(), np.arange(len(rows.labels))
    sizes, colour = rows.class_weights.sum(axis=1), class_colours(2)[1]
    rates = rows.rates(event)
    usual = rows.class_weights[:, event].sum() / sizes.sum()
    name = shortened(show_value(model.classes[event]), 16)
    panels = [
        ("Rows", sizes, list(map(show_amount, sizes)), LINE),
        (f"Rate of {name} (all: {show_rate(usual)})", rates, list(map(show_rate, rates)), colour),
        (
            "Weight of evidence",
            rows.evidence,
            [f"{own:z.2f}" for own in rows.evidence],
            class_colours(1)[0],
        ),
    ]
    for place, (heading, values, texts, fill) in enumerate(panels):
        panel = ax.inset_axes([place / 3 + 0.01, 0, 1 / 3 - 0.03, 1], sharey=ax)
        panel.bar_label(
            panel.barh(places, values, 0.7, color=fill), texts, padding=3, size=FONT_SIZE, color=INK
        )
        low, high = min(values.min(), 0), max(values.max(), 0)
        room = 0.35 * (high - low) or 1
        panel.set_xlim(low - room * (low < 0), high + room)
        panel.axvline(0, color=FAINT, linewidth=0.6)
        panel.set_axis_off()
        panel.set_title(heading, loc="left", size=FONT_SIZE, color=FAINT, parse_math=False)
    ax.set_yticks(places, [shortened(own, 44) for own in rows.labels], parse_math=False)
    ax.set(xticks=[], ylim=(len(places) - 0.5, -0.5))
    ax.tick_params(labelsize=FONT_SIZE, length=0)


def _draw_mix(ax: Any, model: BinsModel, feature: Feature) -> None:
    weights = model.bins[feature.name].class_weights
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

    palette = Palette(model, weights.sum(axis=0))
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
    ax.set_xlabel(
        f"Cuts. A wider bin holds more of the {show_rows(weights.sum())}.",
        color=FAINT,
        size=FONT_SIZE,
    )
