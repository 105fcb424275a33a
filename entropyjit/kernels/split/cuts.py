"""Find the minimal-entropy cut of a sorted column.

A cut at position p sends `entries[:p]` left. With `pair(x, t) = xlogx(x) + xlogx(t - x)` its cost,
the information left on both sides, is

    pair(left weight, total weight) - sum over classes of pair(left[c], total[c])

Long columns are searched in blocks. The first term is convex, so inside a block it lies at most a
known gap under its chord. With the chord in its place the cost is a sum of one concave function
per class, each lowest at an end of the block. That bounds the whole block from the class weights
at its two edges, and only blocks whose bound can beat the best cut so far are scanned.
"""

import math
from typing import NamedTuple

import numpy as np

from entropyjit.kernels.arrays import Floats
from entropyjit.kernels.entropy import LOG2_E, apply_xlogx, reaches, total_of
from entropyjit.kernels.runtime.intrinsics import LANES, select, unsigned
from entropyjit.kernels.runtime.jit import inline, routine
from entropyjit.kernels.split.entries import (
    LABEL_SHIFT,
    MOST_COUNTED_CLASSES,
    NEW_VALUE,
    SortedColumn,
    count_classes,
    count_matches,
    label_at,
    label_mask,
    slot_at,
    weight_at,
)

_UNBLOCKED_LENGTH = 64
_LONGEST_BLOCK = 256
_BLOCK_PER_CLASS = 4
_TABLE_LENGTH = 1 << 16
# xlogx drops to zero just under the weight tolerance, which bends each term by at most this.
_TERM_SLACK = 1e-4
_TINY = 1e-100

_XLOGX_TABLE = np.arange(_TABLE_LENGTH, dtype=np.float64)
_XLOGX_TABLE[1:] *= np.log2(_XLOGX_TABLE[1:])


class CutSpace(NamedTuple):
    """Each thread has this working memory for cuts. The caller fills `total` and `left`."""

    total: Floats  # class weights of both sides together
    left: Floats  # class weights that are on the left of every cut
    edges: Floats  # left weight at each block edge: a row per class, then a row for all
    terms: Floats  # arguments of xlogx, gathered so that it runs on whole vectors
    bounds: Floats  # per block
    costs: Floats  # per cut of the block last scanned
    xlogx_table: Floats


class CutRange(NamedTuple):
    """Cuts from `first` to `last`, inclusive, leave enough weight on both sides."""

    first: int
    last: int


