"""Each estimator of the grid and its peers. A peer converts the user's table inside its call."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestClassifier

import entropyjit as ej
from bench import cutters, learners, scorers
from bench.encoding import Encoder, read
from bench.learners import gain_tree
from bench.scorecards import woe_bins
from bench.tables import TARGET, module
from bench.timing import THREADS
from bench.workloads import DEPTH


class Ours(learners.Ours):
    def __init__(self, model):
        super().__init__(model)
        self.predict = getattr(model, "predict", None) or model.transform

    def size(self):
        if isinstance(self.model, ej.RuleSetClassifier):
            return len(self.model.model_.rules.feature)
        if isinstance(self.model, ej.MDLPDiscretizer):
            return _n_bins(self.model.cut_points_.values())
        if isinstance(self.model, ej.WoEDiscretizer):
            return woe_bins(self.model)
        if hasattr(self.model, "get_n_leaves"):
            return self.leaves()
        return sum(tree.n_leaves for tree in self.model.model_.trees)


def _n_bins(cuts):
    return sum(len(own) + 1 for own in cuts)


class _Peer:
    """Subclasses fit and predict matrices. They import their library before the clock starts."""

    note = ""

    def fit(self, X, labels, weights):
        if isinstance(X, Path):
            table = read(X)
            X, labels = table.drop_columns(TARGET), table[TARGET].to_numpy()
        self.encoder = Encoder()
        self._fit(self.encoder.fit_transform(X), labels)

    def predict(self, X):
        return self._predict(self.encoder.transform(read(X) if isinstance(X, Path) else X))

    def _predict(self, matrix):
        return self.model.predict(matrix)


class _OneTree(_Peer):
    """A tree of depth 10, or else of so many leaves."""

    def __init__(self, learner, library, most_leaves=None):
        module(library)
        self.model = learner(THREADS, None if most_leaves else DEPTH, most_leaves)
        self.name = self.model.name

    def _fit(self, matrix, labels):
        self.model.category_places = self.encoder.category_places
        self.model.expect(matrix).fit(matrix, labels, None)
        self.note = self.model.note

    def size(self):
        return self.model.leaves()


class OnnxTree(_OneTree):
    """scikit-learn's tree, run by ONNX Runtime."""

    def __init__(self, most_leaves):
        super().__init__(learners.Sklearn, "skl2onnx", most_leaves)
        self.name = "ONNX Runtime"

    def _fit(self, matrix, labels):
        # ONNX Runtime sends NaN to the right, so the tree learns nulls as the highest value.
        super()._fit(np.nan_to_num(matrix, nan=1e30), labels)
        self.graph = scorers.onnx_graph(self.model.model)
        self._labels = scorers.onnx_labels(self.graph)

    def _predict(self, matrix):
        return self._labels(np.ascontiguousarray(matrix, np.float32))


class _SklearnForest(_Peer):
    name = "scikit-learn"

    def __init__(self):
        self.model = RandomForestClassifier(n_jobs=THREADS, random_state=0)

    def _fit(self, matrix, labels):
        self.model.fit(matrix, labels)

    def size(self):
        return sum(tree.get_n_leaves() for tree in self.model.estimators_)


class _OneDalForest(_SklearnForest):
    """It takes no nulls, so they are put below every value."""

    name = "oneDAL"

    def __init__(self):
        forest = module("sklearnex.ensemble").RandomForestClassifier
        self.model = forest(n_jobs=THREADS, random_state=0)

    def _filled(self, matrix):
        return np.fmax(matrix, self._floor)

    def _fit(self, matrix, labels):
        self._floor = np.nan_to_num(np.fmin.reduce(matrix)) - 1
        self.model.fit(self._filled(matrix), labels)

    def _predict(self, matrix):
        return self.model.predict(self._filled(matrix))


class _LightGBMBoosting(_Peer):
    name = "LightGBM"

    def __init__(self):
        self.model = module("lightgbm").LGBMClassifier(n_jobs=THREADS, verbose=-1)

    def _fit(self, matrix, labels):
        self.model.fit(matrix, labels, categorical_feature=self.encoder.category_places)

    def size(self):
        return learners.lightgbm_leaves(self.model.booster_)


