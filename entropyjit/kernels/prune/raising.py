"""Prune with C4.5's subtree raising, using a stack of steps in place of recursion.

    VISIT    route a node's rows to its children and visit those; a leaf takes its class weights
    WEIGH    with the children pruned, start a trial of the largest branch in the node's place
    TRY      route the trial's rows, and add up the losses at the leaves
    DECIDE   make a leaf, keep the node, or raise the branch and visit the node again

A trial ends as soon as it is lost. Where the branch meets no nulls, its own rows would end up where
they are, so only the other rows are routed.
"""

import math
from typing import NamedTuple

import numpy as np

from entropyjit.kernels.arrays import NEEDED, USED, Floats, Record, Records, record_type
from entropyjit.kernels.copying import copy_items
from entropyjit.kernels.entropy import WEIGHT_TOLERANCE, reaches, total_of
from entropyjit.kernels.nodes import LEAF
from entropyjit.kernels.prune.bottom_up import SIMPLICITY_BONUS, make_leaf
from entropyjit.kernels.prune.loss import Loss, leaf_loss
from entropyjit.kernels.prune.rerouting import Buckets, RouteSpace, route
from entropyjit.kernels.runtime.intrinsics import unsigned
from entropyjit.kernels.runtime.jit import inline, kernel

VISIT, WEIGH, TRY, DECIDE = range(4)
NEW_LEAF = -1

# A step's rows are `start:stop` and, at `share` of their weight, `null_start:null_stop`. Rows from
# `top` on are free. `reweighted` says that raising may have changed the weights of the same rows.
STEP = record_type(
    action=np.int64,
    node=np.int64,
    start=np.int64,
    stop=np.int64,
    null_start=np.int64,
    null_stop=np.int64,
    top=np.int64,
    share=np.float64,
    reweighted=np.bool_,
)
TRIAL = record_type(
    branch=np.int64, loss=np.float64, lost_above=np.float64, adds_to_leaves=np.bool_
)
ROOM = record_type(nodes=np.int64, steps=np.int64, rows=np.int64)


class Pruning(NamedTuple):
    nodes: Records
    class_weights: Floats
    rows: Records
    steps: Records
    usage: Records
    trial: Records
    leaf_weights: Floats


@inline
def _count(step: Record) -> int:
    return step.stop - step.start + step.null_stop - step.null_start


@inline
def _add_rows(rows: Records, step: Record, class_weights: Floats) -> None:
    for i in range(unsigned(step.start), unsigned(step.stop)):
        class_weights[rows[i].label] += rows[i].weight
    for i in range(unsigned(step.null_start), unsigned(step.null_stop)):
        class_weights[rows[i].label] += step.share * rows[i].weight


@inline
def _gather(rows: Records, step: Record) -> None:
    """Copy the step's rows to the top, where it can reorder them without disturbing others."""
    copy_items(rows, step.start, step.stop - step.start, rows, step.top)
    place = step.top + step.stop - step.start
    for i in range(unsigned(step.null_start), unsigned(step.null_stop)):
        rows[unsigned(place)] = rows[i]
        rows[unsigned(place)].weight *= step.share
        place += 1
    step.start, step.stop, step.top = step.top, place, place
    step.null_start = step.null_stop = 0


@inline
def _sum_by_class(rows: Records, sums: Records) -> None:
    """Merge rows into one per class. That suffices for leaves, of which a test can have many."""
    for label in range(len(sums)):
        sums[label].label, sums[label].weight = label, 0.0
    for i in range(len(rows)):
        sums[rows[i].label].weight += rows[i].weight


