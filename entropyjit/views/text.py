"""A model as text."""

from typing import Any

from entropyjit.data.spelling import show_value
from entropyjit.errors import InputError
from entropyjit.model.base import Model, fitted_model
from entropyjit.model.bins import BinsModel
from entropyjit.model.tree import TreeModel
from entropyjit.views.bins import bin_table
from entropyjit.views.columns import show_table
from entropyjit.views.conditions import conditions_of, show_condition

_INDENT = "|   "


def _weight(weight: float) -> str:
    return f"{weight:.2f}".rstrip("0").removesuffix(".")


def export_text(model: Any, max_depth: int | None = None) -> str:
    """A line per branch. Leaves end with their class, training weight and, if any, errors.

    Args:
        model: A fitted classifier, or a discretizer, which gives its `bin_table`.
        max_depth: Branches at this depth are shown as leaves, followed by "...".
    """
    if max_depth is not None and max_depth < 0:
        raise InputError(f"max_depth must be 0 or more, not {max_depth}.")
    if isinstance(fitted_model(model, Model), BinsModel):
        return show_table(bin_table(model))
    fitted = fitted_model(model, TreeModel)
    tree, classes = fitted.tree, [show_value(label) for label in fitted.classes]
    lines, stack = [], [(0, 0, "")]
    while stack:
        node, depth, line = stack.pop()
        is_leaf = tree.n_children[node] == 0
        if is_leaf or depth == max_depth:
            weight, label = tree.weight[node], tree.label[node]
            errors = _weight(weight - tree.class_weights[node, label])
            counts = _weight(weight) if errors == "0" else f"{_weight(weight)}/{errors}"
            outcome = f"{classes[label]} ({counts})" + ("" if is_leaf else " ...")
            lines.append(f"{line}: {outcome}" if line else outcome)
            continue
        if line:
            lines.append(line)
        branches = enumerate(conditions_of(fitted, node), int(tree.first_child[node]))
        stack += [(child, depth + 1, _INDENT * depth + show_condition(c)) for child, c in branches][
            ::-1
        ]
    return "\n".join(lines) + "\n"
