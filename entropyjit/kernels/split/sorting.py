"""Put a column's values in order: as codes where they are few, and otherwise as sorted entries."""

import math

from entropyjit.kernels.arrays import Floats, Ints
from entropyjit.kernels.runtime.intrinsics import bits_of, select, unsigned
from entropyjit.kernels.runtime.jit import inline, kernel
from entropyjit.kernels.split.entries import LABEL_SHIFT, NEW_VALUE, NULL

_HIGHEST_KEY = (1 << 63) - 1
GOLDEN_RATIO = -0x61C8864680B583EB
LONGEST_INSERTION_SORT = 32
_TRANSPOSED_ROWS = 256


@inline
def order_key(value: float) -> int:
    """Return an integer that sorts like the value, with both zeros equal and NaN last."""
    bits = bits_of(value + 0.0)
    return select(math.isnan(value), _HIGHEST_KEY, bits ^ (bits >> 63 & _HIGHEST_KEY))


@kernel
def number_values(values: Floats, table: Ints, distinct: Floats, codes: Ints) -> int:
    """Number the values by first appearance, and return how many; 0 if `distinct` is too short.

    `table` is a zeroed hash table of keys and codes plus one, of a power of two up to 2**16 rows.
    """
    count, mask = 0, len(table) - 1
    for row in range(len(values)):
        key = order_key(values[row])
        mixed = (key + (key >> 32)) * GOLDEN_RATIO
        place = unsigned((mixed + (mixed >> 29)) * GOLDEN_RATIO >> 48 & mask)
        while table[place, 0] != key or table[place, 1] == 0:
            if table[place, 1] != 0:
                place = (place + unsigned(1)) & unsigned(mask)
            elif count == len(distinct):
                return 0
            else:
                distinct[count] = values[row] + 0.0
                count += 1
                table[place, 0], table[place, 1] = key, count
        codes[row] = table[place, 1] - 1
    return count


@kernel
def renumber(codes: Ints, numbers: Ints) -> None:
    for row in range(len(codes)):
        codes[row] = numbers[codes[row]]


@kernel
def transpose(by_column: Ints, by_row: Ints) -> None:
    for first in range(0, len(by_row), _TRANSPOSED_ROWS):
        last = min(first + _TRANSPOSED_ROWS, len(by_row))
        for column in range(len(by_column)):
            for row in range(unsigned(first), unsigned(last)):
                by_row[row, column] = by_column[column, row]


@kernel
def pack_keys(values: Floats, row_bits: int, keys: Ints) -> None:
    """Pack each value's high bits above its row, so that a plain sort is nearly an argsort."""
    for row in range(len(values)):
        keys[row] = order_key(values[row]) >> row_bits << row_bits | row


@kernel
def settle_ties(values: Floats, row_bits: int, keys: Ints, long_runs: Ints) -> int:
    """Finish the sort of packed keys.

    In each run of equal high bits those are replaced by the value's low bits, and short runs are
    sorted again. Long runs that are out of order are listed for the caller to sort; returns how
    many. Afterwards a row's key equals its predecessor's, above the row, only in a tie.
    """
    row_mask, n_long, start, parity = (1 << row_bits) - 1, 0, 0, 0
    while start < len(keys):
        prefix, stop = keys[unsigned(start)] >> row_bits, start + 1
        while stop < len(keys) and keys[unsigned(stop)] >> row_bits == prefix:
            stop += 1
        parity ^= 1 << 62
        if stop - start == 1:
            keys[unsigned(start)] = parity | keys[unsigned(start)] & row_mask
            start = stop
            continue
        run, in_order = keys[start:stop], True
        for i in range(len(run)):
            row = run[i] & row_mask
            run[i] = parity | (order_key(values[unsigned(row)]) & row_mask) << row_bits | row
            in_order &= i == 0 or run[i - 1] < run[i]
        if not in_order and len(run) > LONGEST_INSERTION_SORT:
            long_runs[n_long, 0], long_runs[n_long, 1] = start, stop
            n_long += 1
        elif not in_order:
            for i in range(1, len(run)):
                key, place = run[i], i
                while place > 0 and run[place - 1] > key:
                    run[place] = run[place - 1]
                    place -= 1
                run[place] = key
        start = stop
    return n_long


@kernel
def write_entries(
    values: Floats, keys: Ints, row_bits: int, labels: Ints, slot_shift: int, entries: Ints
) -> None:
    """Write a column's entries from the sorted keys that `settle_ties` has finished."""
    row_mask, previous = (1 << row_bits) - 1, -1
    for position in range(len(keys)):
        row, value = keys[position] & row_mask, keys[position] >> row_bits
        is_new = NEW_VALUE * (value != previous)
        entries[position] = row << slot_shift | labels[unsigned(row)] << LABEL_SHIFT | is_new
        previous = value
    position = len(keys) - 1
    if math.isnan(values[keys[position] & row_mask]):
        while position >= 0 and keys[position] >> row_bits == previous:
            entries[position] |= NULL
            position -= 1
