"""What all estimators share: reading a table to fit, and keeping and saving the model."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import column_or_1d

from entropyjit.data.reading import load_table
from entropyjit.data.training import Reading, TrainingSet, read_training_set
from entropyjit.estimators.parameters import to_json
from entropyjit.files import StrPath
from entropyjit.model.base import Model
from entropyjit.model.file import SavedModel, write_model
from entropyjit.workers import Workers

Fitted = TypeVar("Fitted", bound=Model)
Learner = Callable[[TrainingSet, Workers], Fitted]


class Estimator(BaseEstimator, ABC, Generic[Fitted]):
    """`X` is an Arrow table or stream, a data frame, a 2-D array, a path or a `source`."""

    n_jobs: int | None

    @abstractmethod
    def _plan(self, sample_weight: Any) -> tuple[Reading, Learner[Fitted]]:
        """Also checks the parameters, before any data is read."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.required = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """`y` holds the labels, or names the column of `X` that does."""
        reading, learn = self._plan(sample_weight)
        if len(getattr(y, "shape", ())) == 2:
            y = column_or_1d(y, warn=True)
        table = load_table(X, y, self.n_jobs)
        with Workers(self.n_jobs, table.n_rows * len(table.names)) as workers:
            return self._adopt(learn(read_training_set(table, y, reading, workers), workers))

    def _adopt(self, model: Fitted) -> Self:
        self.model_ = model
        self.classes_ = np.array(model.classes.to_numpy(zero_copy_only=False))
        self.n_features_in_ = len(model.features)
        self.__dict__.pop("feature_names_in_", None)
        if model.named:
            self.feature_names_in_ = np.array([feature.name for feature in model.features], object)
        return self

    def _fitted(self) -> Fitted:
        if not hasattr(self, "model_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.model_

    def save(self, path: StrPath) -> None:
        """Write the model to one data-only file, atomically. `load` reads it."""
        parameters = {name: to_json(value) for name, value in self.get_params().items()}
        write_model(SavedModel(self._fitted(), type(self).__name__, parameters), path)
