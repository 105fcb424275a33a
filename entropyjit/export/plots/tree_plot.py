"""Plot a tree from left to right, with its leaves as rows of a table. Lengths are in points."""

import heapq
import textwrap
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from entropyjit.data.spelling import show_text
from entropyjit.errors import InputError
from entropyjit.export.outline import MOST_DRAWN_VALUES, check_depth, rulebook_of, weight_of
from entropyjit.export.phrases import show_leaves, show_rate, show_rows
from entropyjit.export.plots.canvas import FAINT, FONT_SIZE, INK, LINE, Palette, new_axes, shortened
from entropyjit.export.plots.distributions import Distribution, distributions, draw_distribution
from entropyjit.kernels.arrays import Floats, Ints
from entropyjit.model.base import fitted_model
from entropyjit.model.costs import choose_classes
from entropyjit.model.rulebook import Rulebook
from entropyjit.model.tree import Tree, TreeModel

_POINTS_PER_INCH = 72
_LINE_CHARACTERS, _MOST_LINES = 32, 10
# Hinted letters are a little wider than their outlines.
_HINTING = 1.03
_LINE_HEIGHT, _PADDING, _GAP = 1.25 * FONT_SIZE, 4.0, 10.0
_BAR_WIDTH, _BAR_HEIGHT = 60.0, 9.0
_PLOT_WIDTH, _PLOT_HEIGHT = 100.0, 30.0


@dataclass(eq=False)
class _Box:
    text: str
    class_rows: Floats
    weight: float | None  # None unless the rows have weights
    label: int
    hidden_leaves: int  # the leaves below an inner node, shown if it is drawn as a leaf
    children: list["_Box"] = field(default_factory=list)
    x: float = 0.0
    y: float = 0.0
    width: float = 0.0
    node: int = 0
    distribution: Distribution | None = None

    def share_of(self, label: int) -> float:
        return float(self.class_rows[label] / (self.class_rows.sum() or 1))

    @property
    def height(self) -> float:
        return (self.text.count("\n") + 1) * _LINE_HEIGHT + _PADDING + self.plot_height

    @property
    def plot_height(self) -> float:
        return _PLOT_HEIGHT + _LINE_HEIGHT + _PADDING if self.distribution else 0.0


def _leaves_below(tree: Tree) -> Ints:
    counts, parents = (tree.n_children == 0).astype(int).tolist(), tree.parent.tolist()
    for node in range(tree.node_count - 1, 0, -1):
        counts[parents[node]] += counts[node]
    return np.array(counts)


def _boxes(book: Rulebook, max_depth: int | None, max_leaves: int) -> list[_Box]:
    """Choose the boxes to draw, expanding the heaviest nodes first. Parents precede children."""
    tree = book.model.tree
    leaves = _leaves_below(tree)

    def box_of(node: int) -> _Box:
        text = book.show_branch(node, MOST_DRAWN_VALUES)
        text = textwrap.fill(
            text, _LINE_CHARACTERS, max_lines=_MOST_LINES, break_on_hyphens=False, placeholder=" …"
        )
        hidden = int(leaves[node]) if tree.n_children[node] else 0
        return _Box(
            text,
            tree.rows_by_class[node],
            weight_of(tree, node),
            tree.label[node],
            hidden,
            node=node,
        )

    boxes, room = [box_of(0)], max_leaves - 1
    waiting = [(0.0, 0, 0, boxes[0])]
    while waiting and room > 0:
        _, node, depth, box = heapq.heappop(waiting)
        children = tree.first_child[node] + np.arange(tree.n_children[node])
        if len(children) == 0 or depth == max_depth:
            continue
        by_weight = children[np.argsort(-tree.weight[children], kind="stable")]
        shown, others = np.split(by_weight, [room if len(children) > room + 1 else len(children)])
        box.children = [box_of(child) for child in np.sort(shown).tolist()]
        for child, drawn in zip(np.sort(shown).tolist(), box.children, strict=True):
            heapq.heappush(waiting, (-tree.weight[child], child, depth + 1, drawn))
        if len(others):
            text, rows = f"{len(others):,} more branches", tree.rows_by_class[others].sum(axis=0)
            (label,) = choose_classes(
                tree.weight[None, others] @ tree.probabilities[others] / tree.weight[others].sum(),
                tree.costs,
            )
            box.children.append(
                _Box(text, rows, weight_of(tree, others), label, leaves[others].sum())
            )
        boxes, room = boxes + box.children, room - (len(box.children) - 1)
    return boxes


