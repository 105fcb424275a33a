"""A saved model as an estimator again."""

from typing import Any

from entropyjit.errors import ModelFileError
from entropyjit.estimators.classifiers import C45Classifier, EntropyTreeClassifier, ID3Classifier
from entropyjit.estimators.discretizer import MDLPDiscretizer
from entropyjit.fitters.parameters import from_json
from entropyjit.locations import StrPath, shown
from entropyjit.model.file import read_model

_ESTIMATORS: dict[str, Any] = {
    cls.__name__: cls
    for cls in (C45Classifier, EntropyTreeClassifier, ID3Classifier, MDLPDiscretizer)
}


def load(path: StrPath) -> Any:
    """Read a file that `save` or `entropyjit train` wrote. Nothing in it is ever run."""
    saved = read_model(path)
    try:
        parameters = {name: from_json(value) for name, value in saved.parameters.items()}
        estimator = _ESTIMATORS[saved.estimator](**parameters)
    except (KeyError, TypeError, ValueError) as error:
        raise ModelFileError(
            f"{shown(path)!r} holds an estimator that this release does not know ({error}). "
            "Upgrade entropyjit."
        ) from error
    return estimator._adopt(saved.model)
