"""Test conditions on 64 rows at a time, which gives a word with one bit for each row."""

from typing import Any, NamedTuple

import numpy as np

from entropyjit.kernels.arrays import Floats, Ints, Records, record_type
from entropyjit.kernels.runtime.intrinsics import popcount, unsigned
from entropyjit.kernels.runtime.jit import inline, kernel, routine

WORD_ROWS = 64
NO_TABLE = -1
_as_word: Any = np.int64
# A condition on categories has a table, from `table` on, that says which encoded values pass.
CHECK = record_type(
    column=np.int32, table=np.int64, threshold=np.float64, is_upper=np.bool_, takes_null=np.bool_
)


class Checks(NamedTuple):
    records: Records
    tables: Ints  # bytes


@inline
def lowest_bit(word: int) -> int:
    return popcount((word & -word) - 1)


@inline
def all_rows(count: int) -> int:
    return -1 if count >= WORD_ROWS else (1 << count) - 1


@routine
def _passing(checks: Checks, index: int, columns: Floats, start: int) -> int:
    check = checks.records[index]
    values, word = columns[check.column][start : start + WORD_ROWS], 0
    if check.table != NO_TABLE:
        passes = checks.tables[check.table :]
        for bit in range(len(values)):
            word |= _as_word(passes[unsigned(values[bit])]) << bit
        return word
    threshold, is_upper, takes_null = check.threshold, check.is_upper, check.takes_null
    for bit in range(len(values)):
        value = values[bit]
        passes_as_number = (value > threshold) & is_upper | (value <= threshold) & ~is_upper
        word |= _as_word(passes_as_number | (value != value) & takes_null) << bit
    return word


@kernel
def fill_passing(checks: Checks, span: tuple[int, int], columns: Floats, bits: Ints) -> None:
    """Set the row of `bits` of each condition in `span`."""
    for index in range(span[0], span[1]):
        for word in range(bits.shape[1]):
            bits[index, word] = _passing(checks, index, columns, word * WORD_ROWS)


@kernel
def first_matches(checks: Checks, starts: Ints, columns: Floats, rules: Ints) -> None:
    """Find each row's first rule. Rule i has the conditions from `starts[i]`; the last has none."""
    for start in range(0, len(rules), WORD_ROWS):
        undecided, rule = all_rows(len(rules) - start), 0
        while undecided:
            matched, index = undecided, starts[rule]
            while matched and index < starts[rule + 1]:
                matched &= _passing(checks, index, columns, start)
                index += 1
            undecided &= ~matched
            while matched:
                rules[start + lowest_bit(matched)] = rule
                matched &= matched - 1
            rule += 1
