"""Score the best split that one column offers in one node."""

import math
from typing import NamedTuple

from entropyjit.kernels.arrays import Floats, Record
from entropyjit.kernels.entropy import (
    GAIN_TOLERANCE,
    WEIGHT_TOLERANCE,
    information,
    log2,
    reaches,
    xlogx,
)
from entropyjit.kernels.nodes import EVERY_CHILD
from entropyjit.kernels.runtime.jit import inline
from entropyjit.kernels.split.cuts import CutSpace, admissible_cuts, best_cut, count_cuts
from entropyjit.kernels.split.entries import (
    SortedColumn,
    count_classes,
    count_known,
    end_of_run,
    label_at,
    weigh_run,
)
from entropyjit.kernels.split.state import DAMPED_RATIO, GAIN, GAIN_RATIO, SplitParams

# This `null_child` says that the node saw no nulls, so its heaviest child will take them.
UNDECIDED = -3
NO_HOST = -1

_SIDE_SHARE = 0.1
_SIDE_CAP = 25.0


class NodeSummary(NamedTuple):
    class_weights: Floats  # of the classes present
    null_weights: Floats  # a buffer for the class weights of one column's nulls
    weight: float
    information: float
    n_table_classes: int
    is_damped: bool
    params: SplitParams


class Scored(NamedTuple):
    """A split is scored on these rows: all, or the non-null ones if nulls go to every child."""

    column: SortedColumn
    n_known: int
    stop: int
    weight: float
    information: float
    null_weight: float


@inline
def scored_rows(column: SortedColumn, node: NodeSummary, total: Floats) -> Scored:
    """Select the rows to score, and put class weights in `total` and `node.null_weights`."""
    n_classes, n_entries = len(node.class_weights), len(column.entries)
    for label in range(n_classes):
        node.null_weights[label] = 0.0
        total[label] = node.class_weights[label]
    n_known = count_known(column.entries)
    null_weight = count_classes(column, n_known, n_entries, node.null_weights)
    if n_known == n_entries or not node.params.fractional:
        return Scored(column, n_known, n_entries, node.weight, node.information, null_weight)
    for label in range(n_classes):
        total[label] -= node.null_weights[label]
    known_information = information(total[:n_classes])
    return Scored(
        column, n_known, n_known, node.weight - null_weight, known_information, null_weight
    )


@inline
def _accept(
    candidate: Record, gain: float, branch_terms: float, node: NodeSummary, scored: Scored
) -> None:
    """Mark the candidate valid, and record its gain and gain ratio.

    `branch_terms` sums xlogx of the branches' weights. Unscored rows count as one more branch.
    """
    split = xlogx(node.weight) - branch_terms - xlogx(node.weight - scored.weight)
    scale = node.weight / split if split >= GAIN_TOLERANCE else 0.0
    if node.params.criterion == DAMPED_RATIO:
        # The square roots compute `scale ** 0.75`.
        scale = math.sqrt(scale * math.sqrt(scale)) if node.is_damped else 1.0
    candidate.valid, candidate.gain, candidate.ratio = True, gain, gain * scale


@inline
def _least_side(weight: float, node: NodeSummary) -> float:
    """Return the least weight for each side of a cut, which C4.5 raises in a large node."""
    least, params = _SIDE_SHARE * weight / node.n_table_classes, node.params
    if params.criterion != GAIN_RATIO or reaches(params.min_leaf, least):
        return params.min_leaf
    if least - _SIDE_CAP > WEIGHT_TOLERANCE:
        least = _SIDE_CAP
    return max(least, params.min_leaf) if params.strict_leaves else least


@inline
def _grouping_bits(n_values: int) -> float:
    """Return the bits needed to name one of the `2**(n_values - 1) - 1` splits into two groups."""
    exponent = min(n_values - 1, 60)
    return log2(float((1 << exponent) - 1)) + (n_values - 1 - exponent)


