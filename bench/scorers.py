"""The peers that score a tree. Where they can, they are given the very tree that we score.

Each returns its name, and a call that predicts the table.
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
from bench.scripts import duckdb_table
from bench.tables import Unavailable, as_arrow, module
from bench.timing import THREADS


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


def sklearn_scorer(model, X):
    twin, convert = as_sklearn(model), to_matrix(X, np.float32)
    return "scikit-learn", lambda: twin.predict(convert(X))


@functools.cache
def onnx_graph(tree):
    """Translate a tree of scikit-learn's."""
    sample = np.zeros((1, tree.n_features_in_), np.float32)
    return module("skl2onnx").to_onnx(tree, sample, options={"zipmap": False}).SerializeToString()


def onnx_labels(graph):
    """Return a function from a float32 matrix to its classes."""
    runtime = module("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = THREADS
    run = runtime.InferenceSession(graph, options).run
    return lambda rows: run(["label"], {"X": rows})[0]


def onnx_scorer(model, X):
    predict = onnx_labels(onnx_graph(as_sklearn(model)))
    return "ONNX Runtime", _ready(X, to_matrix(X, np.float32, "C"), predict)


def _compiled(model):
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
        return tl2cgen.Predictor(library, nthread=THREADS)


def tl2cgen_scorer(model, X):
    """It returns probabilities."""
    predict, wrap = _compiled(model).predict, module("tl2cgen").DMatrix
    convert = to_matrix(X, np.float64, "C")
    return "tl2cgen", _ready(X, lambda X: wrap(convert(X)), lambda rows: predict(rows)[:, 0])


@functools.cache
def _duckdb():
    return module("duckdb").connect(config={"threads": THREADS})


def duckdb_scorer(model, X):
    connection, table = _duckdb(), as_arrow(X)
    query = f"SELECT prediction FROM ({ej.export_sql(model)})"
    return (
        "DuckDB",
        lambda: connection.register("data", table).sql(query).to_arrow_table()[0].to_numpy(),
    )


def duckdb_file_scorer(model, path):
    """Return a function that scores this file into the Parquet file that it is given."""
    connection, query = _duckdb(), f"SELECT prediction FROM ({ej.export_sql(model)})"

    def score(output):
        connection.register("data", duckdb_table(connection, str(path)))
        connection.sql(query).write_parquet(str(output))

    return score


SCORERS = [onnx_scorer, tl2cgen_scorer, sklearn_scorer, duckdb_scorer]
