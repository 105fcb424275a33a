"""The fitted model of a classifier: trees as flat arrays, with their schema."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from entropyjit.kernels.arrays import Floats, Ints, Records, read_only, record_type
from entropyjit.kernels.nodes import EVERY_CHILD
from entropyjit.model.information import normalized
from entropyjit.model.outcomes import ClassifierModel, Outcomes

CURVE = record_type(
    price=np.float64,
    leaves=np.int64,
    training_accuracy=np.float64,
    held_out_accuracy=np.float64,
    chosen=np.bool_,
    held_out_log_loss=np.float64,
    held_out_cost=np.float64,
)


def depth_of(parents: Ints) -> int:
    """Return the depth of a tree in breadth-first order, which is that of its last node."""
    depth, node = 0, len(parents) - 1
    while node > 0:
        depth, node = depth + 1, parents[node]
    return depth


@dataclass(frozen=True, eq=False, kw_only=True)
class Tree(Outcomes):
    """A tree as flat arrays with an item per node, in breadth-first order from the root at 0.

    Attributes:
        feature: The tested column, among the features; -1 at a leaf.
        threshold: The first child takes `x <= threshold`; NaN where the test is not numeric, and
            infinity where it only asks whether the value is null.
        exact_threshold: The threshold of a column whose integers float64 cannot hold.
        first_child: The index of the first child, which its siblings follow; 0 at a leaf.
        n_children: The number of children; 0 at a leaf.
        null_child: The branch that takes nulls; -1 if they go down all in proportion, and -2 if
            they stop here.
        nulls_seen: Whether training sent nulls to `null_child`. If not, it is the heaviest branch.
        class_weights: The training weight of each class.
        category_start: Node i's categories are `category_start[i] : category_start[i + 1]` of the
            next two arrays.
        category_code: Positions among the feature's categories, ascending within a node.
        category_child: The branch that each of those categories takes.
        values: Each node's probabilities by class. None if they are just its training rates.
        costs: The pairs of a true and a predicted class whose cost differs from 0-1 loss.
        class_rows: The training rows of each class, where they had weights; otherwise None.
    """

    first_child: Ints
    n_children: Ints
    null_child: Ints
    nulls_seen: NDArray[np.bool_]
    category_start: Ints
    category_code: Ints
    category_child: Ints

    def of_table(self, by_end: Floats) -> Floats:
        return by_end[0]

    @property
    def node_count(self) -> int:
        return len(self.feature)

    @property
    def n_leaves(self) -> int:
        return int(np.count_nonzero(self.feature < 0))

    @property
    def divides_nulls(self) -> bool:
        """Whether some test sends a null down all its branches."""
        return bool((self.null_child[self.feature >= 0] == EVERY_CHILD).any())

    @cached_property
    def levels(self) -> list[slice]:
        """The slice of nodes at each depth."""
        levels = [slice(0, 1)]
        while (start := levels[-1].stop) < self.node_count:
            levels.append(slice(start, int(np.searchsorted(self.parent, start))))
        return levels

    @cached_property
    def parent(self) -> Ints:
        """Each node's parent; -1 at the root."""
        return read_only(np.append(-1, np.repeat(np.arange(self.node_count), self.n_children)))

    @cached_property
    def max_depth(self) -> int:
        return depth_of(self.parent)

    def gains(self, n_features: int) -> Floats:
        """Return the information that each feature's tests gain."""
        # Only the classes that a node holds are read, which deep in a tree are few.
        places = np.flatnonzero(self.class_weights != 0)
        held, nodes = self.class_weights.take(places), places // self.class_weights.shape[1]
        information = np.bincount(nodes, held * np.log2(self.weight[nodes] / held), self.node_count)
        below = np.bincount(self.parent[1:], information[1:], self.node_count)
        inner = self.feature >= 0
        gains = np.bincount(
            self.feature[inner], np.maximum(information - below, 0)[inner], n_features
        )
        return np.asarray(gains, np.float64)

    def importances(self, n_features: int) -> Floats:
        """Return each feature's share of the information that all tests gain."""
        return normalized(self.gains(n_features))


@dataclass(frozen=True, eq=False)
class TreeModel(ClassifierModel):
    """A fitted classifier of one tree."""

    described = "a decision tree"

    tree: Tree
    curve: Records | None = None  # the pruning curve, if held-out rows chose the tree's size
    for_probabilities: bool = False  # whether it keeps tests that change no prediction

    @property
    def members(self) -> tuple[Tree, ...]:
        return (self.tree,)

    def importances(self) -> Floats:
        return self.tree.importances(len(self.features))

    def exact_threshold(self, node: int) -> int | float:
        """Return a numeric test's exact threshold, in the unit of its column."""
        tree = self.tree
        return self.features[tree.feature[node]].exact_cut(
            tree.threshold[node], tree.exact_threshold[node]
        )
