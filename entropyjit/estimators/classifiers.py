"""The classifiers."""

from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.base import ClassifierMixin

from entropyjit.cluster import is_dask
from entropyjit.data.file_table import load_table
from entropyjit.errors import InputError
from entropyjit.estimators.base import Estimator, flattened
from entropyjit.fitters.trees import C45Fitter, EntropyTreeFitter, ID3Fitter, TreeFitter
from entropyjit.kernels.arrays import Floats
from entropyjit.model.tree import Tree, TreeModel
from entropyjit.scaling.inputs import Portion
from entropyjit.scoring.evaluation import weigh_hits
from entropyjit.scoring.frames import lazy_scores
from entropyjit.scoring.predictor import predictor_of
from entropyjit.scoring.tables import OUTPUTS, score_input


class TreeClassifier(ClassifierMixin, Estimator[TreeModel], TreeFitter):
    @property
    def tree_(self) -> Tree:
        return self._fitted().tree

    @property
    def feature_importances_(self) -> Floats:
        return self.tree_.importances(self.n_features_in_)

    def get_depth(self) -> int:
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        return self.tree_.n_leaves

    def _scored(self, X: Any, output: str) -> Any:
        if is_dask(X):
            return lazy_scores(self._fitted(), output, X)
        predictor = predictor_of(self._fitted())
        return score_input(predictor, X, OUTPUTS[output], self.n_jobs)

    def predict(self, X: Any) -> Any:
        """Each row's most probable class, as an array, or for a Dask frame a lazy series."""
        return self._scored(X, "prediction")

    def predict_proba(self, X: Any) -> Any:
        """Each row's probabilities, in the order of `classes_`: an array, or a lazy Dask frame."""
        return self._scored(X, "probabilities")

    def apply(self, X: Any) -> Any:
        """The node at which each row ends; where nulls divide it, that of its heaviest part."""
        return self._scored(X, "leaf")

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on the rows that have a label. `y` and `sample_weight` are as in `fit`."""
        model, y = self._fitted(), flattened(y, warn=False)
        if self._works_in_parts(X):

            def weigh(portion: Portion) -> tuple[float, float]:
                return weigh_hits(model, portion.table, portion.y, portion.weights, 1)

            with self._in_parts(X, y, sample_weight) as source:
                right, total = np.sum([(0, 0), *source.portions.results(weigh)], axis=0)
        else:
            right, total = weigh_hits(
                model, load_table(X, y, self.n_jobs), y, sample_weight, self.n_jobs
            )
        if not total:
            raise InputError(
                "No row has both a label and some weight, so there is nothing to score."
            )
        return float(right / total)


class C45Classifier(TreeClassifier, C45Fitter):
    __doc__ = C45Fitter.__doc__


class ID3Classifier(TreeClassifier, ID3Fitter):
    __doc__ = ID3Fitter.__doc__


class EntropyTreeClassifier(TreeClassifier, EntropyTreeFitter):
    __doc__ = EntropyTreeFitter.__doc__

    @property
    def pruning_curve_(self) -> pa.Table | None:
        """What `pruning="auto"` saw, by falling size; None where no rows were held out.

        For each `price` per leaf: the `leaves` and `training_accuracy` of the tree on all rows, the
        `held_out_accuracy` of the folds' trees, and whether it was `chosen`.
        """
        curve = self._fitted().curve
        return (
            None
            if curve is None
            else pa.table({name: curve[name] for name in curve.dtype.names or ()})
        )
