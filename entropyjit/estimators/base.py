"""What the tree classifiers share, which is everything but their settings."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import column_or_1d

from entropyjit.data.encoding import labels_like
from entropyjit.data.reading import load_table
from entropyjit.data.training import read_training_set
from entropyjit.estimators.parameters import to_json
from entropyjit.files import StrPath
from entropyjit.kernels.arrays import Floats, Ints
from entropyjit.learn.tree import Settings, learn_tree
from entropyjit.model.file import SavedModel, write_model
from entropyjit.model.tree import Tree, TreeModel
from entropyjit.scoring.predictor import predictor_of
from entropyjit.scoring.tables import score_input
from entropyjit.workers import Workers


class TreeClassifier(ClassifierMixin, BaseEstimator, ABC):
    """`X` is an Arrow table or stream, a data frame, a 2-D array, a path or a `source`."""

    class_weight: Mapping[Any, float] | str | None
    categorical: Any
    n_jobs: int | None

    @abstractmethod
    def _settings(self) -> Settings:
        """Also checks the parameters."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree. `y` holds the labels, or names the column of `X` that does."""
        settings = self._settings()
        if len(getattr(y, "shape", ())) == 2:
            y = column_or_1d(y, warn=True)
        table = load_table(X, y if isinstance(y, str) else None, self.n_jobs)
        with Workers(self.n_jobs, table.n_rows * len(table.names)) as workers:
            data = read_training_set(
                table,
                y,
                workers,
                sample_weight=sample_weight,
                class_weight=self.class_weight,
                categorical=self.categorical,
            )
            return self._adopt(learn_tree(data, settings, workers))

    def _adopt(self, model: TreeModel) -> Self:
        self.model_ = model
        self.classes_ = np.array(model.classes.to_numpy(zero_copy_only=False))
        self.n_features_in_ = len(model.features)
        self.__dict__.pop("feature_names_in_", None)
        if model.named:
            self.feature_names_in_ = np.array([feature.name for feature in model.features], object)
        return self

    def _fitted(self) -> TreeModel:
        if not hasattr(self, "model_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.model_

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
        """The accuracy. `y` holds the labels, or names the column of `X` that does."""
        if not isinstance(y, str):
            return float(accuracy_score(y, self.predict(X), sample_weight=sample_weight))
        model, table = self._fitted(), load_table(X, y, self.n_jobs)
        predictor = predictor_of(model)
        truth, labelled = labels_like(table, y, model.classes)
        correct = score_input(predictor, table, predictor.labels, self.n_jobs) == truth
        weights = labelled if sample_weight is None else labelled * np.asarray(sample_weight)
        return float(np.average(correct, weights=weights))

    def save(self, path: StrPath) -> None:
        """Write the model to one data-only file, atomically. `load` reads it."""
        parameters = {name: to_json(value) for name, value in self.get_params().items()}
        write_model(SavedModel(self._fitted(), type(self).__name__, parameters), path)
