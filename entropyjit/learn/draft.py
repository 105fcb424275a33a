"""A tree between growth and its final form."""

from dataclasses import dataclass

import numpy as np

from entropyjit.kernels.arrays import Floats, Ints, Records
from entropyjit.kernels.pruning import breadth_first
from entropyjit.kernels.state import EVERY_CHILD, LEAF
from entropyjit.memory import require_memory
from entropyjit.model.tree import Tree


@dataclass(frozen=True)
class Draft:
    """Pruning only makes leaves; what lay below them stays, unreached, until `compact`."""

    nodes: Records
    class_weights: Floats
    members: Records


def require_node_memory(n_bytes: int) -> None:
    remedy = "Raise min_samples_leaf or set max_depth: each node holds a weight per class."
    require_memory(n_bytes, "Growing this tree", remedy)


def graft(trunk: Draft, branches: list[tuple[Draft, Ints]]) -> Draft:
    """Each branch starts with its own versions of the trunk's nodes that it names."""
    parts, offset = [trunk], len(trunk.nodes)
    for branch, roots in branches:
        shift = offset - len(roots)
        branch.nodes["first_child"] += shift
        branch.members["node"] += shift
        trunk.nodes[roots] = branch.nodes[: len(roots)]
        rest = slice(len(roots), None)
        parts.append(Draft(branch.nodes[rest], branch.class_weights[rest], branch.members))
        offset += len(parts[-1].nodes)
    require_node_memory(sum(part.class_weights.nbytes for part in parts))
    return Draft(
        np.concatenate([part.nodes for part in parts]),
        np.concatenate([part.class_weights for part in parts]),
        np.concatenate([part.members for part in parts]),
    )


def reached(draft: Draft) -> tuple[Ints, Ints]:
    """The nodes in breadth-first order, and the place in that order of each one's parent."""
    order, parents = np.empty((2, len(draft.nodes)), np.int64)
    count = breadth_first(draft.nodes, draft.class_weights, order, parents)
    return order[:count], parents[:count]


def compact(draft: Draft) -> Draft:
    """In breadth-first order, which no longer shows which thread grew what."""
    order, parents = reached(draft)
    require_node_memory(len(order) * draft.class_weights[0].nbytes)
    nodes = draft.nodes.take(order)
    n_children = np.bincount(parents[1:], minlength=len(order))
    nodes["n_children"] = n_children
    nodes["first_child"] = np.where(n_children, 1 + np.cumsum(n_children) - n_children, 0)
    places = np.full(len(draft.nodes), -1)
    places[order] = np.arange(len(order))
    members = draft.members.copy()
    members["node"] = places[members["node"]]
    return Draft(nodes, draft.class_weights.take(order, axis=0), members[members["node"] >= 0])


def parents_of_members(draft: Draft) -> Ints:
    """In a compact draft."""
    parents = np.repeat(np.arange(len(draft.nodes)), draft.nodes["n_children"])
    return parents[draft.members["node"] - 1]


def to_tree(draft: Draft, smoothing: float) -> Tree:
    """From a compact draft whose tests have been named."""
    nodes, parents = draft.nodes, parents_of_members(draft)
    order = np.argsort(parents << 32 | draft.members["value"])
    members, parents = draft.members[order], parents[order]
    inner = nodes["feature"] != LEAF
    return Tree(
        feature=nodes["feature"].copy(),
        threshold=np.where(inner, nodes["threshold"], np.nan),
        exact_threshold=np.where(inner, nodes["exact_threshold"], 0),
        first_child=nodes["first_child"].copy(),
        n_children=nodes["n_children"].copy(),
        null_child=np.where(inner, nodes["null_child"], EVERY_CHILD),
        nulls_seen=inner & nodes["nulls_seen"],
        class_weights=draft.class_weights,
        category_start=np.searchsorted(parents, np.arange(len(nodes) + 1)).astype(np.int32),
        category_code=members["value"].copy(),
        category_child=members["node"] - nodes["first_child"][parents],
        smoothing=smoothing,
    )
