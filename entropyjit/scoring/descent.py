"""Run the prediction kernels on columns that are already in a tree's terms."""

import sys
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from entropyjit import kernels
from entropyjit.data.feature import Feature
from entropyjit.kernels.arrays import Floats, Ints, Records
from entropyjit.kernels.hops import (
    BLOCK_ROWS,
    PART,
    TIE,
    Blending,
    Hops,
    Paths,
    Rows,
    numeric_answer,
)
from entropyjit.model.costs import choose_classes
from entropyjit.model.tree import Tree
from entropyjit.scoring.addressing import Places, array_rows, matrix_rows
from entropyjit.scoring.layout import lay_out_hops, lay_out_paths

_BATCH_CELLS = 1 << 21
_LEAST_BATCH_ROWS, _MOST_BATCH_ROWS = 1 << 12, 1 << 17
# NumPy takes this many hops in less time than Numba takes to load.
_MOST_HOPS_WITHOUT_NUMBA = 2_000_000
# In its usual mode, `take` would fill a copy of its `out` first.
UNCHECKED: Final = "clip"
_NO_ROWS = np.empty(0, np.int64)
_NO_PARTS = np.empty(0, PART)


class Scores(NamedTuple):
    """Where a batch's rows ended. Those that took several paths have probabilities of their own."""

    nodes: Ints
    blended_rows: Ints
    blends: Floats
    # If traced: where the parts of the blended rows ended, and for each row a bit per tested null.
    parts: Records
    nulls: NDArray[np.uint8] | None = None
    # Per column, the rows whose category the model has never seen.
    new_values: Mapping[str, int] = MappingProxyType({})

    def all_parts(self) -> Records:
        """Of every row, in order."""
        counts = np.maximum(np.bincount(self.parts["row"], minlength=len(self.nodes)), 1)
        parts = np.empty(counts.sum(), PART)
        parts["row"], parts["weight"] = np.repeat(np.arange(len(counts)), counts), 1.0
        parts["node"] = np.repeat(self.nodes, counts)
        is_blended = np.zeros(len(counts), np.bool_)
        is_blended[self.blended_rows] = True
        parts[np.repeat(is_blended, counts)] = self.parts
        return parts


def _walk(hops: Hops, columns: Floats) -> Ints:
    """Each row's last node, as `descend` gives it."""
    rows = np.arange(columns.shape[1])
    nodes, indices = np.zeros_like(rows), np.zeros_like(rows)
    while len(rows):
        hop = hops.table.take(indices)
        values, thresholds = columns[hop["column"], rows], hop["threshold"]
        answers = np.where(np.isnan(thresholds), values, numeric_answer(values, thresholds))
        indices = hop["successors"] + answers.astype(np.intp)
        nodes[rows], going = hops.ends.take(indices), ~hops.is_end.take(indices)
        rows, indices = rows[going], indices[going]
    return nodes


def follow_paths(paths: Paths, rows: Rows, nodes: Ints, trace: bool) -> Scores:
    """Finish the rows for which `nodes` holds the complement of the node that they are at."""
    unsettled, follow = np.flatnonzero(nodes < 0), kernels.predict.follow_all_paths
    blends = np.zeros((len(unsettled), paths.probabilities.shape[1]))
    starts = nodes[unsettled]
    blending = Blending(unsettled, blends, np.empty(len(paths.nodes), PART), _NO_PARTS)
    n_paths = follow(paths, rows, blending, nodes)
    if trace:  # Again, now that it is known how much room the paths need.
        nodes[unsettled], blends[:] = starts, 0.0
        blending = blending._replace(parts=np.empty(n_paths, PART))
        follow(paths, rows, blending, nodes)
    return Scores(nodes, unsettled, blends, blending.parts)


class Descent:
    """Takes the `tested` features' columns, as `kernels.hops` describes them."""

    def __init__(self, tree: Tree, features: Sequence[Feature], thresholds: Floats) -> None:
        self._tree, self.tested = tree, tree.tested_features
        self._no_blends = np.empty((0, tree.class_weights.shape[1]))
        self._paths, n_categories = lay_out_paths(tree, features, thresholds)
        self._hops = lay_out_hops(tree, self._paths, n_categories)
        self._rows_without_numba = _MOST_HOPS_WITHOUT_NUMBA // self._hops.first_hops
        # Each batch looks its categories up afresh, which must not outweigh its rows.
        fitting = _BATCH_CELLS // (len(self.tested) + tree.class_weights.shape[1])
        self.batch_rows = max(
            min(fitting, _MOST_BATCH_ROWS), _LEAST_BATCH_ROWS, int(n_categories.max())
        )

    def score_matrix(self, matrix: NDArray[Any], places: Places) -> Scores:
        """In place. `places` are its columns for the tested features."""
        if not places:
            return self.score_arrays([], len(matrix))
        return self._score(matrix_rows(matrix, places), False)

    def score_arrays(self, arrays: list[Floats], n_rows: int, trace: bool = False) -> Scores:
        if not arrays:
            return self._settled(np.zeros(n_rows, np.intp))
        self._rows_without_numba -= n_rows
        if "numba" not in sys.modules and self._rows_without_numba >= 0:
            nodes = _walk(self._hops, np.array(arrays))
            if (nodes >= 0).all():
                return self._settled(nodes)
        arrays = list(map(np.ascontiguousarray, arrays))
        return self._score(array_rows(arrays, n_rows), trace)

    def _settled(self, nodes: Ints) -> Scores:
        return Scores(nodes, _NO_ROWS, self._no_blends, _NO_PARTS)

    def _score(self, rows: Rows, trace: bool) -> Scores:
        nodes, predict = np.empty(rows.n_rows, np.intp), kernels.predict
        if not predict.descend(self._hops[:], rows[:], np.empty(3 * BLOCK_ROWS, np.intp), nodes):
            return self._settled(nodes)
        return follow_paths(self._paths, rows, nodes, trace)

    def nodes(self, scores: Scores, out: Ints | None = None) -> Ints:
        return scores.nodes if out is None else np.positive(scores.nodes, out=out)

    def labels(self, scores: Scores, out: Ints | None = None) -> Ints:
        labels = self._tree.label.take(scores.nodes, 0, out, UNCHECKED)
        labels[scores.blended_rows] = choose_classes(scores.blends, self._tree.costs, TIE)
        return labels

    def probabilities(self, scores: Scores, out: Floats | None = None) -> Floats:
        probabilities = self._tree.probabilities.take(scores.nodes, 0, out, UNCHECKED)
        if len(scores.blends):
            probabilities[scores.blended_rows] = scores.blends
        return probabilities

    def log_probabilities(self, scores: Scores, out: Floats | None = None) -> Floats:
        probabilities = self.probabilities(scores, out)
        with np.errstate(divide="ignore"):
            return np.log(probabilities, out=probabilities)
