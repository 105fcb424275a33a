"""Lay out the part of a page that says how a classifier does on held-out rows."""

import math

import numpy as np

from entropyjit.data.spelling import show_text
from entropyjit.export.colours import heaviest_classes
from entropyjit.export.page.charts import Axis, chart, even_ticks
from entropyjit.export.page.markup import Markup, section, tag
from entropyjit.export.phrases import show_amount, show_rows
from entropyjit.inference.evaluation import Evaluation
from entropyjit.kernels.arrays import Records
from entropyjit.model.outcomes import ClassifierModel
from entropyjit.model.tree import TreeModel

_MOST_CLASSES = 30


def _shares(title: str, highest: float = 1.0) -> Axis:
    return Axis(title, even_ticks(0, highest), lambda share: f"{100 * share:g}%")


def _confusion(evaluation: Evaluation) -> Markup:
    names, counts = [show_text(str(own)) for own in evaluation.classes], evaluation.confusion
    shown = heaviest_classes(counts[:-1].sum(axis=1), _MOST_CLASSES).tolist()

    def row(true: int) -> Markup:
        shares = counts[true] / (counts[true].sum() or 1)
        cells = (
            tag(
                "td",
                show_amount(counts[true, own]),
                style=f"background: #0072b2{round(110 * shares[own]):02x}",
            )
            for own in shown
        )
        return tag("tr", tag("th", [*names, "(other)"][true]), *cells)

    head = tag("tr", tag("th", "True \\ predicted"), *(tag("th", names[own]) for own in shown))
    rows = map(row, shown + [len(names)] * bool(counts[-1].any()))
    title = "Confusion matrix" + f" of the {len(shown)} commonest classes" * (
        len(shown) < len(names)
    )
    return tag("figure", tag("figcaption", title), tag("table", head, *rows), class_="confusion")


def _ranking_charts(evaluation: Evaluation) -> list[Markup]:
    event, bands = show_text(str(evaluation.event)), evaluation.bands.to_pydict()
    if (auc := evaluation.class_auc[evaluation.classes.index(evaluation.event)]) is None:
        return []
    taken = np.cumsum(bands["rows"]) / sum(bands["rows"])
    lifts, roc = (
        bands["captured"] / taken,
        list(zip(*evaluation.roc.to_pydict().values(), strict=True)),
    )
    rates = _shares("Observed rate", max(*bands["predicted"], *bands["observed"]))
    return [
        chart(
            f"ROC of {event}: AUC {auc:.3f}",
            _shares("False positives"),
            _shares("True positives"),
            roc,
            [(0, 0), (1, 1)],
        ),
        chart(
            f"Lift of {event}",
            _shares("Rows taken, the likeliest first"),
            Axis("Their rate over that of all rows", even_ticks(0, lifts.max()), "{:g}".format),
            list(zip(taken, lifts, strict=True)),
            [(0, 1), (1, 1)],
        ),
        chart(
            f"Calibration of {event}",
            rates._replace(title="Predicted rate"),
            rates,
            list(zip(bands["predicted"], bands["observed"], strict=True)),
            [(0, 0), (rates.ticks[-1], rates.ticks[-1])],
        ),
    ]


def _pruning_chart(curve: Records, for_probabilities: bool) -> Markup:
    name = "log_loss" if for_probabilities else "accuracy"
    sizes, scores = np.log10(curve["leaves"]), curve[f"held_out_{name}"]
    powers = range(max(math.ceil(sizes.max()), 1) + 1)
    y = Axis(
        f"{name.replace('_', ' ').capitalize()} in training's folds",
        even_ticks(scores.min(), scores.max()),
        "{:g}".format,
    )
    (chosen,) = sizes[curve["chosen"]]
    return chart(
        "Pruning curve, and the size chosen",
        Axis("Leaves", powers, lambda power: f"{10**power:,}"),
        y,
        list(zip(sizes, scores, strict=True)),
        [(chosen, y.ticks[0]), (chosen, y.ticks[-1])],
    )


def evaluation_section(model: ClassifierModel, evaluation: Evaluation) -> Markup:
    charts = _ranking_charts(evaluation)
    if isinstance(model, TreeModel) and model.curve is not None:
        charts.append(_pruning_chart(model.curve, model.for_probabilities))
    remark = (
        f"{show_rows(evaluation.n_rows)} · Accuracy {evaluation.accuracy:.2%}, and "
        f"{evaluation.baseline:.2%} for the commonest class · Log loss {evaluation.log_loss:.3f}"
    )
    figures = tag("div", *charts, class_="charts")
    return section("On held-out rows", remark, figures, _confusion(evaluation), class_="wide")
