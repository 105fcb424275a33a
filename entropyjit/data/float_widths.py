"""Compare floats of two widths at the narrower, so that 0.1 is one value in both."""

from typing import Any

import numpy as np
import pyarrow as pa

from entropyjit.kernels.arrays import Floats

_NARROW = (pa.float16(), pa.float32())
DOUBLE_BITS = 64
_FLOATS_BY_BITS: dict[int, Any] = {16: np.float16, 32: np.float32, DOUBLE_BITS: np.float64}


def float_bits(kind: pa.DataType) -> int:
    """Return the width of a float type. Other types compare as doubles."""
    return int(kind.bit_width) if kind in _NARROW else DOUBLE_BITS


def float_type(kind: pa.DataType) -> Any:
    """Return the NumPy type that holds a column's values as they are."""
    return _FLOATS_BY_BITS[float_bits(kind)]


def limits_at_width(limits: Floats, trained: int, given: int, walls: bool = False) -> Floats:
    """Move inclusive upper limits, so that `x <= limit` in doubles compares at the narrower width.

    With `walls`, each limit is the double just below a value that belongs to the upper side.
    """
    if trained == given:
        return limits
    narrow = _FLOATS_BY_BITS[min(trained, given)]
    with np.errstate(over="ignore", invalid="ignore"):
        last = limits.astype(narrow)
        is_too_high = last > limits if trained < given else np.full(len(last), walls)
        last = np.where(is_too_high, np.nextafter(last, narrow(-np.inf)), last)
        # Doubles up to halfway to the next narrow value round to `last`.
        edge = (last.astype(np.float64) + np.nextafter(last, narrow(np.inf))) / 2
        edge = np.where(edge.astype(narrow) > last, np.nextafter(edge, -np.inf), edge)
    return np.where(np.isfinite(last) & (np.abs(last) < np.finfo(narrow).max), edge, limits)
