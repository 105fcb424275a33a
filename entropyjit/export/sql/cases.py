"""Write a tree as CASE expressions that nest only a few levels, however deep it is.

One CASE follows a whole path, with a WHEN for each branch that leaves it. The path always goes on
into the child that would nest most, so nesting needs at least twice the leaves for each level.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from entropyjit.export.sql.predicates import Predicates
from entropyjit.kernels.nodes import NO_CHILD
from entropyjit.model.conditions import conditions_of
from entropyjit.model.tree import TreeModel

# SQLite's parser holds 100 tokens, six of them for each CASE; the rest is for what surrounds it.
_MOST_NESTING = 7


@dataclass(frozen=True)
class _Exits:
    """A node's tests, in order. A row that passes none of them goes to `onward`."""

    tests: list[tuple[str, int]]  # each with its child, or the node itself for rows that stop
    onward: int


def _nesting(model: TreeModel) -> tuple[list[int], list[int]]:
    """Return each node's levels of nested CASE, and its child that needs the most."""
    tree = model.tree
    levels, main = [0] * tree.node_count, [0] * tree.node_count
    first_child, n_children = tree.first_child.tolist(), tree.n_children.tolist()
    for node in np.flatnonzero(tree.n_children)[::-1].tolist():
        children = range(first_child[node], first_child[node] + n_children[node])
        *_, second, main[node] = sorted(children, key=levels.__getitem__)
        levels[node] = max(levels[main[node]], levels[second] + 1)
    return levels, main


class Cases:
    """Writes the CASE expression of a tree in which every row takes a single path."""

    def __init__(self, model: TreeModel, predicates: Predicates) -> None:
        self._model, self._predicates = model, predicates
        self._levels, main = _nesting(model)
        inner = np.flatnonzero(model.tree.n_children).tolist()
        self._exits = {node: self._exits_of(node, main[node]) for node in inner}
        self._parts = [*self._case(0, "  ")]

    def _exits_of(self, node: int, onward: int) -> _Exits:
        tree, conditions = self._model.tree, conditions_of(self._model, node)
        feature = conditions[0].feature
        first = int(tree.first_child[node])
        null_child = int(tree.null_child[node])

        def passes(child: int) -> str:
            return self._predicates.passes(conditions[child - first], child - first == null_child)

        tests = [(passes(c), c) for c in range(first, first + len(conditions)) if c != onward]
        if feature.n_categories is not None or null_child == NO_CHILD:
            tests.append((f"({passes(onward)}) IS NOT TRUE", node))
        return _Exits(tests, onward)

    def _case(self, node: int, indent: str) -> Iterator[str | int]:
        if node in self._exits:
            yield "CASE"
            yield from self._clauses(node, "", indent + "  ")
            yield f"\n{indent}END"
        else:
            yield node

    def _clauses(self, node: int, guard: str, indent: str) -> Iterator[str | int]:
        """Yield the WHEN clauses along one path.

        A subtree that would nest too deeply stays in this CASE, with its tests as a `guard`.
        """
        while node in self._exits:
            for test, target in self._exits[node].tests:
                if target > node and self._levels[target] >= _MOST_NESTING:
                    yield from self._clauses(target, f"{guard}{test} AND ", indent)
                    continue
                yield f"\n{indent}WHEN {guard}{test} THEN "
                yield from self._case(target, indent) if target > node else [target]
            node = self._exits[node].onward
        yield f"\n{indent}WHEN {guard.removesuffix(' AND ')} THEN " if guard else f"\n{indent}ELSE "
        yield node

    def expression(self, spell: Callable[[int], str]) -> str:
        """Return the CASE, with `spell(node)` as the result at each node where a row can end."""
        return "".join([part if isinstance(part, str) else spell(part) for part in self._parts])
