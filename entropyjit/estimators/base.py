"""What all estimators share: reading a table to fit, and keeping and saving the model."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import column_or_1d

from entropyjit.cluster import is_dask
from entropyjit.data.file_table import load_table
from entropyjit.data.training import Reading, TrainingSet, read_training_set
from entropyjit.estimators.parameters import to_json
from entropyjit.locations import StrPath
from entropyjit.model.base import Model
from entropyjit.model.file import SavedModel, write_model
from entropyjit.scaling.budget import USUAL_LIMIT, limit_bytes
from entropyjit.scaling.inputs import Input, has_scheduler, open_input
from entropyjit.workers import Workers

Fitted = TypeVar("Fitted", bound=Model)


@dataclass(frozen=True)
class Plan(Generic[Fitted]):
    """How to read a table, and how to learn from it: held whole, or in parts."""

    reading: Reading
    settings: Any
    learn: Callable[[TrainingSet, Any, Workers], Fitted]
    learn_in_parts: Callable[[Input, Reading, Any], Fitted]


def flattened(y: Any, warn: bool) -> Any:
    """Labels may come as a table of one column."""
    return column_or_1d(y, warn=warn) if not is_dask(y) and len(getattr(y, "shape", ())) == 2 else y


class Estimator(BaseEstimator, ABC, Generic[Fitted]):
    """`X` is an Arrow table or stream, any data frame, a 2-D array, a path or a `source`."""

    n_jobs: int | None
    memory_limit: str | int | None

    @abstractmethod
    def _plan(self, sample_weight: Any) -> Plan[Fitted]:
        """Also checks the parameters, before any data is read."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.required = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """`y` and `sample_weight` hold a value per row, or name the column of `X` that does."""
        plan, y = self._plan(sample_weight), flattened(y, warn=True)
        if self._works_in_parts(X):
            with self._in_parts(X, y, sample_weight) as source:
                return self._adopt(plan.learn_in_parts(source, plan.reading, plan.settings))
        table = load_table(X, y, self.n_jobs)
        with Workers(self.n_jobs, table.n_rows * len(table.names)) as workers:
            data = read_training_set(table, y, plan.reading, workers)
            return self._adopt(plan.learn(data, plan.settings, workers))

    def _works_in_parts(self, X: Any) -> bool:
        return self.memory_limit is not None or has_scheduler(X)

    def _in_parts(self, X: Any, y: Any, sample_weight: Any) -> AbstractContextManager[Input]:
        n_bytes = limit_bytes(USUAL_LIMIT if self.memory_limit is None else self.memory_limit)
        return open_input(X, y, sample_weight, n_bytes, self.n_jobs)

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
