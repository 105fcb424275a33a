"""What the tree classifiers share, which is everything but their settings."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import column_or_1d

from entropyjit.data.encoding import labels_like
from entropyjit.data.reading import load_table
from entropyjit.data.training import Reading
from entropyjit.errors import InputError
from entropyjit.estimators.base import Estimator, Learner
from entropyjit.kernels.arrays import Floats, Ints
from entropyjit.learn.binning import FEW_VALUES
from entropyjit.learn.tree import Settings, learn_tree
from entropyjit.model.tree import Tree, TreeModel
from entropyjit.scoring.predictor import predictor_of
from entropyjit.scoring.tables import score_input


class TreeClassifier(ClassifierMixin, Estimator[TreeModel]):
    class_weight: Mapping[Any, float] | str | None
    categorical: Any

    @abstractmethod
    def _settings(self) -> Settings: ...

    def _plan(self, sample_weight: Any) -> tuple[Reading, Learner[TreeModel]]:
        settings = self._settings()
        few_values = FEW_VALUES if settings.all_categories else 0
        reading = Reading(sample_weight, self.class_weight, self.categorical, few_values)
        return reading, lambda data, workers: learn_tree(data, settings, workers)

    @property
    def tree_(self) -> Tree:
        return self._fitted().tree

    @property
    def feature_importances_(self) -> Floats:
        return self.tree_.importances(self.n_features_in_)

    def get_depth(self) -> int:
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        return self.tree_.n_leaves

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's most probable class."""
        predictor = predictor_of(self._fitted())
        return score_input(
            predictor, X, lambda s: self.classes_.take(predictor.labels(s)), self.n_jobs
        )

    def predict_proba(self, X: Any) -> Floats:
        """Each row's probabilities, in the order of `classes_`."""
        predictor = predictor_of(self._fitted())
        return score_input(predictor, X, predictor.probabilities, self.n_jobs)

    def apply(self, X: Any) -> Ints:
        """The node at which each row ends; where nulls divide it, that of its heaviest part."""
        return score_input(predictor_of(self._fitted()), X, lambda s: s.nodes, self.n_jobs)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on the rows that have a label. `y` is as in `fit`."""
        if len(getattr(y, "shape", ())) == 2:
            y = column_or_1d(y)
        model, table = self._fitted(), load_table(X, y, self.n_jobs)
        predictor = predictor_of(model)
        truth, labelled = labels_like(table, y, model.classes)
        correct = score_input(predictor, table, predictor.labels, self.n_jobs) == truth
        weights = labelled if sample_weight is None else labelled * np.asarray(sample_weight)
        if not weights.any():
            raise InputError(
                "No row has both a label and some weight, so there is nothing to score."
            )
        return float(np.average(correct, weights=weights))
