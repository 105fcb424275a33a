"""Score batches of rows with a tree."""

import weakref
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from entropyjit.data import encoding
from entropyjit.data.cutting import Cutter, needs_integers
from entropyjit.data.feature import Feature, Kind
from entropyjit.data.table import Table
from entropyjit.data.values import Column
from entropyjit.kernels import predict
from entropyjit.kernels.arrays import Floats, Ints, groups_of
from entropyjit.kernels.predict import (
    FIRST_CATEGORY,
    FLOAT_BYTES,
    NEW_CATEGORY,
    NULL_CATEGORY,
    Rows,
)
from entropyjit.model.tree import TreeModel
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
    new_values: Counter[str]  # per column, the rows whose category the model has never seen


def _categories(column: Column, feature: Feature) -> Floats:
    positions, is_null, indices = encoding.category_positions(column, feature)
    numbers = np.where(positions < 0, NEW_CATEGORY, positions + float(FIRST_CATEGORY))
    numbers[is_null] = NULL_CATEGORY
    return numbers.take(indices)


def _counted(cutter: Cutter, numbers: Floats, column: Column) -> Floats:
    return numbers.take(cutter.counts(column))


def _rows(addresses: Ints, stride: int, count: int, streams: Ints) -> Rows:
    """`streams` are the starts of the runs of memory that hold the columns."""
    if count <= predict.BLOCK_ROWS or not 0 < len(streams) * stride <= _MOST_BYTES_AHEAD:
        return Rows(addresses, stride, count, addresses[:0])
    lines = np.add.outer(streams, np.arange(0, predict.BLOCK_ROWS * stride, _CACHE_LINE))
    return Rows(addresses, stride, count, lines.ravel())


class Predictor:
    def __init__(self, model: TreeModel) -> None:
        tree = self._tree = model.tree
        self._features, self._named = model.features, model.named
        self._tested = np.unique(tree.feature[tree.feature >= 0]).tolist()
        self.features = [model.features[index] for index in self._tested]

        thresholds = tree.threshold.copy()
        self._encoders: list[Callable[[Column], Floats]] = []
        self._all_plain = True
        tests = groups_of(tree.feature)
        for index, feature in zip(self._tested, self.features, strict=True):
            encoder: Callable[[Column], Floats] = partial(encoding.plain_numbers, feature=feature)
            nodes = tests[index]
            if feature.kind is Kind.BINNED:
                numbers = np.append(
                    np.arange(len(feature.cuts) + 1.0) + FIRST_CATEGORY, NULL_CATEGORY
                )
                encoder, self._all_plain = (
                    partial(_counted, Cutter(feature, feature.cuts), numbers),
                    False,
                )
            elif feature.categories is not None:
                encoder, self._all_plain = partial(_categories, feature=feature), False
            elif needs_integers(feature, thresholds[nodes]):
                # Values and thresholds are both replaced by their rank among the thresholds.
                cuts = [model.exact_threshold(node) for node in nodes.tolist()]
                ranks = {cut: rank for rank, cut in enumerate(sorted(set(cuts)))}
                thresholds[nodes] = [ranks[cut] for cut in cuts]
                numbers = np.append(np.arange(len(ranks) + 1.0), np.nan)
                encoder, self._all_plain = (
                    partial(_counted, Cutter(feature, list(ranks)), numbers),
                    False,
                )
            self._encoders.append(encoder)

        sizes = [-1 if f.n_categories is None else f.n_categories for f in model.features]
        n_categories = np.array([*sizes, -1])[tree.feature]
        columns = np.where(tree.feature < 0, -1, np.searchsorted(self._tested, tree.feature))
        self._paths = lay_out_paths(tree, columns, thresholds, n_categories)
        self._hops = lay_out_hops(tree, self._paths, n_categories)
        # Each batch looks its categories up afresh, which must not outweigh its rows.
        fitting = _BATCH_CELLS // (len(self._tested) + len(model.classes))
        self.batch_rows = max(int(np.clip(fitting, *_BATCH_ROWS)), *sizes)

    def locate(self, table: Table) -> list[int]:
        """The table's column for each of `features`."""
        return encoding.locate(self._features, self._tested, self._named, table)

    def reads_in_place(self, table: Table) -> bool:
        return table.matrix is not None and self._all_plain

    def score_matrix(self, matrix: NDArray[Any], places: list[int]) -> Scores:
        """For tables that it `reads_in_place`."""
        if matrix.dtype != np.float64 and 4 * len(places) < matrix.shape[1]:
            matrix, places = matrix[:, places], list(range(len(places)))
        matrix = np.asarray(matrix, np.float64)
        start, (stride, spacing) = matrix.ctypes.data, matrix.strides
        addresses = start + np.array(places, np.int64) * spacing
        streams = addresses if stride == matrix.itemsize else np.array([start])
        return self._score(_rows(addresses, stride, len(matrix), streams), Counter())

    def score_columns(self, columns: list[Column], n_rows: int) -> Scores:
        """`columns` hold `features`."""
        arrays = [
            np.ascontiguousarray(encode(c))
            for encode, c in zip(self._encoders, columns, strict=True)
        ]
        new_values: Counter[str] = Counter()
        for feature, array in zip(self.features, arrays, strict=True):
            if feature.categories is not None:
                new_values[feature.name] = int(np.count_nonzero(array == NEW_CATEGORY))
        addresses = np.array([array.ctypes.data for array in arrays], np.int64)
        return self._score(_rows(addresses, FLOAT_BYTES, n_rows, addresses), new_values)

    def no_scores(self) -> Scores:
        """Those of an empty batch."""
        nowhere = np.empty(0, np.int64)
        return self._score(Rows(nowhere, FLOAT_BYTES, 0, nowhere), Counter())

    def _score(self, rows: Rows, new_values: Counter[str]) -> Scores:
        """The caller keeps the memory behind `rows` alive."""
        nodes, unsettled = np.zeros(rows.n_rows, np.intp), np.empty(0, np.int64)
        active = np.empty((3, predict.BLOCK_ROWS), np.int64)
        if self._tested and predict.descend(self._hops, rows, active, nodes):
            unsettled = np.flatnonzero(nodes < 0)
        blends = np.zeros((len(unsettled), self._tree.class_weights.shape[1]))
        if len(unsettled):
            stack = np.empty(self._tree.node_count, predict.PATH)
            predict.follow_all_paths(self._paths, rows, unsettled, stack, nodes, blends)
        return Scores(nodes, unsettled, blends, new_values)

    def labels(self, scores: Scores) -> Ints:
        labels = self._tree.label.take(scores.nodes)
        labels[scores.blended_rows] = scores.blends.argmax(axis=1)
        return labels

    def probabilities(self, scores: Scores) -> Floats:
        probabilities = self._tree.probabilities.take(scores.nodes, axis=0)
        probabilities[scores.blended_rows] = scores.blends
        return probabilities


_PREDICTORS: weakref.WeakKeyDictionary[TreeModel, Predictor] = weakref.WeakKeyDictionary()


def predictor_of(model: TreeModel) -> Predictor:
    """Laid out once, and kept apart from the model so that it is never pickled or saved."""
    if model not in _PREDICTORS:
        _PREDICTORS[model] = Predictor(model)
    return _PREDICTORS[model]
