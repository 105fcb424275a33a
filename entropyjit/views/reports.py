"""What the command line says about a new model, and about an evaluation."""

import textwrap
from collections import defaultdict
from typing import Any

import numpy as np
import pyarrow as pa

from entropyjit.data.feature import Feature, Kind, time_scale
from entropyjit.data.spelling import show_text, show_value
from entropyjit.kernels.arrays import Ints
from entropyjit.model.tree import TreeModel
from entropyjit.scoring.evaluation import Evaluation, Validation
from entropyjit.views.columns import show_table
from entropyjit.views.outline import ranked_features, show_leaves, show_rows

_WIDTH = 100
_MOST_NAMED_COLUMNS = 60
_MOST_TOP_COLUMNS = 5
_MOST_MATRIX_CLASSES = 30


def _read_as(feature: Feature) -> tuple[str, str]:
    """The kind of column, and its name with any count of values."""
    name = show_text(feature.name)
    if feature.kind is Kind.NUMBER:
        return (time_scale(feature.type) or ("numbers",))[0].capitalize(), name
    kinds = {Kind.ORDERED: "Ordered categories", Kind.BINNED: "Cut into bins"}
    return kinds.get(feature.kind, "Categories"), f"{name} ({feature.n_categories:,})"


def _listing(heading: str, items: list[str]) -> str:
    if len(items) > _MOST_NAMED_COLUMNS:
        items = [*items[:_MOST_NAMED_COLUMNS], f"and {len(items) - _MOST_NAMED_COLUMNS:,} more"]
    # No line ends inside an item, whose text holds no control character.
    line = f"{heading}: " + ", ".join(item.replace(" ", "\0") for item in items)
    wrapped = textwrap.fill(
        line, _WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )
    return wrapped.replace("\0", " ")


def training_summary(
    model: TreeModel, is_weighted: bool, seconds: float, validation: Validation | None
) -> str:
    tree, by_kind = model.tree, defaultdict(list)
    for kind, name in map(_read_as, model.features):
        by_kind[kind].append(name)
    shares = tree.class_weights[0] / tree.weight[0]
    classes = [
        f"{show_value(label)} {share:.1%}"
        for label, share in zip(model.classes, shares, strict=True)
    ]
    lines = [
        _listing("Classes" + ", by weight" * is_weighted, classes),
        *(_listing(*item) for item in by_kind.items()),
    ]
    lines.append(
        f"Tree: {show_leaves(tree.n_leaves)}, "
        f"depth {tree.max_depth}, from {show_rows(tree.weight[0])} in {seconds:.1f} s"
    )
    if top := ranked_features(model)[:_MOST_TOP_COLUMNS]:
        lines.append(_listing("Top columns", [f"{name} {share:.0%}" for name, share in top]))
    if validation:
        folds = validation.accuracies
        lines.append(
            f"Cross-validated accuracy: {np.mean(folds):.2%} in {len(folds)} folds "
            f"({min(folds):.2%} to {max(folds):.2%}); majority baseline {validation.baseline:.2%}"
        )
    return "\n".join(lines) + "\n"


def _by_class(evaluation: Evaluation, names: list[Any]) -> dict[str, list[Any]]:
    return {
        "class": names,
        "rows": evaluation.confusion[:-1].sum(axis=1).tolist(),
        "precision": evaluation.precision,
        "recall": evaluation.recall,
    }


def evaluation_record(evaluation: Evaluation) -> dict[str, Any]:
    """In the types of JSON."""
    classes = [c if isinstance(c, int | float) else str(c) for c in evaluation.classes]
    by_class = _by_class(evaluation, classes)
    return {
        "rows": evaluation.n_rows,
        "accuracy": evaluation.accuracy,
        "baseline": evaluation.baseline,
        "log_loss": evaluation.log_loss,
        "classes": [
            dict(zip(by_class, row, strict=True)) for row in zip(*by_class.values(), strict=True)
        ],
        "confusion": evaluation.confusion[:-1].tolist(),
        "other_labels": evaluation.confusion[-1].tolist(),
        "unlabelled_rows": evaluation.n_unlabelled,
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


def evaluation_summary(evaluation: Evaluation) -> str:
    names = [show_text(str(label)) for label in evaluation.classes]
    by_class = _by_class(evaluation, names)
    return (
        f"Accuracy: {evaluation.accuracy:.2%} of {show_rows(evaluation.n_rows)}; "
        f"majority baseline {evaluation.baseline:.2%}\nLog loss: {evaluation.log_loss:.4f}\n\n"
        f"{show_table(pa.table(by_class))}\n{_confusions(names, evaluation.confusion)}"
    )
