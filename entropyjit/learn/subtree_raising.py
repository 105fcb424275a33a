"""Prune with subtree raising: turn a grown tree into the kernel's records, and those back."""

from dataclasses import replace

import numpy as np

from entropyjit.data.labels import Labels
from entropyjit.kernels.arrays import Floats, Ints, Records
from entropyjit.kernels.nodes import EVERY_CHILD, LEAF, MEMBER
from entropyjit.kernels.prune.loss import Loss
from entropyjit.kernels.prune.rerouting import (
    BRANCH,
    CATEGORICAL,
    MEMBERSHIP,
    NO_BRANCH,
    ROW,
    TESTED_COLUMN,
    Buckets,
    RouteSpace,
    list_arrivals,
)
from entropyjit.learn.growing_tree import (
    GrowingTree,
    new_members,
    reached,
    to_paths,
    weighed,
)
from entropyjit.learn.presort import by_rows
from entropyjit.learn.raising_tasks import LEAST_SHARED_ROWS, Pruner
from entropyjit.learn.thresholds import Bucketed
from entropyjit.workers import Workers, spans

_NO_CATEGORY = -1


def _branches(growing: GrowingTree, tested: list[Bucketed]) -> Records:
    grown, nodes = growing.nodes, np.zeros(len(growing.nodes), BRANCH)
    places = np.searchsorted([column.feature for column in tested], grown["feature"])
    nodes["feature"] = np.where(grown["feature"] == LEAF, LEAF, places)
    nodes["first_child"], nodes["n_children"] = grown["first_child"], grown["n_children"]
    nodes["origin"], nodes["n_rows"] = np.arange(len(nodes)), -1
    nodes["null_branch"], nodes["default_branch"] = grown["null_child"], NO_BRANCH
    nodes["last_left_bucket"], nodes["category"] = CATEGORICAL, _NO_CATEGORY
    for column in tested:
        nodes["last_left_bucket"][column.nodes] = column.last_left_buckets
    return nodes


def _give_default_branches(nodes: Records, growing: GrowingTree) -> Records:
    """Send categories that are new to a test down its heaviest branch; return the members."""
    tree = to_paths(growing)
    nodes["first_member"], nodes["last_member"] = tree.category_start[:-1], tree.category_start[1:]
    by_weight = np.lexsort((-tree.weight[1:].round(6), tree.parent[1:])) + 1
    inner = tree.n_children > 0
    nodes["default_branch"][inner] = (
        by_weight[tree.first_child[inner] - 1] - tree.first_child[inner]
    )
    members = np.empty(len(tree.category_code), MEMBERSHIP)
    members["category"], members["branch"] = tree.category_code, tree.category_child
    return members


def _buckets(
    tested: list[Bucketed], members: Records, fractional: bool, workers: Workers
) -> Buckets:
    columns = [column.buckets for column in tested]
    traits = [(c.null_bucket, fractional and c.has_nulls) for c in tested]
    values = by_rows(columns, len(columns[0]), np.result_type(*{c.dtype for c in columns}), workers)
    return Buckets(values, np.array(traits, TESTED_COLUMN), members)


def _all_rows(labels: Labels) -> Records:
    rows = np.empty(len(labels.codes), ROW)
    rows["row"], rows["label"] = np.arange(len(rows), dtype=np.uint32), labels.codes
    rows["weight"] = 1.0 if labels.weights is None else labels.weights
    return rows


def _pruned(branches: Records, class_weights: Floats, grown: GrowingTree) -> GrowingTree:
    """Build the pruned tree from the kernel's nodes, leaving its members empty."""
    nodes = grown.nodes.take(branches["origin"])
    nodes["feature"][branches["feature"] == LEAF] = LEAF
    nodes["first_child"], nodes["n_children"] = branches["first_child"], branches["n_children"]
    return weighed(nodes, class_weights, grown.members[:0])


def _with_child_per_value(growing: GrowingTree, categories: Ints) -> GrowingTree:
    # Leaves for new categories were added after their siblings, and belong in the order of values.
    order, parents = reached(growing.nodes)
    by_value = order[np.argsort(parents << 32 | categories[order] + 1, kind="stable")]
    for array in (growing.nodes, categories):
        array[order] = array[by_value]
    children = np.flatnonzero(categories != _NO_CATEGORY)
    return replace(growing, members=new_members(children, categories[children]))


def _arrivals(nodes: Records, rows: Records, buckets: Buckets, space: RouteSpace) -> Records:
    tests = nodes[(nodes["n_children"] > 0) & (nodes["last_left_bucket"] == CATEGORICAL)]
    room = np.minimum(tests["n_rows"], buckets.columns["null_bucket"][tests["feature"]])
    members, stack = np.empty(room.clip(0).sum(), MEMBER), np.empty((len(nodes), 3), np.int64)
    return members[: list_arrivals(nodes, rows, buckets, space, stack, members)]


def prune_and_raise(
    growing: GrowingTree,
    tested: list[Bucketed],
    labels: Labels,
    loss: Loss,
    workers: Workers,
) -> GrowingTree:
    """Prune a compact tree with subtree raising, given the `tested` columns from `resolve_tests`.

    That list is emptied, to free them. A tree that sends nulls down every branch must be C4.5's,
    with a child for each category.
    """
    nodes, fractional = _branches(growing, tested), growing.nodes[0]["null_child"] == EVERY_CHILD
    if fractional:
        nodes["category"][growing.members["node"]] = growing.members["value"]
    members = np.empty(0, MEMBERSHIP) if fractional else _give_default_branches(nodes, growing)
    buckets = _buckets(tested, members, fractional, workers)
    has_nulls = any(column.has_nulls for column in tested)
    tested.clear()
    pruner, rows = Pruner(buckets, loss, workers), _all_rows(labels)
    nodes, class_weights = pruner.prune(nodes, rows, len(labels.classes))
    pruned = _pruned(nodes, class_weights, growing)
    if fractional and len(growing.members):
        return _with_child_per_value(pruned, nodes["category"].copy())
    if fractional or not (len(members) or has_nulls):
        return pruned
    arrivals = workers.map(
        lambda span: _arrivals(nodes, rows[slice(*span)], buckets, pruner.space()),
        spans(0, len(rows), min(workers.count, 1 + len(rows) // LEAST_SHARED_ROWS)),
    )
    pruned.nodes["nulls_seen"] = nodes["meets_nulls"]
    return replace(pruned, members=np.unique(np.concatenate(arrivals).view(np.int64)).view(MEMBER))
