"""Put a categorical column's values in an order in which the best cut is a good grouping.

With two classes the order is by class rate, and its best cut is the best of all splits into two
groups. With more it is along the first axis of a correspondence analysis, which reciprocal
averaging finds: a value's score is the mean of its rows' class scores, and the other way round.
"""

from typing import NamedTuple

import numpy as np

from entropyjit.kernels.arrays import Floats, Ints, Records, record_type
from entropyjit.kernels.runtime.intrinsics import unsigned
from entropyjit.kernels.runtime.jit import inline, routine
from entropyjit.kernels.split.entries import (
    NULL,
    SortedColumn,
    end_of_run,
    label_at,
    weight_at,
)

_AVERAGING_ROUNDS = 6
_GOLDEN_FRACTION = 0.6180339887498949
# Scores are rounded, so that the order of sums cannot decide between equal ones.
_SCORE_STEPS = 2.0**30

# A value's entries are `start:stop` of the column, and from `place` on in the new order.
VALUE = record_type(start=np.int32, stop=np.int32, place=np.int32, score=np.float64)


class GroupSpace(NamedTuple):
    """Each thread has this working memory for ordering categories."""

    values: Records
    ranks: Ints  # a rounded score in the high bits, and the value's index in the low ones
    entries: Ints  # the column in its new order
    class_scores: Floats
    class_sums: Floats
    class_totals: Floats


def new_group_space(
    n_rows: int, n_classes: int, most_values: int, entry_type: np.dtype
) -> GroupSpace:
    return GroupSpace(
        values=np.empty(most_values, VALUE),
        ranks=np.empty(most_values, np.int64),
        entries=np.empty(n_rows, entry_type),
        class_scores=np.empty(n_classes),
        class_sums=np.empty(n_classes),
        class_totals=np.empty(n_classes),
    )


@inline
def _score_values(column: SortedColumn, values: Records, class_scores: Floats) -> None:
    for index in range(len(values)):
        total = total_weight = 0.0
        for position in range(values[index].start, values[index].stop):
            weight = weight_at(column, position)
            total += weight * class_scores[label_at(column, position)]
            total_weight += weight
        values[index].score = total / total_weight


@inline
def _score_classes(
    column: SortedColumn, values: Records, n_classes: int, space: GroupSpace
) -> None:
    """Set each class's score to the mean of its rows' value scores, rescaled to [0, 1]."""
    sums, totals = space.class_sums, space.class_totals
    for label in range(n_classes):
        sums[label] = totals[label] = 0.0
    for index in range(len(values)):
        for position in range(values[index].start, values[index].stop):
            label, weight = label_at(column, position), weight_at(column, position)
            sums[label] += weight * values[index].score
            totals[label] += weight
    lowest, highest = 1.0, 0.0
    for label in range(n_classes):
        if totals[label] > 0.0:
            sums[label] /= totals[label]
            lowest, highest = min(lowest, sums[label]), max(highest, sums[label])
    if highest - lowest > 1e-12:
        for label in range(n_classes):
            space.class_scores[label] = (sums[label] - lowest) / (highest - lowest)


@inline
def _shell_sort(items: Ints) -> None:
    gap = 1
    while gap < len(items) // 4:
        gap = gap * 9 // 4 + 1
    while gap > 0:
        for i in range(gap, len(items)):
            item, place = items[unsigned(i)], i
            while place >= gap and items[unsigned(place - gap)] > item:
                items[unsigned(place)] = items[unsigned(place - gap)]
                place -= gap
            items[unsigned(place)] = item
        gap = (gap * 4 - 1) // 9 if gap > 3 else gap // 2


@routine
def order_values(column: SortedColumn, stop: int, n_classes: int, space: GroupSpace) -> int:
    """Write `entries[:stop]` to `space.entries` in the new order, and return the number of values.

    Null, if it is among them, is a value like any other.
    """
    n_values = start = 0
    while start < stop:
        value = space.values[n_values]
        value.start, value.stop = start, end_of_run(column.entries, start)
        n_values, start = n_values + 1, value.stop
    values, ranks = space.values[:n_values], space.ranks[:n_values]
    # Any initial scores will do, as long as they differ between classes.
    for label in range(n_classes):
        space.class_scores[label] = label * _GOLDEN_FRACTION - int(label * _GOLDEN_FRACTION)
    _score_values(column, values, space.class_scores)
    for _ in range(_AVERAGING_ROUNDS if n_classes > 2 and n_values > 2 else 0):
        _score_classes(column, values, n_classes, space)
        _score_values(column, values, space.class_scores)

    for index in range(n_values):
        ranks[index] = int(values[index].score * _SCORE_STEPS + 0.5) << 32 | index
    _shell_sort(ranks)
    place = 0
    for rank in range(n_values):
        value = values[ranks[rank] & 0xFFFFFFFF]
        value.place = place
        for position in range(value.start, value.stop):
            space.entries[unsigned(place)] = column.entries[unsigned(position)] & ~NULL
            place += 1
    return n_values


@inline
def group_of(space: GroupSpace, value: int, cut: int) -> int:
    """Return a value's side of the cut, where group 0 is the one that holds the first value."""
    return int((space.values[value].place < cut) != (space.values[0].place < cut))
