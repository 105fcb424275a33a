"""Find the tree that an export shows, list its nodes in order, and give their figures."""

from typing import Any

import numpy as np

from entropyjit.errors import InputError
from entropyjit.export.bin_tree import BinRulebook
from entropyjit.kernels.arrays import Floats, Ints
from entropyjit.model.base import Model, fitted_model
from entropyjit.model.bins import BinsModel
from entropyjit.model.ensemble import EnsembleModel
from entropyjit.model.rulebook import Rulebook
from entropyjit.model.tree import Tree, TreeModel

# A drawing names this many categories of a group, and then says how many more there are.
MOST_DRAWN_VALUES = 12


def rulebook_of(estimator: Any, event: Any = None) -> Rulebook:
    model = fitted_model(estimator, Model)
    if isinstance(model, BinsModel):
        return BinRulebook(model, event)
    tree = fitted_model(model, TreeModel)
    return Rulebook(tree, tree.shown_event(event))


def check_depth(max_depth: int | None) -> int | None:
    if max_depth is not None and max_depth < 0:
        raise InputError(f"max_depth must be 0 or more, not {max_depth}.")
    return max_depth


def depth_first(tree: Tree, max_depth: int | None) -> list[tuple[int, int]]:
    """List the (node, depth) pairs down to `max_depth`, in preorder."""
    check_depth(max_depth)
    first_child, n_children = tree.first_child.tolist(), tree.n_children.tolist()
    nodes, stack = [], [(0, 0)]
    while stack:
        node, depth = stack.pop()
        nodes.append((node, depth))
        if depth != max_depth:
            stack += [(first_child[node] + i, depth + 1) for i in reversed(range(n_children[node]))]
    return nodes


def leaves_of(book: Rulebook) -> list[int]:
    """List the leaves in depth-first order, as `export_text` prints them."""
    tree = book.model.tree
    return [node for node, _ in depth_first(tree, None) if tree.n_children[node] == 0]


def weight_of(tree: Tree, nodes: Any) -> float | None:
    """Return the total weight of one node or several, or None if the rows had no weights."""
    return None if tree.class_rows is None else float(tree.weight[nodes].sum())


def ratio(part: Floats, whole: Floats | float) -> Floats:
    """Divide, and give 0 where the whole is 0."""
    return np.divide(part, whole, out=np.zeros_like(part), where=np.greater(whole, 0))


def shares_of(tree: Tree, labels: Ints | int) -> Floats:
    """Return the share of each node's rows in a class, given per node or once for all."""
    return ratio(tree.rows_by_class[np.arange(tree.node_count), labels], tree.rows)


def chosen_tree(estimator: Any, index: int | None) -> Model:
    """Return an estimator's model or, given an `index`, that tree of its ensemble."""
    if index is None:
        return fitted_model(estimator, Model)
    return fitted_model(estimator, EnsembleModel).one_tree(index)
