"""Dictionary-encode a column of text with a kernel, which is several times as fast as Arrow."""

import sys

import numpy as np
import pyarrow as pa

from entropyjit.kernels.arrays import Ints

_LEAST_CHUNK_ROWS = 1000
_ROW_BYTES = {pa.string(): 4, pa.large_string(): 8, pa.string_view(): 16}


def _described(chunk: pa.Array) -> tuple[int, int, Ints, Ints, int]:
    """Return the fields of a `TextChunk`."""
    (validity, rows, *text), width = chunk.buffers(), _ROW_BYTES[chunk.type]
    addresses = [own.address if own else 0 for own in text or [None]]
    end = addresses[-1] + (text[-1].size if text and text[-1] else 0)
    bitmap = np.frombuffer(validity if chunk.null_count else b"", np.uint8)
    bitmap.setflags(write=False)
    first_row = rows.address + chunk.offset * width
    return width, first_row, np.array([*addresses, end], np.int64), bitmap, chunk.offset


def text_dictionary(column: pa.ChunkedArray) -> tuple[pa.Array, Ints] | None:
    """Return the distinct values, null among them, and each row's index. None leaves it to Arrow.

    That is also so in a process that has not loaded Numba, which takes longer than this saves.
    """
    is_long = len(column) >= _LEAST_CHUNK_ROWS * max(column.num_chunks, 1)
    if not (is_long and column.type in _ROW_BYTES and "numba" in sys.modules):
        return None
    from entropyjit.kernels.text_codes import new_dictionary, number_texts

    found, codes, start = new_dictionary(), np.empty(len(column), np.intp), 0
    for chunk in filter(len, column.chunks):
        if not number_texts(_described(chunk), found[:], codes[start : start + len(chunk)]):
            return None
        start += len(chunk)
    _, keys, offsets, text, (count,) = found
    is_valid = np.packbits(keys["length"][1 : count + 1] >= 0, bitorder="little")
    buffers = is_valid, offsets[: count + 1].copy(), text[: offsets[count]].copy()
    return pa.Array.from_buffers(pa.large_string(), count, list(map(pa.py_buffer, buffers))), codes
