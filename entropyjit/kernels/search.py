"""Score a node's columns, and choose among them."""

import math
from typing import NamedTuple

import numpy as np

from entropyjit.kernels.arrays import Floats, Record, Records
from entropyjit.kernels.candidates import (
    NodeSummary,
    Scored,
    score_cut,
    score_multiway,
    scored_rows,
)
from entropyjit.kernels.cuts import CutSpace, new_cut_space
from entropyjit.kernels.entries import SortedColumn
from entropyjit.kernels.entropy import GAIN_TOLERANCE, information, total_of
from entropyjit.kernels.grouping import GroupSpace, order_values
from entropyjit.kernels.histogram import (
    HistogramSpace,
    build_histograms,
    new_histogram_space,
    sorted_column,
)
from entropyjit.kernels.jit import inline, routine
from entropyjit.kernels.state import (
    GAIN,
    GAIN_RATIO,
    LEAF,
    Cells,
    Columns,
    Rules,
    Store,
)

_MEAN_GAIN_SLACK = 1e-3


class SearchSpace(NamedTuple):
    """One thread's working memory."""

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
def part_of(store: Store, pending: Record) -> Store:
    start, stop = pending.start, pending.stop
    return Store(
        store.entries, store.rows[start:stop], store.labels[start:stop], store.weights[start:stop]
    )


class Site(NamedTuple):
    """The node being split."""

    pending: Record
    class_weights: Floats  # of the classes that it holds
    store: Store
    cells: Cells
    candidates: Records


@inline
def summary_of(site: Site, rules: Rules, space: SearchSpace) -> NodeSummary:
    class_weights = site.class_weights
    return NodeSummary(
        class_weights,
        space.null_weights[: len(class_weights)],
        total_of(class_weights),
        information(class_weights),
        len(space.null_weights),
        rules.damps_last_level or site.pending.depth + 1 < rules.max_depth,
        rules,
    )


@inline
def in_cutting_order(scored: Scored, n_classes: int, groups: GroupSpace) -> tuple[Scored, int]:
    """Order a categorical column so that a cut is a grouping. Also returns its number of values."""
    column, stop = scored.column, scored.stop
    n_values = order_values(column, stop, n_classes, groups)
    column = SortedColumn(
        groups.entries[:stop], column.weights, column.slot_shift, column.unit_weights
    )
    return Scored(column, stop, stop, scored.weight, scored.information, 0.0), n_values


@routine
def search_columns(
    columns: Columns, rules: Rules, site: Site, span: tuple[int, int], space: SearchSpace
) -> None:
    """Fill in the candidates of a span of the columns."""
    node, n_classes = summary_of(site, rules, space), len(site.class_weights)
    first, last = span
    coded = (first, min(last, columns.codes.shape[1]))
    rows = part_of(site.store, site.pending)
    build_histograms(columns, rows, n_classes, coded, site.cells, space.histograms)

    best_gain = -math.inf
    for index in range(first, last):
        traits = columns.traits[index]
        candidate = site.candidates[traits.feature]
        candidate.valid, candidate.column = False, index
        candidate.grouped, candidate.n_values = traits.categorical and rules.grouped, 0
        column = sorted_column(columns, site.store, site.cells, site.pending, index)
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


@inline
def _highest_gain(candidates: Records) -> int:
    """Even where that gain is zero, which is how XOR is learned."""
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
    """C4.5 considers only tests of about the average gain or more."""
    total, count = 0.0, 0
    for feature in range(len(candidates)):
        candidate = candidates[feature]
        if candidate.valid and not traits[candidate.column].many_valued:
            total += candidate.gain
            count += 1
    return total / count - _MEAN_GAIN_SLACK if count > 0 else math.inf


@inline
def choose_feature(candidates: Records, traits: Records, rules: Rules) -> int:
    if rules.criterion == GAIN:
        return _highest_gain(candidates)
    least_gain = _mean_gain_floor(candidates, traits) if rules.criterion == GAIN_RATIO else 0.0
    chosen, highest = LEAF, 0.0
    for feature in range(len(candidates)):
        candidate = candidates[feature]
        eligible = candidate.valid and candidate.gain >= least_gain
        if eligible and candidate.ratio - highest > GAIN_TOLERANCE:
            chosen, highest = feature, candidate.ratio
    return chosen
