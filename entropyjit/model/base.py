"""The base class of fitted models, and the lookup of the model inside an estimator."""

from dataclasses import dataclass
from typing import ClassVar, TypeVar

import pyarrow as pa

from entropyjit.data.feature import Feature
from entropyjit.data.schema import Schema
from entropyjit.errors import InputError


@dataclass(frozen=True, eq=False)
class Model:
    described: ClassVar[str] = "a classifier or discretizer"

    schema: Schema

    @property
    def features(self) -> tuple[Feature, ...]:
        return self.schema.features

    @property
    def classes(self) -> pa.Array:
        return self.schema.classes


Wanted = TypeVar("Wanted", bound=Model)


def fitted_model(estimator: object, wanted: type[Wanted]) -> Wanted:
    """Return the model that was given, or an estimator's, after checking its kind."""
    model = getattr(estimator, "model_", estimator)
    if isinstance(model, wanted):
        return model
    if isinstance(model, Model):
        raise InputError(f"This needs {wanted.described}, but the model is {model.described}.")
    if hasattr(estimator, "steps") or hasattr(estimator, "best_estimator_"):
        raise InputError("Give the estimator itself: pipeline[-1], or search.best_estimator_.")
    raise InputError(
        f"Expected {wanted.described} that is fitted, not this {type(estimator).__name__}. "
        "Call fit first."
    )
