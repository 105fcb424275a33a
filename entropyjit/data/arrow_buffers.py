"""Read and write Arrow's buffers with NumPy, where Arrow's own conversions go row by row."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from entropyjit.kernels.arrays import Floats, Ints

_NUMPY_TYPES = {pa.from_numpy_dtype(kind): kind for kind in map(np.dtype, "bBhHiIqQefd")}
_BITS_OF_BYTES = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], 1, bitorder="little")
# Adding minus zero changes no number, not even the sign of a zero.
_NAN_FOR_NULL = np.where(_BITS_OF_BYTES, -0.0, np.nan)


def _raw_numbers(chunk: pa.Array) -> NDArray[Any]:
    """View the values of a chunk of integers or floats. Those of its nulls are arbitrary."""
    kind, data = _NUMPY_TYPES[chunk.type], chunk.buffers()[1]
    return np.frombuffer(data, kind, len(chunk), chunk.offset * kind.itemsize)


def _by_validity(chunk: pa.Array, table: NDArray[Any]) -> NDArray[Any]:
    """Look each byte of a chunk's validity bitmap up in a table of eight items per byte."""
    first, skipped = divmod(chunk.offset, 8)
    bitmap = np.frombuffer(chunk.buffers()[0], np.uint8, (skipped + len(chunk) + 7) // 8, first)
    return table.take(bitmap, axis=0).ravel()[skipped : skipped + len(chunk)]


def chunk_floats(chunk: pa.Array) -> Floats:
    """Convert integers or floats to float64, with NaN for null."""
    if not chunk.null_count:
        return np.asarray(_raw_numbers(chunk), np.float64)
    floats = _by_validity(chunk, _NAN_FOR_NULL)
    with np.errstate(invalid="ignore"):
        return np.add(floats, _raw_numbers(chunk), out=floats)


def shifted_indices(indices: pa.Array, by: int, null_index: int) -> Ints:
    """Add a number to a dictionary's indices, and replace the nulls among them."""
    shifted = _raw_numbers(indices).astype(np.intp)
    if by:
        shifted += by
    if indices.null_count:
        shifted -= null_index
        shifted *= _by_validity(indices, _BITS_OF_BYTES)
        shifted += null_index
    return shifted


def from_categorical(values: Any) -> pa.Array:
    """Wrap a pandas categorical's codes, without a copy."""
    codes, dictionary = np.ascontiguousarray(values.codes), pa.array(values.categories)
    is_valid = pa.py_buffer(np.packbits(codes >= 0, bitorder="little"))
    indices = pa.Array.from_buffers(
        pa.from_numpy_dtype(codes.dtype), len(codes), [is_valid, pa.py_buffer(codes)]
    )
    if isinstance(dictionary, pa.ChunkedArray):
        dictionary = dictionary.combine_chunks()
    return pa.DictionaryArray.from_arrays(
        indices, dictionary, ordered=bool(values.ordered), safe=False
    )
