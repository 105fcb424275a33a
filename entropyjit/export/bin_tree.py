"""Present a discretizer as a tree, with a branch for each column and a leaf for each bin."""

from dataclasses import replace
from typing import Any

import numpy as np

from entropyjit.data.spelling import show_text
from entropyjit.errors import InputError
from entropyjit.kernels.arrays import Ints
from entropyjit.kernels.nodes import LEAF, NO_CHILD
from entropyjit.model.bins import BinsModel
from entropyjit.model.conditions import Condition
from entropyjit.model.rulebook import Rulebook
from entropyjit.model.tree import Tree, TreeModel


def _as_tree(model: BinsModel) -> TreeModel:
    binned = [model.bins[feature.name].class_weights for feature in model.binned]
    n_bins = np.array([len(w) - 1 if w[0].any() else 0 for w in binned], int)
    has_nulls = np.array([weights[-1].any() for weights in binned], bool)
    leaves = [weights[weights.any(axis=1)] for weights in binned]
    totals = [weights.sum(axis=0) for weights in binned] or [np.ones(len(model.classes))]
    class_weights = np.vstack([totals[0], *totals[: len(binned)], *leaves])
    n_leaves = len(class_weights) - len(binned) - 1

    def per_node(root: Any, columns: Any, leaf: Any) -> Ints:
        return np.array([root, *columns, *[leaf] * n_leaves])

    n_children = per_node(len(binned), n_bins + has_nulls, 0)
    codes = np.array([code for n in n_bins for code in range(n)], int)
    tree = Tree(
        feature=per_node(0 if binned else LEAF, range(len(binned)), LEAF),
        threshold=np.full(len(class_weights), np.nan),
        exact_threshold=np.zeros(len(class_weights), int),
        first_child=np.where(n_children, 1 + np.cumsum(n_children) - n_children, 0),
        n_children=n_children,
        null_child=per_node(NO_CHILD, np.where(has_nulls, n_bins, NO_CHILD), NO_CHILD),
        nulls_seen=per_node(False, has_nulls, False),
        class_weights=class_weights,
        category_start=np.cumsum([0, *per_node(0, n_bins, 0)]),
        category_code=codes,
        category_child=codes,
    )
    return TreeModel(replace(model.schema, features=tuple(model.binned)), tree)


class BinRulebook(Rulebook):
    """The rulebook of a discretizer, whose root sends every row down every column's branch."""

    def __init__(self, model: BinsModel, event: Any) -> None:
        if model.is_scorecard:
            raise InputError(
                "A scorecard's bins are no tree. Use bin_table, plot_bins or export_html."
            )
        tree = _as_tree(model)
        super().__init__(tree, None if event is None else tree.event_position(event))

    def _conditions_of(self, node: int) -> list[Condition]:
        if node == 0:
            return [Condition(feature, 1.0, False) for feature in self.model.features]
        return super()._conditions_of(node)

    def show_branch(self, node: int, most_values: int | None = None) -> str:
        if 0 < node <= len(self.model.features):
            return show_text(self.model.features[node - 1].name)
        return super().show_branch(node, most_values)
