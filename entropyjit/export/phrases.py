"""Put counts, rates and the size of a model into words, alike in all exports."""

import numpy as np
import pyarrow as pa

from entropyjit.data.spelling import show_text, show_value
from entropyjit.io.arrow_types import is_text
from entropyjit.model.base import fitted_model
from entropyjit.model.ensemble import EnsembleModel
from entropyjit.model.outcomes import ClassifierModel
from entropyjit.model.rule_set import RuleModel
from entropyjit.model.tree import TreeModel


def plain_names(values: pa.Array) -> list[str]:
    """Spell values for programs, which get text as it is, without quotes or escapes."""
    return values.to_pylist() if is_text(values.type) else list(map(show_value, values))


def show_weight(weight: float, grouping: str = "") -> str:
    return f"{weight:{grouping}.2f}".rstrip("0").removesuffix(".")


def show_amount(amount: float) -> str:
    return show_weight(round(amount) if amount >= 100 else amount, ",")


def show_rows(rows: float, weight: float | None = None) -> str:
    """Format a number of rows, followed by their weight if one is given."""
    shown = show_amount(rows)
    of_weight = "" if weight is None else f", weight {show_amount(weight)}"
    return f"{shown} {'row' if shown == '1' else 'rows'}{of_weight}"


def show_rate(rate: float) -> str:
    """Format a percentage with enough digits to tell a rare class's rates apart."""
    return f"{rate:.{1 if rate >= 0.00995 or rate == 0 else 2 if rate >= 0.000995 else 3}%}"


def show_leaves(count: int) -> str:
    return "1 leaf" if count == 1 else f"{count:,} leaves"


def kind_of(model: ClassifierModel) -> str:
    if isinstance(model, EnsembleModel):
        return "Boosted trees" if model.is_boosted else "Forest"
    return "Rule set" if isinstance(model, RuleModel) else "Tree"


def show_training(model: ClassifierModel) -> str:
    weight = model.class_weights.sum() if model.is_weighted else None
    return show_rows(model.class_rows.sum(), weight)


def show_held_out(model: EnsembleModel) -> list[str]:
    """Return a line on an ensemble's own estimate of its accuracy, if it has one."""
    rows = "held-out" if model.is_boosted else "out-of-bag"
    accuracy = model.held_out_accuracy
    return [] if np.isnan(accuracy) else [f"Accuracy on {rows} rows: {accuracy:.2%}"]


def show_size(model: ClassifierModel) -> str:
    if isinstance(model, RuleModel):
        counts = {"rule": model.rules.n_rules, "condition": len(model.rules.feature)}
        return ", ".join(f"{count:,} {word}{'s' * (count != 1)}" for word, count in counts.items())
    if isinstance(model, EnsembleModel):
        n_trees, n_leaves = len(model.trees), sum(tree.n_leaves for tree in model.trees)
        return f"{n_trees:,} tree{'s' * (n_trees != 1)}, {show_leaves(n_leaves)} in all"
    tree = fitted_model(model, TreeModel).tree
    return f"{show_leaves(tree.n_leaves)}, depth {tree.max_depth}"


def ranked_features(model: ClassifierModel) -> list[tuple[str, float]]:
    """List the name and importance of each feature that has any, most important first."""
    importances = model.importances()
    ranked = np.argsort(-importances, kind="stable")[: np.count_nonzero(importances)]
    return [(show_text(model.features[index].name), importances[index]) for index in ranked]
