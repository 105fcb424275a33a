"""Write a model as indented text."""

from typing import Any

from entropyjit.data.spelling import show_value
from entropyjit.export.bin_table import tabulate_bins
from entropyjit.export.outline import chosen_tree, depth_first, rulebook_of, shares_of
from entropyjit.export.phrases import (
    kind_of,
    ranked_features,
    show_held_out,
    show_rate,
    show_size,
    show_training,
    show_weight,
)
from entropyjit.export.rule_sets import rule_set_text
from entropyjit.export.text_table import show_table
from entropyjit.model.bins import BinsModel
from entropyjit.model.ensemble import EnsembleModel
from entropyjit.model.rule_set import RuleModel
from entropyjit.model.rulebook import Rulebook
from entropyjit.model.tree import Tree

_INDENT = "|   "
# One long group of categories would widen every line.
_MOST_VALUES = 4


def _counts(tree: Tree, node: int) -> str:
    errors = show_weight(tree.rows[node] - tree.rows_by_class[node, tree.label[node]])
    counts = show_weight(tree.rows[node]) + ("" if errors == "0" else f"/{errors}")
    return (
        counts if tree.class_rows is None else f"{counts}, weight {show_weight(tree.weight[node])}"
    )


def export_text(
    model: Any, max_depth: int | None = None, *, event: Any = None, tree: int | None = None
) -> str:
    """Describe a model as text, with a line per branch.

    Args:
        model: A fitted classifier, or a discretizer, which gives its `bin_table`.
        max_depth: Branches at this depth are shown as leaves, followed by "...".
        event: The class whose rate ends each line; by default the rarer of two under
            `pruning="auto"`. Other trees keep the form in which C4.5 and Weka print theirs.
        tree: For an ensemble, the tree to show, from 0. Without it, the text is a summary.

    Returns:
        The text. A leaf shows its class, its training rows and, after a slash, any errors. A rule
        set has two lines for each rule, with its support, confidence and lift.

    Example:
        >>> import entropyjit as ej
        >>> table = {"humidity": list(range(60, 100)), "play": ["yes"] * 20 + ["no"] * 20}
        >>> model = ej.C45Classifier().fit(table, "play")
        >>> print(ej.export_text(model), end="")
        humidity <= 79: yes (20)
        humidity > 79: no (20)
    """
    if isinstance(fitted := chosen_tree(model, tree), BinsModel):
        return show_table(tabulate_bins(fitted, event, _MOST_VALUES))
    if isinstance(fitted, RuleModel):
        return rule_set_text(fitted, fitted.shown_event(event))
    if isinstance(fitted, EnsembleModel):
        return _summary(fitted)
    return _tree_text(rulebook_of(fitted, event), max_depth, event is not None)


def _summary(model: EnsembleModel) -> str:
    lines = [f"{kind_of(model)}: {show_size(model)}, from {show_training(model)}"]
    lines += [*show_held_out(model), "Share of the information gained:"]
    lines += [f"{share:8.1%}  {name}" for name, share in ranked_features(model)]
    return "\n".join([*lines, "Give tree (--tree) a number from 0 to see one of the trees.\n"])


def _tree_text(book: Rulebook, max_depth: int | None, names_event: bool) -> str:
    tree, classes = book.model.tree, [show_value(label) for label in book.model.classes]
    lines, rates = [], shares_of(tree, book.event or 0)
    shown = book.event if names_event or book.model.for_probabilities else None
    for node, depth in depth_first(tree, max_depth):
        parts = [_INDENT * (depth - 1) + book.show_branch(node)] if node else []
        is_leaf = tree.n_children[node] == 0
        if is_leaf or depth == max_depth:
            parts.append(
                f"{classes[tree.label[node]]} ({_counts(tree, node)}){'' if is_leaf else ' ...'}"
            )
        rate = "" if shown is None else f"  [{classes[shown]}: {show_rate(rates[node])}]"
        if parts:
            lines.append(f"{': '.join(parts)}{rate}\n")
    return "".join(lines)
