"""Exact, fast entropy decision trees and minimal-entropy discretization."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from entropyjit.data.sources import source as source
    from entropyjit.errors import InputError as InputError
    from entropyjit.errors import ModelFileError as ModelFileError
    from entropyjit.errors import SingleLeafWarning as SingleLeafWarning
    from entropyjit.errors import TooLargeError as TooLargeError
    from entropyjit.estimators.classifiers import C45Classifier as C45Classifier
    from entropyjit.estimators.classifiers import EntropyTreeClassifier as EntropyTreeClassifier
    from entropyjit.estimators.classifiers import ID3Classifier as ID3Classifier
    from entropyjit.estimators.discretizer import MDLPDiscretizer as MDLPDiscretizer
    from entropyjit.estimators.loading import load as load
    from entropyjit.learn.measures import entropy as entropy
    from entropyjit.learn.measures import gain_ratio as gain_ratio
    from entropyjit.learn.measures import information_gain as information_gain
    from entropyjit.learn.measures import partition as partition
    from entropyjit.learn.measures import rank_features as rank_features
    from entropyjit.scoring.evaluate_file import evaluate_file as evaluate_file
    from entropyjit.scoring.explaining import explain as explain
    from entropyjit.scoring.predict_file import predict_file as predict_file
    from entropyjit.scoring.transform_file import transform_file as transform_file
    from entropyjit.views.bins import bin_table as bin_table
    from entropyjit.views.graphviz import export_graphviz as export_graphviz
    from entropyjit.views.page.export import export_html as export_html
    from entropyjit.views.plots.bins import plot_bins as plot_bins
    from entropyjit.views.plots.tree import plot_tree as plot_tree
    from entropyjit.views.rules import export_rules as export_rules
    from entropyjit.views.sql.query import export_sql as export_sql
    from entropyjit.views.text import export_text as export_text

__version__ = "0.2.0"

# Names load on first use, so that scoring never imports scikit-learn, nor `--help` Numba.
_MODULES = {
    "C45Classifier": "estimators.classifiers",
    "EntropyTreeClassifier": "estimators.classifiers",
    "ID3Classifier": "estimators.classifiers",
    "InputError": "errors",
    "MDLPDiscretizer": "estimators.discretizer",
    "ModelFileError": "errors",
    "SingleLeafWarning": "errors",
    "TooLargeError": "errors",
    "bin_table": "views.bins",
    "entropy": "learn.measures",
    "evaluate_file": "scoring.evaluate_file",
    "explain": "scoring.explaining",
    "export_graphviz": "views.graphviz",
    "export_html": "views.page.export",
    "export_rules": "views.rules",
    "export_sql": "views.sql.query",
    "export_text": "views.text",
    "gain_ratio": "learn.measures",
    "information_gain": "learn.measures",
    "load": "estimators.loading",
    "partition": "learn.measures",
    "plot_bins": "views.plots.bins",
    "plot_tree": "views.plots.tree",
    "predict_file": "scoring.predict_file",
    "rank_features": "learn.measures",
    "source": "data.sources",
    "transform_file": "scoring.transform_file",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
