"""Find where the rows of CSV text end, although quoted fields may hold line breaks."""

from entropyjit.kernels.arrays import Ints
from entropyjit.kernels.runtime.intrinsics import unsigned
from entropyjit.kernels.runtime.jit import kernel

_QUOTE, _LINE_FEED, _RETURN = b'"\n\r'


@kernel
def last_row_end(text: Ints, separator: int) -> tuple[int, int]:
    """Return the end of the last whole row, and the place of any quote that is still open, or -1.

    As in Arrow's parser, only a quote that starts a field opens it, and a doubled one is text.
    """
    end, opened, closed, previous = 0, -1, -2, -1
    for place in range(len(text)):
        byte = text[unsigned(place)]
        if byte <= _QUOTE:
            if byte != _QUOTE:
                is_break = (byte == _LINE_FEED) | (byte == _RETURN)
                end = place + 1 if is_break and opened < 0 else end
            elif opened >= 0:
                opened, closed = -1, place
            elif closed == place - 1 or previous == separator or end == place:
                opened = place
        previous = byte
    return end, opened
