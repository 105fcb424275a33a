"""Score batches of any table's columns with a tree."""

import weakref
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from entropyjit.data import encoding
from entropyjit.data.cutting import Cutter, needs_integers
from entropyjit.data.feature import Feature, Kind
from entropyjit.data.values import Column
from entropyjit.kernels.arrays import Floats, groups_of
from entropyjit.kernels.hops import FIRST_CATEGORY, NEW_CATEGORY, NULL_CATEGORY
from entropyjit.model.tree import TreeModel
from entropyjit.scoring.addressing import Locator
from entropyjit.scoring.descent import UNCHECKED, Descent, Scores

Encoder = Callable[[Column], Floats]


def _categories(feature: Feature, column: Column) -> Floats:
    positions, is_null, indices = encoding.category_positions(column, feature)
    other = FIRST_CATEGORY + feature.pool if feature.pooled else NEW_CATEGORY
    numbers = np.where(positions < 0, other, positions + float(FIRST_CATEGORY))
    numbers[is_null] = NULL_CATEGORY
    return numbers.take(indices)


def _by_cuts(cutter: Cutter, first: float, null: float) -> Encoder:
    numbers = np.append(np.arange(cutter.null_count) + first, null).astype(np.float64)
    return lambda column: numbers.take(cutter.counts(column))


class Predictor(Descent):
    def __init__(self, model: TreeModel) -> None:
        self.locate = Locator(model.features, model.tree.tested_features, model.named)
        self._classes = model.classes.to_numpy(zero_copy_only=False)
        self._node_classes = self._classes.take(model.tree.label)
        self.features = [model.features[index] for index in model.tree.tested_features]
        thresholds, tests = model.tree.threshold.copy(), groups_of(model.tree.feature)
        self._encoders: dict[str, Encoder] = {}  # for all but plain numbers
        for index, feature in zip(model.tree.tested_features, self.features, strict=True):
            if feature.kind is Kind.BINNED:
                cutter = Cutter(feature, feature.cuts)
                self._encoders[feature.name] = _by_cuts(cutter, FIRST_CATEGORY, NULL_CATEGORY)
            elif feature.categories is not None:
                self._encoders[feature.name] = partial(_categories, feature)
            elif needs_integers(feature, thresholds[tests[index]]):
                # Values and thresholds are both replaced by their rank among the thresholds.
                cuts = [model.exact_threshold(node) for node in tests[index].tolist()]
                ranks = {cut: rank for rank, cut in enumerate(sorted(set(cuts)))}
                thresholds[tests[index]] = [ranks[cut] for cut in cuts]
                self._encoders[feature.name] = _by_cuts(Cutter(feature, list(ranks)), 0, np.nan)
        super().__init__(model.tree, model.features, thresholds)
        self.takes_matrix = not self._encoders

    def score_columns(self, columns: list[Column], n_rows: int, trace: bool = False) -> Scores:
        """`columns` hold `features`."""
        arrays = [
            encode(column)
            if (encode := self._encoders.get(f.name))
            else encoding.plain_numbers(column, f)
            for f, column in zip(self.features, columns, strict=True)
        ]
        scores = self.score_arrays(arrays, n_rows, trace)
        new_values = {
            feature.name: int(np.count_nonzero(array == NEW_CATEGORY))
            for feature, array in zip(self.features, arrays, strict=True)
            if feature.categories is not None
        }
        scores = scores._replace(new_values=+Counter(new_values))
        if not trace:
            return scores
        nulls = np.zeros((n_rows, len(arrays) // 8 + 1), np.uint8, "F")
        for bit, (feature, array) in enumerate(zip(self.features, arrays, strict=True)):
            is_null = np.isnan(array) if feature.n_categories is None else array == NULL_CATEGORY
            nulls[:, bit // 8] |= is_null.view(np.uint8) << bit % 8
        return scores._replace(nulls=nulls)

    def predictions(self, scores: Scores, out: NDArray[Any] | None = None) -> NDArray[Any]:
        if len(scores.blends):
            return self._classes.take(self.labels(scores), 0, out, UNCHECKED)
        return self._node_classes.take(scores.nodes, 0, out, UNCHECKED)

    def no_scores(self) -> Scores:
        """Those of an empty batch."""
        return self.score_arrays([], 0)._replace(nulls=np.zeros((0, 1), np.uint8))


_PREDICTORS: weakref.WeakKeyDictionary[TreeModel, Predictor] = weakref.WeakKeyDictionary()


def predictor_of(model: TreeModel) -> Predictor:
    """Laid out once, and kept apart from the model so that it is never pickled or saved."""
    return _PREDICTORS.get(model) or _PREDICTORS.setdefault(model, Predictor(model))
