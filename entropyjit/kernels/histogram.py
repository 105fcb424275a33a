"""Class histograms of coded columns, delivered as sorted entries.

A cell is a code and a label. In a large node all cells are filled and then swept. In a small one
most would be empty, so the rows mark a bitmap, and a cell's place is the count of marks before it.
"""

import itertools
from typing import NamedTuple

import numpy as np

from entropyjit.kernels.arrays import Floats, Ints, Record
from entropyjit.kernels.entries import LABEL_SHIFT, NULL, SortedColumn
from entropyjit.kernels.intrinsics import popcount, prefetch, unsigned
from entropyjit.kernels.jit import inline, routine
from entropyjit.kernels.state import Cells, Columns, Store

# Columns filled in one pass over the rows; their histograms should fit the cache together.
_PANEL = 32
_ROWS_AHEAD = 16
_SWEPT_CELLS_PER_ROW = 3


class HistogramSpace(NamedTuple):
    """One thread's working memory. `weights` and `marks` are all zero between calls."""

    weights: Floats
    marks: Ints
    marks_before: Ints
    row_cells: Ints


def new_histogram_space(columns: Columns) -> HistogramSpace:
    offsets = columns.code_offsets[-_PANEL - 1 :].tolist()
    sizes = [b - a << columns.slot_shift - LABEL_SHIFT for a, b in itertools.pairwise(offsets)]
    largest = max(sizes, default=0)
    return HistogramSpace(
        weights=np.zeros(sum(sizes)),
        marks=np.zeros(largest // 64 + 1, np.int64),
        marks_before=np.empty(largest // 64 + 1, np.int64),
        row_cells=np.empty(largest, np.uint32),
    )


def new_cells(columns: Columns, entry_type: np.dtype) -> Cells:
    n_cells = int(columns.code_offsets[-1]) << (columns.slot_shift - LABEL_SHIFT)
    return Cells(
        entries=np.empty(n_cells, entry_type),
        weights=np.empty(n_cells),
        indices=np.empty(n_cells, np.uint32),
        counts=np.empty(len(columns.code_offsets), np.int64),
    )


@inline
def label_bits(n_classes: int) -> int:
    bits = 0
    while 1 << bits < n_classes:
        bits += 1
    return bits


@inline
def first_cell(columns: Columns, column: int) -> int:
    return columns.code_offsets[column] << (columns.slot_shift - LABEL_SHIFT)


@inline
def _n_codes(columns: Columns, column: int) -> int:
    return columns.code_offsets[column + 1] - columns.code_offsets[column]


@inline
def sorted_column(
    columns: Columns, store: Store, cells: Cells, pending: Record, column: int
) -> SortedColumn:
    """A column in the current node, whichever way it is held."""
    n_coded = columns.codes.shape[1]
    if column < n_coded:
        start = first_cell(columns, column)
        entries = cells.entries[start : start + cells.counts[column]]
        return SortedColumn(entries, cells.weights[start:], columns.slot_shift, False)
    entries = store.entries[column - n_coded][pending.start : pending.stop]
    weights = store.weights[pending.start :]
    return SortedColumn(entries, weights, columns.slot_shift, pending.unit_weights)


@routine
def _fill(columns: Columns, node: Store, bits: int, first: int, last: int, out: Floats) -> None:
    offsets, last_slot = columns.code_offsets, len(node.rows) - 1
    base, address = offsets[first] << bits, np.int64(columns.codes.ctypes.data)
    row_bytes, code_bytes = columns.codes.strides
    for slot in range(len(node.rows)):
        ahead = address + node.rows[unsigned(min(slot + _ROWS_AHEAD, last_slot))] * row_bytes
        prefetch(ahead + first * code_bytes)
        prefetch(ahead + (last - 1) * code_bytes)
        codes = columns.codes[node.rows[slot]]
        label, weight = node.labels[slot] - base, node.weights[slot]
        for column in range(unsigned(first), unsigned(last)):
            out[unsigned(((offsets[column] + codes[column]) << bits) + label)] += weight


@inline
def _sweep(histogram: Floats, indices: Ints, weights: Floats) -> int:
    count = 0
    for cell in range(len(histogram)):
        weight = histogram[cell]
        histogram[cell] = 0.0
        indices[unsigned(count)] = cell
        weights[unsigned(count)] = weight
        count += weight > 0.0
    return count


@routine
def _gather(
    node: Store, n_cells: int, space: HistogramSpace, indices: Ints, weights: Floats
) -> int:
    marks, n_words = space.marks, (n_cells + 63) >> 6
    for slot in range(len(node.rows)):
        cell = space.row_cells[slot]
        marks[cell >> 6] |= 1 << (cell & 63)
        weights[slot] = 0.0
    count = 0
    for word in range(n_words):
        space.marks_before[word] = count
        count += popcount(marks[word])
    for slot in range(len(node.rows)):
        cell = space.row_cells[slot]
        earlier = marks[cell >> 6] & ((1 << (cell & 63)) - 1)
        place = unsigned(space.marks_before[cell >> 6] + popcount(earlier))
        indices[place] = cell
        weights[place] += node.weights[slot]
    for word in range(n_words):
        marks[word] = 0
    return count


@inline
def _write_entries(columns: Columns, column: int, bits: int, cells: Cells) -> None:
    start = first_cell(columns, column)
    entries, indices = cells.entries[start:], cells.indices[start:]
    null_code, previous = _n_codes(columns, column) - 1, -1
    for slot in range(cells.counts[column]):
        code, label = indices[slot] >> bits, indices[slot] & ((1 << bits) - 1)
        flags = (code != previous) + NULL * (code == null_code)
        entries[slot] = slot << columns.slot_shift | label << LABEL_SHIFT | flags
        previous = code


@routine
def build_histograms(
    columns: Columns,
    node: Store,
    n_classes: int,
    span: tuple[int, int],
    cells: Cells,
    space: HistogramSpace,
) -> None:
    """Fill `cells` for a span of the coded columns. `node` is the node's part of the store."""
    first, last = span
    bits, n_rows = label_bits(n_classes), len(node.rows)
    last_swept = first
    while (
        last_swept < last and _n_codes(columns, last_swept) << bits <= _SWEPT_CELLS_PER_ROW * n_rows
    ):
        last_swept += 1
    taken = 0
    for column in range(first, last):
        start, n_cells = first_cell(columns, column), _n_codes(columns, column) << bits
        indices, weights = cells.indices[start:], cells.weights[start:]
        if column < last_swept:
            if (column - first) % _PANEL == 0:
                _fill(columns, node, bits, column, min(column + _PANEL, last_swept), space.weights)
                taken = 0
            cells.counts[column] = _sweep(space.weights[taken : taken + n_cells], indices, weights)
            taken += n_cells
        else:
            for slot in range(n_rows):
                code = columns.codes[node.rows[slot], unsigned(column)]
                space.row_cells[slot] = code << bits | node.labels[slot]
            cells.counts[column] = _gather(node, n_cells, space, indices, weights)
        _write_entries(columns, column, bits, cells)
