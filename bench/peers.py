"""The registry of tools: how each fits a tree, scores one or cuts columns."""

import os
import re
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from sklearn.tree import DecisionTreeClassifier

import entropyjit as ej
from bench import scorers
from bench.tables import TARGET, Unavailable, as_arrow, module
from bench.timing import THREADS, Result, once, summarise, timed

OURS = "entropyjit"
PACKAGES = [OURS, "numba", "numpy", "pyarrow", "scikit-learn"]
PACKAGES += ["lightgbm", "xgboost", "onnxruntime", "tl2cgen", "Orange3", "ydf"]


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
    lightgbm, (train, test) = module("lightgbm"), _frames(split)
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
    xgboost, (train, test) = module("xgboost"), _frames(split)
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


def _write_arff(path, table, categories):
    lines = ["@relation table"]
    columns = []
    for index, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
        kind = "numeric"
        if name in categories:
            column = pc.index_in(column, value_set=categories[name])
            kind = "{" + ",".join(map(str, range(len(categories[name])))) + "}"
        lines.append(f"@attribute a{index} {kind}")
        columns.append(column.cast(pa.string()).fill_null("?"))
    rows = pc.binary_join_element_wise(*columns, ",").to_pylist()
    path.write_text("\n".join([*lines, "@data", *rows]))


def fit_j48(split):
    """By its own clock."""
    if not shutil.which("java") or "WEKA_JAR" not in os.environ:
        raise Unavailable("J48 needs Java, and WEKA_JAR to name weka.jar")
    parts = [(split.train, split.labels), (split.test, split.test_labels)]
    both = [X.append_column(TARGET, pa.array(labels.astype(str))) for X, labels in parts]
    whole = pa.concat_tables(both)
    text = [field.name for field in whole.schema if _is_text(field.type)]
    categories = {name: pc.unique(whole[name]).drop_null().sort() for name in text}
    with tempfile.TemporaryDirectory() as folder:
        train, test = Path(folder, "train.arff"), Path(folder, "test.arff")
        _write_arff(train, both[0], categories)
        _write_arff(test, both[1], categories)
        command = [
            "java",
            "--add-opens",
            "java.base/java.lang=ALL-UNNAMED",
            "-cp",
            os.environ["WEKA_JAR"],
        ]
        command += ["weka.classifiers.trees.J48", "-t", train, "-T", test, "-v"]
        output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    result = summarise("J48", [float(re.search(r"build model: ([\d.]+)", output)[1])])
    result.accuracy = int(re.search(r"Correctly Classified Instances +(\d+)", output)[1]) / len(
        split.test
    )
    result.leaves = sum(float(weight) > 0 for weight in re.findall(r": \d+ \(([\d.]+)", output))
    return result


def fit_ydf(split):
    """Its CART with its defaults, which prune on a tenth of the rows."""
    ydf, (train, test) = module("ydf"), _frames(split)
    ydf.verbose(0)
    learner = ydf.CartLearner(label=TARGET, num_threads=THREADS)
    result, model = once(
        "YDF", lambda: learner.train(train.assign(**{TARGET: split.labels}), verbose=0)
    )
    predicted = model.predict_class(test).astype(int)
    return _described(result, split, predicted, (model.num_nodes() + 1) // 2)


def fit_tuned_sklearn(split):
    """Categories ordered by class rate, and `ccp_alpha` chosen on a fifth of the rows."""
    train, test = (frame.copy() for frame in _frames(split))
    commonest = split.labels == np.bincount(split.labels).argmax()
    for name in train.select_dtypes("category"):
        rates = train.assign(**{TARGET: commonest}).groupby(name, observed=False)[TARGET].mean()
        train[name], test[name] = (
            f[name].astype(object).map(rates).astype(float) for f in (train, test)
        )

    def fit(rows, bits):
        alpha = bits / len(train[rows])
        model = DecisionTreeClassifier(criterion="entropy", ccp_alpha=alpha, random_state=0)
        return model.fit(train[rows], split.labels[rows])

    def tune():
        first, last = slice(len(train) * 4 // 5), slice(len(train) * 4 // 5, None)
        best = max(
            [0, 4, 8, 16, 32], key=lambda b: fit(first, b).score(train[last], split.labels[last])
        )
        return fit(slice(None), best)

    result, model = once("scikit-learn, tuned", tune)
    return _described(result, split, model.predict(test), model.get_n_leaves())


def cut_orange(X, labels):
    orange = module("Orange.preprocess")
    table = module("Orange.data").Table.from_numpy(None, X, labels)
    method = orange.discretize.EntropyMDL()
    return "Orange", lambda: [
        method(table, column).compute_value.points for column in table.domain.attributes
    ]


def cut_argsort(X, _):
    def sort_all():
        with ThreadPoolExecutor(THREADS) as pool:
            return [[] for _ in pool.map(np.argsort, X.T)]

    return "NumPy, only argsort", sort_all


SCORERS = [scorers.scorer_onnx, scorers.scorer_tl2cgen, scorers.scorer_sklearn]
CUTTERS = [cut_orange, cut_argsort]
