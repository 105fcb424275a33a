"""Exact, fast entropy decision trees and minimal-entropy discretization."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from entropyjit.errors import InputError as InputError
    from entropyjit.errors import ModelFileError as ModelFileError
    from entropyjit.errors import NewValuesWarning as NewValuesWarning
    from entropyjit.errors import SingleLeafWarning as SingleLeafWarning
    from entropyjit.errors import TooLargeError as TooLargeError
    from entropyjit.estimators.classifiers import C45Classifier as C45Classifier
    from entropyjit.estimators.classifiers import EntropyTreeClassifier as EntropyTreeClassifier
    from entropyjit.estimators.classifiers import ID3Classifier as ID3Classifier
    from entropyjit.estimators.classifiers import RuleSetClassifier as RuleSetClassifier
    from entropyjit.estimators.discretizer import MDLPDiscretizer as MDLPDiscretizer
    from entropyjit.estimators.discretizer import WoEDiscretizer as WoEDiscretizer
    from entropyjit.estimators.ensembles import BoostedTreesClassifier as BoostedTreesClassifier
    from entropyjit.estimators.ensembles import EntropyForestClassifier as EntropyForestClassifier
    from entropyjit.estimators.saving import load as load
    from entropyjit.export.bin_table import bin_table as bin_table
    from entropyjit.export.graphviz import export_graphviz as export_graphviz
    from entropyjit.export.onnx.graph import export_onnx as export_onnx
    from entropyjit.export.page.page import export_html as export_html
    from entropyjit.export.plots.bins_plot import plot_bins as plot_bins
    from entropyjit.export.plots.tree_plot import plot_tree as plot_tree
    from entropyjit.export.rule_table import export_rules as export_rules
    from entropyjit.export.sql.query import export_sql as export_sql
    from entropyjit.export.text import export_text as export_text
    from entropyjit.inference.evaluate_file import evaluate_file as evaluate_file
    from entropyjit.inference.explaining import explain as explain
    from entropyjit.inference.predict_file import predict_file as predict_file
    from entropyjit.inference.shap_values import shap_values as shap_values
    from entropyjit.inference.transform_file import transform_file as transform_file
    from entropyjit.io.sources import source as source
    from entropyjit.learn.measures import entropy as entropy
    from entropyjit.learn.measures import gain_ratio as gain_ratio
    from entropyjit.learn.measures import information_gain as information_gain
    from entropyjit.learn.measures import partition as partition
    from entropyjit.learn.measures import rank_features as rank_features

__version__ = "0.3.0"

# Names load on first use, so that scoring never imports scikit-learn, nor `--help` Numba.
_MODULES = {
    "BoostedTreesClassifier": "estimators.ensembles",
    "C45Classifier": "estimators.classifiers",
    "EntropyForestClassifier": "estimators.ensembles",
    "EntropyTreeClassifier": "estimators.classifiers",
    "ID3Classifier": "estimators.classifiers",
    "InputError": "errors",
    "MDLPDiscretizer": "estimators.discretizer",
    "ModelFileError": "errors",
    "NewValuesWarning": "errors",
    "RuleSetClassifier": "estimators.classifiers",
    "SingleLeafWarning": "errors",
    "TooLargeError": "errors",
    "WoEDiscretizer": "estimators.discretizer",
    "bin_table": "export.bin_table",
    "entropy": "learn.measures",
    "evaluate_file": "inference.evaluate_file",
    "explain": "inference.explaining",
    "export_graphviz": "export.graphviz",
    "export_html": "export.page.page",
    "export_onnx": "export.onnx.graph",
    "export_rules": "export.rule_table",
    "export_sql": "export.sql.query",
    "export_text": "export.text",
    "gain_ratio": "learn.measures",
    "information_gain": "learn.measures",
    "load": "estimators.saving",
    "partition": "learn.measures",
    "plot_bins": "export.plots.bins_plot",
    "plot_tree": "export.plots.tree_plot",
    "predict_file": "inference.predict_file",
    "rank_features": "learn.measures",
    "shap_values": "inference.shap_values",
    "source": "io.sources",
    "transform_file": "inference.transform_file",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
