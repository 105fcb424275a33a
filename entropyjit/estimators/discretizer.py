"""The discretizer."""

from typing import Any

import pyarrow as pa
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from entropyjit.cluster import is_dask
from entropyjit.data.file_table import load_table
from entropyjit.estimators.base import Estimator
from entropyjit.estimators.parameters import MDLPParameters
from entropyjit.inference.dask_frames import lazy_bins
from entropyjit.inference.transforming import to_array, to_pandas, to_table
from entropyjit.model.bins import BinsModel


class MDLPDiscretizer(OneToOneFeatureMixin, TransformerMixin, MDLPParameters, Estimator[BinsModel]):
    """Cuts numeric columns where the class changes, until a cut no longer pays for itself.

    Args:
        method: "fayyad-irani" cuts at midpoints, as Weka does, and a bin holds `x <= cut`. "rmep"
            is recursive minimal entropy partitioning, and a bin holds `x < cut`.
        max_bins: The most bins per column, made by the cuts that gain most; None for no limit.
        min_bin_size: The least weight of a bin, or if below 1 its least share of the table.
        columns: Names or positions of the columns to cut; by default all numbers and times. The
            others pass through.
        encode: "ordinal" numbers the bins from 0; "interval" labels them, such as "(1.5, 4]".
        n_jobs: Threads; by default every core that the process may use.
        memory_limit: Such as "1GB". A table that needs more is cut a column at a time.

    Attributes:
        cut_points_: Each cut column's sorted cuts, by its name.

    Example:
        >>> ej.MDLPDiscretizer().fit(table, "play").cut_points_
        {'humidity': array([77.5])}
    """

    @property
    def cut_points_(self) -> dict[str, NDArray[Any]]:
        return {feature.name: feature.typed_cuts() for feature in self._fitted().binned}

    def transform_table(self, X: Any) -> pa.Table:
        """Bin `X`, and return its features as an Arrow table. Missing values stay missing."""
        return to_table(self._fitted(), self.encode, load_table(X, None, self.n_jobs), self.n_jobs)

    def transform(self, X: Any) -> Any:
        """Bin `X`, and return an array, the kind of frame that `set_output` chose, or a Dask frame."""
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
        """Fit on `X` and bin it, reading a file or stream only once."""
        table = X if hasattr(X, "iloc") else load_table(X, y, self.n_jobs)
        return self.fit(table, y, sample_weight).transform(table)