@inline
def _add_leaves(state: Pruning, node: Record, n_branches: int, space: RouteSpace) -> None:
    """Move the children to free nodes, followed by a leaf for each category that is new here."""
    first = state.usage[USED].nodes
    for branch in range(n_branches):
        old, new = node.first_child + min(branch, node.n_children - 1), first + branch
        state.nodes[new] = state.nodes[old]
        copy_items(
            state.class_weights[old], 0, len(state.leaf_weights), state.class_weights[new], 0
        )
        if branch >= node.n_children:
            make_leaf(state.nodes[new])
            state.nodes[new].category, state.nodes[new].n_rows = space.categories[branch], -1
    node.first_child, node.n_children = first, n_branches
    state.usage[USED].nodes += n_branches


@inline
def _descend(state: Pruning, step: Record, buckets: Buckets, space: RouteSpace) -> bool:
    """Route a VISIT or TRY step's rows and push its children. Return False if out of room."""
    used, needed, node = state.usage[USED], state.usage[NEEDED], state.nodes[step.node]
    if step.null_stop > step.null_start:
        needed.rows = step.top + _count(step)
        if needed.rows > len(state.rows):
            return False
        _gather(state.rows, step)
    n_branches = route(state.rows[step.start : step.stop], node, state.nodes, buckets, space)
    grows = step.action == VISIT and n_branches > node.n_children
    needed.steps, needed.nodes = used.steps + n_branches + 1, used.nodes + grows * n_branches
    n_classes, null_start = len(state.leaf_weights), step.start + space.ends[n_branches]
    summed = n_branches > 2 and step.stop - null_start > n_classes
    needed.rows = step.top + summed * n_classes
    if (
        needed.steps > len(state.steps)
        or needed.nodes > len(state.nodes)
        or needed.rows > len(state.rows)
    ):
        return False
    if summed:
        _sum_by_class(state.rows[null_start : step.stop], state.rows[step.top : needed.rows])
    if grows:
        _add_leaves(state, node, n_branches, space)

    # The children are written above the step, which may then give up its place to the last.
    start, place = step.start, used.steps
    for branch in range(n_branches):
        if space.ends[branch] < space.ends[branch + 1] or step.action == VISIT:
            state.steps[place] = step
            child = state.steps[place]
            child.node = node.first_child + branch if branch < node.n_children else NEW_LEAF
            child.start, child.stop = start + space.ends[branch], start + space.ends[branch + 1]
            child.null_start, child.null_stop = null_start, step.stop
            child.share, child.top = space.shares[branch], needed.rows
            if summed and (child.node == NEW_LEAF or state.nodes[child.node].feature == LEAF):
                child.null_start, child.null_stop = step.top, needed.rows
            place += 1
    if step.action == VISIT:
        step.action = WEIGH
    else:
        place -= 1
        state.steps[used.steps - 1] = state.steps[place]
    used.steps = place
    return True


@inline
def _try_leaf(state: Pruning, step: Record, loss: Loss) -> None:
    trial, weights = state.trial[0], state.leaf_weights
    adds = trial.adds_to_leaves and step.node != NEW_LEAF
    for label in range(len(weights)):
        weights[label] = state.class_weights[step.node, label] if adds else 0.0
    _add_rows(state.rows, step, weights)
    trial.loss += leaf_loss(weights, loss)
    if adds:
        trial.loss -= state.nodes[step.node].loss


@inline
def _largest_branch(state: Pruning, node: Record) -> int:
    """Return the heaviest child. A tie goes to the last in the order of values."""
    heaviest = 0.0
    for child in range(node.first_child, node.first_child + node.n_children):
        heaviest = max(heaviest, total_of(state.class_weights[child]))
    largest = -1
    for child in range(node.first_child, node.first_child + node.n_children):
        later = largest < 0 or state.nodes[child].category >= state.nodes[largest].category
        if later and reaches(total_of(state.class_weights[child]), heaviest):
            largest = child
    return largest


@inline
def _sum_children(state: Pruning, index: int, buckets: Buckets) -> None:
    node, weights = state.nodes[index], state.class_weights[index]
    node.loss, node.meets_nulls = 0.0, buckets.columns[node.feature].spreads_nulls
    weights[:] = 0.0
    for child in range(node.first_child, node.first_child + node.n_children):
        node.loss += state.nodes[child].loss
        node.meets_nulls |= state.nodes[child].meets_nulls
        for label in range(len(weights)):
            weights[label] += state.class_weights[child, label]


