"""Report on an evaluation, as text or as JSON."""

from typing import Any

import numpy as np
import pyarrow as pa

from entropyjit.data.spelling import show_text
from entropyjit.export.phrases import show_rows
from entropyjit.export.text_table import show_table
from entropyjit.inference.evaluation import Evaluation
from entropyjit.kernels.arrays import Ints

_MOST_MATRIX_CLASSES = 30
_FIGURES = {
    "kappa": "Kappa",
    "expected_cost": "Expected cost",
    "auc": "AUC",
    "average_precision": "Average precision",
    "log_loss": "Log loss",
    "brier": "Brier score",
}


def _by_class(evaluation: Evaluation, names: list[Any]) -> dict[str, list[Any]]:
    return {
        "class": names,
        _amount_name(evaluation): evaluation.confusion[:-1].sum(axis=1).tolist(),
        "precision": evaluation.precision,
        "recall": evaluation.recall,
        "auc": evaluation.class_auc,
        "average_precision": evaluation.class_average_precision,
    }


def _amount_name(evaluation: Evaluation) -> str:
    return "rows" if evaluation.confusion.sum() == evaluation.n_rows else "weight"


def evaluation_record(evaluation: Evaluation) -> dict[str, Any]:
    """Return an evaluation as a dictionary that JSON can hold."""
    classes = [c if isinstance(c, int | float) else str(c) for c in evaluation.classes]
    by_class = _by_class(evaluation, classes)
    return {
        "rows": evaluation.n_rows,
        **{name: getattr(evaluation, name) for name in ("accuracy", "baseline", *_FIGURES)},
        "classes": [
            dict(zip(by_class, row, strict=True)) for row in zip(*by_class.values(), strict=True)
        ],
        "confusion": evaluation.confusion[:-1].tolist(),
        "other_labels": evaluation.confusion[-1].tolist(),
        "new_labels": {str(label): count for label, count in evaluation.new_labels.items()},
        "unlabelled_rows": evaluation.n_unlabelled,
        "event": classes[evaluation.classes.index(evaluation.event)],
        "bands": evaluation.bands.to_pylist(),
    }


def _confusions(names: list[str], confusion: Ints) -> str:
    true_names = [*names, "(other)"][: len(names) + bool(confusion[-1].any())]
    if len(names) <= _MOST_MATRIX_CLASSES:
        columns = [true_names, *confusion[: len(true_names)].T]
        return show_table(pa.table(columns, names=["true \\ predicted", *names]))
    true, predicted = np.nonzero(confusion)
    true, predicted = true[true != predicted], predicted[true != predicted]
    worst = np.argsort(-confusion[true, predicted], kind="stable")[:_MOST_MATRIX_CLASSES]
    true, predicted = true[worst], predicted[worst]
    commonest = {
        "true": np.take(true_names, true),
        "predicted": np.take(names, predicted),
        "rows": confusion[true, predicted],
    }
    return "The commonest errors (--json has the whole matrix):\n" + show_table(pa.table(commonest))


def evaluation_summary(evaluation: Evaluation, heading: str = "Accuracy", where: str = "") -> str:
    names = [show_text(str(label)) for label in evaluation.classes]
    event, bands = show_text(str(evaluation.event)), evaluation.bands
    whose = f"of {event}" if len(names) == 2 else "mean over the classes"
    lines = [
        f"{heading}: {evaluation.accuracy:.2%} {where or f'of {show_rows(evaluation.n_rows)}'}; "
        f"majority baseline {evaluation.baseline:.2%}"
    ]
    for name, title in _FIGURES.items():
        figure = getattr(evaluation, name)
        remark = f" ({whose})" if name in ("auc", "average_precision") else ""
        lines.append(f"{title}: {'-' if figure is None else f'{figure:z.4f}'}{remark}")
    tables = [
        show_table(pa.table(_by_class(evaluation, names))),
        _confusions(names, evaluation.confusion),
        f"By falling probability of {event}:\n"
        + show_table(bands.rename_columns({"rows": _amount_name(evaluation)})),
    ]
    return "\n".join([*lines, "", *tables])
