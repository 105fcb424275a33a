"""What all fitters share: reading a table, whole or in parts, and keeping and saving the model."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Self, TypeVar

from entropyjit.data.file_table import load_table
from entropyjit.data.training import Reading, TrainingSet, read_training_set
from entropyjit.fitters.parameters import to_json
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


class Fitter(ABC, Generic[Fitted]):
    estimator_name: ClassVar[str]  # of the class that `load` makes of its file

    n_jobs: int | None
    memory_limit: str | int | None = None

    @abstractmethod
    def _plan(self, sample_weight: Any) -> Plan[Fitted]:
        """Also checks the parameters, before any data is read."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """`X` is an Arrow table or stream, any data frame, a 2-D array, a path or a `source`.

        `y` and `sample_weight` hold a value for each row, or name the column of `X` that does.
        """
        plan = self._plan(sample_weight)
        if self._works_in_parts(X):
            with self._in_parts(X, y, sample_weight) as source:
                model = plan.learn_in_parts(source, plan.reading, plan.settings)
        else:
            table = load_table(X, y, self.n_jobs, to_fit=True)
            with Workers(self.n_jobs, table.n_rows * len(table.names)) as workers:
                data = read_training_set(table, y, plan.reading, workers)
                model = plan.learn(data, plan.settings, workers)
        self._adopt(model)._review(model)
        return self

    def _review(self, model: Fitted) -> None:
        """Warn of a result that the user would not expect."""

    def _works_in_parts(self, X: Any) -> bool:
        return self.memory_limit is not None or has_scheduler(X)

    def _in_parts(self, X: Any, y: Any, sample_weight: Any) -> AbstractContextManager[Input]:
        n_bytes = limit_bytes(USUAL_LIMIT if self.memory_limit is None else self.memory_limit)
        return open_input(X, y, sample_weight, n_bytes, self.n_jobs)

    def _adopt(self, model: Fitted) -> Self:
        self.model_ = model
        return self

    def _fitted(self) -> Fitted:
        return self.model_

    def save(self, path: StrPath) -> None:
        """Write the model to one data-only file, atomically. `load` reads it."""
        names = sorted(inspect.signature(type(self)).parameters)
        parameters = {name: to_json(getattr(self, name)) for name in names}
        write_model(SavedModel(self._fitted(), self.estimator_name, parameters), path)
