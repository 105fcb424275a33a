"""Batch prediction.

Rows move down together through a table of *hops*, without a branch. A hop is a node's test and
the place of its successors, one for each answer:

    numeric       | x <= threshold | x > threshold | null |
    categorical   | null | new value | category 0 | category 1 | ...

A hop that ends the descent leads to itself. The few rows that one path cannot settle, such as a
null under fractional descent, are then finished by `follow_all_paths`.
"""

from typing import NamedTuple

import numpy as np

from entropyjit.kernels.arrays import Floats, Ints, Records, record_type
from entropyjit.kernels.intrinsics import load_float, prefetch, select, unsigned
from entropyjit.kernels.jit import inline, kernel
from entropyjit.kernels.state import EVERY_CHILD, LEAF, NO_CHILD

# Categorical columns arrive as these numbers, and categorical hops have NaN for a threshold.
NULL_CATEGORY, NEW_CATEGORY, FIRST_CATEGORY = 0, 1, 2
NULL_ANSWER = 2

HOP = record_type(threshold=np.float64, successors=np.int32, column=np.uint32)
FLOAT_BYTES = 8
BLOCK_ROWS = 256
_GROUP_ROWS = 8
_LATER_HOPS = 3


class Rows(NamedTuple):
    """Row i of column c is the float64 at `addresses[c] + i * stride`."""

    addresses: Ints
    stride: int
    n_rows: int
    first_lines: Ints  # addresses in the cache lines of the first block; none if not worth fetching


class Hops(NamedTuple):
    table: Records
    # The node at which a hop ends the descent, or its complement if that is unsettled.
    ends: Ints
    is_end: Ints
    has_categories: bool
    first_hops: int  # how many most rows take, before which no finished ones are dropped


@inline
def _descend_block(
    hops: Hops, rows: Rows, start: int, plain: bool, active: Ints, nodes: Ints
) -> bool:
    """A `plain` descent looks for no nulls or categories, and returns False if it met a null."""
    places, offsets, indices = active[0], active[1], active[2]
    n_active = min(BLOCK_ROWS, rows.n_rows - start)
    # Groups are always whole: past the active rows lie valid, if stale, ones.
    for i in range((n_active + _GROUP_ROWS - 1) & -_GROUP_ROWS):
        places[i], indices[i] = min(start + i, rows.n_rows - 1), 0
        offsets[i] = places[i] * rows.stride

    # The next block is fetched a little at a time, so that memory is never waited for.
    lines, n_fetched, ahead = rows.first_lines, 0, (start + BLOCK_ROWS) * rows.stride
    lines_per_group = len(lines) * _GROUP_ROWS // (BLOCK_ROWS * hops.first_hops) + 1
    n_hops, total = hops.first_hops, 0.0
    while n_active > 0:
        for _ in range(n_hops):
            for group in range(0, n_active, _GROUP_ROWS):
                due = min(n_fetched + lines_per_group, len(lines))
                while n_fetched < due:
                    prefetch(lines[unsigned(n_fetched)] + ahead)
                    n_fetched += 1
                group_total = -0.0
                for lane in range(_GROUP_ROWS):
                    i = unsigned(group + lane)
                    hop = hops.table[unsigned(indices[i])]
                    value = load_float(rows.addresses[hop.column], offsets[i])
                    answer = np.int64(not value <= hop.threshold)
                    if not plain:
                        is_numeric = hop.threshold == hop.threshold
                        answer = select(is_numeric, answer + (value != value), np.int64(value))
                    indices[i] = hop.successors + answer
                    group_total += value
                total += group_total
        if plain and total != total:
            return False
        n_left = 0
        for i in range(n_active):
            place, index = places[i], unsigned(indices[i])
            nodes[unsigned(place)] = hops.ends[index]
            kept = unsigned(n_left)
            places[kept], offsets[kept], indices[kept] = place, offsets[i], index
            n_left += not hops.is_end[index]
        n_active, n_hops = n_left, _LATER_HOPS
    return True


