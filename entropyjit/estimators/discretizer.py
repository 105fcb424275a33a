"""The discretizer."""

import numbers
from typing import Any, Literal

import pyarrow as pa
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from entropyjit.cluster import is_dask
from entropyjit.data.file_table import load_table
from entropyjit.data.training import Reading
from entropyjit.errors import InputError
from entropyjit.estimators.base import Estimator, Plan
from entropyjit.estimators.parameters import choice, limit
from entropyjit.learn.binning import BinSettings, learn_bins
from entropyjit.model.bins import BinsModel, checked_encoding
from entropyjit.scaling.bins import learn_bins_in_parts
from entropyjit.scoring.frames import lazy_bins
from entropyjit.scoring.transforming import to_array, to_pandas, to_table


class MDLPDiscretizer(OneToOneFeatureMixin, TransformerMixin, Estimator[BinsModel]):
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
    """

    def __init__(
        self,
        method: Literal["fayyad-irani", "rmep"] = "fayyad-irani",
        *,
        max_bins: int | None = None,
        min_bin_size: float = 0,
        columns: Any = None,
        encode: Literal["ordinal", "interval"] = "ordinal",
        n_jobs: int | None = None,
        memory_limit: str | int | None = None,
    ) -> None:
        self.method = method
        self.max_bins = max_bins
        self.min_bin_size = min_bin_size
        self.columns = columns
        self.encode = encode
        self.n_jobs = n_jobs
        self.memory_limit = memory_limit

    def _plan(self, sample_weight: Any) -> Plan[BinsModel]:
        checked_encoding(self.encode)
        if not isinstance(self.min_bin_size, numbers.Real) or not self.min_bin_size >= 0:
            raise InputError(f"min_bin_size must be 0 or more, not {self.min_bin_size!r}.")
        settings = BinSettings(
            rmep=choice("method", self.method, ("fayyad-irani", "rmep")) == "rmep",
            max_bins=limit("max_bins", self.max_bins, 1),
            min_size=float(self.min_bin_size),
        )
        reading = Reading(sample_weight, only_numbers=True, only=self.columns)
        return Plan(reading, settings, learn_bins, learn_bins_in_parts)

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
            return to_array(
                self._fitted(), self.encode, load_table(X, None, self.n_jobs), self.n_jobs
            )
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
