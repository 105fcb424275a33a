"""Set up and run pruning with subtree raising."""

import threading
from dataclasses import replace
from functools import partial

import numpy as np

from entropyjit.data.labels import Labels
from entropyjit.kernels.arrays import NEEDED, USED, Floats, Ints, Record, Records, enlarged
from entropyjit.kernels.nodes import EVERY_CHILD, LEAF, MEMBER
from entropyjit.kernels.prune.loss import Loss
from entropyjit.kernels.prune.raising import ROOM, STEP, TRIAL, VISIT, Pruning, prune_with_raising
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
    new_class_weights,
    new_members,
    reached,
    to_paths,
    weighed,
)
from entropyjit.learn.presort import by_rows
from entropyjit.learn.thresholds import Bucketed
from entropyjit.workers import Task, Workers, spans

# The kernel returns after routing this many rows, since Ctrl-C cannot interrupt it.
_KERNEL_BUDGET = 5_000_000
_INITIAL_STEPS = 256
# A subtree gets a task of its own if it has this many rows, and this fraction of all.
_LEAST_SHARED_ROWS, _MOST_SHARES = 4096, 128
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


def _route_space(n_rows: int, buckets: Buckets) -> RouteSpace:
    n_buckets = buckets.columns["null_bucket"].max() + 2
    return RouteSpace(
        spill=np.empty(n_rows + 1, ROW),
        null_spill=np.empty(n_rows + 1, ROW),
        branches=np.empty(n_rows, np.int32),
        branch_of_category=np.full(n_buckets, NO_BRANCH, np.int32),
        categories=np.empty(n_buckets, np.int32),
        ends=np.zeros(n_buckets + 1, np.int64),
        shares=np.zeros(n_buckets),
    )


def _all_rows(labels: Labels) -> Records:
    rows = np.empty(len(labels.codes), ROW)
    rows["row"], rows["label"] = np.arange(len(rows), dtype=np.uint32), labels.codes
    rows["weight"] = 1.0 if labels.weights is None else labels.weights
    return rows


def _start(nodes: Records, rows: Records, n_classes: int) -> Pruning:
    """Return a state that is about to visit the root, with free room above a copy of the rows."""
    n_rows, steps = len(rows), np.empty(_INITIAL_STEPS, STEP)
    steps[0] = (VISIT, 0, 0, n_rows, 0, 0, n_rows, 0.0, False)
    return Pruning(
        nodes,
        new_class_weights(len(nodes), n_classes),
        enlarged(rows, 2 * n_rows + 1, n_rows),
        steps,
        usage=np.array([(len(nodes), 1, n_rows), (0, 0, 0)], ROOM),
        trial=np.zeros(1, TRIAL),
        leaf_weights=np.empty(n_classes),
    )


def _with_room(state: Pruning) -> Pruning:
    used, needed = state.usage[USED], state.usage[NEEDED]
    return state._replace(
        nodes=enlarged(state.nodes, needed["nodes"], used["nodes"]),
        class_weights=enlarged(state.class_weights, needed["nodes"], used["nodes"]),
        steps=enlarged(state.steps, needed["steps"], used["steps"]),
        rows=enlarged(state.rows, needed["rows"], state.steps[used["steps"] - 1]["top"]),
    )


def _n_rows(steps: Records) -> Ints:
    return steps["stop"] - steps["start"] + steps["null_stop"] - steps["null_start"]


def _subtree_of(first_children: Ints, root: int) -> Ints:
    """List a subtree's nodes. In a compact tree those of each level are neighbours."""
    levels, start, stop = [], root, root + 1
    while start < stop:
        levels.append(np.arange(start, stop))
        start, stop = first_children[start], first_children[stop]
    return np.concatenate(levels)


def _first_children(nodes: Records) -> Ints:
    """Return where each node's children start in a compact tree, and then where the last end."""
    return np.append(0, nodes["n_children"]).cumsum() + 1


def _split_off(state: Pruning, step: Record, places: Ints) -> Pruning:
    """Copy a subtree that has yet to be visited, and its rows, into a state of their own."""
    nodes = state.nodes.take(places)
    nodes["first_child"] = _first_children(nodes)[:-1]
    rows = state.rows[step["start"] : step["stop"]]
    if step["null_stop"] > step["null_start"]:
        rows = np.concatenate([rows, state.rows[step["null_start"] : step["null_stop"]]])
        rows["weight"][step["stop"] - step["start"] :] *= step["share"]
    return _start(nodes, rows, len(state.leaf_weights))


