"""Save a model with its parameters, and load it as an estimator again."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

import entropyjit
from entropyjit.errors import ModelFileError
from entropyjit.estimators.parameters import Parameters
from entropyjit.io.locations import StrPath, shown
from entropyjit.model.base import Model
from entropyjit.model.file import SavedModel, read_model, write_model

_ESTIMATORS = [name for name in entropyjit.__all__ if name.endswith(("Classifier", "Discretizer"))]


def _to_json(value: Any) -> Any:
    """Convert a parameter for JSON. Dictionaries become pairs, as their keys need not be text."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    if isinstance(value, Mapping):
        return {"pairs": [[_to_json(key), _to_json(item)] for key, item in value.items()]}
    if isinstance(value, Iterable):
        return [_to_json(item) for item in value]
    return None if isinstance(value, np.random.RandomState) else str(value)


def _from_json(value: Any, is_key: bool = False) -> Any:
    if isinstance(value, list):
        return (tuple if is_key else list)(_from_json(item, is_key) for item in value)
    if not isinstance(value, dict):
        return value
    if "bytes" in value:
        return bytes.fromhex(value["bytes"])
    return {_from_json(key, True): _from_json(item) for key, item in value["pairs"]}


def save_model(parameters: Parameters, model: Model, path: StrPath) -> None:
    """Write a model file. A subclass is saved as the estimator that it extends."""
    own = next(kind for kind in reversed(type(parameters).mro()) if "estimator_name" in vars(kind))
    names = sorted(field.name for field in dataclasses.fields(own))
    values = {name: _to_json(getattr(parameters, name)) for name in names}
    write_model(SavedModel(model, vars(own)["estimator_name"], values), path)


def load(path: StrPath) -> Any:
    """Read a model file. It holds only data, and nothing in it is ever run.

    Args:
        path: A file that `save` or `entropyjit train` wrote, or its URL.

    Returns:
        The fitted estimator, with the parameters that it was saved with.

    Example:
        >>> import entropyjit as ej
        >>> table = {"humidity": list(range(60, 100)), "play": ["yes"] * 20 + ["no"] * 20}
        >>> ej.C45Classifier().fit(table, "play").save("play.model")
        >>> ej.load("play.model").get_n_leaves()
        2
    """
    saved = read_model(path)
    try:
        kind = {name: getattr(entropyjit, name) for name in _ESTIMATORS}[saved.estimator]
        estimator = kind(**{name: _from_json(value) for name, value in saved.parameters.items()})
    except (KeyError, TypeError, ValueError) as error:
        raise ModelFileError(
            f"{shown(path)!r} holds an estimator that this release does not know ({error}). "
            "Upgrade entropyjit."
        ) from error
    return estimator._adopt(saved.model)
