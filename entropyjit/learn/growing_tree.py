"""A tree between growth and its final form."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from entropyjit.kernels.arrays import Floats, Ints, Records
from entropyjit.kernels.nodes import EVERY_CHILD, LEAF, NODE, ClassCounts
from entropyjit.kernels.prune.bottom_up import breadth_first
from entropyjit.memory import require_memory
from entropyjit.model.tree import Tree


@dataclass(frozen=True)
class GrowingTree:
    """Pruning only makes leaves; what lay below them stays, unreached, until `compact`."""

    nodes: Records
    class_counts: ClassCounts
    members: Records
    n_classes: int

    @cached_property
    def parents(self) -> Ints:
        """In a compact tree: of each node but the root."""
        return np.arange(len(self.nodes)).repeat(self.nodes["n_children"])

    @property
    def parents_of_members(self) -> Ints:
        return self.parents[self.members["node"] - 1]


def new_class_weights(n_nodes: int, n_classes: int) -> Floats:
    remedy = "Raise min_samples_leaf or set max_depth: each node holds a weight per class."
    require_memory(8 * n_nodes * n_classes, "This tree", remedy)
    return np.zeros((n_nodes, n_classes))


def new_leaves(count: int) -> Records:
    nodes = np.zeros(count, NODE)
    nodes["feature"], nodes["null_child"] = LEAF, EVERY_CHILD
    return nodes


def weighed(nodes: Records, class_weights: Floats, members: Records) -> GrowingTree:
    """Sets the nodes' weights, from a row of them for each."""
    held = class_weights > 0
    counts = np.add.reduce(held, axis=1)
    nodes["first_count"], nodes["n_counts"] = counts.cumsum() - counts, counts
    nodes["label"], nodes["weight"] = class_weights.argmax(axis=1), class_weights.sum(axis=1)
    nodes["errors"] = nodes["weight"] - class_weights.max(axis=1)
    class_counts = ClassCounts(held.nonzero()[1].astype(np.uint16), class_weights[held])
    return GrowingTree(nodes, class_counts, members, class_weights.shape[1])


def class_counts_of(nodes: Records, class_counts: ClassCounts) -> ClassCounts:
    """Those of just these nodes, which then refer to the result."""
    counts = nodes["n_counts"]
    starts = counts.cumsum() - counts
    places = (nodes["first_count"] - starts).repeat(counts)
    places += np.arange(len(places))
    nodes["first_count"] = starts
    return ClassCounts(class_counts.labels[places], class_counts.weights[places])


def class_weights_of(growing: GrowingTree) -> Floats:
    """Of a compact tree: a row for each node."""
    class_weights = new_class_weights(len(growing.nodes), growing.n_classes)
    owners = np.arange(len(growing.nodes)).repeat(growing.nodes["n_counts"])
    class_weights[owners, growing.class_counts.labels] = growing.class_counts.weights
    return class_weights


def graft(trunk: GrowingTree, branches: list[tuple[GrowingTree, Ints]]) -> GrowingTree:
    """Each branch starts with its own versions of the trunk's nodes that it names."""
    if not branches:
        return trunk
    parts, n_nodes, n_counts = [trunk], len(trunk.nodes), len(trunk.class_counts.weights)
    for branch, roots in branches:
        branch.nodes["first_child"] += n_nodes - len(roots)
        branch.members["node"] += n_nodes - len(roots)
        branch.nodes["first_count"] += n_counts
        trunk.nodes[roots] = branch.nodes[: len(roots)]
        parts.append(replace(branch, nodes=branch.nodes[len(roots) :]))
        n_nodes, n_counts = (
            n_nodes + len(parts[-1].nodes),
            n_counts + len(branch.class_counts.weights),
        )
    return GrowingTree(
        np.concatenate([part.nodes for part in parts]),
        ClassCounts(*map(np.concatenate, zip(*(part.class_counts for part in parts), strict=True))),
        np.concatenate([part.members for part in parts]),
        trunk.n_classes,
    )


def reached(nodes: Records) -> tuple[Ints, Ints]:
    """The nodes in breadth-first order, and the place in that order of each one's parent."""
    order, parents = np.empty((2, len(nodes)), np.int64)
    count = breadth_first(nodes, order, parents)
    return order[:count], parents[:count]


def compact(growing: GrowingTree) -> GrowingTree:
    """In breadth-first order, which no longer shows which thread grew what."""
    order, parents = reached(growing.nodes)
    nodes = growing.nodes.take(order)
    n_children = np.bincount(parents[1:], minlength=len(order))
    nodes["n_children"] = n_children
    nodes["first_child"] = (n_children.cumsum() - n_children + 1) * (n_children > 0)
    members = growing.members.copy()
    if len(members):
        places = np.full(len(growing.nodes), -1)
        places[order] = np.arange(len(order))
        members["node"] = places[members["node"]]
        members = members[members["node"] >= 0]
    return GrowingTree(
        nodes, class_counts_of(nodes, growing.class_counts), members, growing.n_classes
    )


def to_tree(growing: GrowingTree) -> Tree:
    """From a compact tree whose tests have been named."""
    return replace(to_paths(growing), class_weights=class_weights_of(growing))


def to_paths(growing: GrowingTree) -> Tree:
    """A tree that only routes rows: its one class stands for all, which would be costly if many."""
    nodes, parents = growing.nodes, growing.parents_of_members
    order = (parents << 32 | growing.members["value"]).argsort()
    members, parents = growing.members[order], parents[order]
    inner = nodes["feature"] != LEAF
    return Tree(
        feature=nodes["feature"].copy(),
        threshold=np.where(inner, nodes["threshold"], np.nan),
        exact_threshold=np.where(inner, nodes["exact_threshold"], 0),
        first_child=nodes["first_child"].copy(),
        n_children=nodes["n_children"].copy(),
        null_child=np.where(inner, nodes["null_child"], EVERY_CHILD),
        nulls_seen=inner & nodes["nulls_seen"],
        class_weights=nodes["weight"][:, np.newaxis],
        category_start=parents.searchsorted(np.arange(len(nodes) + 1)).astype(np.int32),
        category_code=members["value"].copy(),
        category_child=members["node"] - nodes["first_child"][parents],
    )
