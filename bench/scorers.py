"""The peers that score a tree. All are given the very tree that we score."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from bench.tables import Unavailable, module
from bench.timing import THREADS


def as_sklearn(model):
    """The same tree, so that every scorer walks the same paths. It must test numbers only."""
    tree, n_features = model.tree_, model.n_features_in_
    twin = DecisionTreeClassifier().fit(np.zeros((len(model.classes_), n_features)), model.classes_)
    nodes = np.zeros(tree.node_count, twin.tree_.__getstate__()["nodes"].dtype)
    inner = tree.feature >= 0
    nodes["left_child"] = np.where(inner, tree.first_child, -1)
    nodes["right_child"] = np.where(inner, tree.first_child + 1, -1)
    nodes["feature"] = np.where(inner, tree.feature, -2)
    nodes["threshold"] = np.where(inner, tree.threshold, -2)
    nodes["n_node_samples"] = nodes["weighted_n_node_samples"] = tree.weight
    state = {"max_depth": tree.max_depth, "node_count": tree.node_count, "nodes": nodes}
    twin.tree_ = type(twin.tree_)(n_features, np.array([len(model.classes_)]), 1)
    twin.tree_.__setstate__(state | {"values": tree.probabilities[:, np.newaxis, :].copy()})
    return twin


def scorer_sklearn(twin, X):
    return "scikit-learn", lambda: twin.predict(X)


def scorer_onnx(twin, X):
    """Its input is converted to float32 beforehand."""
    runtime, narrow = module("onnxruntime"), X.astype(np.float32)
    graph = module("skl2onnx").to_onnx(twin, narrow[:1], options={"zipmap": False})
    options = runtime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = runtime.InferenceSession(graph.SerializeToString(), options)
    return "ONNX Runtime", lambda: session.run(["label"], {"X": narrow})[0]


def scorer_tl2cgen(twin, X):
    """Its input is wrapped beforehand, and it returns probabilities only."""
    tl2cgen, treelite = module("tl2cgen"), module("treelite")
    if not shutil.which("gcc"):
        raise Unavailable("tl2cgen needs gcc")
    forest = RandomForestClassifier(1).fit(X[: len(twin.classes_)], twin.classes_)
    forest.estimators_ = [twin]
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "tree.so")
        tl2cgen.export_lib(treelite.sklearn.import_model(forest), "gcc", library)
        predictor, matrix = tl2cgen.Predictor(library, nthread=THREADS), tl2cgen.DMatrix(X)
    return "tl2cgen", lambda: predictor.predict(matrix)
