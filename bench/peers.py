"""The registry of tools: how each fits a tree, and how each scores one."""

import importlib
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

import entropyjit as ej
from bench.tables import TARGET, Unavailable, as_arrow
from bench.timing import Result, timed
from entropyjit.workers import thread_count

THREADS = thread_count(None)
OURS = "entropyjit"
PACKAGES = [OURS, "numba", "numpy", "pyarrow", "scikit-learn"]
PACKAGES += ["lightgbm", "xgboost", "onnxruntime", "tl2cgen"]


def _module(name):
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise Unavailable(f"{name} is not installed") from error


def _frames(split):
    """Peers get their categories ready-made; only we pay for reading text."""
    if isinstance(split.train, np.ndarray):
        return split.train, split.test
    frame = pa.concat_tables([split.train, split.test]).to_pandas(strings_to_categorical=True)
    return frame[: len(split.train)], frame[len(split.train) :]


def _is_text(arrow_type):
    return not (pa.types.is_floating(arrow_type) or pa.types.is_integer(arrow_type))


def _described(result, split, predicted, leaves):
    result.accuracy, result.leaves = float(np.mean(predicted == split.test_labels)), int(leaves)
    return result


def gain_tree(**limits):
    return ej.EntropyTreeClassifier(criterion="gain", pruning=None, min_samples_leaf=1, **limits)


def fit_ours(split, model):
    result, _ = timed(OURS, lambda: model.fit(split.train, split.labels, split.weights), True)
    return _described(result, split, model.predict(split.test), model.get_n_leaves())


def fit_lightgbm(split, depth):
    """With several classes it would grow a tree for each, so it gets one against the rest."""
    lightgbm, (train, test) = _module("lightgbm"), _frames(split)
    settings = {"objective": "binary", "max_depth": depth, "num_leaves": 2**depth, "verbose": -1}
    settings |= {"learning_rate": 1, "min_data_in_leaf": 1, "num_threads": THREADS}

    def fit():
        return lightgbm.train(
            settings, lightgbm.Dataset(train, split.labels > 0, weight=split.weights), 1
        )

    result, model = timed("LightGBM", fit)
    leaves = model.dump_model()["tree_info"][0]["num_leaves"]
    if split.labels.max() > 1:
        result.leaves, result.note = leaves, "one class against the rest"
        return result
    return _described(result, split, model.predict(test) > 0.5, leaves)


def fit_xgboost(split, depth):
    xgboost, (train, test) = _module("xgboost"), _frames(split)
    model = xgboost.XGBClassifier(
        n_estimators=1, max_depth=depth, learning_rate=1, n_jobs=THREADS, enable_categorical=True
    )
    result, _ = timed(
        "XGBoost", lambda: model.fit(train, split.labels, sample_weight=split.weights)
    )
    leaves = model.get_booster().get_dump()[0].count("leaf=")
    return _described(result, split, model.predict(test), leaves)


def fit_sklearn(split, depth):
    model = DecisionTreeClassifier(criterion="entropy", max_depth=depth, random_state=0)
    result, _ = timed("scikit-learn", lambda: model.fit(split.train, split.labels, split.weights))
    return _described(result, split, model.predict(split.test), model.get_n_leaves())


def fit_c50(split):
    """By its own clock, which leaves out R's conversion of the table."""
    probe = ["Rscript", "-e", "library(C50)"]
    if not shutil.which("Rscript") or subprocess.run(probe, capture_output=True).returncode:
        raise Unavailable("R with the C50 package is not on the PATH")
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, "train.csv"), Path(folder, "test.csv")]
        parts = [(split.train, split.labels), (split.test, split.test_labels)]
        for path, (X, labels) in zip(paths, parts, strict=True):
            table = as_arrow(X) if isinstance(X, np.ndarray) else X
            pyarrow.csv.write_csv(table.append_column(TARGET, pa.array(labels)), path)
        kinds = ["character" if _is_text(field.type) else "numeric" for field in table.schema]
        command = [
            "Rscript",
            Path(__file__).with_name("c50.R"),
            *paths,
            ",".join([*kinds, "character"]),
        ]
        output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    seconds, leaves, accuracy = map(float, output.split())
    return Result("C5.0", seconds, seconds, seconds, accuracy, int(leaves))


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
    runtime, narrow = _module("onnxruntime"), X.astype(np.float32)
    graph = _module("skl2onnx").to_onnx(twin, narrow[:1], options={"zipmap": False})
    options = runtime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = runtime.InferenceSession(graph.SerializeToString(), options)
    return "ONNX Runtime", lambda: session.run(["label"], {"X": narrow})[0]


def scorer_tl2cgen(twin, X):
    """Its input is wrapped beforehand, and it returns probabilities only."""
    tl2cgen, treelite = _module("tl2cgen"), _module("treelite")
    if not shutil.which("gcc"):
        raise Unavailable("tl2cgen needs gcc")
    forest = RandomForestClassifier(1).fit(X[: len(twin.classes_)], twin.classes_)
    forest.estimators_ = [twin]
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "tree.so")
        tl2cgen.export_lib(treelite.sklearn.import_model(forest), "gcc", library)
        predictor, matrix = tl2cgen.Predictor(library, nthread=THREADS), tl2cgen.DMatrix(X)
    return "tl2cgen", lambda: predictor.predict(matrix)


SCORERS = [scorer_onnx, scorer_tl2cgen, scorer_sklearn]