def _width(text: str) -> float:
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path

    font = FontProperties(size=FONT_SIZE)
    return _HINTING * max(
        text_to_path.get_text_width_height_descent(line, font, False)[0]
        for line in text.split("\n")
    )


def _lay_out(boxes: list[_Box]) -> tuple[list[_Box], float]:
    """Position the boxes, and return those drawn as leaves, top down, and their total height."""
    for box in boxes:
        box.width = max(_width(box.text), _PLOT_WIDTH * bool(box.distribution)) + 2 * _PADDING
        for child in box.children:
            child.x = box.x + box.width + 2 * _GAP
    leaves, height = [], 0.0
    stack: list[_Box | float] = [boxes[0]]
    while stack:
        if isinstance(item := stack.pop(), float):
            height += item
        elif item.children:  # A tall box needs room around its leaves, to stay clear of others.
            room = max(0.0, (item.height + _PADDING) / 2 - (_LINE_HEIGHT + 2 * _PADDING))
            stack += [room, *item.children[::-1], room]
        else:
            item.y, height = height + (item.height + _PADDING) / 2, height + item.height + _PADDING
            leaves.append(item)
    for box in reversed(boxes):
        if box.children:
            box.y = (box.children[0].y + box.children[-1].y) / 2
    return leaves, height


def _legend_places(palette: Palette, width: float) -> list[tuple[float, float]]:
    """Lay the classes out in lines of at most this width."""
    places, x, y = [], 0.0, 0.0
    for name, _ in palette.entries:
        if x and x + _width(name) + 2 * _GAP > width:
            x, y = 0.0, y + _LINE_HEIGHT
        places.append((x, y))
        x += _width(name) + 2.5 * _GAP
    return places


def _rate(box: _Box, event: int, palette: Palette) -> str:
    return f"{palette.names[event]}: {show_rate(box.share_of(event))}"


def _remark(box: _Box, event: int | None, palette: Palette) -> str:
    share = f"{box.share_of(box.label):.0%}" if event is None else _rate(box, event, palette)
    hidden = f", {show_leaves(box.hidden_leaves)}" if box.hidden_leaves else ""
    return f"{share} of {show_rows(box.class_rows.sum(), box.weight)}{hidden}"


def _draw_branches(ax: Any, boxes: list[_Box], palette: Palette, end: float, scale: float) -> None:
    from matplotlib.collections import LineCollection
    from matplotlib.patches import FancyBboxPatch

    lines, widths = [], []
    for box in boxes:
        for child in box.children:
            bend = child.x - _GAP
            lines.append([(bend - _GAP, box.y), (bend, box.y), (bend, child.y), (child.x, child.y)])
            widths.append(scale * (0.7 + 5 * child.class_rows.sum() / boxes[0].class_rows.sum()))
        colour, is_cut = palette.colours[box.label], box.hidden_leaves and not box.children
        ax.add_patch(
            FancyBboxPatch(
                (box.x, box.y - box.height / 2),
                box.width,
                box.height,
                "round,pad=0,rounding_size=3",
                facecolor="white" if box.children else f"{colour}22",
                edgecolor=LINE if box.children else colour,
                linestyle="dashed" if is_cut else "solid",
                linewidth=0.8 * scale,
            )
        )
    leaders = [[(box.x + box.width, box.y), (end, box.y)] for box in boxes if not box.children]
    ax.add_collection(LineCollection(lines, linewidths=widths, colors=LINE, zorder=0))
    ax.add_collection(LineCollection(leaders, linewidths=0.7 * scale, colors=LINE, linestyles=":"))


