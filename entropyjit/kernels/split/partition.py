"""Move a node's rows into its children, keeping every presorted column sorted.

    parent      | a  B  ?  a  B  ?  a |             ? is a *spread* row: a null that goes to all
    children    | a  a  a  ?  ? | B  B  ?  ? |      slots count from each child's start

Without such nulls the children fill exactly the parent's range.
"""

from typing import NamedTuple

import numpy as np

from entropyjit.kernels.arrays import Floats, Ints, Record
from entropyjit.kernels.copying import copy_items
from entropyjit.kernels.nodes import EVERY_CHILD
from entropyjit.kernels.runtime.intrinsics import (
    LANES,
    matching_lanes,
    pack_lanes,
    popcount,
    prefetch,
    select,
    unsigned,
)
from entropyjit.kernels.runtime.jit import inline, kernel, routine
from entropyjit.kernels.split.branching import LIGHTEST_FRAGMENT
from entropyjit.kernels.split.entries import LABEL_SHIFT, NEW_VALUE, NULL
from entropyjit.kernels.split.state import Columns, SampleBuffers, SplitSpace

# Where only the left side of a partition is kept, this is the new entry of every other row.
LEFT_OUT = 1
_CHUNK = 256
_MOST_CACHED_ROWS = 1 << 18


class PartitionSpace(NamedTuple):
    """Each thread has this working memory for partitioning."""

    chunk: Ints
    entries: Ints
    rows: Ints
    labels: Ints
    weights: Floats
    new_labels: Ints
    cursors: Ints  # per child
    last_runs: Ints  # per child


def new_chunk(entry_type: np.dtype) -> Ints:
    return np.zeros((2, _CHUNK), entry_type)


def new_partition_space(
    n_rows: int, n_classes: int, most_children: int, entry_type: np.dtype
) -> PartitionSpace:
    return PartitionSpace(
        chunk=new_chunk(entry_type),
        entries=np.empty(n_rows + LANES, entry_type),
        rows=np.empty(n_rows, np.uint32),
        labels=np.empty(n_rows, np.uint32),
        weights=np.empty(n_rows),
        new_labels=np.empty(n_classes, np.uint32),
        cursors=np.empty(most_children, np.int64),
        last_runs=np.empty(most_children, np.int64),
    )


@inline
def count_rows(pending: Record, n_children: int, split: SplitSpace) -> int:
    """Count each child's own rows, and return the number that are spread over all."""
    children, branches = split.children, split.branches[: pending.stop - pending.start]
    if n_children == 2:
        n_left = n_right = 0
        for slot in range(len(branches)):
            n_left += branches[slot] == 0
            n_right += branches[slot] == 1
        children[0].n_known, children[1].n_known = n_left, n_right
    else:
        for child in range(n_children):
            children[child].n_known = 0
        for slot in range(len(branches)):
            if branches[slot] != EVERY_CHILD:
                children[unsigned(branches[slot])].n_known += 1
    n_spread = len(branches)
    for child in range(n_children):
        n_spread -= children[child].n_known
    return n_spread


@inline
def lay_out_children(start: int, split: SplitSpace) -> int:
    """Give each child its range, and return where they end."""
    last_split, children, n_passed = split.last_split[0], split.children, 0
    for child in range(last_split.n_children):
        is_open = n_passed < last_split.n_open and split.open_children[n_passed] == child
        children[child].start = start
        start += children[child].n_known + last_split.n_spread * is_open
        n_passed += is_open
    return start


