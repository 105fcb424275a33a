"""Run the kernel of subtree raising, with a task for each large subtree."""

import threading
from functools import partial

import numpy as np

from entropyjit.kernels.arrays import NEEDED, USED, Floats, Ints, Record, Records, enlarged
from entropyjit.kernels.nodes import LEAF
from entropyjit.kernels.prune.loss import Loss
from entropyjit.kernels.prune.raising import ROOM, STEP, TRIAL, VISIT, Pruning, prune_with_raising
from entropyjit.kernels.prune.rerouting import (
    NO_BRANCH,
    ROW,
    Buckets,
    RouteSpace,
)
from entropyjit.learn.growing_tree import (
    new_class_weights,
)
from entropyjit.workers import Task, Workers

# The kernel returns after routing this many rows, since Ctrl-C cannot interrupt it.
_KERNEL_BUDGET = 5_000_000
_INITIAL_STEPS = 256
# A subtree gets a task of its own if it has this many rows, and this fraction of all.
LEAST_SHARED_ROWS, _MOST_SHARES = 4096, 128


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


class Pruner:
    """Follows the largest child down while it is large, and has tasks prune its large siblings.

    What is large does not depend on the threads, and so neither does the order of any sum.
    """

    def __init__(self, buckets: Buckets, loss: Loss, workers: Workers) -> None:
        self._buckets, self._loss, self._workers = buckets, loss, workers
        self._least_rows = max(LEAST_SHARED_ROWS, len(buckets.values) // _MOST_SHARES)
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

    def prune(self, nodes: Records, rows: Records, n_classes: int) -> tuple[Records, Floats]:
        """Return the pruned nodes of a compact tree, and their class weights."""
        return self._prune(_start(nodes, rows, n_classes))

    def _prune(self, state: Pruning) -> tuple[Records, Floats]:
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
                work = partial(self._prune, _split_off(state, step, places))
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
