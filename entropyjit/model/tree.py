"""The fitted tree."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from entropyjit.kernels.arrays import Floats, Ints, Records, record_type
from entropyjit.kernels.outputs import NO_COSTS, shrunk, smoothed, support
from entropyjit.model.base import Model
from entropyjit.model.costs import choose_classes, class_position
from entropyjit.model.information import entropy_of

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
    """The depth of a tree in breadth-first order, which is that of its last node."""
    depth, node = 0, len(parents) - 1
    while node > 0:
        depth, node = depth + 1, parents[node]
    return depth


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
        shrinkage: A node with this much weight behind it moves only halfway from its parent.
        costs: The pairs of a true and a predicted class whose cost is not the usual one.
        class_rows: The training rows of each class, where they had weights; otherwise None.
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
    smoothing: float = 0.0
    shrinkage: float = 0.0
    costs: Records = field(default_factory=NO_COSTS.copy)
    class_rows: Floats | None = None

    @property
    def node_count(self) -> int:
        return len(self.feature)

    @property
    def n_leaves(self) -> int:
        return int(np.count_nonzero(self.feature < 0))

    @cached_property
    def weight(self) -> Floats:
        return np.asarray(self.class_weights.sum(axis=1))

    @property
    def class_counts(self) -> Floats:
        """The training rows of each class, whatever their weights."""
        return self.class_weights if self.class_rows is None else self.class_rows

    @cached_property
    def rows(self) -> Floats:
        """The number of training rows. It has a fraction where nulls divide rows."""
        return np.asarray(self.class_counts.sum(axis=1))

    @cached_property
    def levels(self) -> list[slice]:
        """The nodes of each depth."""
        levels = [slice(0, 1)]
        while (start := levels[-1].stop) < self.node_count:
            levels.append(slice(start, int(np.searchsorted(self.parent, start))))
        return levels

    def _shrunk_weights(self) -> Floats:
        totals = self.weight[:, np.newaxis]
        rates = self.class_weights / totals
        moved = rates.copy()
        for level in self.levels[1:]:
            above = self.parent[level]
            behind = support(totals[level], totals[above])
            moved[level] = shrunk(rates[level], rates[above], moved[above], behind, self.shrinkage)
        return moved.clip(0) * totals

    @cached_property
    def probabilities(self) -> Floats:
        """Each node's class rates, shrunk towards its ancestors' and smoothed."""
        totals = self.weight[:, np.newaxis]
        weights = self._shrunk_weights() if self.shrinkage else self.class_weights
        result = weights / totals
        for level in self.levels[1:] if self.smoothing else ():
            above = result[self.parent[level]]
            result[level] = smoothed(
                weights[level], totals[level], above, result[0], self.smoothing
            )
        return result

    @cached_property
    def tested_features(self) -> list[int]:
        return np.flatnonzero(np.bincount(self.feature + 1)[1:]).tolist()

    @cached_property
    def label(self) -> Ints:
        """The class of least expected cost, by default the most probable. The lowest wins ties."""
        return choose_classes(self.probabilities, self.costs)

    @cached_property
    def parent(self) -> Ints:
        """-1 at the root."""
        return np.append(-1, np.repeat(np.arange(self.node_count), self.n_children))

    @cached_property
    def max_depth(self) -> int:
        return depth_of(self.parent)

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
    for_probabilities: bool = False  # whether it keeps tests that change no prediction

    def event_position(self, event: Any = None) -> int:
        """Find the class of interest; by default the last of those with the fewest rows."""
        if event is not None:
            return class_position(event, self.classes.to_pylist(), "event")
        rows = self.tree.class_counts[0].round(3)
        return len(rows) - 1 - int(np.where(rows > 0, rows, np.inf)[::-1].argmin())

    def output_names(self, proba: bool) -> list[str]:
        return ["prediction", *(f"proba_{label}" for label in self.classes.to_pylist() if proba)]

    def exact_threshold(self, node: int) -> int | float:
        """A numeric test's threshold, in the unit of its column."""
        feature, threshold = self.features[self.tree.feature[node]], self.tree.threshold[node]
        if not feature.wide or threshold == np.inf:
            return float(threshold)
        exact = int(self.tree.exact_threshold[node])
        return exact % 2**64 if feature.type == pa.uint64() else exact
