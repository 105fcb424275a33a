"""Read a node's column as *entries*: bit-packed integers in the order of the column's values.

    | slot | label | NULL | NEW_VALUE |

`slot` finds the entry's weight, `label` is its class among those present in the node, and
`NEW_VALUE` marks the first of each run of equal values. Nulls are the last run. Splits are scored
on this alone; the values themselves are read again only to set the thresholds.
"""

from typing import NamedTuple

from entropyjit.kernels.arrays import Floats, Ints
from entropyjit.kernels.runtime.intrinsics import LANES, matching_lanes, popcount, unsigned
from entropyjit.kernels.runtime.jit import inline

NEW_VALUE = 1
NULL = 2
LABEL_SHIFT = 2

# Up to this many classes, a vector pass for each beats one scalar pass for all.
MOST_COUNTED_CLASSES = 12


class SortedColumn(NamedTuple):
    entries: Ints
    weights: Floats  # by slot
    slot_shift: int
    unit_weights: bool


@inline
def label_mask(slot_shift: int) -> int:
    return (1 << slot_shift) - (1 << LABEL_SHIFT)


@inline
def label_at(column: SortedColumn, position: int) -> int:
    return (column.entries[unsigned(position)] & label_mask(column.slot_shift)) >> LABEL_SHIFT


@inline
def slot_at(column: SortedColumn, position: int) -> int:
    return unsigned(column.entries[unsigned(position)] >> column.slot_shift)


@inline
def weight_at(column: SortedColumn, position: int) -> float:
    return 1.0 if column.unit_weights else column.weights[slot_at(column, position)]


@inline
def count_matches(entries: Ints, start: int, stop: int, mask: int, pattern: int) -> int:
    """Count the entries in `start:stop` for which `entry & mask == pattern`."""
    count = 0
    while start + LANES <= stop:
        count += popcount(matching_lanes(entries, start, mask, pattern))
        start += LANES
    while start < stop:
        count += entries[unsigned(start)] & mask == pattern
        start += 1
    return count


@inline
def count_classes(column: SortedColumn, start: int, stop: int, class_weights: Floats) -> float:
    """Add a range of entries to `class_weights`, and return their weight."""
    n_classes = len(class_weights)
    if column.unit_weights and n_classes <= MOST_COUNTED_CLASSES and stop - start >= 2 * LANES:
        mask = label_mask(column.slot_shift)
        for label in range(n_classes):
            pattern = label << LABEL_SHIFT
            class_weights[label] += count_matches(column.entries, start, stop, mask, pattern)
        return float(stop - start)
    total = 0.0
    for position in range(start, stop):
        weight = weight_at(column, position)
        class_weights[label_at(column, position)] += weight
        total += weight
    return total


@inline
def weigh_run(column: SortedColumn, start: int, stop: int) -> float:
    weight = 0.0
    for position in range(start, stop):
        weight += weight_at(column, position)
    return weight


@inline
def end_of_run(entries: Ints, start: int) -> int:
    stop = start + 1
    while stop < len(entries) and not entries[unsigned(stop)] & NEW_VALUE:
        stop += 1
    return stop


@inline
def count_known(entries: Ints) -> int:
    """Count the non-null entries, which is also the position of the first null."""
    low, high = 0, len(entries)
    if not entries[high - 1] & NULL:
        return high
    while low < high:
        middle = (low + high) >> 1
        if entries[middle] & NULL:
            high = middle
        else:
            low = middle + 1
    return low
