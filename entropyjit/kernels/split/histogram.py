"""Build a node's class histograms, and present them to the split search as sorted entries.

A bin is a pair of a code and a label. A large node fills a dense histogram and then sweeps it for
the non-empty bins. In a small node most would be empty, so the rows mark a bitmap, and a bin's
place is the count of marks before it.
"""

import itertools
from typing import NamedTuple

import numpy as np

from entropyjit.kernels.arrays import Floats, Ints, Record
from entropyjit.kernels.runtime.intrinsics import popcount, prefetch, unsigned
from entropyjit.kernels.runtime.jit import inline, routine
from entropyjit.kernels.split.entries import LABEL_SHIFT, NULL, SortedColumn
from entropyjit.kernels.split.state import Columns, HistogramBins, SampleBuffers

# One pass over the rows fills this many histograms, which should fit the cache together.
_PANEL = 32
_ROWS_AHEAD = 16
_SWEPT_BINS_PER_ROW = 3


class HistogramSpace(NamedTuple):
    """Each thread has this working memory. `weights` and `marks` are zero between calls."""

    weights: Floats
    marks: Ints
    marks_before: Ints
    row_bins: Ints
    starts: Ints  # of a panel's histograms in `weights`


def new_histogram_space(columns: Columns) -> HistogramSpace:
    offsets = columns.code_offsets[-_PANEL - 1 :].tolist()
    sizes = [b - a << columns.slot_shift - LABEL_SHIFT for a, b in itertools.pairwise(offsets)]
    largest = max(sizes, default=0)
    return HistogramSpace(
        weights=np.zeros(sum(sizes)),
        marks=np.zeros(largest // 64 + 1, np.int64),
        marks_before=np.empty(largest // 64 + 1, np.int64),
        row_bins=np.empty(largest, np.uint32),
        starts=np.empty(_PANEL, np.int64),
    )


def new_bins(columns: Columns, entry_type: np.dtype) -> HistogramBins:
    n_bins = int(columns.code_offsets[-1]) << (columns.slot_shift - LABEL_SHIFT)
    return HistogramBins(
        entries=np.empty(n_bins, entry_type),
        weights=np.empty(n_bins),
        indices=np.empty(n_bins, np.uint32),
        counts=np.empty(len(columns.code_offsets), np.int64),
    )


@inline
def label_bits(n_classes: int) -> int:
    bits = 0
    while 1 << bits < n_classes:
        bits += 1
    return bits


@inline
def first_bin(columns: Columns, column: int) -> int:
    return columns.code_offsets[column] << (columns.slot_shift - LABEL_SHIFT)


@inline
def _n_codes(columns: Columns, column: int) -> int:
    return columns.code_offsets[column + 1] - columns.code_offsets[column]


@inline
def sorted_column(
    columns: Columns, samples: SampleBuffers, bins: HistogramBins, pending: Record, column: int
) -> SortedColumn:
    """Return the current node's entries for a column, whether histogram or presorted."""
    n_histograms = columns.codes.shape[1]
    if column < n_histograms:
        start = first_bin(columns, column)
        entries = bins.entries[start : start + bins.counts[column]]
        return SortedColumn(entries, bins.weights[start:], columns.slot_shift, False)
    entries = samples.entries[column - n_histograms][pending.start : pending.stop]
    weights = samples.weights[pending.start :]
    return SortedColumn(entries, weights, columns.slot_shift, pending.unit_weights)


@routine
def _fill(
    columns: Columns, node: SampleBuffers, bits: int, panel: Ints, space: HistogramSpace
) -> None:
    """Fill the dense histograms of some columns, one after another in `space.weights`."""
    starts, out, start, last_slot = space.starts, space.weights, 0, len(node.rows) - 1
    for place in range(len(panel)):
        starts[place], start = start, start + (_n_codes(columns, panel[place]) << bits)
    address, (row_bytes, code_bytes) = np.int64(columns.codes.ctypes.data), columns.codes.strides
    first, last = address + panel[0] * code_bytes, address + panel[len(panel) - 1] * code_bytes
    # Two rows share each step through the columns. The last may be paired with itself, at weight 0.
    for slot in range(0, len(node.rows), 2):
        for later in (slot + _ROWS_AHEAD, slot + _ROWS_AHEAD + 1):
            ahead = node.rows[unsigned(min(later, last_slot))] * row_bytes
            prefetch(first + ahead)
            prefetch(last + ahead)
        one, other = unsigned(slot), unsigned(min(slot + 1, last_slot))
        codes, other_codes = columns.codes[node.rows[one]], columns.codes[node.rows[other]]
        own, other_own = out[node.labels[one] :], out[node.labels[other] :]
        weight, other_weight = node.weights[one], node.weights[other] * (other != one)
        for place in range(len(panel)):
            start, column = starts[place], unsigned(panel[place])
            own[unsigned(start + (codes[column] << bits))] += weight
            other_own[unsigned(start + (other_codes[column] << bits))] += other_weight


@inline
def _sweep(histogram: Floats, indices: Ints, weights: Floats) -> int:
    count = 0
    for bin_index in range(len(histogram)):
        weight = histogram[bin_index]
        histogram[bin_index] = 0.0
        indices[unsigned(count)] = bin_index
        weights[unsigned(count)] = weight
        count += weight > 0.0
    return count


@routine
def _gather(
    node: SampleBuffers, n_bins: int, space: HistogramSpace, indices: Ints, weights: Floats
) -> int:
    marks, n_words = space.marks, (n_bins + 63) >> 6
    for slot in range(len(node.rows)):
        bin_index = space.row_bins[slot]
        marks[bin_index >> 6] |= 1 << (bin_index & 63)
        weights[slot] = 0.0
    count = 0
    for word in range(n_words):
        space.marks_before[word] = count
        count += popcount(marks[word])
    for slot in range(len(node.rows)):
        bin_index = space.row_bins[slot]
        earlier = marks[bin_index >> 6] & ((1 << (bin_index & 63)) - 1)
        place = unsigned(space.marks_before[bin_index >> 6] + popcount(earlier))
        indices[place] = bin_index
        weights[place] += node.weights[slot]
    for word in range(n_words):
        marks[word] = 0
    return count


@inline
def _write_entries(columns: Columns, column: int, bits: int, bins: HistogramBins) -> None:
    start = first_bin(columns, column)
    entries, indices = bins.entries[start:], bins.indices[start:]
    null_code, previous = _n_codes(columns, column) - 1, -1
    for slot in range(bins.counts[column]):
        code, label = indices[slot] >> bits, indices[slot] & ((1 << bits) - 1)
        flags = (code != previous) + NULL * (code == null_code)
        entries[slot] = slot << columns.slot_shift | label << LABEL_SHIFT | flags
        previous = code


@routine
def build_histograms(
    columns: Columns,
    node: SampleBuffers,
    n_classes: int,
    chosen: Ints,
    bins: HistogramBins,
    space: HistogramSpace,
) -> None:
    """Fill `bins` for the histogram columns among `chosen`, which ascend.

    `node` holds only the node's samples.
    """
    bits, n_rows, n_histograms, n_swept = label_bits(n_classes), len(node.rows), 0, 0
    while n_histograms < len(chosen) and chosen[n_histograms] < columns.codes.shape[1]:
        n_swept += _n_codes(columns, chosen[n_histograms]) << bits <= _SWEPT_BINS_PER_ROW * n_rows
        n_histograms += 1
    for place in range(n_histograms):
        column = chosen[place]
        start, n_bins = first_bin(columns, column), _n_codes(columns, column) << bits
        indices, weights = bins.indices[start:], bins.weights[start:]
        if place < n_swept:
            if place % _PANEL == 0:
                _fill(columns, node, bits, chosen[place : min(place + _PANEL, n_swept)], space)
            histogram = space.weights[space.starts[place % _PANEL] :][:n_bins]
            bins.counts[column] = _sweep(histogram, indices, weights)
        else:
            for slot in range(n_rows):
                code = columns.codes[node.rows[slot], unsigned(column)]
                space.row_bins[slot] = code << bits | node.labels[slot]
            bins.counts[column] = _gather(node, n_bins, space, indices, weights)
        _write_entries(columns, column, bits, bins)
