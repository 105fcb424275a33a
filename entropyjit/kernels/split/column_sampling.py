"""Search only a random subset of the columns in a node, as a random forest does.

Partitioning would keep every presorted column in order, although few are searched. So a node sorts
just those, by the ranks from the table's one sort, and gets the same entries.
"""

from typing import NamedTuple

import numpy as np

from entropyjit.kernels.arrays import Ints
from entropyjit.kernels.runtime.intrinsics import prefetch, unsigned
from entropyjit.kernels.runtime.jit import inline, kernel, routine
from entropyjit.kernels.split.entries import LABEL_SHIFT, NEW_VALUE, NULL
from entropyjit.kernels.split.histogram import label_bits
from entropyjit.kernels.split.search import NodeContext, SearchSpace, part_of, search_columns
from entropyjit.kernels.split.state import Columns, SampleBuffers, SplitParams

# These are the constants of Knuth's linear congruential generator.
_MULTIPLIER, _INCREMENT = 6364136223846793005, 1442695040888963407
_SLOT_BITS, _MOST_DIGIT_BITS, _MOST_COMPARED_KEYS, _ROWS_AHEAD = 31, 11, 40, 16


class DrawSpace(NamedTuple):
    """Each thread has this working memory for drawing and sorting columns."""

    order: Ints  # the columns, as they come unless some are drawn
    keys: Ints  # two rows, between which a sort goes back and forth
    counts: Ints


def new_draw_space(n_rows: int, n_columns: int) -> DrawSpace:
    shapes = (2, n_rows), 1 << _MOST_DIGIT_BITS
    return DrawSpace(np.arange(n_columns), *(np.empty(shape, np.int64) for shape in shapes))


@kernel
def rank_rows(entries: Ints, slot_shift: int, ranks: Ints) -> None:
    """Give each row its value's rank in a presorted column, with a last bit that marks null."""
    rank = 0
    for entry in entries:
        rank += entry & NEW_VALUE
        ranks[unsigned(entry >> slot_shift)] = rank << 1 | (entry & NULL != 0)


@inline
def _sort(keys: Ints, spare: Ints, rank_bits: int, counts: Ints) -> int:
    """Sort distinct keys, and return 1 if they end up in `spare`.

    Few are placed by counting the smaller ones, and many by the digits of their ranks.
    """
    if len(keys) <= _MOST_COMPARED_KEYS:
        for key in keys:
            place = 0
            for other in range(len(keys)):
                place += keys[other] < key
            spare[unsigned(place)] = key
        return 1
    n_passes = -(-rank_bits // min(label_bits(len(keys)) + 1, _MOST_DIGIT_BITS))
    digit_bits = -(-rank_bits // n_passes)
    mask = (1 << digit_bits) - 1
    for shift in range(_SLOT_BITS, _SLOT_BITS + rank_bits, digit_bits):
        counts[: mask + 1], total = 0, 0
        for key in keys:
            counts[unsigned(key >> shift & mask)] += 1
        for digit in range(mask + 1):
            counts[digit], total = total, total + counts[digit]
        for key in keys:
            place = counts[unsigned(key >> shift & mask)]
            spare[unsigned(place)], counts[unsigned(key >> shift & mask)] = key, place + 1
        keys, spare = spare, keys
    return n_passes & 1


@routine
def _sort_column(
    columns: Columns, column: int, node: SampleBuffers, entries: Ints, space: DrawSpace
) -> None:
    n_rows, ranks, all_bits = len(node.rows), columns.ranks[:, column], np.int64(0)
    keys, address = space.keys[0][:n_rows], np.int64(ranks.ctypes.data)
    for slot in range(n_rows):
        prefetch(
            address + node.rows[unsigned(min(slot + _ROWS_AHEAD, n_rows - 1))] * ranks.strides[0]
        )
        rank = np.int64(ranks[node.rows[slot]])
        keys[slot], all_bits = rank << _SLOT_BITS | slot, all_bits | rank
    keys = space.keys[
        _sort(keys, space.keys[1][:n_rows], label_bits(int(all_bits) + 1), space.counts)
    ]
    previous = -1
    for position in range(n_rows):
        rank, slot = keys[position] >> _SLOT_BITS, keys[position] & (1 << _SLOT_BITS) - 1
        label = np.int64(node.labels[unsigned(slot)])
        flags, previous = NEW_VALUE * (rank != previous) | NULL * (rank & 1), rank
        entries[position] = slot << columns.slot_shift | label << LABEL_SHIFT | flags


@inline
def search_some_columns(
    columns: Columns,
    params: SplitParams,
    current: NodeContext,
    draws: DrawSpace,
    space: SearchSpace,
) -> None:
    """Search `params.max_features` columns, and more until one of them offers a split.

    The draws depend on the node's first row and depth, and so on no order of work.
    """
    pending, order = current.pending, draws.order
    node = part_of(current.samples, pending)
    state = (params.seed + node.rows[0]) * _MULTIPLIER + pending.depth
    for index in range(len(order)):
        order[columns.traits[index].feature], current.candidates[index].valid = index, False
    n_searched = 0
    for n_drawn in range(len(order)):
        state = (state ^ state >> 29) * _MULTIPLIER + _INCREMENT
        place = n_drawn + ((state >> 33 & 0x7FFFFFFF) * (len(order) - n_drawn) >> 31)
        index, order[place], place = order[place], order[n_drawn], n_drawn
        while place > n_searched and order[place - 1] > index:
            order[place], place = order[place - 1], place - 1
        order[place], presorted = index, index - columns.codes.shape[1]
        if presorted >= 0:
            _sort_column(columns, presorted, node, node.entries[presorted][pending.start :], draws)
        if n_drawn + 1 >= params.max_features:  # One pass over the rows serves all the first ones.
            chosen, n_searched = order[n_searched : n_drawn + 1], n_drawn + 1
            if search_columns(columns, params, current, chosen, space):
                return
