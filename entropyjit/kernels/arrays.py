"""Names for the array types that kernels take."""

import itertools
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[Any]
Records: TypeAlias = NDArray[Any]
Record: TypeAlias = Any

# A kernel that may run out of room keeps two records: what it uses, and what it needs next.
USED, NEEDED = 0, 1


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """A contiguous, read-only view, so that Arrow and NumPy memory share one specialisation."""
    view = np.ascontiguousarray(array).view() if array.flags.aligned else array.copy()
    view.setflags(write=False)
    return view


def record_type(**fields: type) -> np.dtype[Any]:
    return np.dtype(list(fields.items()), align=True)


def enlarged(array: NDArray[Any], length: int, used: int) -> NDArray[Any]:
    """The array if it has `length` items, or else a roomier one with its first `used`."""
    if length <= len(array):
        return array
    larger = np.empty((max(length, 2 * len(array)), *array.shape[1:]), array.dtype)
    larger[:used] = array[:used]
    return larger


def groups_of(keys: Ints) -> dict[int, Ints]:
    """The positions of each key."""
    is_small = abs(keys).max(initial=0) < 1 << 15  # NumPy then sorts by radix.
    order = (keys.astype(np.int16) if is_small else keys).argsort(kind="stable")
    ordered = keys[order]
    edges = [0, *((ordered[1:] != ordered[:-1]).nonzero()[0] + 1).tolist(), len(keys)]
    return {int(ordered[a]): order[a:b] for a, b in itertools.pairwise(edges) if a < b}
