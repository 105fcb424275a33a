"""Name the array types that kernels take, and help their callers to prepare such arrays."""

import itertools
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[Any]
Records: TypeAlias = NDArray[Any]
Record: TypeAlias = Any

# A kernel that may fill its buffers keeps two records of sizes: those in use and those needed next.
USED, NEEDED = 0, 1


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Return a contiguous, read-only view, so Arrow and NumPy memory share one compiled kernel."""
    view = np.ascontiguousarray(array).view() if array.flags.aligned else array.copy()
    view.setflags(write=False)
    return view


def record_type(**fields: type) -> np.dtype[Any]:
    return np.dtype(list(fields.items()), align=True)


def _as_blobs(array: NDArray[Any]) -> NDArray[Any]:
    """View items as plain bytes, since NumPy would copy records a field at a time."""
    return array.view(f"V{array.itemsize}")


def joined(arrays: list[Records]) -> Records:
    return np.concatenate(list(map(_as_blobs, arrays))).view(arrays[0].dtype)


def enlarged(array: NDArray[Any], length: int, used: int) -> NDArray[Any]:
    """Return the array if `length` items fit, or else a larger one with its first `used` items."""
    if length <= len(array):
        return array
    larger = np.empty((max(length, 2 * len(array)), *array.shape[1:]), array.dtype)
    _as_blobs(larger)[:used] = _as_blobs(array)[:used]
    return larger


def groups_of(keys: Ints) -> dict[int, Ints]:
    """Map each distinct key to the positions at which it occurs."""
    is_small = abs(keys).max(initial=0) < 1 << 15  # NumPy then sorts by radix.
    order = (keys.astype(np.int16) if is_small else keys).argsort(kind="stable")
    ordered = keys[order]
    edges = [0, *((ordered[1:] != ordered[:-1]).nonzero()[0] + 1).tolist(), len(keys)]
    return {int(ordered[a]): order[a:b] for a, b in itertools.pairwise(edges) if a < b}
