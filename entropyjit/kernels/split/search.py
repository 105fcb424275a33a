"""Find each column's best split in a node, and choose among them."""

import math
from typing import NamedTuple

import numpy as np

from entropyjit.kernels.arrays import Floats, Ints, Record, Records
from entropyjit.kernels.entropy import GAIN_TOLERANCE, information, total_of
from entropyjit.kernels.nodes import LEAF
from entropyjit.kernels.runtime.jit import inline, routine
from entropyjit.kernels.split.candidates import (
    NodeSummary,
    Scored,
    score_cut,
    score_multiway,
    scored_rows,
)
from entropyjit.kernels.split.cuts import CutSpace, new_cut_space
from entropyjit.kernels.split.entries import SortedColumn
from entropyjit.kernels.split.grouping import GroupSpace, order_values
from entropyjit.kernels.split.histogram import (
    HistogramSpace,
    build_histograms,
    new_histogram_space,
    sorted_column,
)
from entropyjit.kernels.split.state import (
    GAIN,
    GAIN_RATIO,
    Columns,
    HistogramBins,
    SampleBuffers,
    SplitParams,
)

_MEAN_GAIN_SLACK = 1e-3


class SearchSpace(NamedTuple):
    """Each thread has this working memory for the split search."""

    cuts: CutSpace
    histograms: HistogramSpace
    groups: GroupSpace
    null_weights: Floats


def new_search_space(
    columns: Columns, n_rows: int, n_classes: int, groups: GroupSpace
) -> SearchSpace:
    return SearchSpace(
        cuts=new_cut_space(n_rows, n_classes),
        histograms=new_histogram_space(columns),
        groups=groups,
        null_weights=np.empty(n_classes),
    )


@inline
def part_of(samples: SampleBuffers, pending: Record) -> SampleBuffers:
    start, stop = pending.start, pending.stop
    return SampleBuffers(
        samples.entries,
        samples.rows[start:stop],
        samples.labels[start:stop],
        samples.weights[start:stop],
    )


class NodeContext(NamedTuple):
    """This describes the node that is being split."""

    pending: Record
    class_weights: Floats  # of the classes that it holds
    samples: SampleBuffers
    bins: HistogramBins
    candidates: Records


@inline
def summary_of(current: NodeContext, params: SplitParams, space: SearchSpace) -> NodeSummary:
    class_weights = current.class_weights
    return NodeSummary(
        class_weights,
        space.null_weights[: len(class_weights)],
        total_of(class_weights),
        information(class_weights),
        len(space.null_weights),
        params.damps_last_level or current.pending.depth + 1 < params.max_depth,
        params,
    )


@inline
def in_cutting_order(scored: Scored, n_classes: int, groups: GroupSpace) -> tuple[Scored, int]:
    """Reorder a categorical column so that a cut groups its categories, and count those."""
    column, stop = scored.column, scored.stop
    n_values = order_values(column, stop, n_classes, groups)
    column = SortedColumn(
        groups.entries[:stop], column.weights, column.slot_shift, column.unit_weights
    )
    return Scored(column, stop, stop, scored.weight, scored.information, 0.0), n_values


@routine
def search_columns(
    columns: Columns,
    params: SplitParams,
    current: NodeContext,
    chosen: Ints,
    space: SearchSpace,
) -> bool:
    """Write the best split of each of the `chosen` columns, which ascend, to `current.candidates`.

    Returns whether any of them offers a split.
    """
    node, n_classes = summary_of(current, params, space), len(current.class_weights)
    rows = part_of(current.samples, current.pending)
    build_histograms(columns, rows, n_classes, chosen, current.bins, space.histograms)

    best_gain = -math.inf
    for index in chosen:
        traits = columns.traits[index]
        candidate = current.candidates[traits.feature]
        candidate.valid, candidate.column = False, index
        candidate.grouped, candidate.n_values = traits.categorical and params.grouped, 0
        column = sorted_column(columns, current.samples, current.bins, current.pending, index)
        scored = scored_rows(column, node, space.cuts.total)
        if candidate.grouped:
            scored, candidate.n_values = in_cutting_order(scored, n_classes, space.groups)
            if candidate.n_values < 2:
                continue
        if traits.categorical and not candidate.grouped:
            score_multiway(scored, node, space.cuts, candidate)
        else:
            score_cut(scored, node, best_gain, space.cuts, candidate)
        if candidate.valid:
            best_gain = max(best_gain, candidate.gain)
    return best_gain > -math.inf


@inline
def _highest_gain(candidates: Records) -> int:
    """Return the first feature of highest gain. Zero gain counts, so that XOR can be learned."""
    highest = -math.inf
    for feature in range(len(candidates)):
        if candidates[feature].valid:
            highest = max(highest, candidates[feature].gain)
    for feature in range(len(candidates)):
        if candidates[feature].valid and candidates[feature].gain >= highest - GAIN_TOLERANCE:
            return feature
    return LEAF


@inline
def _mean_gain_floor(candidates: Records, traits: Records) -> float:
    """Return the least gain that C4.5 accepts, which is about the mean over the candidates."""
    total, count = 0.0, 0
    for feature in range(len(candidates)):
        candidate = candidates[feature]
        if candidate.valid and not traits[candidate.column].many_valued:
            total += candidate.gain
            count += 1
    return total / count - _MEAN_GAIN_SLACK if count > 0 else math.inf


@inline
def choose_feature(candidates: Records, traits: Records, params: SplitParams) -> int:
    if params.criterion == GAIN:
        return _highest_gain(candidates)
    least_gain = _mean_gain_floor(candidates, traits) if params.criterion == GAIN_RATIO else 0.0
    chosen, highest = LEAF, 0.0
    for feature in range(len(candidates)):
        candidate = candidates[feature]
        eligible = candidate.valid and candidate.gain >= least_gain
        if eligible and candidate.ratio - highest > GAIN_TOLERANCE:
            chosen, highest = feature, candidate.ratio
    return chosen
