"""Exact, fast entropy decision trees."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from entropyjit.data.sources import source as source
    from entropyjit.errors import InputError as InputError
    from entropyjit.errors import ModelFileError as ModelFileError
    from entropyjit.estimators.classifiers import C45Classifier as C45Classifier
    from entropyjit.estimators.classifiers import EntropyTreeClassifier as EntropyTreeClassifier
    from entropyjit.estimators.loading import load as load
    from entropyjit.scoring.files import predict_file as predict_file
    from entropyjit.views.text import export_text as export_text

__version__ = "0.1.0"

# Names load on first use, so that scoring never imports scikit-learn, nor `--help` Numba.
_MODULES = {
    "C45Classifier": "estimators.classifiers",
    "EntropyTreeClassifier": "estimators.classifiers",
    "InputError": "errors",
    "ModelFileError": "errors",
    "export_text": "views.text",
    "load": "estimators.loading",
    "predict_file": "scoring.files",
    "source": "data.sources",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
