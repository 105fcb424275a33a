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
from entropyjit.scoring.decision_path import decision_path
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
        """Each row's class, as an array, or for a Dask frame a lazy series.

        That is the most probable class, or with `costs` the one of least expected cost.
        """
        return self._scored(X, "prediction")

    def predict_proba(self, X: Any) -> Any:
        """Each row's probabilities, in the order of `classes_`: an array, or a lazy Dask frame."""
        return self._scored(X, "probabilities")

    def predict_log_proba(self, X: Any) -> Any:
        """The natural logarithm of `predict_proba`, which is -inf for a probability of 0."""
        return self._scored(X, "log_probabilities")

    def decision_path(self, X: Any) -> Any:
        """A SciPy CSR matrix of rows by nodes, with a 1 for each node that a row passes through.

        A row that nulls divide passes through the nodes of all its parts.
        """
        if is_dask(X):
            raise InputError("decision_path gives one matrix in memory. Pass frame.compute().")
        return decision_path(self._fitted(), X, self.n_jobs)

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
        """What self-tuning saw, by falling size; None where no rows were held out.

        For each `price` per leaf: the `leaves` and `training_accuracy` of the tree on all rows, the
        `held_out_accuracy`, `held_out_log_loss` and `held_out_cost` of the folds' trees, and
        whether it was `chosen`.
        """
        if (curve := self._fitted().curve) is None:
            return None
        # A model of format 1 has not recorded them all.
        names = [name for name in curve.dtype.names or () if not np.isnan(curve[name][0])]
        return pa.table({name: curve[name] for name in names})
