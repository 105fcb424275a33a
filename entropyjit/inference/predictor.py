"""Score batches of a table's columns with a model of one or more trees."""

import copy
import threading
import weakref
from collections import Counter
from collections.abc import Iterable
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from entropyjit.data import encoding
from entropyjit.data.cut_lookup import Cutter, needs_integers
from entropyjit.data.feature import Kind
from entropyjit.data.float_widths import float_bits, limits_at_width
from entropyjit.data.values import Column, has_marked_values, value_type
from entropyjit.inference.addressing import Locator, Places
from entropyjit.inference.categories import CategoryEncoder
from entropyjit.inference.records import Encoder, RecordEncoder
from entropyjit.inference.traversal import Scores, Traversal, no_scores
from entropyjit.kernels.arrays import Floats, Ints, groups_of
from entropyjit.kernels.predict.transitions import FIRST_CATEGORY, NEW_CATEGORY, NULL_CATEGORY, TIE
from entropyjit.model.costs import choose_classes
from entropyjit.model.ensemble import EnsembleModel
from entropyjit.model.outcomes import ClassifierModel
from entropyjit.model.rule_set import RuleModel
from entropyjit.model.tree import TreeModel

_BATCH_ELEMENTS = 1 << 21
# An ensemble's batches are up to this many times smaller, so that Ctrl-C does not wait.
_MOST_SLOWDOWN = 4
_LEAST_BATCH_ROWS, _MOST_BATCH_ROWS = 1 << 12, 1 << 17
# In its default mode, `take` would fill a copy of its `out` first.
_UNCHECKED: Final = "clip"
# Threads that score one table must not each lay out a copy of a large forest.
_LAYING_OUT = threading.Lock()


def _by_cuts(cutter: Cutter, first: float, null: float) -> Encoder:
    numbers = np.append(np.arange(cutter.null_count) + first, null).astype(np.float64)
    return lambda column: numbers.take(cutter.counts(column))


def _encoders(model: ClassifierModel) -> tuple[dict[str, Encoder], Floats]:
    """Make an encoder for each tested feature but plain numbers, and thresholds to match."""
    thresholds = np.concatenate([tree.threshold for tree in model.members])
    exact = np.concatenate([tree.exact_threshold for tree in model.members])
    encoders: dict[str, Encoder] = {}
    tests = groups_of(np.concatenate([tree.feature for tree in model.members]))
    for index in model.tested_features:
        feature, own = model.features[index], tests[index]
        if feature.kind is Kind.BINNED:
            cutter = Cutter(feature, feature.cuts)
            encoders[feature.name] = _by_cuts(cutter, FIRST_CATEGORY, NULL_CATEGORY)
        elif feature.categories is not None:
            encoders[feature.name] = CategoryEncoder(feature)
        elif needs_integers(feature, thresholds[own]):
            # Values and thresholds are both replaced by their rank among the thresholds.
            cuts = list(map(feature.exact_cut, thresholds[own], exact[own]))
            ranks = {cut: rank for rank, cut in enumerate(sorted(set(cuts)))}
            thresholds[own] = [ranks[cut] for cut in cuts]
            encoders[feature.name] = _by_cuts(Cutter(feature, list(ranks)), 0, np.nan)
    return encoders, thresholds


def widths_of(columns: Iterable[Column]) -> tuple[int, ...]:
    return tuple(float_bits(value_type(own)) for own in columns)


def _scorer(model: ClassifierModel, thresholds: Floats) -> Any:
    """Lay a model out. Only a single tree may do without Numba, so the others import it here."""
    if isinstance(model, TreeModel):
        return Traversal(model.tree, model.features, thresholds, model.tested_features)
    if isinstance(model, EnsembleModel):
        from entropyjit.inference.ensemble_traversal import EnsembleTraversal

        return EnsembleTraversal(model, thresholds)
    from entropyjit.inference.rule_matching import Matcher

    assert isinstance(model, RuleModel)
    return Matcher(model.rules, model.features, thresholds, model.tested_features)


