"""The tools that grow one tree, behind one face. Each converts only what it cannot take."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa
from sklearn.tree import DecisionTreeClassifier

import entropyjit as ej
from bench.conversions import has_text, to_matrix, with_categoricals
from bench.encoding import is_text
from bench.tables import TARGET, module
from bench.timing import OURS, timed

ONE_AGAINST_REST = "one class against the rest"


def gain_tree(**limits):
    return ej.EntropyTreeClassifier(criterion="gain", pruning=None, min_samples_leaf=1, **limits)


def ready_frames(split):
    """The training and test rows, with the same categories."""
    if not isinstance(split.train, pa.Table):
        return split.train, split.test
    frame = pa.concat_tables([split.train, split.test]).to_pandas(strings_to_categorical=True)
    return frame[: len(split.train)], frame[len(split.train) :]


def rate_coded_frames(split):
    """The same, with each category replaced by the rate of the commonest class among its rows."""
    train, test = (frame.copy() for frame in ready_frames(split))
    commonest = split.labels == np.bincount(split.labels).argmax()
    for name in train.select_dtypes("category"):
        rates = train.assign(**{TARGET: commonest}).groupby(name, observed=False)[TARGET].mean()
        train[name], test[name] = (
            f[name].astype(object).map(rates).astype(float) for f in (train, test)
        )
    return train, test


class Ours:
    name, note = OURS, ""

    def __init__(self, model):
        self.model = model

    def fit(self, X, labels, weights):
        self.model.fit(X, TARGET if isinstance(X, Path) else labels, weights)

    def predict(self, X):
        return self.model.predict(X)

    def leaves(self):
        return self.model.get_n_leaves()


class Peer:
    note = ""
    category_places = ()  # These columns of a matrix hold codes.

    def __init__(self, threads, depth=None, most_leaves=None):
        self.threads, self.depth, self.most_leaves = threads, depth, most_leaves

    def expect(self, X):
        """Choose how to convert tables like this one."""
        self._converted = to_matrix(X)
        return self

    def fit(self, X, labels, weights):
        self.classes = np.arange(labels.max() + 1)
        self._fit(X, labels, weights)


class _Booster(Peer):
    """With several classes it would grow a tree for each, so it gets one against the rest."""

    def expect(self, X):
        self._converted = with_categoricals if has_text(X) else lambda X: X
        return self

    def _fit(self, X, labels, weights):
        self.note = ONE_AGAINST_REST if len(self.classes) > 2 else ""
        self._grow(self._converted(X), labels > 0, weights)

    def predict(self, X):
        return self.classes.take(self._chances(self._converted(X)) > 0.5)


def lightgbm_leaves(booster):
    return sum(map(int, re.findall(r"^num_leaves=(\d+)", booster.model_to_string(), re.MULTILINE)))


def xgboost_leaves(booster):
    return sum(tree.count("leaf=") for tree in booster.get_dump())


def xgboost_types(X, category_places):
    types = ["c" if place in category_places else "q" for place in range(X.shape[1])]
    return types if category_places else None


class LightGBM(_Booster):
    name = "LightGBM"

    def _grow(self, X, labels, weights):
        lightgbm = module("lightgbm")
        settings = {"objective": "binary", "max_depth": self.depth or -1, "verbose": -1}
        # It makes room for every leaf that it is allowed, so it is allowed no more than it can use.
        settings |= {"num_leaves": min(self.most_leaves or 2**self.depth, len(labels))}
        settings |= {"learning_rate": 1, "min_data_in_leaf": 1, "num_threads": self.threads}
        categories = self.category_places or "auto"
        rows = lightgbm.Dataset(X, labels, weight=weights, categorical_feature=categories)
        self.model = lightgbm.train(settings, rows, 1)

    def _chances(self, X):
        return self.model.predict(X, num_threads=self.threads)

    def leaves(self):
        return lightgbm_leaves(self.model)


class XGBoost(_Booster):
    name = "XGBoost"

    def settings(self):
        settings = {"objective": "binary:logistic", "eta": 1, "nthread": self.threads}
        settings |= {"max_depth": self.depth or 0, "max_leaves": self.most_leaves or 0}
        return settings | {"grow_policy": "lossguide" if self.most_leaves else "depthwise"}

    def _grow(self, X, labels, weights):
        xgboost = module("xgboost")
        matrix = xgboost.QuantileDMatrix(
            X,
            labels,
            weight=weights,
            nthread=self.threads,
            enable_categorical=True,
            feature_types=xgboost_types(X, self.category_places),
        )
        self.model = xgboost.train(self.settings(), matrix, 1)

    def _chances(self, X):
        return self.model.inplace_predict(X)

    def leaves(self):
        return xgboost_leaves(self.model)


class Sklearn(Peer):
    name = "scikit-learn"

    def _fit(self, X, labels, weights):
        self.model = DecisionTreeClassifier(
            criterion="entropy",
            max_depth=self.depth,
            max_leaf_nodes=self.most_leaves,
            random_state=0,
        )
        self.model.fit(self._converted(X), labels, weights)

    def predict(self, X):
        return self.classes.take(self.model.predict(self._converted(X)))

    def leaves(self):
        return self.model.get_n_leaves()


def ydf_leaves(model):
    return (model.num_nodes() + 1) // 2


class Ydf(Peer):
    """Its CART with no rows held out. It counts the root in its depth."""

    name = "YDF"

    @staticmethod
    def _columns(X):
        if isinstance(X, np.ndarray):
            return {f"x{i}": column for i, column in enumerate(X.T)}
        table = pa.table(X)
        columns = (
            c.cast(pa.string()).fill_null("") if is_text(c.type) else c for c in table.columns
        )
        return {
            name: column.to_numpy()
            for name, column in zip(table.column_names, columns, strict=True)
        }

    def _fit(self, X, labels, weights):
        ydf, extra = module("ydf"), {} if weights is None else {"weight": weights}
        ydf.verbose(0)
        learner = ydf.CartLearner(
            label=TARGET,
            weights=next(iter(extra), None),
            max_depth=self.depth + 1 if self.depth else -1,
            min_examples=1,
            validation_ratio=0.0,
            num_threads=self.threads,
        )
        self.model = learner.train(self._columns(X) | {TARGET: labels} | extra, verbose=0)

    def predict(self, X):
        return self.classes.take(self.model.predict_class(self._columns(X)).astype(int))

    def leaves(self):
        return ydf_leaves(self.model)


def described(result, split, predicted, leaves):
    result.accuracy, result.leaves = float(np.mean(predicted == split.test_labels)), int(leaves)
    return result


def measure_fit(learner, split):
    """A peer's categories are made before the clock starts."""
    train, test = split.train, split.test
    if isinstance(learner, Peer):
        train, test = ready_frames(split)
        learner.expect(train)
    result, _ = timed(learner.name, lambda: learner.fit(train, split.labels, split.weights))
    described(result, split, learner.predict(test), learner.leaves())
    if learner.note:
        result.accuracy, result.note = None, learner.note
    return result
