"""Compute the figures of rules and of leaves, keyed by their column names in `export_rules`."""

import numpy as np

from entropyjit.export.outline import ratio
from entropyjit.kernels.arrays import Floats, Ints
from entropyjit.model.outcomes import ClassifierModel
from entropyjit.model.rule_set import RuleModel
from entropyjit.model.rulebook import Rulebook


def _of_predictions(
    model: ClassifierModel, labels: Ints, class_rows: Floats, class_weights: Floats
) -> dict[str, Floats]:
    weights, totals = class_weights.sum(axis=1), model.class_weights
    confidence = ratio(class_weights[np.arange(len(labels)), labels], weights)
    return {
        "rows": class_rows.sum(axis=1),
        **({} if model.members[0].class_rows is None else {"weight": weights}),
        "support": weights / totals.sum(),
        "confidence": confidence,
        "lift": ratio(confidence, totals[labels] / totals.sum()),
    }


def _of_event(
    model: ClassifierModel, event: int | None, class_rows: Floats, probabilities: Floats
) -> dict[str, Floats]:
    if event is None:
        return {}
    name, rates = model.classes[event].as_py(), ratio(class_rows[:, event], class_rows.sum(axis=1))
    return {
        f"rate_{name}": rates,
        f"lift_{name}": ratio(rates, model.class_rows[event] / model.class_rows.sum()),
        f"proba_{name}": probabilities[:, event],
    }


def leaf_measures(book: Rulebook, leaves: list[int]) -> dict[str, Floats]:
    model, tree = book.model, book.model.tree
    rows = tree.rows_by_class[leaves]
    measures = _of_predictions(model, tree.label[leaves], rows, tree.class_weights[leaves])
    return measures | _of_event(model, book.event, rows, tree.probabilities[leaves])


def rule_set_measures(model: RuleModel, event: int | None) -> dict[str, Floats]:
    """Measure each rule on the rows that it decides, since its class comes from those."""
    rules = model.rules
    matched = rules.matched_weights if rules.matched_rows is None else rules.matched_rows
    measures = _of_predictions(model, rules.label, rules.rows_by_class, rules.class_weights)
    measures["decided_rows"] = rules.rows
    measures["matched_rows"] = np.append(matched[:-1].sum(axis=1), rules.rows[-1])
    return measures | _of_event(model, event, rules.rows_by_class, rules.probabilities)