@kernel
def descend(hops: Hops, rows: Rows, active: Ints, nodes: Ints) -> bool:
    """Fill in each row's last node. Returns whether any is unsettled."""
    plain = not hops.has_categories
    for line in range(len(rows.first_lines)):
        prefetch(rows.first_lines[line])
    for start in range(0, rows.n_rows, BLOCK_ROWS):
        plain = plain and _descend_block(hops, rows, start, True, active, nodes)
        if not plain:
            _descend_block(hops, rows, start, False, active, nodes)
    signs = 0
    for row in range(rows.n_rows):
        signs |= nodes[row]
    return signs < 0


FORK = record_type(
    feature=np.int32,
    first_child=np.int32,
    n_children=np.int32,
    null_child=np.int32,
    first_category=np.int32,
    last_category=np.int32,
    categorical=np.bool_,
    threshold=np.float64,  # NaN unless values or ordered categories are cut
    share=np.float64,  # of the parent's weight
)
# So much of a row is at this node.
PART = record_type(row=np.int64, node=np.int64, weight=np.float64)
# Blended probabilities that differ by less than this differ only by the order of their sums.
TIE = 1e-12


class Blending(NamedTuple):
    rows: Ints
    probabilities: Floats  # zeroed, for each of the rows
    stack: Records
    parts: Records  # takes the ends of the paths, as far as they fit


class Paths(NamedTuple):
    nodes: Records
    category_code: Ints
    category_child: Ints
    probabilities: Floats


@inline
def _branch(paths: Paths, index: int, value: float) -> int:
    node = paths.nodes[index]
    if value != value or (node.categorical and value == NULL_CATEGORY):
        return node.null_child
    if node.categorical:
        if value == NEW_CATEGORY:
            return NO_CHILD
        value -= FIRST_CATEGORY
    if node.threshold == node.threshold:
        return 1 if value > node.threshold else 0
    low, high = node.first_category, node.last_category
    while low < high:
        middle = (low + high) >> 1
        if paths.category_code[middle] < value:
            low = middle + 1
        else:
            high = middle
    found = low < node.last_category and paths.category_code[low] == value
    return paths.category_child[low] if found else NO_CHILD


@inline
def _even_out_ties(blend: Floats) -> None:
    highest = 0.0
    for label in range(len(blend)):
        highest = max(highest, blend[label])
    for label in range(len(blend)):
        blend[label] = highest if blend[label] >= highest - TIE else blend[label]


@kernel
def follow_all_paths(paths: Paths, rows: Rows, blending: Blending, nodes: Ints) -> int:
    """Blend the ends of each unsettled row's paths. Its node becomes the end of the heaviest.

    Returns the number of paths.
    """
    stack, n_paths = blending.stack, 0
    for i in range(len(blending.rows)):
        row, blend, n_earlier = blending.rows[i], blending.probabilities[i], n_paths
        stack[0].node, stack[0].weight = ~nodes[row], 1.0
        size, heaviest = 1, -1.0
        while size > 0:
            size -= 1
            index, weight = stack[size].node, stack[size].weight
            node, branch = paths.nodes[index], NO_CHILD
            while node.feature != LEAF:
                branch = _branch(
                    paths, index, load_float(rows.addresses[node.feature], row * rows.stride)
                )
                if branch < 0:
                    break
                index = node.first_child + branch
                node = paths.nodes[index]
            if branch == EVERY_CHILD:
                for child in range(
                    node.first_child + node.n_children - 1, node.first_child - 1, -1
                ):
                    stack[size].node, stack[size].weight = child, weight * paths.nodes[child].share
                    size += 1
                continue
            for label in range(len(blend)):
                blend[label] += weight * paths.probabilities[index, label]
            if weight > heaviest:
                heaviest, nodes[row] = weight, index
            if n_paths < len(blending.parts):
                part = blending.parts[n_paths]
                part.row, part.node, part.weight = row, index, weight
            n_paths += 1
        if n_paths > n_earlier + 1:
            _even_out_ties(blend)
    return n_paths
