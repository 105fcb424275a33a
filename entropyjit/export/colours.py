"""Choose the classes that a picture tells apart, and their colours."""

import colorsys

import numpy as np

from entropyjit.kernels.arrays import Floats, Ints

# A bar shows the shares of this many classes.
MOST_BAR_CLASSES = 8

# Okabe and Ito's colours, which stay apart under every kind of colour blindness.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442")
_GOLDEN_FRACTION = 0.618


def class_colours(count: int) -> list[str]:
    hues = (index * _GOLDEN_FRACTION % 1 for index in range(len(_COLOURS), count))
    more = (colorsys.hls_to_rgb(hue, 0.4 + 0.1 * (i % 3), 0.55) for i, hue in enumerate(hues))
    return [*_COLOURS[:count], *("#" + bytes(int(255 * c) for c in rgb).hex() for rgb in more)]


def heaviest_classes(class_weights: Floats | Ints, count: int) -> Ints:
    """Return the positions of the heaviest classes, in their own order. The first wins ties."""
    return np.sort(np.argsort(-class_weights, kind="stable")[:count])