def plot_tree(
    model: Any,
    max_depth: int | None = None,
    max_leaves: int = 24,
    ax: Any = None,
    *,
    event: Any = None,
    X: Any = None,
    y: Any = None,
) -> Any:
    """Draw a classifier's tree from left to right, with a bar of classes beside each leaf.

    Args:
        model: A fitted classifier.
        max_depth: Branches at this depth are drawn as leaves, with a dashed edge.
        max_leaves: The heaviest nodes are expanded until this many leaves are drawn.
        ax: Axes to scale the drawing into; by default a new figure of its size.
        event: The class whose rate each node shows; by default the rarer class, if there are two.
        X: Labelled rows, as a table or path. Each test then shows their classes along its column.
        y: Their labels, or the name of that column; by default the target of training.

    Returns:
        The Matplotlib axes. Matplotlib comes with the extra `plot`.

    Example:
        >>> import entropyjit as ej
        >>> table = {"humidity": list(range(60, 100)), "play": ["yes"] * 20 + ["no"] * 20}
        >>> model = ej.C45Classifier().fit(table, "play")
        >>> ej.plot_tree(model).figure.savefig("tree.png")
    """
    fitted = fitted_model(model, TreeModel)
    if max_leaves < 1:
        raise InputError(f"max_leaves must be 1 or more, not {max_leaves}.")
    book = rulebook_of(fitted, event)
    boxes = _boxes(book, check_depth(max_depth), max_leaves)
    palette, is_own = Palette(fitted, fitted.tree.class_weights[0]), ax is None
    ax = new_axes(1, 1) if is_own else ax
    for box in boxes:
        if box.children and book.event is not None:
            box.text += f"\n{_rate(box, book.event, palette)}"
    inner = [box for box in boxes if box.children and X is not None]
    found = distributions(fitted, [box.node for box in inner], X, y) if inner else []
    for box, distribution in zip(inner, found, strict=True):
        box.distribution = distribution
    leaves, height = _lay_out(boxes)
    bars = max(box.x + box.width for box in leaves) + _GAP
    names = bars + _BAR_WIDTH + _GAP
    remarks = names + max(_width(palette.names[box.label]) for box in leaves) + _GAP
    width = remarks + max(_width(_remark(box, book.event, palette)) for box in leaves)
    title = shortened(f"Tree for {show_text(name)}", 60) if (name := fitted.schema.target) else ""
    width = max(width, _width(title), *(_width(name) + 2 * _GAP for name, _ in palette.entries))
    legend = _legend_places(palette, width)
    top = legend[-1][1] + (1 + bool(title)) * _LINE_HEIGHT + _GAP
    size = np.array([width, height + top]) + 2 * _GAP
    if is_own:
        ax.figure.set_size_inches(*size / _POINTS_PER_INCH)
        ax.set_position((0, 0, 1, 1))
    scale = min(ax.bbox.size * _POINTS_PER_INCH / ax.figure.dpi / size)

    def write(x: float, y: float, text: str, colour: str, **style: Any) -> None:
        ax.text(
            x,
            y,
            text,
            color=colour,
            size=FONT_SIZE * scale,
            va="center_baseline" if "\n" not in text else "center",
            parse_math=False,
            **style,
        )

    _draw_branches(ax, boxes, palette, bars, scale)
    for box in boxes:
        write(box.x + _PADDING, box.y - box.plot_height / 2, box.text, INK)
        if box.distribution:
            bottom, inside = box.y + box.height / 2 - _PADDING, box.width - 2 * _PADDING
            area = box.x + _PADDING, bottom - _LINE_HEIGHT, inside, _PLOT_HEIGHT
            draw_distribution(ax, box.distribution, palette, area, scale)
            name = show_text(fitted.features[fitted.tree.feature[box.node]].name)
            write(area[0], bottom - _PADDING, shortened(name, int(inside / FONT_SIZE * 1.8)), FAINT)
    write(0, _LINE_HEIGHT / 2 - top, title, INK, weight="bold")
    for (x, down), (name, colour) in zip(legend, palette.entries, strict=True):
        down += (0.5 + bool(title)) * _LINE_HEIGHT + _PADDING - top
        ax.plot(x + _PADDING, down, "s", color=colour, markersize=7 * scale)
        write(x + _GAP + 2, down, name, INK)
    for box in leaves:
        write(names, box.y, palette.names[box.label], INK)
        write(remarks, box.y, _remark(box, book.event, palette), FAINT)
    places = [(bars, box.y - _BAR_HEIGHT / 2, _BAR_WIDTH, _BAR_HEIGHT) for box in leaves]
    palette.draw_bars(ax, np.array([box.class_rows for box in leaves]), places, upright=False)
    ax.set(xlim=(-_GAP, width + _GAP), ylim=(height + _GAP, -_GAP - top), aspect="equal")
    ax.set_axis_off()
    return ax