@routine
def move_rows(
    samples: SampleBuffers, unit_weights: bool, split: SplitSpace, space: PartitionSpace
) -> None:
    """Move the rows, labels and weights of the node just split into its children's ranges.

    `split.moved` gets each row's new slot or, for a spread row, its rank among the spread rows.
    """
    last_split, children = split.last_split[0], split.children
    start, n_rows = last_split.start, last_split.stop - last_split.start
    # Weights that are all 1 need not be moved.
    weighted = not unit_weights or last_split.n_spread > 0
    copy_items(samples.rows, start, n_rows, space.rows, 0)
    copy_items(samples.labels, start, n_rows, space.labels, 0)
    if weighted:
        copy_items(samples.weights, start, n_rows, space.weights, 0)
    for child in range(last_split.n_children):
        space.cursors[child] = children[child].start
    n_spread, left, right = 0, children[0].start, children[1].start
    is_binary = last_split.n_children == 2
    for slot in range(n_rows):
        child = split.branches[slot]
        if child == EVERY_CHILD:
            split.moved[slot] = n_spread
            space.entries[unsigned(n_spread)] = slot
            n_spread += 1
            continue
        if is_binary:  # In registers, the next row need not wait for the cursor to be stored.
            place = select(child == 0, left, right)
            left, right = left + 1 - child, right + child
        else:
            place = space.cursors[unsigned(child)]
            space.cursors[unsigned(child)] = place + 1
        split.moved[slot] = place - children[unsigned(child)].start
        samples.rows[unsigned(place)] = space.rows[slot]
        samples.labels[unsigned(place)] = space.labels[slot]
        if weighted:
            samples.weights[unsigned(place)] = space.weights[slot]
    for index in range(last_split.n_open):
        child = split.open_children[index]
        share, first = children[child].share, children[child].start + children[child].n_known
        for rank in range(n_spread):
            slot, place = space.entries[rank], unsigned(first + rank)
            samples.rows[place] = space.rows[slot]
            samples.labels[place] = space.labels[slot]
            samples.weights[place] = max(share * space.weights[slot], LIGHTEST_FRAGMENT)


@inline
def relabel(labels: Ints, class_weights: Floats, new_labels: Ints) -> None:
    """Renumber a child's labels, if it lacks any of its parent's classes."""
    count = 0
    for label in range(len(class_weights)):
        new_labels[label] = count
        count += class_weights[label] > 0.0
    if count < len(class_weights):
        for slot in range(len(labels)):
            labels[slot] = new_labels[labels[slot]]


@inline
def _entry_in(child: Record, slot: int, labels: Ints, slot_shift: int) -> int:
    return slot << slot_shift | labels[unsigned(child.start + slot)] << LABEL_SHIFT


@inline
def prepare_entries(samples: SampleBuffers, slot_shift: int, split: SplitSpace) -> None:
    """Turn the new slots in `split.moved` into whole entries, once for all presorted columns."""
    last_split = split.last_split[0]
    for slot in range(last_split.stop - last_split.start):
        branch = split.branches[slot]
        if branch != EVERY_CHILD:
            child = split.children[unsigned(branch)]
            entry = _entry_in(child, split.moved[slot], samples.labels, slot_shift)
            split.moved[slot] = entry | branch & 1


@routine
def _partition(
    entries: Ints, moved: Ints, slot_shift: int, chunk: Ints, lefts: Ints, rights: Ints
) -> int:
    """Partition entries stably, a vector at a time, and return how many went left.

    `moved` has each row's new entry, with its side as lowest bit. `lefts` may be `entries` itself.
    `rights` needs room for one more vector, or is empty to drop that side.

    Each lane has a bit for its side and one for `NEW_VALUE`. An entry starts a value in its child
    if any entry did since the last one that went there. Adding the other side's bits to that side's
    flags carries each flag along to just that entry.
    """
    old, new = chunk[0], chunk[1]
    n_left = n_right = left_carry = right_carry = 0
    for start in range(0, len(entries), _CHUNK):
        length = min(_CHUNK, len(entries) - start)
        for i in range(length):
            entry = old[i] = entries[unsigned(start + i)]
            new[i] = moved[unsigned(entry >> slot_shift)] | entry & NULL
        n_kept = 0
        for lane in range(0, length, LANES):
            ahead = start + lane + _CHUNK
            if len(entries) > _MOST_CACHED_ROWS and ahead + LANES <= len(entries):
                for i in range(LANES):
                    slot = entries[unsigned(ahead + i)] >> slot_shift
                    prefetch(np.int64(moved.ctypes.data) + slot * moved.itemsize)
            present = (1 << min(LANES, length - lane)) - 1
            right = matching_lanes(new, lane, 1, 1) & present
            left, flags = right ^ present, matching_lanes(old, lane, NEW_VALUE, NEW_VALUE)
            to_left = (flags & right) + right + left_carry
            to_right = (flags & left) + left + right_carry
            left_carry, right_carry = to_left >> LANES, to_right >> LANES
            if len(rights):
                pack_lanes(new, lane, right, to_right | flags, rights, n_right)
            pack_lanes(new, lane, left, to_left | flags, new, n_kept)
            n_right += popcount(right)
            n_kept += popcount(left)
        copy_items(new, 0, n_kept, lefts, n_left)
        n_left += n_kept
    return n_left


