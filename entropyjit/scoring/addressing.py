"""Where a batch's numbers lie, so that kernels can read them in place."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from entropyjit.data import encoding
from entropyjit.data.feature import Feature
from entropyjit.data.small import SmallMatrix
from entropyjit.data.table import Table, as_table
from entropyjit.kernels.arrays import Floats, Ints
from entropyjit.kernels.predict import BLOCK_ROWS, FLOAT_BYTES, Rows

# Reading ahead pays only while a row's path reads much of what is fetched.
_MOST_BYTES_AHEAD = 512
_LEAST_ROWS_AHEAD = 50
_CACHE_LINE = 64
_LINES = np.arange(0, BLOCK_ROWS * _MOST_BYTES_AHEAD, _CACHE_LINE)
_NO_LINES = _LINES[:0]


class Locator:
    """Finds some of a model's features among a table's columns."""

    def __init__(self, features: Sequence[Feature], wanted: list[int], named: bool) -> None:
        self._features, self._wanted, self._named = tuple(features), wanted, named
        self._last: tuple[Any, Ints] = (None, _NO_LINES)

    def __call__(self, table: Table) -> list[int]:
        return encoding.locate(self._features, self._wanted, self._named, table)

    def in_small(self, matrix: SmallMatrix, data: Any) -> Ints:
        """Small tables come in great numbers, and as a rule each like the last."""
        header, places = self._last
        if header != matrix.header:
            places = np.array(self(as_table(data)), np.int64)
            self._last = (matrix.header, places)
        return places


def _rows(addresses: Ints, stride: int, count: int, streams: Ints | int) -> Rows:
    """`streams` is the start of the run of memory that holds the columns, or of each of several."""
    is_one = isinstance(streams, int)
    if (
        count < _LEAST_ROWS_AHEAD
        or not 0 < stride * (1 if is_one else len(addresses)) <= _MOST_BYTES_AHEAD
    ):
        return Rows(addresses, stride, count, _NO_LINES)
    lines = _LINES[: min(count, BLOCK_ROWS) * stride // _CACHE_LINE]
    return Rows(
        addresses,
        stride,
        count,
        lines + streams if is_one else np.add.outer(streams, lines).ravel(),
    )


def matrix_rows(matrix: NDArray[Any], places: Ints) -> tuple[Rows, Floats]:
    """Of these columns. Also returns the memory, which the caller must keep."""
    if matrix.dtype != np.float64:
        if 4 * len(places) < matrix.shape[1]:
            matrix, places = matrix[:, places], np.arange(len(places))
        matrix = matrix.astype(np.float64)
    start, (stride, spacing) = matrix.ctypes.data, matrix.strides
    addresses = places * spacing
    addresses += start
    return _rows(
        addresses, stride, len(matrix), addresses if stride == FLOAT_BYTES else start
    ), matrix


def array_rows(arrays: list[Floats], n_rows: int) -> tuple[Rows, list[Floats]]:
    """Also returns the memory, which the caller must keep."""
    arrays = [np.ascontiguousarray(array) for array in arrays]
    addresses = np.array([array.ctypes.data for array in arrays], np.int64)
    return _rows(addresses, FLOAT_BYTES, n_rows, addresses), arrays