class _XGBoostBoosting(_Peer):
    name = "XGBoost"

    def __init__(self):
        self._make = partial(module("xgboost").XGBClassifier, enable_categorical=True)

    def _fit(self, matrix, labels):
        types = learners.xgboost_types(matrix, self.encoder.category_places)
        self.model = self._make(n_jobs=THREADS, feature_types=types).fit(matrix, labels)

    def size(self):
        return learners.xgboost_leaves(self.model.get_booster())


class _Cutter(_Peer):
    def __init__(self, name, library, cutter):
        module(library)
        self.name, self._cutter = name, cutter

    def _fit(self, matrix, labels):
        self._cuts = self._cutter(matrix, labels)[1]()
        if self.name == "optbinning" and labels.max() > 1:
            self.note = learners.ONE_AGAINST_REST

    def size(self):
        return _n_bins(self._cuts)


class _Binner(_Peer):
    """It is given our cuts, and searches them as scikit-learn's discretizer does."""

    name = "NumPy"

    def _fit(self, matrix, labels):
        cuts = ej.MDLPDiscretizer().fit(matrix, labels).cut_points_.values()
        self._cuts = [own.astype(matrix.dtype) for own in cuts]

    def _predict(self, matrix):
        bins = np.empty(matrix.shape, order="F")
        for place, (cuts, column) in enumerate(zip(self._cuts, matrix.T, strict=True)):
            bins[:, place] = np.where(np.isnan(column), np.nan, cuts.searchsorted(column))
        return bins

    def size(self):
        return _n_bins(self._cuts)


class _Scorecard(_Peer):
    name = "optbinning"

    def __init__(self):
        self._make = module("optbinning").BinningProcess

    def _fit(self, matrix, labels):
        names = [f"x{i}" for i in range(matrix.shape[1])]
        text = [names[i] for i in self.encoder.category_places]
        self.model = self._make(names, categorical_variables=text, n_jobs=THREADS)
        self.model.fit(matrix, labels)

    def _predict(self, matrix):
        return self.model.transform(matrix, metric_missing="empirical")

    def size(self):
        return int(self.model.summary()["n_bins"].sum())


@dataclass(frozen=True)
class Estimator:
    """Peers are functions that make them. Those that fit also predict, unless others are named."""

    make: object
    fitters: tuple = ()
    predictors: tuple = ()
    slow_fitters: tuple = ()  # These are left out on the largest table.
    c50: str | None = None  # This is the kind of model that C5.0 fits.
    is_tree: bool = False  # Peers then predict with trees of as many leaves.
    is_discretizer: bool = False


_LIGHTGBM = partial(_OneTree, learners.LightGBM, "lightgbm")
_XGBOOST = partial(_OneTree, learners.XGBoost, "xgboost")
_tree = partial(
    Estimator,
    fitters=(_LIGHTGBM, _XGBOOST),
    slow_fitters=(partial(_OneTree, learners.Sklearn, "sklearn"),),
    predictors=(_LIGHTGBM, _XGBOOST, OnnxTree),
    is_tree=True,
)
ESTIMATORS = {
    "depth-10 tree": _tree(partial(gain_tree, max_depth=DEPTH)),
    "default tree": _tree(ej.EntropyTreeClassifier, c50="tree"),
    "C4.5": _tree(ej.C45Classifier, c50="tree"),
    "ID3": _tree(ej.ID3Classifier, c50="tree"),
    "rule set": Estimator(ej.RuleSetClassifier, c50="rules"),
    "forest": Estimator(ej.EntropyForestClassifier, (_OneDalForest, _SklearnForest)),
    "boosting": Estimator(ej.BoostedTreesClassifier, (_LightGBMBoosting, _XGBoostBoosting)),
    "MDLP": Estimator(
        ej.MDLPDiscretizer,
        fitters=(partial(_Cutter, "optbinning", "optbinning", cutters.optbinning_cutter),),
        slow_fitters=(partial(_Cutter, "Orange", "Orange.preprocess", cutters.orange_cutter),),
        predictors=(_Binner,),
        is_discretizer=True,
    ),
    "WoE": Estimator(ej.WoEDiscretizer, (_Scorecard,), is_discretizer=True),
}
