"""Hold a tree while it is grown and pruned, and convert it to a fitted `Tree`."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from entropyjit.kernels.arrays import Floats, Ints, Records, joined
from entropyjit.kernels.nodes import EVERY_CHILD, LEAF, MEMBER, NODE, ClassCounts
from entropyjit.kernels.prune.bottom_up import breadth_first
from entropyjit.memory import require_memory
from entropyjit.model.tree import Tree


@dataclass(frozen=True)
class GrowingTree:
    """A tree is held in this form while it is grown and pruned.

    Pruning only marks nodes as leaves. Their descendants stay, unreachable, until `compact`.
    """

    nodes: Records
    class_counts: ClassCounts
    members: Records
    n_classes: int

    @cached_property
    def parents(self) -> Ints:
        """Return the parent of each node but the root. The tree must be compact."""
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


def new_members(nodes: Ints | int, values: Ints) -> Records:
    members = np.empty(len(values), MEMBER)
    members["node"], members["value"] = nodes, values
    return members


def weighed(nodes: Records, class_weights: Floats, members: Records) -> GrowingTree:
    """Build a tree from nodes and a dense row of class weights for each, updating the nodes."""
    held = class_weights > 0
    counts = np.add.reduce(held, axis=1)
    nodes["first_count"], nodes["n_counts"] = counts.cumsum() - counts, counts
    nodes["label"], nodes["weight"] = class_weights.argmax(axis=1), class_weights.sum(axis=1)
    nodes["errors"] = nodes["weight"] - class_weights.max(axis=1)
    class_counts = ClassCounts(held.nonzero()[1].astype(np.uint16), class_weights[held])
    return GrowingTree(nodes, class_counts, members, class_weights.shape[1])


def single_leaf(class_weights: Floats) -> GrowingTree:
    return weighed(new_leaves(1), class_weights[np.newaxis], np.empty(0, MEMBER))


def class_counts_of(nodes: Records, class_counts: ClassCounts) -> ClassCounts:
    """Copy out the class counts of these nodes, and point the nodes at the copy."""
    counts = nodes["n_counts"]
    starts = counts.cumsum() - counts
    places = (nodes["first_count"] - starts).repeat(counts)
    places += np.arange(len(places))
    nodes["first_count"] = starts
    return ClassCounts(class_counts.labels[places], class_counts.weights[places])


def dense_class_weights(growing: GrowingTree) -> Floats:
    """Return a compact tree's class weights as a dense array with a row per node."""
    class_weights = new_class_weights(len(growing.nodes), growing.n_classes)
    owners = np.arange(len(growing.nodes)).repeat(growing.nodes["n_counts"])
    class_weights[owners, growing.class_counts.labels] = growing.class_counts.weights
    return class_weights


def graft(top_tree: GrowingTree, subtrees: list[tuple[GrowingTree, Ints]]) -> GrowingTree:
    """Join separately grown subtrees to the top tree.

    Each comes with the indices of the nodes that its first nodes replace. Its other nodes are
    appended, so those indices may also lie in an earlier subtree.
    """
    if not subtrees:
        return top_tree
    parts, n_nodes, n_counts = [top_tree], len(top_tree.nodes), len(top_tree.class_counts.weights)
    for subtree, roots in subtrees:
        subtree.nodes["first_child"] += n_nodes - len(roots)
        subtree.members["node"] += n_nodes - len(roots)
        subtree.nodes["first_count"] += n_counts
        parts.append(replace(subtree, nodes=subtree.nodes[len(roots) :]))
        n_nodes += len(parts[-1].nodes)
        n_counts += len(subtree.class_counts.weights)
    nodes = joined([part.nodes for part in parts])
    for subtree, roots in subtrees:
        nodes[roots] = subtree.nodes[: len(roots)]
    return GrowingTree(
        nodes,
        ClassCounts(*map(np.concatenate, zip(*(part.class_counts for part in parts), strict=True))),
        joined([part.members for part in parts]),
        top_tree.n_classes,
    )


def reached(nodes: Records) -> tuple[Ints, Ints]:
    """Return the reachable nodes breadth first, and each one's parent's place in that order."""
    order, parents = np.empty((2, len(nodes)), np.int64)
    count = breadth_first(nodes, order, parents)
    return order[:count], parents[:count]


def compact(growing: GrowingTree) -> GrowingTree:
    """Drop unreachable nodes and renumber breadth first, so that threads leave no trace."""
    order, parents = reached(growing.nodes)
    nodes = growing.nodes.take(order)
    n_children = np.bincount(parents[1:], minlength=len(order))
    nodes["n_children"] = n_children
    nodes["first_child"] = (n_children.cumsum() - n_children + 1) * (n_children > 0)
    places = np.full(len(growing.nodes), -1)
    places[order] = np.arange(len(order))
    members = new_members(places[growing.members["node"]], growing.members["value"])
    members = members[members["node"] >= 0]
    return GrowingTree(
        nodes, class_counts_of(nodes, growing.class_counts), members, growing.n_classes
    )


def to_tree(growing: GrowingTree) -> Tree:
    """Convert a compact tree, whose thresholds and categories are set, to a fitted `Tree`."""
    return replace(to_paths(growing), class_weights=dense_class_weights(growing))


def to_paths(growing: GrowingTree) -> Tree:
    """Convert to a `Tree` that only routes rows. It merges all classes into one to save memory."""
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
