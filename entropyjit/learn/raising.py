"""Set up and run C4.5's pruning with subtree raising."""

import numpy as np

from entropyjit.data.labels import Labels
from entropyjit.kernels.arrays import Records, enlarged
from entropyjit.kernels.pruning import Confidence
from entropyjit.kernels.raising import ROOM, STEP, TRIAL, VISIT, Pruning, prune_with_raising
from entropyjit.kernels.routing import (
    BRANCH,
    MULTIWAY,
    NO_BRANCH,
    ROW,
    TESTED_COLUMN,
    Buckets,
    RouteSpace,
)
from entropyjit.kernels.state import LEAF, MEMBER, NEEDED, USED
from entropyjit.learn.columns import by_rows
from entropyjit.learn.draft import Draft, reached
from entropyjit.learn.thresholds import Bucketed
from entropyjit.workers import Workers

# Rows routed in one call of the kernel, which Ctrl-C cannot interrupt.
_KERNEL_BUDGET = 30_000_000
_INITIAL_STEPS = 256
_NO_CATEGORY = -1


def _branches(draft: Draft, tested: list[Bucketed]) -> Records:
    nodes = np.zeros(len(draft.nodes), BRANCH)
    features = draft.nodes["feature"]
    places = np.searchsorted([column.feature for column in tested], features)
    nodes["feature"] = np.where(features == LEAF, LEAF, places)
    nodes["first_child"], nodes["n_children"] = (
        draft.nodes["first_child"],
        draft.nodes["n_children"],
    )
    nodes["origin"], nodes["n_rows"] = np.arange(len(nodes)), -1
    nodes["last_left_bucket"], nodes["category"] = MULTIWAY, _NO_CATEGORY
    for column in tested:
        nodes["last_left_bucket"][column.nodes] = column.last_left_buckets
    nodes["category"][draft.members["node"]] = draft.members["value"]
    return nodes


def _buckets(tested: list[Bucketed], workers: Workers) -> Buckets:
    columns = [column.buckets for column in tested]
    traits = [(c.null_bucket, c.buckets.max() == c.null_bucket) for c in tested]
    values = by_rows(columns, len(columns[0]), np.result_type(*{c.dtype for c in columns}), workers)
    return Buckets(values, np.array(traits, TESTED_COLUMN))


def _route_space(n_rows: int, buckets: Buckets) -> RouteSpace:
    n_buckets = buckets.columns["null_bucket"].max() + 2
    return RouteSpace(
        spill=np.empty(n_rows + 1, ROW),
        null_spill=np.empty(n_rows + 1, ROW),
        branch_of_category=np.full(n_buckets, NO_BRANCH, np.int32),
        categories=np.empty(n_buckets, np.int32),
        ends=np.zeros(n_buckets + 1, np.int64),
        shares=np.zeros(n_buckets),
    )


def _start(nodes: Records, draft: Draft, labels: Labels) -> Pruning:
    n_rows = len(labels.codes)
    rows = np.empty(2 * n_rows, ROW)
    rows["row"][:n_rows], rows["label"][:n_rows] = np.arange(n_rows, dtype=np.uint32), labels.codes
    rows["weight"][:n_rows] = 1.0 if labels.weights is None else labels.weights
    steps = np.empty(_INITIAL_STEPS, STEP)
    steps[0] = (VISIT, 0, 0, n_rows, 0, 0, n_rows, 0.0, False)
    usage = np.array([(len(nodes), 1, n_rows), (0, 0, 0)], ROOM)
    leaf_weights = np.empty(len(labels.classes))
    return Pruning(nodes, draft.class_weights, rows, steps, usage, np.zeros(1, TRIAL), leaf_weights)


def _with_room(state: Pruning) -> Pruning:
    used, needed = state.usage[USED], state.usage[NEEDED]
    return state._replace(
        nodes=enlarged(state.nodes, needed["nodes"], used["nodes"]),
        class_weights=enlarged(state.class_weights, needed["nodes"], used["nodes"]),
        steps=enlarged(state.steps, needed["steps"], used["steps"]),
        rows=enlarged(state.rows, needed["rows"], state.steps[used["steps"] - 1]["top"]),
    )


def _as_draft(state: Pruning, grown: Draft) -> Draft:
    n_nodes = state.usage[USED]["nodes"]
    branches, class_weights = state.nodes[:n_nodes], state.class_weights[:n_nodes]
    nodes = grown.nodes.take(branches["origin"])
    nodes["feature"][branches["feature"] == LEAF] = LEAF
    nodes["first_child"], nodes["n_children"] = branches["first_child"], branches["n_children"]
    categories = branches["category"].copy()

    # Leaves for new categories were added after their siblings, and belong in the order of values.
    order, parents = reached(Draft(nodes, class_weights, grown.members))
    by_value = order[np.argsort(parents << 32 | categories[order] + 1, kind="stable")]
    for array in (nodes, class_weights, categories):
        array[order] = array[by_value]
    members = np.empty(np.count_nonzero(categories != _NO_CATEGORY), MEMBER)
    members["node"] = np.flatnonzero(categories != _NO_CATEGORY)
    members["value"] = categories[members["node"]]
    return Draft(nodes, class_weights, members)


def prune_and_raise(
    draft: Draft, tested: list[Bucketed], labels: Labels, confidence: Confidence, workers: Workers
) -> Draft:
    """From a compact draft with named tests, and the buckets of its columns in their order."""
    state, buckets = _start(_branches(draft, tested), draft, labels), _buckets(tested, workers)
    space = _route_space(len(labels.codes), buckets)
    while state.usage[USED]["steps"]:
        if not prune_with_raising(state, buckets, space, confidence, _KERNEL_BUDGET):
            state = _with_room(state)
    return _as_draft(state, draft)
