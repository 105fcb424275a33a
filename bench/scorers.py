"""The peers that score a tree. Where they can, they are given the very tree that we score.

Each returns its name, and a call for each of some tables that are alike.
"""

import contextlib
import functools
import shutil
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

import entropyjit as ej
from bench.conversions import to_matrix
from bench.tables import Unavailable, as_arrow, module


@functools.cache
def as_sklearn(model):
    """The same tree, so that every scorer walks the same paths."""
    tree, n_features = model.tree_, model.n_features_in_
    twin = DecisionTreeClassifier().fit(np.zeros((len(model.classes_), n_features)), model.classes_)
    nodes = np.zeros(tree.node_count, twin.tree_.__getstate__()["nodes"].dtype)
    inner = tree.feature >= 0
    if any(feature.categories is not None for feature in model.model_.features):
        raise Unavailable("scikit-learn, ONNX Runtime and tl2cgen get no tree with categories")
    nodes["left_child"] = np.where(inner, tree.first_child, -1)
    nodes["right_child"] = np.where(inner, tree.first_child + 1, -1)
    nodes["feature"] = np.where(inner, tree.feature, -2)
    nodes["threshold"] = np.where(inner, tree.threshold, -2)
    nodes["missing_go_to_left"] = tree.null_child == 0
    nodes["n_node_samples"] = nodes["weighted_n_node_samples"] = tree.weight
    state = {"max_depth": tree.max_depth, "node_count": tree.node_count, "nodes": nodes}
    twin.tree_ = type(twin.tree_)(n_features, np.array([len(model.classes_)]), 1)
    twin.tree_.__setstate__(state | {"values": tree.probabilities[:, np.newaxis, :].copy()})
    return twin


def _ready(X, convert, score):
    """A NumPy array is converted before the clock starts; any other table after."""
    return partial(score, convert(X)) if isinstance(X, np.ndarray) else lambda: score(convert(X))


def sklearn_scorer(model, tables, proba, threads):
    twin, convert = as_sklearn(model), to_matrix(tables[0], np.float32)
    method = twin.predict_proba if proba else twin.predict
    return "scikit-learn", [lambda X=X: method(convert(X)) for X in tables]


@functools.cache
def onnx_graph(model):
    sample = np.zeros((1, model.n_features_in_), np.float32)
    return (
        module("skl2onnx")
        .to_onnx(as_sklearn(model), sample, options={"zipmap": False})
        .SerializeToString()
    )


@functools.cache
def onnx_session(model, threads):
    runtime = module("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = threads
    return runtime.InferenceSession(onnx_graph(model), options)


def onnx_scorer(model, tables, proba, threads):
    run, outputs = onnx_session(model, threads).run, ["probabilities" if proba else "label"]
    convert = to_matrix(tables[0], np.float32, "C")
    return "ONNX Runtime", [
        _ready(X, convert, lambda rows: run(outputs, {"X": rows})[0]) for X in tables
    ]


@functools.cache
def _compiled(model, threads):
    tl2cgen, treelite, twin = module("tl2cgen"), module("treelite"), as_sklearn(model)
    if not shutil.which("gcc"):
        raise Unavailable("tl2cgen needs gcc")
    forest = RandomForestClassifier(1).fit(
        np.zeros((len(twin.classes_), twin.n_features_in_)), twin.classes_
    )
    forest.estimators_ = [twin]
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(None):
        library = Path(folder, "tree.so")
        tl2cgen.export_lib(treelite.sklearn.import_model(forest), "gcc", library)
        return tl2cgen.Predictor(library, nthread=threads)


def tl2cgen_scorer(model, tables, proba, threads):
    """It returns probabilities in any case."""
    predict, wrap = _compiled(model, threads).predict, module("tl2cgen").DMatrix
    convert = to_matrix(tables[0], np.float64, "C")
    return "tl2cgen", [
        _ready(X, lambda X: wrap(convert(X)), lambda rows: predict(rows)[:, 0]) for X in tables
    ]


@functools.cache
def duckdb_connection(threads):
    return module("duckdb").connect(config={"threads": threads})


def duckdb_scorer(model, tables, proba, threads):
    connection, query = (
        duckdb_connection(threads),
        f"SELECT prediction FROM ({ej.export_sql(model)})",
    )

    def call(table):
        return connection.register("data", table).sql(query).to_arrow_table()[0].to_numpy()

    return "DuckDB", [
        partial(call, as_arrow(X) if isinstance(X, np.ndarray) else X) for X in tables
    ]


SCORERS = [onnx_scorer, tl2cgen_scorer, sklearn_scorer]
