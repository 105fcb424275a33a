"""Shuffle all rows to the leaves of a tree that was grown on a sample of them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow.compute as pc

from entropyjit.data.values import MISSING_CODE, to_floats
from entropyjit.kernels.arrays import Floats, Ints, Records, groups_of
from entropyjit.learn.growing_tree import GrowingTree, new_members, to_paths
from entropyjit.learn.row_routing import RowRouter
from entropyjit.out_of_core import blocks
from entropyjit.out_of_core.blocks import Block
from entropyjit.out_of_core.parts import Packed
from entropyjit.out_of_core.scan import SchemaScan

# Weights are summed in whole ticks, so a choice does not depend on the rows before it.
_TICKS = 2**30
_DRAW_SEEDS = 2**40


@dataclass
class Arrivals:
    """What reached one leaf: its class counts, and each tested feature's codes, including null."""

    class_rows: Ints | int = 0
    codes: dict[int, set[int]] = field(default_factory=lambda: defaultdict(set))

    def add(self, other: "Arrivals") -> None:
        self.class_rows = self.class_rows + other.class_rows
        for feature, codes in other.codes.items():
            self.codes[feature] |= codes


def _with_every_category(growing: GrowingTree, scan: SchemaScan) -> GrowingTree:
    """Send the categories that the sample did not bring to a split down its heaviest branch."""
    tree, members = to_paths(growing), [growing.members]
    for node in np.flatnonzero(np.diff(tree.category_start)).tolist():
        known = tree.category_code[slice(*tree.category_start[node : node + 2])]
        others = np.delete(
            np.arange(scan.schema.features[tree.feature[node]].n_categories or 0), known
        )
        first = tree.first_child[node]
        members.append(
            new_members(first + tree.weight[first : first + tree.n_children[node]].argmax(), others)
        )
    return replace(growing, members=np.concatenate(members))


def _one_leaf_each(parts: Records, draws: Floats) -> Ints:
    """Choose one end node for each row, with the chance of its part's weight."""
    counts, passed = np.bincount(parts["row"]), np.round(parts["weight"] * _TICKS).astype(np.int64)
    lasts, passed = counts.cumsum() - 1, passed.cumsum()
    before = np.append(0, passed[lasts[:-1]])
    chosen = passed.searchsorted(before + (draws * _TICKS).astype(np.int64), "right")
    return parts["node"][np.minimum(chosen, lasts)]


class Router:
    """Sends rows to the leaves of a tree that starts at some `depth` of the whole."""

    def __init__(self, growing: GrowingTree, scan: SchemaScan, depth: int) -> None:
        self._depth = depth
        self._growing = _with_every_category(growing, scan)
        self._scan, self._tree = scan, to_paths(self._growing)

    def _arrivals(self, block: Block) -> Arrivals:
        found = Arrivals(
            np.bincount(blocks.codes_of(block), minlength=len(self._scan.schema.classes))
        )
        for index in self._tree.tested_features:
            if self._scan.schema.features[index].categories is not None:
                found.codes[index] = set(block[str(index)].unique().to_pylist())
            elif np.isnan(to_floats(block[str(index)])).any():
                found.codes[index] = {MISSING_CODE}
        return found

    def _by_leaf(self, block: Block) -> Iterator[tuple[int, Block]]:
        data, divides = blocks.training_set(self._scan, block), self._tree.divides_nulls
        scores = RowRouter(data).route(self._tree, trace=divides)
        if divides and self._depth:
            # Dividing the same rows again and again would keep their partitions from ever fitting.
            draws = blocks.draws(block, _DRAW_SEEDS + self._depth)
            scores = scores._replace(nodes=_one_leaf_each(scores.all_parts(), draws))
        elif divides:  # Null rows go down every branch, so the pieces can far outgrow the block.
            parts = scores.all_parts()
            for leaf, own in groups_of(parts["node"]).items():
                yield leaf, blocks.with_weights(block.take(parts["row"][own]), parts["weight"][own])
            return
        groups = groups_of(scores.nodes)
        rest = pc.take(block, np.concatenate(list(groups.values())), boundscheck=False)
        for leaf, own in groups.items():
            yield leaf, rest[: len(own)]
            rest = rest[len(own) :]

    def shuffle(self, block: Block | None) -> Iterator[tuple[int, Packed, Arrivals]]:
        if block:
            for leaf, rows in self._by_leaf(block.combine_chunks()):
                yield leaf, blocks.packed(rows), self._arrivals(rows)

    def settled(self, at_leaves: dict[int, Arrivals]) -> GrowingTree:
        """Return the tree with the categories and nulls that arrived, as if grown on all rows."""
        tree, nodes = self._tree, self._growing.nodes
        below: dict[int, Arrivals] = defaultdict(Arrivals)
        members = [self._growing.members[:0]]
        for node in range(len(nodes) - 1, 0, -1):
            found, parent = at_leaves.get(node) or below.pop(node), int(tree.parent[node])
            codes = found.codes[int(tree.feature[parent])]
            if node - tree.first_child[parent] == tree.null_child[parent]:
                nodes["nulls_seen"][parent] = MISSING_CODE in codes
            if self._scan.schema.features[tree.feature[parent]].multiway:
                members.append(
                    new_members(node, np.array(sorted(codes - {MISSING_CODE}), np.int32))
                )
            below[parent].add(found)
        return replace(self._growing, members=np.concatenate(members))
