"""Put numbers into bins that are few enough to compare each value with every cut."""

import math

from entropyjit.kernels.arrays import Floats, Ints
from entropyjit.kernels.hops import Rows
from entropyjit.kernels.intrinsics import load_float, select
from entropyjit.kernels.jit import kernel

MOST_CUTS = 128
BLOCK_ROWS = 512


@kernel
def count_cuts_below(
    rows: Rows, limits: Floats, starts: Ints, block: Floats, out: Floats, first: int
) -> None:
    """Column c has `limits[starts[c] : starts[c + 1]]`, and fills `out[c, first:]`."""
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
