"""Run the prediction kernels on columns that are already in a tree's terms."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from entropyjit.data.feature import Feature
from entropyjit.kernels import predict
from entropyjit.kernels.arrays import Floats, Ints, Records
from entropyjit.kernels.predict import FLOAT_BYTES, Rows
from entropyjit.model.tree import Tree
from entropyjit.scoring.layout import lay_out_hops, lay_out_paths

_BATCH_CELLS = 1 << 21
_BATCH_ROWS = (1 << 12, 1 << 17)
# Reading ahead pays only while a row's path reads much of what is fetched.
_MOST_BYTES_AHEAD = 512
_CACHE_LINE = 64
_NO_PARTS = np.empty(0, predict.PART)


@dataclass(frozen=True)
class Scores:
    """Where a batch's rows ended. Those that took several paths have probabilities of their own."""

    nodes: Ints
    blended_rows: Ints
    blends: Floats
    # If traced: where the parts of the blended rows ended, and for each row a bit per tested null.
    parts: Records
    nulls: NDArray[np.uint8] | None = None
    # Per column, the rows whose category the model has never seen.
    new_values: Counter[str] = field(default_factory=Counter)

    def all_parts(self) -> Records:
        """Of every row, in order."""
        counts = np.maximum(np.bincount(self.parts["row"], minlength=len(self.nodes)), 1)
        parts = np.empty(counts.sum(), predict.PART)
        parts["row"], parts["weight"] = np.repeat(np.arange(len(counts)), counts), 1.0
        parts["node"] = np.repeat(self.nodes, counts)
        is_blended = np.zeros(len(counts), np.bool_)
        is_blended[self.blended_rows] = True
        parts[np.repeat(is_blended, counts)] = self.parts
        return parts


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

    def score_arrays(self, arrays: list[Floats], n_rows: int, trace: bool = False) -> Scores:
        arrays = [np.ascontiguousarray(array) for array in arrays]
        addresses = np.array([array.ctypes.data for array in arrays], np.int64)
        return self._score(_rows(addresses, FLOAT_BYTES, n_rows, addresses), trace)

    def _score(self, rows: Rows, trace: bool = False) -> Scores:
        """The caller keeps the memory behind `rows` alive."""
        nodes, unsettled = np.zeros(rows.n_rows, np.intp), np.empty(0, np.int64)
        active = np.empty((3, predict.BLOCK_ROWS), np.int64)
        if self.tested and predict.descend(self._hops, rows, active, nodes):
            unsettled = np.flatnonzero(nodes < 0)
        blends = np.zeros((len(unsettled), self._tree.class_weights.shape[1]))
        if len(unsettled) == 0:
            return Scores(nodes, unsettled, blends, _NO_PARTS)
        starts, stack = nodes[unsettled], np.empty(self._tree.node_count, predict.PART)
        blending = predict.Blending(unsettled, blends, stack, _NO_PARTS)
        n_paths = predict.follow_all_paths(self._paths, rows, blending, nodes)
        if trace:  # Again, now that it is known how much room the paths need.
            nodes[unsettled], blends[:] = starts, 0.0
            blending = blending._replace(parts=np.empty(n_paths, predict.PART))
            predict.follow_all_paths(self._paths, rows, blending, nodes)
        return Scores(nodes, unsettled, blends, blending.parts)

    def labels(self, scores: Scores) -> Ints:
        labels = self._tree.label.take(scores.nodes)
        labels[scores.blended_rows] = scores.blends.argmax(axis=1)
        return labels

    def probability_of(self, scores: Scores, labels: Ints) -> Floats:
        """Of one class for each row."""
        given, rows = self._tree.probabilities[scores.nodes, labels], scores.blended_rows
        given[rows] = scores.blends[np.arange(len(rows)), labels[rows]]
        return given

    def probabilities(self, scores: Scores) -> Floats:
        probabilities = self._tree.probabilities.take(scores.nodes, axis=0)
        probabilities[scores.blended_rows] = scores.blends
        return probabilities
