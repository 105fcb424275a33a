"""Grow the top tree, adding splits until the rows at each of its leaves fit in memory."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from entropyjit.kernels.arrays import Floats, Ints
from entropyjit.learn.growing_tree import GrowingTree, compact, graft, single_leaf, weighed
from entropyjit.learn.settings import Settings
from entropyjit.model.tree import depth_of
from entropyjit.out_of_core import blocks
from entropyjit.out_of_core.blocks import Block
from entropyjit.out_of_core.budget import Budget
from entropyjit.out_of_core.parts import Parts
from entropyjit.out_of_core.sampling import Sampler
from entropyjit.out_of_core.scan import SchemaScan
from entropyjit.out_of_core.shuffle import Arrivals, Router
from entropyjit.out_of_core.value_totals import ValueTotals

_STALLED_SHARE = 0.8
_STORED_BYTES_PER_ELEMENT = 8


@dataclass(frozen=True)
class Partition:
    """The rows at one of the top tree's leaves."""

    node: int
    depth: int
    blocks: Parts[Block | None]
    class_rows: Ints
    stalls: int = 0

    @property
    def n_rows(self) -> int:
        return int(self.class_rows.sum())

    def settings(self, whole: Settings) -> Settings:
        return replace(
            whole, params=whole.params._replace(max_depth=whole.params.max_depth - self.depth)
        )


@dataclass(frozen=True)
class TopTree:
    tree: GrowingTree  # whose weights are still those of samples
    fitting: list[Partition]  # the partitions that fit in memory
    final: list[Partition]  # those that do not fit and cannot be split, so they stay leaves


class CopiesError(Exception):
    """Signals that the first sample has duplicate rows. Its argument lists identifier features."""


def part_bytes(budget: Budget) -> int:
    return budget.batch_rows * (budget.n_columns + 2) * _STORED_BYTES_PER_ELEMENT


def _sampled_top(
    partition: Partition, scan: SchemaScan, settings: Settings, budget: Budget
) -> tuple[GrowingTree | None, list[int] | None]:
    """Sample a partition in one pass, and return the result of `Sampler.grow` on the sample."""
    if np.count_nonzero(partition.class_rows) < 2 or partition.depth == settings.params.max_depth:
        return None, None
    sampler = Sampler(
        scan,
        partition.settings(settings),
        partition.class_rows,
        budget.rows,
        partition.depth,
        partition.stalls,
    )
    totals = ValueTotals(scan, sampler.totalled_features)
    samples = partition.blocks.shuffle(
        sampler.sample, part_bytes(budget), lambda _, own: totals.add(own)
    )
    return samples[0].whole(partial(sampler.grow, totals))()


def split_partition(
    partition: Partition, top: GrowingTree, scan: SchemaScan, budget: Budget
) -> tuple[GrowingTree, list[Partition]]:
    """Shuffle a partition's rows to the leaves of `top`, in one pass."""
    router, parents = Router(top, scan, partition.depth), np.append(-1, top.parents)
    arrivals: dict[int, Arrivals] = defaultdict(Arrivals)
    shuffled = partition.blocks.shuffle(
        router.shuffle, part_bytes(budget), lambda leaf, found: arrivals[leaf].add(found)
    )
    partitions = []
    for leaf, parts in shuffled.items():
        class_rows = np.asarray(arrivals[leaf].class_rows)
        stalls = partition.stalls + 1 if class_rows.sum() > _STALLED_SHARE * partition.n_rows else 0
        depth = partition.depth + depth_of(parents[: leaf + 1])
        partitions.append(Partition(leaf, depth, parts.map(blocks.unpacked), class_rows, stalls))
    return router.settled(arrivals), partitions


def assembled(
    top_tree: GrowingTree, subtrees: dict[int, GrowingTree], leaf_weights: dict[int, Floats]
) -> GrowingTree:
    """Graft the subtrees onto the top tree, whose nodes now get the class weights of all rows."""
    nodes, class_weights = top_tree.nodes, np.zeros((len(top_tree.nodes), top_tree.n_classes))
    for node in range(len(nodes) - 1, -1, -1):
        children = class_weights[nodes[node]["first_child"] :][: nodes[node]["n_children"]]
        class_weights[node] = leaf_weights.get(node, children.sum(axis=0))
    branches = [(growing, np.array([node])) for node, growing in subtrees.items()]
    return compact(graft(weighed(nodes, class_weights, top_tree.members), branches))


def grow_top_tree(
    rows: Parts[Block | None],
    scan: SchemaScan,
    settings: Settings,
    budget: Budget,
    knows_of_copies: bool,
) -> TopTree:
    """Split the table, and then each partition that is still too large, on a sample of it."""
    growing = single_leaf(scan.class_weights)
    waiting, fitting, final = [Partition(0, 0, rows, scan.class_rows)], [], []
    while waiting:
        partition = waiting.pop()
        if partition.n_rows <= budget.rows:
            fitting.append(partition)
            continue
        top, identifiers = _sampled_top(partition, scan, settings, budget)
        if identifiers is not None and partition.node == 0 and not knows_of_copies:
            raise CopiesError(identifiers)
        if top is None:
            final.append(partition)
            continue
        top, partitions = split_partition(partition, top, scan, budget)
        waiting += [replace(own, node=own.node + len(growing.nodes) - 1) for own in partitions]
        growing = graft(growing, [(top, np.array([partition.node]))])
    return TopTree(growing, fitting, final)
