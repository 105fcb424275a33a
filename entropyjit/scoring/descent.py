"""Run the prediction kernels on columns that are already in a tree's terms."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from entropyjit.data.feature import Feature
from entropyjit.kernels import predict
from entropyjit.kernels.arrays import Floats, Ints
from entropyjit.kernels.predict import FLOAT_BYTES, Rows
from entropyjit.model.tree import Tree
from entropyjit.scoring.layout import lay_out_hops, lay_out_paths

_BATCH_CELLS = 1 << 21
_BATCH_ROWS = (1 << 12, 1 << 17)
# Reading ahead pays only while a row's path reads much of what is fetched.
_MOST_BYTES_AHEAD = 512
_CACHE_LINE = 64


@dataclass(frozen=True)
class Scores:
    """Where a batch's rows ended. Those that took several paths have probabilities of their own."""

    nodes: Ints
    blended_rows: Ints
    blends: Floats
    # Per column, the rows whose category the model has never seen.
    new_values: Counter[str] = field(default_factory=Counter)


def _rows(addresses: Ints, stride: int, count: int, streams: Ints) -> Rows:
    """`streams` are the starts of the runs of memory that hold the columns."""
    if count <= predict.BLOCK_ROWS or not 0 < len(streams) * stride <= _MOST_BYTES_AHEAD:
        return Rows(addresses, stride, count, addresses[:0])
    lines = np.add.outer(streams, np.arange(0, predict.BLOCK_ROWS * stride, _CACHE_LINE))
    return Rows(addresses, stride, count, lines.ravel())


class Descent:
    """Takes the `tested` features' columns, as `kernels.predict` describes them."""

    def __init__(self, tree: Tree, features: Sequence[Feature], thresholds: Floats) -> None:
        self._tree, self.tested = tree, tree.tested_features
        sizes = [-1 if f.n_categories is None else f.n_categories for f in features]
        n_categories = np.array([*sizes, -1])[tree.feature]
        columns = np.where(tree.feature < 0, -1, np.searchsorted(self.tested, tree.feature))
        self._paths = lay_out_paths(tree, columns, thresholds, n_categories)
        self._hops = lay_out_hops(tree, self._paths, n_categories)
        # Each batch looks its categories up afresh, which must not outweigh its rows.
        fitting = _BATCH_CELLS // (len(self.tested) + tree.class_weights.shape[1])
        self.batch_rows = max(int(np.clip(fitting, *_BATCH_ROWS)), *sizes)

    def score_matrix(self, matrix: NDArray[Any], places: list[int]) -> Scores:
        """In place, if it holds float64. `places` are its columns for the tested features."""
        if matrix.dtype != np.float64 and 4 * len(places) < matrix.shape[1]:
            matrix, places = matrix[:, places], list(range(len(places)))
        matrix = np.asarray(matrix, np.float64)
        start, (stride, spacing) = matrix.ctypes.data, matrix.strides
        addresses = start + np.array(places, np.int64) * spacing
        streams = addresses if stride == FLOAT_BYTES else np.array([start])
        return self._score(_rows(addresses, stride, len(matrix), streams))

    def score_arrays(self, arrays: list[Floats], n_rows: int) -> Scores:
        arrays = [np.ascontiguousarray(array) for array in arrays]
        addresses = np.array([array.ctypes.data for array in arrays], np.int64)
        return self._score(_rows(addresses, FLOAT_BYTES, n_rows, addresses))

    def no_scores(self) -> Scores:
        """Those of an empty batch."""
        return self.score_arrays([], 0)

    def _score(self, rows: Rows) -> Scores:
        """The caller keeps the memory behind `rows` alive."""
        nodes, unsettled = np.zeros(rows.n_rows, np.intp), np.empty(0, np.int64)
        active = np.empty((3, predict.BLOCK_ROWS), np.int64)
        if self.tested and predict.descend(self._hops, rows, active, nodes):
            unsettled = np.flatnonzero(nodes < 0)
        blends = np.zeros((len(unsettled), self._tree.class_weights.shape[1]))
        if len(unsettled):
            stack = np.empty(self._tree.node_count, predict.PATH)
            predict.follow_all_paths(self._paths, rows, unsettled, stack, nodes, blends)
        return Scores(nodes, unsettled, blends)

    def labels(self, scores: Scores) -> Ints:
        labels = self._tree.label.take(scores.nodes)
        labels[scores.blended_rows] = scores.blends.argmax(axis=1)
        return labels

    def probabilities(self, scores: Scores) -> Floats:
        probabilities = self._tree.probabilities.take(scores.nodes, axis=0)
        probabilities[scores.blended_rows] = scores.blends
        return probabilities
