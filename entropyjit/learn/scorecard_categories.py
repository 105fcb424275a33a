"""Group a column's categories into a scorecard's bins."""

import itertools
import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from entropyjit.data.encoding import category_positions
from entropyjit.data.feature import Feature, Kind
from entropyjit.data.pooling import pooled_column
from entropyjit.data.typed_columns import TrainingColumn
from entropyjit.errors import InputError, listed
from entropyjit.kernels.arrays import Floats, Ints
from entropyjit.learn.scorecard_search import BinSearch, ColumnSettings, candidate_cuts
from entropyjit.model.bins import ColumnBins
from entropyjit.model.information import information_gain

# A value that the user names counts as this many more rows, which keeps it out of any pool.
_NAMED_ROWS = 10
# A category is rare if it is too small to expect this many rows of the rarer class.
_LEAST_EXPECTED_EVENTS = 2.0
# Ordering categories by their rates fits noise, so they must differ by this many deviations more.
_LEAST_DEVIATIONS = 1.5


def _positions(feature: Feature, values: Sequence[Any]) -> Ints:
    """Find values among a feature's categories. One that is not there gets -1."""

    def position(value: Any) -> int:
        try:
            positions, _, indices = category_positions(pa.chunked_array([[value]]), feature)
        except InputError:
            return -1
        return int(positions[indices[0]])

    return np.array(list(map(position, values)), np.int64)


def _given_groups(feature: Feature, given: Sequence[Any]) -> Ints:
    """Return each category's group. Those that are not named make one more."""
    groups = np.full(len(feature.categories or ()), len(given))
    for number, group in enumerate(given):
        if not isinstance(group, list | tuple | set):
            raise InputError(
                f"Column {feature.name!r} holds categories, so its cuts are lists of values, such "
                "as [['a', 'b'], ['c']]."
            )
        found = _positions(feature, values := list(group))
        if (groups[found[found >= 0]] < number).any():
            raise InputError(f"cuts puts a value of {feature.name!r} in two groups. Choose one.")
        if missing := [value for value, own in zip(values, found, strict=True) if own < 0]:
            warnings.warn(
                f"cuts names {listed(missing)}, which {feature.name!r} lacks.", stacklevel=2
            )
        groups[found[found >= 0]] = number
    return groups


def _differ_by_chance(prebins: Floats, design_effect: float) -> bool:
    """Apply the G-test to categories, in its normal approximation."""
    statistic, freedom = (
        2 * math.log(2) * information_gain(prebins) / design_effect,
        len(prebins) - 1,
    )
    return statistic < freedom + _LEAST_DEVIATIONS * math.sqrt(2 * freedom)


def _without_identifiers(column: TrainingColumn, settings: ColumnSettings) -> TrainingColumn:
    """Pool the values that hardly repeat, except for those that the user has named."""
    groups = (own for own in settings.cuts or () if isinstance(own, list | tuple | set))
    counts = None
    if named := [*itertools.chain(*groups), *settings.special_codes]:
        codes, firsts = np.unique(column.values, return_index=True)
        counts = np.ones(len(column.values), np.int64)
        counts[firsts[np.isin(codes, _positions(column.feature, named))]] += _NAMED_ROWS
    return pooled_column(column, counts)


def _totals(groups: Ints, weights: Floats, n_groups: int = 0) -> Floats:
    return np.column_stack([np.bincount(groups, own, n_groups) for own in weights.T]).astype(float)


def _groups_in_order(search: BinSearch, weights: Floats, trend: str) -> Ints:
    """Return each category's group, which is a run of neighbours, given their class weights."""
    running = weights.sum(axis=1).cumsum()
    starts = np.append(0, candidate_cuts(running[:-1], running[-1]) + 1)
    edges = starts[search.edges(np.add.reduceat(weights, starts), trend)]
    return edges.searchsorted(np.arange(len(weights)), "right")


def _groups_by_rate(search: BinSearch, weights: Floats) -> Ints:
    """Return each category's group, after pooling the rare ones and ordering all by event rate."""
    rarer_share = search.labels.class_weights.min() / search.labels.total_weight
    enough = min(_LEAST_EXPECTED_EVENTS * search.design_effect, search.least_weight * rarer_share)
    is_rare = weights.sum(axis=1) * rarer_share < enough
    prebin_of = np.unique(np.where(is_rare, -1, np.arange(len(weights))), return_inverse=True)[1]
    prebins = _totals(prebin_of, weights)
    if len(prebins) < 2 or _differ_by_chance(prebins, search.design_effect):
        return np.zeros(len(weights), np.int64)
    order = (prebins[:, search.event] / prebins.sum(axis=1)).argsort(kind="stable")
    return _groups_in_order(search, prebins[order], "rising")[order.argsort()][prebin_of]


def bin_categories(
    search: BinSearch, column: TrainingColumn, settings: ColumnSettings
) -> tuple[Feature, ColumnBins]:
    column = _without_identifiers(column, settings)
    feature, n_listed = column.feature, len(column.feature.categories or ())
    assert feature.categories is not None
    # After the listed values come those that are too rare to list, and then the nulls.
    keys = np.where(column.values < 0, n_listed + 1, column.values)
    weights = search.class_weights(keys, n_listed + 2)
    is_held, groups = weights[:-2].sum(axis=1) > 0, np.zeros(n_listed, np.int64)
    is_plain = is_held & ~np.isin(np.arange(n_listed), _positions(feature, settings.special_codes))
    if settings.cuts is not None:
        groups = _given_groups(feature, settings.cuts)
    elif is_plain.any() and feature.kind is Kind.ORDERED:
        groups[is_plain] = _groups_in_order(search, weights[:-2][is_plain], settings.trend)
    elif is_plain.any():
        groups[is_plain] = _groups_by_rate(search, weights[:-2][is_plain])
    groups[~is_plain] = groups.max(initial=0) + 1 + np.arange(np.count_nonzero(~is_plain))
    # Values that may be private are not listed where all are as neutral as a new one.
    if len(set(groups[is_held].tolist())) < 2 and not weights[-2:].any():
        is_held[:], weights[-2] = False, weights.sum(axis=0)
    numbers, groups = np.unique(groups[is_held], return_inverse=True)
    by_group = _totals(groups, weights[:-2][is_held], len(numbers))
    feature = replace(feature, categories=feature.categories.filter(is_held), pooled=False)
    return feature, ColumnBins(np.vstack([by_group, weights[-2:]]), (), groups)
