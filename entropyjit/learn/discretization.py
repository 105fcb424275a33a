"""Cut numeric columns into bins by minimal entropy."""

import heapq
import sys
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from entropyjit.data.cut_lookup import find_buckets
from entropyjit.data.feature import Feature, Kind
from entropyjit.data.labels import Labels
from entropyjit.data.training_set import TrainingSet
from entropyjit.data.typed_columns import TrainingColumn
from entropyjit.data.values import MISSING_CODE
from entropyjit.kernels.arrays import Floats, Ints, Records
from entropyjit.kernels.split import mdlp
from entropyjit.kernels.split.cuts import new_cut_space
from entropyjit.learn.sorted_values import ColumnSorter, SortedValues, least_bin_weight
from entropyjit.learn.thresholds import integer_midpoints, midpoints
from entropyjit.model.bins import BinsModel, ColumnBins, require_two_classes
from entropyjit.model.costs import class_position
from entropyjit.workers import Workers

# ID3 and the measures read a numeric column of at most this many values as categories.
FEW_VALUES = 10
_KERNEL_BUDGET = 5_000_000


@dataclass(frozen=True)
class BinSettings:
    merges_copies: ClassVar[bool] = False

    rmep: bool = False
    max_bins: int = sys.maxsize
    min_size: float = 0.0  # a weight, or below 1 a share of the table
    tidy: bool = False  # if not, cuts equal Weka's to the last binary digit
    event: Any = None
    needs_two_classes: bool = False


@dataclass(frozen=True)
class _Binned:
    feature: Feature
    class_weights: Floats  # a row per bin, then one for nulls
    last_values: Floats  # of each bin but the last, as `TrainingColumn.floats` gives them


def _best_first(intervals: Records, most_cuts: int) -> Ints:
    """Pick the cuts that save most information, each only after the cut that made its interval."""
    cuts: list[int] = []
    waiting = [(0.0, intervals[0]["cut"], 0)]
    while waiting and len(cuts) < most_cuts:
        _, cut, index = heapq.heappop(waiting)
        cuts.append(cut)
        for side in (intervals[index]["sides"], intervals[index]["sides"] + 1):
            if intervals[side]["cut"] != mdlp.NO_CUT:
                heapq.heappush(waiting, (-intervals[side]["saved"], intervals[side]["cut"], side))
    return np.array(cuts, np.int64)


class _CutFinder:
    def __init__(self, labels: Labels, settings: BinSettings, workers: Workers) -> None:
        self._settings, self._workers = settings, workers
        self._sort = ColumnSorter(labels)
        self._stopping = mdlp.Stopping(settings.rmep, least_bin_weight(settings.min_size, labels))

    def _cut_positions(self, values: SortedValues) -> Ints:
        column, n_known, n_classes = values.column, values.n_known, values.n_classes
        intervals, progress = np.empty(2 * n_known + 1, mdlp.INTERVAL), np.zeros(1, mdlp.PROGRESS)
        intervals[0], progress["n_listed"] = (0, n_known, mdlp.NO_CUT, 0, 0.0), 1
        space = new_cut_space(n_known, n_classes)
        sides = mdlp.Sides(np.empty(n_classes), np.empty(n_classes))
        while progress[0]["n_done"] < progress[0]["n_listed"]:
            self._workers.checkpoint()
            mdlp.cut_intervals(
                column, self._stopping, (intervals, progress), space, sides, _KERNEL_BUDGET
            )
        intervals = intervals[: progress[0]["n_done"]]
        cuts = intervals["cut"][intervals["cut"] != mdlp.NO_CUT]
        if len(cuts) >= self._settings.max_bins:
            cuts = _best_first(intervals, self._settings.max_bins - 1)
        return np.sort(cuts)

    def __call__(self, training: TrainingColumn) -> _Binned:
        values = self._sort(training.floats())
        positions = self._cut_positions(values)
        lower, upper = values.around(positions)
        if training.integers is None:
            cuts = (
                upper if self._settings.rmep else midpoints(lower, upper, self._settings.tidy)
            ) + 0.0
        else:
            below, above = training.integers[np.array([lower, upper], np.int64)]
            cuts = above if self._settings.rmep else integer_midpoints(below, above)
        feature = replace(
            training.feature, kind=Kind.BINNED, cuts=tuple(cuts.tolist()), walls=self._settings.rmep
        )
        return _Binned(feature, values.class_weights(positions), lower)


def learn_bins(data: TrainingSet, settings: BinSettings, workers: Workers) -> BinsModel:
    """Learn the bins of every numeric column. Other columns pass through unchanged."""
    if settings.needs_two_classes:
        require_two_classes(data.labels.classes)
    classes = data.labels.classes.to_pylist()
    event = None if settings.event is None else class_position(settings.event, classes, "event")
    numeric = [column for column in data.columns if column.feature.kind is Kind.NUMBER]
    found = workers.map(_CutFinder(data.labels, settings, workers), numeric)
    return BinsModel.of(
        data.schema, [(b.feature, ColumnBins(b.class_weights)) for b in found], event
    )


def as_categories(data: TrainingSet, workers: Workers) -> TrainingSet:
    """Make every column an unordered category, as ID3 needs, binning the numeric ones first."""
    finder = _CutFinder(data.labels, BinSettings(tidy=True), workers)

    def convert(column: TrainingColumn) -> TrainingColumn:
        if column.feature.kind is not Kind.NUMBER:
            return replace(column, feature=replace(column.feature, kind=Kind.CATEGORY))
        binned = finder(column)
        buckets, _ = find_buckets(column.floats(), binned.last_values)
        codes = np.array([*range(len(binned.last_values) + 1), MISSING_CODE], np.int32)
        return TrainingColumn(binned.feature, codes.take(buckets))

    return replace(data, columns=workers.map(convert, data.columns))