def new_cut_space(n_rows: int, n_classes: int) -> CutSpace:
    longest_block = max(_LONGEST_BLOCK, _BLOCK_PER_CLASS * n_classes) + LANES
    n_edges = n_rows // 2 + 3 * (n_classes + 1)
    return CutSpace(
        total=np.empty(n_classes),
        left=np.empty(n_classes),
        edges=np.empty(n_edges),
        terms=np.empty(max(2 * n_edges, 4 * longest_block + 2 * n_classes) + LANES),
        bounds=np.empty(n_rows // LANES + 2),
        costs=np.empty(longest_block),
        xlogx_table=_XLOGX_TABLE,
    )


@inline
def admissible_cuts(column: SortedColumn, stop: int, head_start: float, least: float) -> CutRange:
    """Find the cuts of `entries[:stop]` with `least` weight a side; `head_start` counts left."""
    first, weight = 0, head_start
    while first < stop and (first == 0 or not reaches(weight, least)):
        weight += weight_at(column, first)
        first += 1
    last, weight = stop, 0.0
    while last > 0 and (last == stop or not reaches(weight, least)):
        last -= 1
        weight += weight_at(column, last)
    return CutRange(max(first, 1), last)


@inline
def count_cuts(column: SortedColumn, cuts: CutRange) -> int:
    return count_matches(column.entries, cuts.first, cuts.last + 1, NEW_VALUE, NEW_VALUE)


@inline
def _apply_xlogx_padded(terms: Floats, length: int) -> None:
    # Pad to whole vectors, since a scalar tail would cost more than the body.
    for i in range(LANES):
        terms[unsigned(length + i)] = 0.0
    apply_xlogx(terms[: (length + LANES - 1) & -LANES])


@routine
def _cost_by_counting(column: SortedColumn, start: int, length: int, space: CutSpace) -> float:
    """Fill `space.costs` for two classes of unit weight, and return the lowest.

    This is the fast case: the counts stay in registers and xlogx is a table lookup.
    """
    table, entries = space.xlogx_table, column.entries
    left_ones, right_ones = int(space.left[1]), int(space.total[1] - space.left[1])
    left_zeros, right_zeros = int(space.left[0]), int(space.total[0] - space.left[0])
    n_left, n_right = left_zeros + left_ones, right_zeros + right_ones
    lowest = math.inf
    for i in range(length):
        one = (entries[unsigned(start + i)] >> LABEL_SHIFT) & 1
        left_ones += one
        right_ones -= one
        n_left += 1
        n_right -= 1
        cost = (table[unsigned(n_left)] + table[unsigned(n_right)]) - (
            (table[unsigned(left_ones)] + table[unsigned(n_left - left_ones)])
            + (table[unsigned(right_ones)] + table[unsigned(n_right - right_ones)])
        )
        cost = select(entries[unsigned(start + i + 1)] & NEW_VALUE != 0, cost, math.inf)
        space.costs[i] = cost
        lowest = cost if cost < lowest else lowest
    return lowest


@routine
def _cost_by_weighing(
    column: SortedColumn, start: int, length: int, n_classes: int, space: CutSpace
) -> float:
    """Fill `space.costs` for any classes and weights, and return the lowest.

    Each step moves one entry, so it changes the term of one class only.
    """
    left, total, terms = space.left, space.total, space.terms
    steps = terms[2 * n_classes :]
    left_weight, total_weight = 0.0, 0.0
    for label in range(n_classes):
        terms[2 * label] = left[label]
        terms[2 * label + 1] = total[label] - left[label]
        left_weight += left[label]
        total_weight += total[label]
    for i in range(length):
        label, weight = label_at(column, start + i), weight_at(column, start + i)
        moved = left[label] + weight
        left[label] = moved
        left_weight += weight
        steps[unsigned(4 * i)] = moved
        steps[unsigned(4 * i + 1)] = total[label] - moved
        steps[unsigned(4 * i + 2)] = left_weight
        steps[unsigned(4 * i + 3)] = total_weight - left_weight
    _apply_xlogx_padded(terms, 2 * n_classes + 4 * length)

    class_terms, all_terms = left, 0.0
    for label in range(n_classes):
        class_terms[label] = terms[2 * label] + terms[2 * label + 1]
        all_terms += class_terms[label]
    lowest = math.inf
    for i in range(length):
        label = label_at(column, start + i)
        term = steps[unsigned(4 * i)] + steps[unsigned(4 * i + 1)]
        all_terms += term - class_terms[label]
        class_terms[label] = term
        cost = steps[unsigned(4 * i + 2)] + steps[unsigned(4 * i + 3)] - all_terms
        cost = select(column.entries[unsigned(start + i + 1)] & NEW_VALUE != 0, cost, math.inf)
        space.costs[i] = cost
        lowest = cost if cost < lowest else lowest
    return lowest


class _Blocks(NamedTuple):
    """Block b moves the entries from `start + b * length` to the left, one at a time."""

    start: int
    stop: int
    length: int
    n_blocks: int
    n_classes: int


@inline
def _divide(cuts: CutRange, n_classes: int) -> _Blocks:
    n_cuts = cuts.last - cuts.first + 1
    length, n_blocks = n_cuts, 1
    if n_cuts > max(_UNBLOCKED_LENGTH, _BLOCK_PER_CLASS * n_classes):
        # On noise a bound is loose by about length / sqrt(n_cuts) bits.
        length = max(min(int(math.sqrt(n_cuts)), _LONGEST_BLOCK), _BLOCK_PER_CLASS * n_classes)
        length = (length + LANES - 1) & -LANES
        n_blocks = (n_cuts + length - 1) // length
    return _Blocks(cuts.first - 1, cuts.last, length, n_blocks, n_classes)


@routine
def _weigh_blocks(column: SortedColumn, blocks: _Blocks, edges: Floats) -> None:
    """Accumulate the left class weights at every block edge, given those at the first."""
    n_classes, n_edges = blocks.n_classes, blocks.n_blocks + 1
    overall = edges[n_classes * n_edges :]
    if column.unit_weights and n_classes <= MOST_COUNTED_CLASSES:
        for edge in range(1, n_edges):
            moved = min(edge * blocks.length, blocks.stop - blocks.start)
            overall[edge] = overall[0] + moved
            edges[edge] = edges[0] + moved
        mask = label_mask(column.slot_shift)
        for label in range(1, n_classes):
            row, count, start = edges[label * n_edges :], 0, blocks.start
            for edge in range(1, n_edges):
                stop = min(start + blocks.length, blocks.stop)
                count += count_matches(column.entries, start, stop, mask, label << LABEL_SHIFT)
                row[edge] = row[0] + count
                edges[edge] -= count
                start = stop
        return
    start = blocks.start
    for edge in range(1, n_edges):
        stop = min(start + blocks.length, blocks.stop)
        for label in range(n_classes):
            edges[unsigned(label * n_edges + edge)] = edges[unsigned(label * n_edges + edge - 1)]
        moved_weight = 0.0
        if n_classes == 2:
            ones = 0.0
            for position in range(start, stop):
                weight = column.weights[slot_at(column, position)]
                moved_weight += weight
                ones += weight * ((column.entries[unsigned(position)] >> LABEL_SHIFT) & 1)
            edges[edge] += moved_weight - ones
            edges[n_edges + edge] += ones
        else:
            for position in range(start, stop):
                weight = weight_at(column, position)
                edges[unsigned(label_at(column, position) * n_edges + edge)] += weight
                moved_weight += weight
        overall[edge] = overall[edge - 1] + moved_weight
        start = stop


@routine
def _bound_blocks(blocks: _Blocks, space: CutSpace) -> int:
    """Put a lower bound on each block's cost in `space.bounds`, and return the lowest's block."""
    n_classes, n_blocks, n_edges = blocks.n_classes, blocks.n_blocks, blocks.n_blocks + 1
    edges, terms, bounds = space.edges, space.terms, space.bounds
    n_terms = (n_classes + 1) * n_edges
    total_weight = total_of(space.total[:n_classes])
    for label in range(n_classes + 1):
        total = space.total[label] if label < n_classes else total_weight
        for i in range(label * n_edges, (label + 1) * n_edges):
            terms[unsigned(i)] = edges[unsigned(i)]
            terms[unsigned(n_terms + i)] = total - edges[unsigned(i)]
    _apply_xlogx_padded(terms, 2 * n_terms)
    for i in range(n_terms):
        terms[i] += terms[unsigned(n_terms + i)]

    overall, pairs = edges[n_classes * n_edges :], terms[n_classes * n_edges :]
    slopes = terms[n_terms:]
    for block in range(n_blocks):
        width = max(overall[block + 1] - overall[block], _TINY)
        lightest_right = max(total_weight - overall[block + 1], _TINY)
        curvature = 1 / max(overall[block], _TINY) + 1 / lightest_right
        gap = min(width * width * curvature * (LOG2_E / 8), width * LOG2_E)
        slopes[block] = (pairs[block + 1] - pairs[block]) / width
        bounds[block] = pairs[block] - gap - _TERM_SLACK * (n_classes + 1)
    for label in range(n_classes):
        row, pairs = edges[label * n_edges :], terms[label * n_edges :]
        for block in range(n_blocks):
            all_moved = slopes[block] * (row[block + 1] - row[block]) - pairs[block + 1]
            bounds[block] += min(-pairs[block], all_moved)
    promising, lowest = 0, math.inf
    for block in range(n_blocks):
        promising = select(bounds[block] < lowest, block, promising)
        lowest = min(lowest, bounds[block])
    return promising


@inline
def _scan_block(column: SortedColumn, blocks: _Blocks, block: int, space: CutSpace) -> float:
    """Put the cost of each cut of a block in `space.costs`, and return the lowest."""
    start = blocks.start + block * blocks.length
    length = min(blocks.length, blocks.stop - start)
    for label in range(blocks.n_classes):
        space.left[label] = space.edges[unsigned(label * (blocks.n_blocks + 1) + block)]
    countable = column.unit_weights and blocks.n_classes == 2
    if countable and space.total[0] + space.total[1] < _TABLE_LENGTH:
        return _cost_by_counting(column, start, length, space)
    if count_cuts(column, CutRange(start + 1, start + length)) == 0:
        return math.inf
    return _cost_by_weighing(column, start, length, blocks.n_classes, space)


@inline
def best_cut(
    column: SortedColumn,
    cuts: CutRange,
    n_classes: int,
    ceiling: float,
    tolerance: float,
    space: CutSpace,
) -> tuple[int, float, float]:
    """Return the position, cost and left weight of the first cut within `tolerance` of the best.

    The position is 0 where no cut costs `ceiling` or less.
    """
    if cuts.first > cuts.last:
        return 0, math.inf, 0.0
    blocks = _divide(cuts, n_classes)
    n_blocks, bounds = blocks.n_blocks, space.bounds
    left = space.left[:n_classes]
    count_classes(column, 0, blocks.start, left)
    for label in range(n_classes):
        space.edges[unsigned(label * (n_blocks + 1))] = left[label]
    overall = space.edges[n_classes * (n_blocks + 1) :]
    overall[0] = total_of(left)
    promising, bounds[0] = 0, -math.inf
    if n_blocks > 1:
        _weigh_blocks(column, blocks, space.edges)
        promising = _bound_blocks(blocks, space)

    # The promising block goes first, to lower the ceiling. Scanning turns a bound into a cost.
    lowest, scanned = math.inf, -1
    for turn in range(-1, n_blocks):
        block = promising if turn < 0 else turn
        if turn != promising and bounds[block] <= min(lowest, ceiling) + tolerance:
            bounds[block] = _scan_block(column, blocks, block, space)
            lowest, scanned = min(lowest, bounds[block]), block
    if lowest > ceiling or lowest == math.inf:
        return 0, math.inf, 0.0

    block = 0
    while bounds[block] > lowest + tolerance:
        block += 1
    if block != scanned:
        _scan_block(column, blocks, block, space)
    start, step = blocks.start + block * blocks.length, 0
    left_weight = overall[block] + weight_at(column, start)
    while space.costs[step] > lowest + tolerance:
        step += 1
        left_weight += weight_at(column, start + step)
    return start + step + 1, space.costs[step], left_weight