@inline
def _weigh(state: Pruning, step: Record, buckets: Buckets, loss: Loss) -> bool:
    used, needed, trial = state.usage[USED], state.usage[NEEDED], state.trial[0]
    needed.rows = step.top + _count(step)
    if needed.rows > len(state.rows):
        return False
    _sum_children(state, step.node, buckets)
    node = state.nodes[step.node]
    as_leaf = leaf_loss(state.class_weights[step.node], loss)
    step.action, trial.branch, trial.loss = DECIDE, _largest_branch(state, node), as_leaf
    branch = state.nodes[trial.branch]
    if branch.feature == LEAF:
        return True

    trial.lost_above = min(node.loss + SIMPLICITY_BONUS, as_leaf) + 2 * WEIGHT_TOLERANCE
    trial.adds_to_leaves = not (branch.meets_nulls or buckets.columns[node.feature].spreads_nulls)
    trial.loss = branch.loss if trial.adds_to_leaves else 0.0
    state.steps[used.steps] = step
    attempt = state.steps[used.steps]
    attempt.action, attempt.node = TRY, trial.branch
    if trial.adds_to_leaves:
        # The children's rows still lie in order, so the others are on both sides of the branch's.
        attempt.stop = step.start
        for child in range(node.first_child, trial.branch):
            attempt.stop += state.nodes[child].n_rows
        attempt.null_start, attempt.null_stop = attempt.stop + branch.n_rows, step.stop
        attempt.share = 1.0
    used.steps += 1
    return True


@inline
def _decide(state: Pruning, step: Record, loss: Loss) -> None:
    node, trial = state.nodes[step.node], state.trial[0]
    as_leaf = leaf_loss(state.class_weights[step.node], loss)
    if reaches(min(node.loss, trial.loss) + SIMPLICITY_BONUS, as_leaf):
        make_leaf(node)
        node.loss, node.meets_nulls = as_leaf, False
    elif reaches(node.loss + SIMPLICITY_BONUS, trial.loss):
        step.action, step.reweighted = VISIT, step.reweighted or node.meets_nulls
        category = node.category
        state.nodes[step.node] = state.nodes[trial.branch]
        node.category, node.n_rows = category, -1
        return
    node.n_rows = _count(step)
    state.usage[USED].steps -= 1


@kernel
def prune_with_raising(
    state: Pruning, buckets: Buckets, space: RouteSpace, loss: Loss, n_left: int, budget: int
) -> bool:
    """Run steps until only `n_left` remain or they total `budget` rows.

    Returns False if the state needs more room.
    """
    used, trial = state.usage[USED], state.trial[0]
    while used.steps > n_left and budget > 0:
        step = state.steps[used.steps - 1]
        budget -= _count(step) + 1
        node = state.nodes[max(step.node, 0)]
        is_leaf = step.node == NEW_LEAF or node.feature == LEAF
        if step.action == DECIDE:
            _decide(state, step, loss)
        elif step.action == WEIGH:
            if not _weigh(state, step, buckets, loss):
                return False
        elif step.action == TRY and trial.loss > trial.lost_above:
            trial.loss = math.inf
            used.steps -= 1
        elif step.action == VISIT and node.n_rows == _count(step) and not step.reweighted:
            used.steps -= 1  # Raising brought it no rows, so it is pruned already.
        elif not is_leaf:
            if not _descend(state, step, buckets, space):
                return False
        elif step.action == TRY:
            _try_leaf(state, step, loss)
            used.steps -= 1
        else:
            weights = state.class_weights[step.node]
            weights[:] = 0.0
            _add_rows(state.rows, step, weights)
            node.loss = leaf_loss(weights, loss)
            node.n_rows, node.meets_nulls = _count(step), False
            used.steps -= 1
    return True