def _joined(state: Pruning, places: Ints, nodes: Records, class_weights: Floats) -> Pruning:
    """Put a pruned subtree back in its `places`. Nodes that it has gained go to free ones."""
    used, needed = state.usage[USED], state.usage[NEEDED]
    needed["nodes"] = used["nodes"] + len(nodes) - len(places)
    state, places = _with_room(state), np.append(places, np.arange(used["nodes"], needed["nodes"]))
    nodes["first_child"] = places.take(nodes["first_child"], mode="clip")
    state.nodes[places], state.class_weights[places] = nodes, class_weights
    used["nodes"] = needed["nodes"]
    return state


class _Pruner:
    """Follows the largest child down while it is large, and has tasks prune its large siblings.

    What is large does not depend on the threads, and so neither does the order of any sum.
    """

    def __init__(self, buckets: Buckets, loss: Loss, workers: Workers) -> None:
        self._buckets, self._loss, self._workers = buckets, loss, workers
        self._least_rows = max(_LEAST_SHARED_ROWS, len(buckets.values) // _MOST_SHARES)
        self._local = threading.local()

    def space(self) -> RouteSpace:
        if not hasattr(self._local, "space"):
            self._local.space = _route_space(len(self._buckets.values), self._buckets)
        return self._local.space

    def _advance(self, state: Pruning, n_left: int, budget: int) -> Pruning:
        self._workers.checkpoint()
        while not prune_with_raising(
            state, self._buckets, self.space(), self._loss, n_left, budget
        ):
            state = _with_room(state)
            self._workers.checkpoint()
        return state

    def _finish(self, state: Pruning, n_left: int) -> Pruning:
        while state.usage[USED]["steps"] > n_left:
            state = self._advance(state, n_left, _KERNEL_BUDGET)
        return state

    def prune(self, state: Pruning) -> tuple[Records, Floats]:
        """Return the pruned nodes, and their class weights."""
        used, first_children = state.usage[USED], _first_children(state.nodes)
        awaited: list[tuple[int, Ints, Task[tuple[Records, Floats]]]] = []
        while _n_rows(state.steps[(depth := used["steps"]) - 1]) >= 2 * self._least_rows:
            if state.nodes[state.steps[depth - 1]["node"]]["feature"] == LEAF:
                break
            state = self._advance(state, 0, 1)
            children = state.steps[depth : used["steps"]]
            children[:] = children[_n_rows(children).argsort(kind="stable")]
            is_shared = _n_rows(children) >= self._least_rows
            is_shared &= state.nodes["feature"][children["node"]] != LEAF
            is_shared[-1] = False
            for step in children[is_shared]:
                places = _subtree_of(first_children, step["node"])
                work = partial(self.prune, _split_off(state, step, places))
                awaited.append((depth, places, task := self._workers.start(work)))
                # Nulls are copied to every child, so waiting tasks must not pile up.
                if self._workers.count == 1 or (
                    step["null_stop"] > step["null_start"] and self._workers.is_busy()
                ):
                    task.run()
            used["steps"] -= np.count_nonzero(is_shared)
            state.steps[depth : used["steps"]] = children[~is_shared]
        for depth, places, task in reversed(awaited):
            state = _joined(self._finish(state, depth), places, *self._workers.help_with(task))
        state = self._finish(state, 0)
        return state.nodes[: used["nodes"]], state.class_weights[: used["nodes"]]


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
    pruner, rows = _Pruner(buckets, loss, workers), _all_rows(labels)
    nodes, class_weights = pruner.prune(_start(nodes, rows, len(labels.classes)))
    pruned = _pruned(nodes, class_weights, growing)
    if fractional and len(growing.members):
        return _with_child_per_value(pruned, nodes["category"].copy())
    if fractional or not (len(members) or has_nulls):
        return pruned
    arrivals = workers.map(
        lambda span: _arrivals(nodes, rows[slice(*span)], buckets, pruner.space()),
        spans(0, len(rows), min(workers.count, 1 + len(rows) // _LEAST_SHARED_ROWS)),
    )
    pruned.nodes["nulls_seen"] = nodes["meets_nulls"]
    return replace(pruned, members=np.unique(np.concatenate(arrivals).view(np.int64)).view(MEMBER))
