"""A model as text."""

from typing import Any

from entropyjit.data.spelling import show_value
from entropyjit.model.base import Model, fitted_model
from entropyjit.model.bins import BinsModel
from entropyjit.views.bins import bin_table
from entropyjit.views.columns import show_table
from entropyjit.views.outline import depth_first, rulebook_of, show_weight

_INDENT = "|   "


def export_text(model: Any, max_depth: int | None = None) -> str:
    """A line per branch. Leaves end with their class, training weight and, if any, errors.

    Args:
        model: A fitted classifier, or a discretizer, which gives its `bin_table`.
        max_depth: Branches at this depth are shown as leaves, followed by "...".
    """
    if isinstance(fitted_model(model, Model), BinsModel):
        return show_table(bin_table(model))
    book = rulebook_of(model)
    tree, classes = book.model.tree, [show_value(label) for label in book.model.classes]
    lines = []
    for node, depth in depth_first(tree, max_depth):
        parts = [_INDENT * (depth - 1) + book.show_branch(node)] if node else []
        is_leaf = tree.n_children[node] == 0
        if is_leaf or depth == max_depth:
            weight, label = tree.weight[node], tree.label[node]
            errors = show_weight(weight - tree.class_weights[node, label])
            counts = show_weight(weight) + ("" if errors == "0" else f"/{errors}")
            parts.append(f"{classes[label]} ({counts})" + ("" if is_leaf else " ..."))
        if parts:
            lines.append(": ".join(parts) + "\n")
    return "".join(lines)
