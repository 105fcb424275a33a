"""Put numbers into bins: by comparing each with every cut if those are few, or else by search."""

import math

import numpy as np

from entropyjit.kernels.arrays import Floats, Ints
from entropyjit.kernels.predict.transitions import Rows
from entropyjit.kernels.runtime.intrinsics import load_float, select, unsigned
from entropyjit.kernels.runtime.jit import inline, kernel

MOST_CUTS = 128
BLOCK_ROWS = 512
_SEARCH_LANES = 64


@kernel
def count_cuts_below(
    rows: Rows, limits: Floats, starts: Ints, block: Floats, out: Floats, first: int
) -> None:
    """Count the limits below each value by comparing it with all of them. NaN stays NaN.

    Column c has `limits[starts[c] : starts[c + 1]]`, and fills `out[c, first:]`.
    """
    for start in range(0, rows.n_rows, BLOCK_ROWS):
        length = min(BLOCK_ROWS, rows.n_rows - start)
        for column in range(len(rows.offsets)):
            address, counts = rows.start + rows.offsets[column], out[column, first + start :]
            for i in range(length):
                value = block[i] = load_float(address, (start + i) * rows.stride, rows.zero)
                counts[i] = select(value != value, math.nan, 0.0)
            for place in range(starts[column], starts[column + 1]):
                limit = limits[place]
                for i in range(length):
                    counts[i] += block[i] > limit


@inline
def _grid_place(value: float, low: float, scale: float, n_places: int) -> int:
    """Map a value to its place in an even grid, monotonically despite rounding. NaN maps to 0."""
    place = (value - low) * scale
    place = place if place > 0.0 else 0.0
    return unsigned(np.int64(place if place < n_places - 1 else n_places - 1.0))


@kernel
def find_buckets(
    values: Floats, limits: Floats, guide: Ints, buckets: Ints, maxima: Floats
) -> None:
    """Count the sorted `limits` below each value. NaN gets `len(limits) + 1`.

    Also raises `maxima` to each bucket's largest value. `guide` is a zeroed buffer for an even grid
    over the limits, which narrows each binary search to the limits in one place of the grid.
    """
    n_places, last = len(guide), len(limits) - 1
    low, scale = (limits[0], n_places / (limits[last] - limits[0])) if last >= 0 else (0.0, 0.0)
    for i in range(len(limits)):
        guide[_grid_place(limits[i], low, scale, n_places)] += 1
    n_before, first_step = 0, min(1, len(limits))
    for spot in range(n_places):
        while 0 < 2 * first_step <= guide[spot]:
            first_step *= 2
        guide[spot], n_before = n_before, n_before + guide[spot]
    # The searches of a batch advance in step, so that none waits for its loads.
    for start in range(0, len(values), _SEARCH_LANES):
        batch, found = values[start : start + _SEARCH_LANES], buckets[start:]
        for i in range(len(batch)):
            found[i] = guide[_grid_place(batch[i], low, scale, n_places)]
        step = first_step
        while step > 0:
            for i in range(len(batch)):
                further = min(found[i] + step, len(limits))
                is_below = limits[unsigned(further - 1)] < batch[i]
                found[i] = select(is_below, further, np.int64(found[i]))
            step >>= 1
        for i in range(len(batch)):
            found[i] = select(batch[i] != batch[i], len(limits) + 1, np.int64(found[i]))
            if batch[i] > maxima[found[i]]:
                maxima[found[i]] = batch[i]
