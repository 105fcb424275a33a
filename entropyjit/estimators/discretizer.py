"""The discretizer."""

from typing import Any

import pyarrow as pa
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from entropyjit.cluster import is_dask
from entropyjit.data.file_table import load_table
from entropyjit.estimators.base import Estimator
from entropyjit.fitters.bins import BinFitter
from entropyjit.model.bins import BinsModel
from entropyjit.scoring.frames import lazy_bins
from entropyjit.scoring.transforming import to_array, to_pandas, to_table


class MDLPDiscretizer(OneToOneFeatureMixin, TransformerMixin, Estimator[BinsModel], BinFitter):
    __doc__ = BinFitter.__doc__

    @property
    def cut_points_(self) -> dict[str, NDArray[Any]]:
        return {feature.name: feature.typed_cuts() for feature in self._fitted().binned}

    def transform_table(self, X: Any) -> pa.Table:
        """The features as an Arrow table, each in its own type. Missing stays missing."""
        return to_table(self._fitted(), self.encode, load_table(X, None, self.n_jobs), self.n_jobs)

    def transform(self, X: Any) -> Any:
        """The features as an array, the kind of frame that `set_output` chose, or a Dask frame."""
        if is_dask(X):
            return lazy_bins(self._fitted(), self.encode, X)
        chosen = getattr(self, "_sklearn_output_config", {})
        output = chosen.get("transform", get_config()["transform_output"])
        if output == "default":
            return to_array(self._fitted(), self.encode, X, self.n_jobs)
        # Made here, because by way of one array every column would lose its type.
        if output == "pandas" and hasattr(X, "iloc"):
            return to_pandas(self._fitted(), self.encode, X, self.n_jobs)
        table = self.transform_table(X)
        if output == "polars":
            import polars

            return polars.from_arrow(table)
        return table.to_pandas()

    def fit_transform(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Reads a file or stream once."""
        table = X if hasattr(X, "iloc") else load_table(X, y, self.n_jobs)
        return self.fit(table, y, sample_weight).transform(table)
