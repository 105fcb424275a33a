"""The fitted tree."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from entropyjit.kernels.arrays import Floats, Ints, Records, record_type
from entropyjit.model.base import Model
from entropyjit.model.information import entropy_of

CURVE = record_type(
    price=np.float64,
    leaves=np.int64,
    training_accuracy=np.float64,
    held_out_accuracy=np.float64,
    chosen=np.bool_,
)


@dataclass(frozen=True, eq=False)
class Tree:
    """Flat arrays with an item per node, in breadth-first order from the root at index 0.

    Attributes:
        feature: The tested column, among the features; -1 at a leaf.
        threshold: The first child takes `x <= threshold`; NaN where the test is not numeric, and
            infinity where it only asks whether the value is null.
        exact_threshold: The threshold of a column whose integers float64 cannot hold.
        first_child: Children are adjacent; 0 at a leaf.
        n_children: 0 at a leaf.
        null_child: The branch that takes nulls; -1 if they go down all in proportion, and -2 if
            they stop here.
        nulls_seen: Whether training sent nulls to `null_child`. If not, it is the heaviest branch.
        class_weights: The training weight of each class.
        category_start: Node i's categories are `category_start[i] : category_start[i + 1]` of the
            next two arrays.
        category_code: Positions among the feature's categories, ascending within a node.
        category_child: The branch that each takes.
        smoothing: The weight of the prior that is added to each node's own for its probabilities.
    """

    feature: Ints
    threshold: Floats
    exact_threshold: Ints
    first_child: Ints
    n_children: Ints
    null_child: Ints
    nulls_seen: NDArray[np.bool_]
    class_weights: Floats
    category_start: Ints
    category_code: Ints
    category_child: Ints
    smoothing: float

    @property
    def node_count(self) -> int:
        return len(self.feature)

    @property
    def n_leaves(self) -> int:
        return int(np.count_nonzero(self.feature < 0))

    @cached_property
    def weight(self) -> Floats:
        return np.asarray(self.class_weights.sum(axis=1))

    @cached_property
    def probabilities(self) -> Floats:
        """The prior is the mean of the parent's probabilities and the root's."""
        totals = self.weight[:, np.newaxis]
        probabilities = self.class_weights / totals
        start = stop = 1
        while self.smoothing and stop < self.node_count:
            start, stop = stop, int(np.searchsorted(self.parent, stop))
            prior = (probabilities[self.parent[start:stop]] + probabilities[0]) / 2
            level = self.class_weights[start:stop] + self.smoothing * prior
            probabilities[start:stop] = level / (totals[start:stop] + self.smoothing)
        return probabilities

    @cached_property
    def tested_features(self) -> list[int]:
        return np.flatnonzero(np.bincount(self.feature + 1)[1:]).tolist()

    @cached_property
    def label(self) -> Ints:
        """The most probable class; the lowest wins ties."""
        return np.asarray(self.probabilities.argmax(axis=1))

    @cached_property
    def parent(self) -> Ints:
        """-1 at the root."""
        return np.append(-1, np.repeat(np.arange(self.node_count), self.n_children))

    @cached_property
    def max_depth(self) -> int:
        depth, node = 0, self.node_count - 1
        while node > 0:
            depth, node = depth + 1, self.parent[node]
        return depth

    def importances(self, n_features: int) -> Floats:
        """Each feature's share of the information that all tests gain."""
        information = self.weight * entropy_of(self.class_weights)
        below = np.bincount(self.parent[1:], information[1:], self.node_count)
        inner = self.feature >= 0
        gains = np.bincount(
            self.feature[inner], np.maximum(information - below, 0)[inner], n_features
        )
        return np.asarray(gains / (gains.sum() or 1.0), np.float64)


@dataclass(frozen=True, eq=False)
class TreeModel(Model):
    described = "a classifier"

    tree: Tree
    curve: Records | None = None  # what pruning saw, where held-out rows chose it

    def output_names(self, proba: bool) -> list[str]:
        return ["prediction", *(f"proba_{label}" for label in self.classes.to_pylist() if proba)]

    def exact_threshold(self, node: int) -> int | float:
        """A numeric test's threshold, in the unit of its column."""
        feature, threshold = self.features[self.tree.feature[node]], self.tree.threshold[node]
        if not feature.wide or threshold == np.inf:
            return float(threshold)
        exact = int(self.tree.exact_threshold[node])
        return exact % 2**64 if feature.type == pa.uint64() else exact
