"""Growth knows a test only by the rows or codes around it. Here tests get their values."""

from dataclasses import dataclass

import numpy as np

from entropyjit.data.cutting import bucket_type, find_buckets
from entropyjit.data.training import TrainingColumn
from entropyjit.kernels.arrays import Floats, Ints, groups_of
from entropyjit.kernels.state import LEAF, NO_VALUE
from entropyjit.learn.draft import Draft, parents_of_members
from entropyjit.workers import Workers


@dataclass(frozen=True)
class Bucketed:
    """A tested column's rows by category, or by the number of its thresholds below them."""

    feature: int
    buckets: Ints
    null_bucket: int
    nodes: Ints  # those that cut it
    last_left_buckets: Ints  # for each of those


def midpoints(lower: Floats, upper: Floats) -> Floats:
    """Always at least `lower` and less than `upper`."""
    with np.errstate(invalid="ignore"):
        middle = lower / 2 + upper / 2
    return np.where((lower <= middle) & (middle < upper), middle, lower)


def integer_midpoints(lower: Ints, upper: Ints) -> Ints:
    """Rounded down, without overflow."""
    return np.asarray((lower >> 1) + (upper >> 1) + (lower & upper & 1))


def _name_categories(draft: Draft, members: Ints, column: TrainingColumn, is_coded: bool) -> None:
    if not is_coded:
        draft.members["value"][members] = column.values[draft.members["value"][members]]


def _relocate(values: Floats, thresholds: Floats) -> tuple[Floats, Ints, Ints, int]:
    """C4.5's thresholds: the largest training value that each sends left.

    Also returns the rows' buckets, each threshold's last left bucket, and the bucket of nulls.
    """
    limits, places = np.unique(thresholds, return_inverse=True)
    buckets, maxima = find_buckets(values, limits)
    return np.maximum.accumulate(maxima)[places], buckets, places, len(limits) + 1


def name_tests(
    draft: Draft,
    columns: list[TrainingColumn],
    code_values: dict[int, Floats],
    relocate: bool,
    workers: Workers,
) -> list[Bucketed]:
    """Set a compact draft's thresholds and categories.

    With `relocate` thresholds are training values, and the tested columns' buckets are returned.
    """
    nodes = draft.nodes
    nodes["threshold"], nodes["exact_threshold"] = np.nan, 0
    tests = groups_of(nodes["feature"])
    members = groups_of(nodes["feature"][parents_of_members(draft)])

    def name(feature: int) -> Bucketed | None:
        column, cuts = columns[feature], tests[feature]
        if column.feature.multiway:
            _name_categories(draft, members[feature], column, feature in code_values)
            if not relocate:
                return None
            null_bucket = column.n_codes or 0
            buckets = np.minimum(column.values.astype(bucket_type(null_bucket)), null_bucket)
            return Bucketed(feature, buckets, null_bucket, cuts[:0], cuts[:0])

        named = code_values[feature] if feature in code_values else column.floats()
        lower, upper = named[nodes["below"][cuts]], named[nodes["above"][cuts]]
        integers, bucketed = column.integers, None
        if integers is None:
            thresholds = midpoints(lower, upper)
        else:
            only_nulls = nodes["above"][cuts] == NO_VALUE
            around = np.array([lower, np.where(only_nulls, lower, upper)], np.int64)
            exact = integer_midpoints(*integers[around])
            thresholds = np.searchsorted(integers, exact, "right").astype(np.float64) - 1
        if relocate:
            values = column.floats() if feature in code_values else named
            thresholds, buckets, places, null_bucket = _relocate(values, thresholds)
            bucketed = Bucketed(feature, buckets, null_bucket, cuts, places)
        if integers is not None:
            exact = integers[thresholds.astype(np.int64)] if relocate else exact
            nodes["exact_threshold"][cuts], thresholds = exact.view(np.int64), exact
        only_nulls = nodes["above"][cuts] == NO_VALUE
        nodes["threshold"][cuts] = np.where(only_nulls, np.inf, thresholds + 0.0)
        return bucketed

    results = workers.map(name, [feature for feature in tests if feature != LEAF])
    return [result for result in results if result]
