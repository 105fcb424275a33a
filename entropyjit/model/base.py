"""What every model knows about the table that it learned from."""

from dataclasses import dataclass
from typing import ClassVar, TypeVar

import pyarrow as pa

from entropyjit.data.feature import Feature
from entropyjit.errors import InputError


@dataclass(frozen=True, eq=False)
class Model:
    described: ClassVar[str] = "a classifier or discretizer"

    features: tuple[Feature, ...]
    classes: pa.Array
    target: str | None  # its name, if it was a column
    named: bool  # whether the features' names came with the data


Wanted = TypeVar("Wanted", bound=Model)


def fitted_model(estimator: object, wanted: type[Wanted]) -> Wanted:
    """The model inside an estimator, or a model as it is."""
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
