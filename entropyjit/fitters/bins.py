"""The discretizer's settings."""

import numbers
from typing import Any, Literal

from entropyjit.data.training import Reading
from entropyjit.errors import InputError
from entropyjit.fitters.base import Fitter, Plan
from entropyjit.fitters.parameters import choice, limit
from entropyjit.learn.binning import BinSettings, learn_bins
from entropyjit.model.bins import BinsModel, checked_encoding
from entropyjit.scaling.bins import learn_bins_in_parts


class BinFitter(Fitter[BinsModel]):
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

    estimator_name = "MDLPDiscretizer"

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