@inline
def score_cut(
    scored: Scored, node: NodeSummary, rival_gain: float, space: CutSpace, candidate: Record
) -> None:
    """Find the best cut of a numeric column, or of categories that were ordered for grouping.

    Nulls that take a branch are tried on the right, where they sort, which includes the test
    "is null", and then on the left. Under plain gain, a cut that cannot tie with `rival_gain` is
    not sought.
    """
    column, params, n_classes = scored.column, node.params, len(node.class_weights)
    least = _least_side(scored.weight, node)
    nulls_choose = scored.n_known < scored.stop
    cuts = nulls_left_cuts = admissible_cuts(column, scored.stop, 0.0, least)
    if nulls_choose:
        nulls_left_cuts = admissible_cuts(column, scored.n_known, scored.null_weight, least)

    # The gain is charged the bits that it takes to name one of the splits tried.
    tolerance, charge = GAIN_TOLERANCE * node.weight, 0.0
    if candidate.grouped:
        charge = _grouping_bits(candidate.n_values)
    elif params.criterion != GAIN:
        n_cuts = count_cuts(column, cuts)
        if nulls_choose:
            n_cuts += count_cuts(column, nulls_left_cuts)
        if n_cuts == 0:
            return
        charge = log2(float(n_cuts))
    charge *= params.row_weight
    ceiling = scored.information - charge - tolerance
    if params.criterion == GAIN:
        # The margin keeps the outcome the same whichever columns this thread has seen.
        ceiling += 5 * tolerance - rival_gain * node.weight

    lowest = math.inf
    for nulls_left in range(1 + nulls_choose):
        for label in range(n_classes):
            space.left[label] = node.null_weights[label] if nulls_left else 0.0
        tried = nulls_left_cuts if nulls_left else cuts
        position, cost, left_weight = best_cut(column, tried, n_classes, ceiling, tolerance, space)
        if cost < lowest - tolerance:
            lowest, ceiling = cost, min(ceiling, cost)
            gain = (scored.information - cost - charge) / node.weight
            sides = xlogx(left_weight) + xlogx(scored.weight - left_weight)
            _accept(candidate, gain, sides, node, scored)
            candidate.position, candidate.n_children = position, 2
            unseen = EVERY_CHILD if params.fractional else UNDECIDED
            candidate.null_child = 1 - nulls_left if nulls_choose else unseen


@inline
def _take_class_terms(column: SortedColumn, start: int, stop: int, class_weights: Floats) -> float:
    """Sum xlogx of a run's class weights and zero them, in time linear in the run's length."""
    terms = 0.0
    for position in range(start, stop):
        label = label_at(column, position)
        if class_weights[label] > 0.0:
            terms += xlogx(class_weights[label])
            class_weights[label] = 0.0
    return terms


@inline
def score_multiway(scored: Scored, node: NodeSummary, space: CutSpace, candidate: Record) -> None:
    """Score the split that gives each category its own branch.

    With strict leaves, categories too light for a leaf are pooled in one branch. If that pool is
    still too light, it joins its *host*, the lightest of the other categories.
    """
    column, params, n_classes = scored.column, node.params, len(node.class_weights)
    branch, pool = space.left[:n_classes], space.total[:n_classes]
    for label in range(n_classes):
        branch[label] = pool[label] = 0.0
    n_values = n_children = n_heavy = start = 0
    branch_terms = class_terms = pool_weight = host_terms = 0.0
    host, host_weight = NO_HOST, math.inf
    while start < scored.stop:
        stop = end_of_run(column.entries, start)
        weight = weigh_run(column, start, stop)
        heavy = reaches(weight, params.min_leaf)
        pooled = params.strict_leaves and not heavy
        count_classes(column, start, stop, pool if pooled else branch)
        if pooled:
            pool_weight += weight
        else:
            terms = _take_class_terms(column, start, stop, branch)
            class_terms += terms
            branch_terms += xlogx(weight)
            n_children += 1
            n_heavy += heavy
            if not reaches(weight, host_weight):
                host, host_weight, host_terms = start, weight, terms
        n_values += 1
        start = stop

    if pool_weight == 0.0 or n_heavy == 0:
        host = NO_HOST
    elif reaches(pool_weight, params.min_leaf):
        host, n_children, n_heavy = NO_HOST, n_children + 1, n_heavy + 1
    else:
        pool_weight += count_classes(column, host, end_of_run(column.entries, host), pool)
        class_terms -= host_terms
        branch_terms -= xlogx(host_weight)
    if n_heavy < 2:
        return
    cost = branch_terms - class_terms
    if pool_weight > 0.0:
        cost += information(pool)
        branch_terms += xlogx(pool_weight)
    saved = scored.information - cost
    gain = saved / node.weight if saved * scored.weight >= GAIN_TOLERANCE * node.weight else 0.0
    _accept(candidate, gain, branch_terms, node, scored)
    candidate.position, candidate.n_children, candidate.n_values = host, n_children, n_values
    candidate.null_child = EVERY_CHILD if params.fractional else UNDECIDED
