"""What all the scikit-learn estimators share: fitting, saving and pickling."""

from typing import Any, Generic, Self, TypeVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import column_or_1d

from entropyjit.cluster import is_dask
from entropyjit.estimators.fitting import fit_model
from entropyjit.estimators.parameters import Parameters
from entropyjit.estimators.saving import save_model
from entropyjit.io.locations import StrPath
from entropyjit.model.base import Model
from entropyjit.model.file import SavedModel, from_bytes, to_bytes

Fitted = TypeVar("Fitted", bound=Model)

_DERIVED = ("classes_", "n_features_in_", "feature_names_in_")


def flattened(y: Any, warn: bool) -> Any:
    """Flatten labels that came as a 2-D table of one column."""
    is_table = not is_dask(y) and len(getattr(y, "shape", ())) == 2
    if not is_table:
        return y
    values = column_or_1d(y, warn=warn)
    return y.iloc[:, 0] if hasattr(y, "iloc") else values  # A series keeps the column's name.


class Estimator(BaseEstimator, Parameters, Generic[Fitted]):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.required = True
        return tags

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from a table.

        Args:
            X: An Arrow table or stream, any data frame, a 2-D array, a path or a `source`.
            y: A label for each row, or the name of the column of `X` that holds them. In ARFF
                and C4.5's files it is by default the last.
            sample_weight: A weight for each row, or the name of the column that holds them.

        Returns:
            This estimator.
        """
        return self._adopt(fit_model(self, X, flattened(y, warn=True), sample_weight))

    def save(self, path: StrPath) -> None:
        """Write the model to one data-only file, which `entropyjit.load` reads.

        Args:
            path: The file to write. An existing one is replaced atomically.
        """
        save_model(self, self._fitted(), path)

    def _adopt(self, model: Fitted) -> Self:
        """Take a model as this estimator's own, and set the fitted attributes from it."""
        self.model_, self.n_features_in_ = model, len(model.features)
        self.classes_ = np.array(model.classes.to_numpy(zero_copy_only=False))
        self.__dict__.pop("feature_names_in_", None)
        if model.schema.named:
            self.feature_names_in_ = np.array([feature.name for feature in model.features], object)
        return self

    def _fitted(self) -> Fitted:
        if not hasattr(self, "model_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.model_

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        """Show a fitted model itself in a notebook, unless scikit-learn is set to show text."""
        bundle = dict(super()._repr_mimebundle_(**options))
        if hasattr(self, "model_") and "text/html" in bundle:
            from entropyjit.export.notebook import notebook_html

            bundle["text/html"] = str(notebook_html(self.model_))
        return bundle

    def __getstate__(self) -> dict[str, Any]:
        """Hold the model as the bytes of its file, which any serializer can carry."""
        state = {key: value for key, value in vars(self).items() if key not in _DERIVED}
        if isinstance(state.get("costs"), dict):  # skops takes no tuples for keys.
            state["cost_pairs"] = list(state.pop("costs").items())
        if "model_" in state:
            state["model_"] = to_bytes(SavedModel(self.model_, self.estimator_name, {}))
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if "cost_pairs" in state:
            self.costs: Any = dict(self.__dict__.pop("cost_pairs"))
        if "model_" in state:
            model: Any = from_bytes(state["model_"], "The pickled model").model
            self._adopt(model)
