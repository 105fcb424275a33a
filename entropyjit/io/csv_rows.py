"""Cut a stream of CSV text into chunks of whole rows, which threads can then parse side by side."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

_CHUNK_BYTES = _LONGEST_ROW_BYTES = 4 << 20
_QUOTE, _UP_TO_LAST_BREAK = re.compile(b'"'), re.compile(rb"(?s).*[\r\n]")


class RowError(ValueError):
    """The text cannot be divided into rows. The message is to follow the file's name."""


def scan_rows(text: memoryview, separator: str) -> tuple[int, int]:
    """Return the end of the last whole row, and the offset of an unclosed quote or else -1."""
    if not _QUOTE.search(text):
        return (found.end() if (found := _UP_TO_LAST_BREAK.match(text)) else 0), -1
    from entropyjit.kernels.csv_quotes import last_row_end  # Text without quotes needs no Numba.

    return last_row_end(np.frombuffer(text, np.uint8), ord(separator))


def refuse_open_quote(text: memoryview, separator: str) -> None:
    """Raise if a quote is never closed, since Arrow would read all that follows as one field."""
    if (opened := scan_rows(text, separator)[1]) >= 0:
        start = bytes(text[opened + 1 : opened + 80]).decode(errors="replace").partition("\n")[0]
        raise RowError(
            f"has a quote that is never closed, before {start!r}. Close it or remove it."
        )


def row_chunks(stream: pa.NativeFile, separator: str) -> Iterator[memoryview]:
    """Yield chunks of whole rows in Arrow's memory, which unlike Python's reuses its pages."""
    rest = memoryview(b"")
    while True:
        room, filled = memoryview(pa.allocate_buffer(len(rest) + _CHUNK_BYTES)).cast("B"), len(rest)
        room[:filled] = rest
        while filled < len(room) and (n_read := stream.readinto(room[filled:])):
            filled += n_read
        end = scan_rows(room, separator)[0] if filled == len(room) else filled
        if end:
            yield room[:end]
        if filled < len(room):
            return
        if len(rest := room[end:]) > _LONGEST_ROW_BYTES:
            refuse_open_quote(rest, separator)
            raise RowError(f"has a row of over {_LONGEST_ROW_BYTES >> 20} MiB. Save it as Parquet.")
