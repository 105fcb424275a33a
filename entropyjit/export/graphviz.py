"""Write a model in Graphviz's DOT language."""

import textwrap
from typing import Any

from entropyjit.data.spelling import show_value
from entropyjit.export.colours import class_colours
from entropyjit.export.outline import MOST_DRAWN_VALUES, depth_first, rulebook_of, shares_of
from entropyjit.export.phrases import show_amount, show_rate, show_rows

_LINE_CHARACTERS = 36
# In a label, Graphviz acts on backslashes and on HTML's entities.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
_HEAD = """digraph {
  graph [rankdir=LR, nodesep=0.12, ranksep=0.35, ordering=out];
  node [shape=box, style="rounded,filled", fontname=Helvetica, fontsize=11, margin="0.12,0.06"];
  edge [arrowhead=none, color="#9aa3ad", tailport=e, headport=w];
"""


def _label(*paragraphs: str) -> str:
    lines = (
        line
        for text in paragraphs
        for line in (
            textwrap.wrap(text, _LINE_CHARACTERS, break_on_hyphens=False)
            if len(text) > _LINE_CHARACTERS
            else [text]
        )
    )
    return "".join(line.translate(_ESCAPES) + "\\l" for line in lines)


def _tint(colour: str, strength: float) -> str:
    return f"{colour}{round(16 + 96 * strength):02x}"


def export_graphviz(model: Any, max_depth: int | None = None, *, event: Any = None) -> str:
    """Describe a model as a Graphviz graph that runs from left to right.

    Args:
        model: A fitted classifier or discretizer.
        max_depth: Branches at this depth are drawn as leaves, with a dashed edge.
        event: The class whose rate each box shows. By default it is the rarer class of a binary
            classifier, and otherwise the class that the box predicts.

    Returns:
        DOT source, in which each node's box holds its condition, class and training rows.

    Example:
        >>> import entropyjit as ej
        >>> table = {"humidity": list(range(60, 100)), "play": ["yes"] * 20 + ["no"] * 20}
        >>> model = ej.C45Classifier().fit(table, "play")
        >>> ej.export_graphviz(model).splitlines()[0]
        'digraph {'
    """
    book = rulebook_of(model, event)
    tree, classes = book.model.tree, [show_value(label) for label in book.model.classes]
    colours, lines = class_colours(len(classes)), [_HEAD]
    weights, labels, parents = tree.weight.tolist(), tree.label.tolist(), tree.parent.tolist()
    shares = shares_of(tree, tree.label if book.event is None else book.event)
    highest = shares[tree.n_children == 0].max() or 1.0
    for node, depth in depth_first(tree, max_depth):
        label, weight, share = labels[node], weights[node], float(shares[node])
        colour, rows = colours[label], show_rows(tree.rows[node])
        if book.event is None:
            outcome, fill = [f"{classes[label]}: {share:.0%} of {rows}"], _tint(colour, share**2)
        else:
            outcome = [f"{classes[book.event]}: {show_rate(share)} of {rows}"]
            outcome += [f"predicts {classes[label]}"] * bool(
                tree.n_children[node] == 0 or depth == max_depth
            )
            fill = _tint(colours[book.event], min(share / highest, 1))
        outcome[1:1] = [] if tree.class_rows is None else [f"weight {show_amount(weight)}"]
        text = _label(book.show_branch(node, MOST_DRAWN_VALUES), *outcome)
        if tree.n_children[node] == 0:
            style = f'fillcolor="{fill}"'
        else:
            style = "fillcolor=white" + ', style="rounded,dashed"' * (depth == max_depth)
        lines.append(f'  {node} [label="{text}", color="{colour}", {style}];\n')
        if node:
            lines.append(
                f"  {parents[node]} -> {node} [penwidth={1 + 7 * weight / weights[0]:.1f}];\n"
            )
    return "".join([*lines, "}\n"])
