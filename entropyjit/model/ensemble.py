"""The fitted model of a forest or of boosted trees."""

from dataclasses import dataclass, replace

import numpy as np

from entropyjit.errors import InputError
from entropyjit.kernels.arrays import Floats, Records
from entropyjit.model.information import normalized
from entropyjit.model.outcomes import ClassifierModel
from entropyjit.model.tree import Tree, TreeModel


def softmax(scores: Floats) -> Floats:
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def combined(total: Floats, n_trees: int, is_boosted: bool) -> Floats:
    """Turn the sum of the trees' values for some rows into probabilities."""
    return softmax(total) if is_boosted else total / n_trees


@dataclass(frozen=True, eq=False)
class EnsembleModel(ClassifierModel):
    """Trees that share a schema and costs.

    A forest averages its trees' probabilities. In boosting a tree's `values` are steps in each
    class's score, and the probabilities are the softmax of their sum.
    """

    described = "an ensemble of trees"

    trees: tuple[Tree, ...]
    is_boosted: bool
    totals: Floats  # of the training table by class: a row of its rows, and one of their weights
    gains: Floats  # by feature, summed over the trees as they were grown
    held_out_accuracy: float  # on the rows that were out of the bag or held out; NaN if none

    @property
    def members(self) -> tuple[Tree, ...]:
        return self.trees

    @property
    def class_rows(self) -> Floats:
        return self.totals[0]

    @property
    def class_weights(self) -> Floats:
        return self.totals[1]

    def importances(self) -> Floats:
        return normalized(self.gains)

    def one_tree(self, index: int) -> TreeModel:
        """Return a tree as a model of its own. A boosted one predicts the class that it favours."""
        if not 0 <= index < len(self.trees):
            raise InputError(f"tree must be from 0 to {len(self.trees) - 1}, not {index!r}.")
        tree = self.trees[index]
        if self.is_boosted:
            no_costs: Records = tree.costs[:0]
            tree = replace(tree, values=softmax(tree.probabilities), costs=no_costs)
        return TreeModel(self.schema, tree)
