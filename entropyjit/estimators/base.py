"""What makes a fitter a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import column_or_1d

from entropyjit.cluster import is_dask
from entropyjit.fitters.base import Fitted, Fitter


def flattened(y: Any, warn: bool) -> Any:
    """Labels may come as a table of one column."""
    is_table = not is_dask(y) and len(getattr(y, "shape", ())) == 2
    return column_or_1d(y, warn=warn) if is_table else y


class Estimator(BaseEstimator, Fitter[Fitted]):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.required = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return super().fit(X, flattened(y, warn=True), sample_weight)

    fit.__doc__ = Fitter.fit.__doc__

    def _adopt(self, model: Fitted) -> Self:
        self.classes_ = np.array(model.classes.to_numpy(zero_copy_only=False))
        self.n_features_in_ = len(model.features)
        self.__dict__.pop("feature_names_in_", None)
        if model.named:
            self.feature_names_in_ = np.array([feature.name for feature in model.features], object)
        return super()._adopt(model)

    def _fitted(self) -> Fitted:
        if not hasattr(self, "model_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.model_