@kernel
def select_entries(
    columns: Ints, moved: Ints, slot_shift: int, chunk: Ints, selected: Ints
) -> None:
    """Copy presorted columns without the rows that `moved` has as `LEFT_OUT`."""
    for index in range(len(columns)):
        _partition(columns[index], moved, slot_shift, chunk, selected[index], moved[:0])


@inline
def prepare_spread_entries(samples: SampleBuffers, slot_shift: int, split: SplitSpace) -> None:
    """For two children that share rows, give each row its entry in each, or else `LEFT_OUT`."""
    last_split = split.last_split[0]
    for index in range(last_split.n_open):
        branch = split.open_children[index]
        child, entries = split.children[branch], split.in_child[index]
        for slot in range(last_split.stop - last_split.start):
            is_spread = split.branches[slot] == EVERY_CHILD
            is_held = is_spread | (split.branches[slot] == branch)
            new_slot = (split.moved[slot] + child.n_known * is_spread) * is_held
            entry = _entry_in(child, new_slot, samples.labels, slot_shift)
            entries[slot] = select(is_held, np.int64(entry), LEFT_OUT)


@inline
def _spread_over_two(
    entries: Ints, slot_shift: int, split: SplitSpace, space: PartitionSpace
) -> None:
    last_split = split.last_split[0]
    parent = space.entries[: last_split.stop - last_split.start]
    copy_items(entries, last_split.start, len(parent), parent, 0)
    for index in range(last_split.n_open):
        own = entries[split.children[split.open_children[index]].start :]
        _partition(parent, split.in_child[index], slot_shift, space.chunk, own, own[:0])


@inline
def _split_in_many(
    entries: Ints, labels: Ints, slot_shift: int, split: SplitSpace, space: PartitionSpace
) -> None:
    last_split, children = split.last_split[0], split.children
    n_rows = last_split.stop - last_split.start
    copy_items(entries, last_split.start, n_rows, space.entries, 0)
    for child in range(last_split.n_children):
        space.cursors[child], space.last_runs[child] = children[child].start, -1
    run = 0
    for position in range(n_rows):
        entry = space.entries[position]
        run += entry & NEW_VALUE
        branch, moved = split.branches[entry >> slot_shift], split.moved[entry >> slot_shift]
        if branch != EVERY_CHILD:
            _append(entries, moved & ~1 | entry & NULL, run, unsigned(branch), space)
            continue
        for index in range(last_split.n_open):
            child = split.open_children[index]
            slot = children[child].n_known + moved
            new_entry = _entry_in(children[child], slot, labels, slot_shift)
            _append(entries, new_entry | entry & NULL, run, unsigned(child), space)


@inline
def _append(entries: Ints, entry: int, run: int, child: int, space: PartitionSpace) -> None:
    entries[unsigned(space.cursors[child])] = entry | (space.last_runs[child] != run)
    space.cursors[child] += 1
    space.last_runs[child] = run


@routine
def partition_columns(
    columns: Columns,
    samples: SampleBuffers,
    split: SplitSpace,
    span: tuple[int, int],
    space: PartitionSpace,
) -> None:
    """Partition the presorted columns in `span` by the last split."""
    last_split, n_histograms = split.last_split[0], columns.codes.shape[1]
    if last_split.n_children == 0:
        return
    for index in range(max(span[0], n_histograms), span[1]):
        entries = samples.entries[index - n_histograms]
        own = entries[last_split.start : last_split.stop]
        if last_split.n_children > 2:
            _split_in_many(entries, samples.labels, columns.slot_shift, split, space)
        elif last_split.n_spread > 0:
            _spread_over_two(entries, columns.slot_shift, split, space)
        else:
            rights = space.entries
            n_left = _partition(own, split.moved, columns.slot_shift, space.chunk, own, rights)
            copy_items(rights, 0, len(own) - n_left, own, n_left)
