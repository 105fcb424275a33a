"""Lay out the page of a discretizer: a table for each column, the most telling first."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from entropyjit.data.feature import Feature
from entropyjit.data.spelling import show_text, show_value
from entropyjit.export.bin_table import bin_rows
from entropyjit.export.colours import MOST_BAR_CLASSES, class_colours, heaviest_classes
from entropyjit.export.page.markup import Markup, joined, section, tag
from entropyjit.export.phrases import show_amount, show_rate, show_rows
from entropyjit.kernels.arrays import Floats
from entropyjit.model.bins import BinsModel

_GREY, _CLEAR = "#7b8794", "#0000"
_MOST_VALUES = 30


def _figure_and_bar(text: str, colours: Sequence[str], shares: Sequence[float]) -> Markup:
    ends = np.cumsum(shares).tolist()
    stops = "".join(f"{colour} 0 {end:.1%}, " for colour, end in zip(colours, ends, strict=True))
    bar = tag(
        "div", class_="bar", style=f"background-image: linear-gradient(90deg, {stops}#0000 0)"
    )
    return joined([tag("td", text, class_="number"), tag("td", bar, class_="drawn")])


def _mix(weights: Floats, names: list[str], colours: list[str]) -> Markup:
    shares, labels = weights / weights.sum(), heaviest_classes(weights, MOST_BAR_CLASSES)
    commonest = f"{names[shares.argmax()]} {shares.max():.0%}"
    return _figure_and_bar(commonest, [colours[label] for label in labels], shares[labels].tolist())


def _table(model: BinsModel, feature: Feature, event: int | None, names: list[str]) -> Markup:
    rows, colours = bin_rows(model, feature, _MOST_VALUES), class_colours(max(len(names), 2))
    sizes = rows.class_weights.sum(axis=1)
    columns = {
        "Rows": [_figure_and_bar(show_amount(own), [_GREY], [own / sizes.max()]) for own in sizes]
    }
    if event is None:
        columns["Classes"] = [_mix(own, names, colours) for own in rows.class_weights]
    else:
        rates = rows.rates(event)
        columns[f"Rate of {names[event]}"] = [
            _figure_and_bar(show_rate(own), [colours[1]], [own / (rates.max() or 1)])
            for own in rates
        ]
    if len(names) == 2:
        halves = rows.evidence / (2 * max(abs(rows.evidence).max(), 1))
        columns["Weight of evidence"] = [
            _figure_and_bar(f"{own:z.3f}", [_CLEAR, colours[0]], [0.5 + min(half, 0), abs(half)])
            for own, half in zip(rows.evidence, halves, strict=True)
        ]
    head = tag("tr", tag("th", "Bin"), *(tag("th", name, colspan=2) for name in columns))
    lines = zip(rows.labels, *columns.values(), strict=True)
    return tag("table", head, *(tag("tr", tag("td", label), *cells) for label, *cells in lines))


def bins_summary(model: BinsModel) -> str:
    n_bins = sum(int(own.class_weights.any(axis=1).sum()) for own in model.bins.values())
    parts = [f"Columns: {len(model.bins):,}", f"Bins: {n_bins:,}"]
    return " · ".join(parts + [f"Trained on {show_rows(model.class_weights.sum())}"] * bool(n_bins))


def bins_body(model: BinsModel, event: Any) -> Markup:
    names = [show_value(label) for label in model.classes]
    position = model.shown_event(event)
    measure = "Information value" if len(names) == 2 else "Bits gained"
    colours = zip(names, class_colours(len(names)), strict=True)
    legend = (tag("span", name, class_="class", style=f"--colour: {own}") for name, own in colours)
    sections = (
        section(
            show_text(f.name),
            f"{measure}: {model.information(f):.3f}",
            _table(model, f, position, names),
        )
        for f in sorted(model.binned, key=model.information, reverse=True)
    )
    return joined(
        [
            tag("div", *(legend if position is None else []), id="legend"),
            tag("main", *sections, class_="bins"),
        ]
    )
