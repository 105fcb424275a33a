"""The figure, colours, class bars and legend that both plots use."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from entropyjit.data.spelling import show_value
from entropyjit.export.colours import class_colours, heaviest_classes
from entropyjit.kernels.arrays import Floats
from entropyjit.model.base import Model

FONT_SIZE = 9
INK, FAINT, LINE = "#1f2933", "#66707a", "#c3cad1"
_MOST_COLOURED_CLASSES = 30
_LONGEST_NAME = 30


def new_axes(width: float, height: float) -> Any:
    """Make the axes of a new figure, whose size is in inches."""
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("Plots need Matplotlib: install entropyjit's extra `plot`.") from error
    return pyplot.figure(figsize=(width, height)).add_subplot()


def shortened(text: str, length: int = _LONGEST_NAME) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


class Palette:
    """Gives the heaviest classes colours of their own, and any others one grey."""

    def __init__(self, model: Model, class_weights: Floats) -> None:
        self.names = [shortened(show_value(label)) for label in model.classes]
        self.colours = class_colours(len(self.names))
        self._own = heaviest_classes(class_weights, _MOST_COLOURED_CLASSES)
        for label in np.delete(np.arange(len(self.names)), self._own):
            self.colours[label] = LINE
        self.entries = [(self.names[label], self.colours[label]) for label in self._own]
        self.entries += [("others", LINE)] * (len(self._own) < len(self.names))

    def draw_bars(
        self, ax: Any, class_weights: Floats, boxes: Sequence[tuple[float, ...]], upright: bool
    ) -> None:
        """Divide each box (x, y, width, height) among the classes of a row of weights."""
        from matplotlib.collections import PolyCollection

        shares = class_weights[:, self._own] / class_weights.sum(axis=1, keepdims=True)
        edges = np.column_stack(
            [np.zeros(len(shares)), shares.cumsum(axis=1), np.ones(len(shares))]
        )
        colours = np.array([*(self.colours[label] for label in self._own), LINE])
        rows, parts = np.nonzero(np.diff(edges) > 1e-9)
        along = np.column_stack([edges[rows, parts + step] for step in (0, 1, 1, 0)])
        across = np.broadcast_to([0, 0, 1, 1], along.shape)
        corners = np.stack([across, along] if upright else [along, across], axis=2)
        own = np.array(boxes)[rows, np.newaxis]
        ax.add_collection(
            PolyCollection(
                list(own[..., :2] + corners * own[..., 2:]), facecolors=colours[parts], linewidths=0
            )
        )

    def draw_legend(self, ax: Any) -> None:
        from matplotlib.patches import Patch

        entries = self.entries
        legend = ax.legend(
            [Patch(color=colour) for _, colour in entries],
            [""] * len(entries),
            loc="upper left",
            bbox_to_anchor=(1, 1),
            ncols=1 + len(entries) // 16,
            frameon=False,
            fontsize=FONT_SIZE,
        )
        # Names are set afterwards, since older Matplotlib drops those that start with "_".
        for text, (name, _) in zip(legend.get_texts(), entries, strict=True):
            text.set(text=name, parse_math=False)