class Predictor:
    """Encodes the tested columns once, and sends them down each of a model's trees.

    The methods that take scores turn them into rows of a result, in `out` if that is given.
    """

    def __init__(self, model: ClassifierModel) -> None:
        tested, self._first = model.tested_features, model.members[0]
        # A predictor that held the model itself would keep both in the cache for ever.
        self._model = copy.copy(model)
        self.locate = Locator(model.features, tested, model.schema.named)
        self.features = [model.features[index] for index in tested]
        self._encoders, self._thresholds = _encoders(model)
        self.takes_matrix = not self._encoders and not any(map(has_marked_values, self.features))
        self._by_widths: dict[tuple[int, ...], Any] = {}
        self._records: RecordEncoder | None = None
        self.n_members = len(model.members)
        self._classes = model.classes.to_numpy(zero_copy_only=False)
        self._node_classes = self._classes.take(self._first.label)
        # Each batch looks its categories up afresh, which must not outweigh its rows.
        fitting = min(_BATCH_ELEMENTS // (len(tested) + len(model.classes)), _MOST_BATCH_ROWS)
        fitting //= min(len(model.members), _MOST_SLOWDOWN)
        self.batch_rows = max(
            fitting, _LEAST_BATCH_ROWS, *(f.n_categories or 0 for f in self.features)
        )

    def _scorer_for(self, widths: tuple[int, ...]) -> Any:
        """Return the model, laid out for columns whose floats have these widths in bits."""
        if widths not in self._by_widths:
            with _LAYING_OUT:
                if widths not in self._by_widths:
                    self._by_widths[widths] = _scorer(self._model, self.thresholds_at(widths))
        return self._by_widths[widths]

    def thresholds_at(self, widths: tuple[int, ...]) -> Floats:
        """Return the thresholds of all the model's tests, for encoded columns of these widths."""
        thresholds, model = self._thresholds.copy(), self._model
        tested = np.concatenate([member.feature for member in model.members])
        for index, feature, given in zip(model.tested_features, self.features, widths, strict=True):
            if feature.name not in self._encoders and given != float_bits(feature.type):
                own = tested == index
                thresholds[own] = limits_at_width(thresholds[own], float_bits(feature.type), given)
        return thresholds

    def score_matrix(self, matrix: NDArray[Any], places: Places) -> Scores:
        """Score a matrix in place. `places` are its columns for `features`."""
        return self._scorer_for((8 * matrix.itemsize,) * len(places)).score_matrix(matrix, places)

    def score_records(self, data: Any) -> Scores | None:
        """Score a few rows that are given as Python's own dicts and lists, if they are plain."""
        if type(data) not in (dict, list) or not self._model.schema.named:
            return None
        self._records = self._records or RecordEncoder(self.features, self._encoders)
        matrix = self._records(data)
        return (
            None if matrix is None else self.score_matrix(matrix, tuple(range(len(self.features))))
        )

    def score_columns(self, columns: list[Column], n_rows: int, trace: bool = False) -> Scores:
        """Score the columns of `features`. `trace` also records what explanations need."""
        arrays = [
            encode(column)
            if (encode := self._encoders.get(f.name))
            else encoding.plain_numbers(column, f)
            for f, column in zip(self.features, columns, strict=True)
        ]
        arrays = list(map(np.ascontiguousarray, arrays))
        scorer = self._scorer_for(widths_of(columns))
        scores = scorer.score_arrays(arrays, n_rows, trace)
        new_values = {
            feature.name: int(np.count_nonzero(array == NEW_CATEGORY))
            for feature, array in zip(self.features, arrays, strict=True)
            if feature.categories is not None
        }
        return scores._replace(
            new_values=+Counter(new_values),
            encoded=arrays if trace else (),
            columns=columns if trace else (),
        )

    def no_scores(self) -> Scores:
        """Make the scores of an empty batch."""
        empty = [np.empty(0)] * len(self.features)
        return no_scores(len(self._classes))._replace(encoded=empty, columns=empty)

    def nodes(self, scores: Scores, out: Ints | None = None) -> Ints:
        return scores.nodes if out is None else np.positive(scores.nodes, out=out)

    def labels(self, scores: Scores, out: Ints | None = None) -> Ints:
        labels = self._first.label.take(scores.nodes, 0, out, _UNCHECKED)
        labels[scores.blended_rows] = choose_classes(scores.blends, self._first.costs, TIE)
        return labels

    def predictions(self, scores: Scores, out: NDArray[Any] | None = None) -> NDArray[Any]:
        if len(scores.blends):
            return self._classes.take(self.labels(scores), 0, out, _UNCHECKED)
        return self._node_classes.take(scores.nodes, 0, out, _UNCHECKED)

    def probabilities(self, scores: Scores, out: Floats | None = None) -> Floats:
        probabilities = self._first.probabilities.take(scores.nodes, 0, out, _UNCHECKED)
        if len(scores.blends):
            probabilities[scores.blended_rows] = scores.blends
        return probabilities

    def log_probabilities(self, scores: Scores, out: Floats | None = None) -> Floats:
        probabilities = self.probabilities(scores, out)
        with np.errstate(divide="ignore"):
            return np.log(probabilities, out=probabilities)


_PREDICTORS: weakref.WeakKeyDictionary[ClassifierModel, Predictor] = weakref.WeakKeyDictionary()


def predictor_of(model: ClassifierModel) -> Predictor:
    """Return a model's predictor, cached outside the model so as never to be pickled or saved."""
    return _PREDICTORS.get(model) or _PREDICTORS.setdefault(model, Predictor(model))
