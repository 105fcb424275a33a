"""Describe where a batch's numbers lie in memory, so that kernels can read them in place."""

import functools
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from entropyjit.data import encoding
from entropyjit.data.feature import Feature
from entropyjit.data.table import Table, as_table
from entropyjit.kernels.arrays import Floats, Ints
from entropyjit.kernels.predict.transitions import BLOCK_ROWS, Rows

Places: TypeAlias = tuple[int, ...]

# Prefetching pays only while a row's path reads much of what is fetched.
_MOST_BYTES_AHEAD = 512
_LEAST_ROWS_AHEAD = 50
_CACHE_LINE = 64
_LINES = np.arange(0, BLOCK_ROWS * _MOST_BYTES_AHEAD, _CACHE_LINE)
_NO_LINES = _LINES[:0]
_ZEROS = {np.dtype(np.float64): 0.0, np.dtype(np.float32): np.float32(0)}


class Locator:
    """Finds some of a model's features among a table's columns."""

    def __init__(self, features: Sequence[Feature], wanted: list[int], named: bool) -> None:
        self._features, self._wanted, self._named = tuple(features), wanted, named
        self._last: tuple[Any, Places] = (None, ())

    def __call__(self, table: Table) -> list[int]:
        return encoding.locate(self._features, self._wanted, self._named, table)

    def in_small(self, header: Any, data: Any) -> Places:
        """Locate the features in a small table, reusing the last result if its header matches."""
        last_header, places = self._last
        if header != last_header:
            places = tuple(self(as_table(data)))
            self._last = (header, places)
        return places


def _first_lines(streams: Ints, stride: int, n_rows: int) -> Ints:
    """Return the offsets of the first block's cache lines, or none if prefetching does not pay.

    `streams` are the offsets of the runs of memory that hold the columns.
    """
    if n_rows < _LEAST_ROWS_AHEAD or not 0 < stride * len(streams) <= _MOST_BYTES_AHEAD:
        return _NO_LINES
    return np.add.outer(streams, _LINES[: min(n_rows, BLOCK_ROWS) * stride // _CACHE_LINE]).ravel()


@functools.lru_cache(8)
def _matrix_layout(
    places: Places, strides: tuple[int, int], n_rows: int, dtype: np.dtype[Any]
) -> tuple[Any, ...]:
    """Return all the fields of `Rows` except the start address."""
    stride, offsets = strides[0], np.array(places, np.int64) * strides[1]
    streams = offsets if stride == dtype.itemsize else np.zeros(1, np.int64)
    return offsets, stride, n_rows, _first_lines(streams, stride, n_rows), _ZEROS[dtype]


def matrix_rows(matrix: NDArray[Any], places: Places) -> Rows:
    """Point at some columns of a float32 or float64 matrix, which the caller must keep alive."""
    layout = _matrix_layout(places, matrix.strides, len(matrix), matrix.dtype)
    return Rows(matrix.ctypes.data, *layout)


def array_rows(arrays: list[Floats], n_rows: int) -> Rows:
    """Point at contiguous float64 columns, which the caller must keep alive."""
    addresses = np.array([array.ctypes.data for array in arrays], np.int64)
    stride = np.float64().itemsize
    return Rows(0, addresses, stride, n_rows, _first_lines(addresses, stride, n_rows), 0.0)
