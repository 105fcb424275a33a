"""Send the rows of a training set down a tree that was grown on the same columns."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from entropyjit.data.training_set import TrainingSet
from entropyjit.inference.addressing import array_rows
from entropyjit.inference.layout import lay_out_paths
from entropyjit.inference.traversal import Scores, Traversal, follow_paths
from entropyjit.kernels.arrays import Floats, Ints
from entropyjit.kernels.predict.transitions import FIRST_CATEGORY, NULL_CATEGORY, Paths
from entropyjit.model.outcomes import Outcomes
from entropyjit.model.tree import Tree
from entropyjit.workers import Workers

# Batches are smaller where nulls go down every branch, since a row can end in thousands of parts.
_BATCH_ROWS, _DIVIDED_BATCH_ROWS = 1 << 14, 1 << 12
# Parts are rounded to multiples of this, which makes their sums exact in any order.
_LEAST_PART = 2.0**-20


def thresholds_for(tree: Outcomes, data: TrainingSet) -> Floats:
    """Return the thresholds, as ranks in columns whose integers float64 cannot hold exactly."""
    thresholds = tree.threshold.copy()
    for index in tree.tested_features:
        if (integers := data.columns[index].integers) is not None:
            cuts = (tree.feature == index) & (tree.threshold < np.inf)
            exact = tree.exact_threshold[cuts].view(integers.dtype)
            thresholds[cuts] = np.searchsorted(integers, exact, "right") - 1
    return thresholds


def _follow(paths: Paths, columns: list[Floats], n_rows: int, trace: bool) -> Scores:
    return follow_paths(paths, array_rows(columns, n_rows), np.full(n_rows, ~0), trace)


class RowRouter:
    """Encode some rows once, and send them down any number of trees."""

    def __init__(self, data: TrainingSet, rows: Ints | slice = slice(None)) -> None:
        self._data, self._rows, self._features = data, rows, data.features
        self.codes, self._arrays = data.labels.codes[rows], dict[int, Floats]()

    def _encoded(self, index: int) -> Floats:
        if index not in self._arrays:
            column = self._data.columns[index].take(self._rows)
            if column.feature.n_categories is None:
                self._arrays[index] = np.ascontiguousarray(column.floats())
            else:
                codes = column.values + float(FIRST_CATEGORY)
                self._arrays[index] = np.where(column.values < 0, NULL_CATEGORY, codes)
        return self._arrays[index]

    def columns(self, tree: Outcomes, part: Ints | slice = slice(None)) -> list[Floats]:
        """Return the encoded columns that the tree tests."""
        return [self._encoded(index)[part] for index in tree.tested_features]

    def traversal(self, tree: Tree, n_trees: int = 1) -> Traversal:
        """Lay a tree out for `columns`, with its share of the room that `n_trees` have."""
        thresholds = thresholds_for(tree, self._data)
        return Traversal(tree, self._features, thresholds, tree.tested_features, n_trees)

    def _paths(self, tree: Tree) -> Paths:
        """Lay a tree out node by node, since one that is used once cannot repay a faster layout."""
        thresholds = thresholds_for(tree, self._data)
        return lay_out_paths(tree, self._features, thresholds, tree.tested_features)[0]

    def route(self, tree: Tree, trace: bool = False) -> Scores:
        """Find where the rows end. With `trace`, that includes every part of a divided row."""
        return _follow(self._paths(tree), self.columns(tree), len(self.codes), trace)

    def ends(self, tree: Tree, part: slice, workers: Workers) -> Ints:
        """Find the node at which each of a range of the rows ends."""
        paths = self._paths(tree)
        workers.for_columns(len(self.codes)).map(self._encoded, tree.tested_features)

        def follow(start: int) -> Ints:
            own = slice(start, min(start + _BATCH_ROWS, part.stop))
            return _follow(paths, self.columns(tree, own), own.stop - start, False).nodes

        starts = range(part.start, part.stop, _BATCH_ROWS)
        return np.concatenate([np.empty(0, np.int64), *workers.map(follow, starts)])


def count_ends(tree: Tree, data: TrainingSet, workers: Workers) -> list[tuple[Ints, Floats]]:
    """Count the rows that end at each node, by class.

    Each batch of rows gives flat indices into a (nodes, classes) array, and the counts there.
    """
    n_classes, divides = len(data.labels.classes), tree.divides_nulls
    step = _DIVIDED_BATCH_ROWS if divides else _BATCH_ROWS
    paths = replace(tree, class_weights=tree.weight[:, np.newaxis], values=None)
    data = data.in_memory(workers)
    traversal = RowRouter(data).traversal(paths)

    def count(start: int) -> tuple[Ints, Floats]:
        router = RowRouter(data, slice(start, start + step))
        scores = traversal.score_arrays(router.columns(tree), len(router.codes), divides)
        if not divides:
            places, counts = np.unique(scores.nodes * n_classes + router.codes, return_counts=True)
            return places, counts.astype(np.float64)
        parts = scores.all_parts()
        places = parts["node"] * n_classes + router.codes[parts["row"]]
        places, numbers = np.unique(places, return_inverse=True)
        shares = np.ceil(parts["weight"] / _LEAST_PART) * _LEAST_PART
        return places, np.bincount(numbers, shares).astype(np.float64)

    return workers.map(count, range(0, len(data.labels.codes), step))


def with_row_counts(tree: Tree, ends: Iterable[tuple[Ints, Floats]]) -> Tree:
    """Add unweighted row counts to a tree of weighted rows, summing `ends` from the leaves up."""
    class_rows = np.zeros(tree.class_weights.shape)
    for places, counts in ends:
        class_rows.ravel()[places] += counts
    for level in reversed(tree.levels[1:]):
        np.add.at(class_rows, tree.parent[level], class_rows[level])
    return replace(tree, class_rows=class_rows)
