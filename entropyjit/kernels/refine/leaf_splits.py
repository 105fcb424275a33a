"""Find the test that best divides a node into two leaves."""

import math

from entropyjit.kernels.arrays import Floats, Ints
from entropyjit.kernels.entropy import log2, reaches, total_of
from entropyjit.kernels.nodes import LEAF
from entropyjit.kernels.prune.loss import Loss, cheapest_class, extra_cost, leaf_loss
from entropyjit.kernels.refine.state import (
    N_BINS,
    NULL_BIN,
    WORK,
    BinnedTable,
    Objective,
    RefineSpace,
    SmallTree,
)
from entropyjit.kernels.runtime.intrinsics import unsigned
from entropyjit.kernels.runtime.jit import inline, routine

# Cuts are tried at about this many places, and more closely near the ends. Refitting a test then
# moves its cut to the best bin.
_CUTS_TRIED = 24
_GROUPING_ROUNDS = 3
_WORK_PER_CLASS_AND_CUT = 8


@routine
def fill_row_losses(class_weights: Floats, loss: Loss, row_losses: Floats) -> None:
    """Work out what a row of each class loses in a leaf of these class weights."""
    predicted, _ = cheapest_class(class_weights, loss.costs)
    prior = 1 / len(class_weights)
    all_bits = log2(total_of(class_weights) + 1)
    for label in range(len(class_weights)):
        cost = (label != predicted) + extra_cost(label, predicted, loss.costs)
        bits = all_bits - log2(max(class_weights[label], 0.0) + prior)
        row_losses[label] = loss.cost_factor * cost + loss.entropy_factor * bits


@inline
def next_bin(table: BinnedTable, feature: int, index: int) -> int:
    """Step through a feature's bins, of which the null bin is the last."""
    return NULL_BIN if index + 1 == table.n_bins[feature] else index + 1


@inline
def charge_for(table: BinnedTable, feature: int, totals: Floats, objective: Objective) -> float:
    """Return the penalty for naming a cut, or a group of the categories that have rows here."""
    if not table.is_categorical[feature]:
        return objective.bit_penalty * log2(float(table.n_bins[feature]))
    n_values = 0.0
    for index in range(table.n_bins[feature]):
        n_values += table.n_values[feature, index] * (totals[index] > 0)
    return objective.bit_penalty * max(n_values - 1, 0.0)


@routine
def _loss_of_halves(total: Floats, objective: Objective, halves: Floats) -> float:
    """Complete the right half from the left, and return the loss of both."""
    for label in range(len(total)):
        halves[1, label] = total[label] - halves[0, label]
    if not reaches(min(total_of(halves[0]), total_of(halves[1])), objective.min_leaf):
        return math.inf
    return leaf_loss(halves[0], objective.loss) + leaf_loss(halves[1], objective.loss)


@inline
def _add_bin(space: RefineSpace, index: int) -> None:
    for label in range(space.histogram.shape[1]):
        space.halves[0, label] += space.histogram[index, label]


@inline
def _best_cut(
    n_bins: int, total: Floats, objective: Objective, space: RefineSpace, sides: Ints
) -> float:
    weight, lowest, best, best_nulls_left = total_of(total), math.inf, 0, 0
    for nulls_left in range(1 + (space.totals[NULL_BIN] > 0)):
        space.halves[0, :] = 0.0
        passed = tried = 0.0
        if nulls_left:
            _add_bin(space, NULL_BIN)
        known = weight - space.totals[NULL_BIN]
        for index in range(n_bins):
            if space.totals[index] > 0:
                _add_bin(space, index)
                passed += space.totals[index]
                if passed - tried >= min(known / _CUTS_TRIED, tried, (known - passed) * 0.99):
                    tried, loss = passed, _loss_of_halves(total, objective, space.halves)
                    if loss < lowest:
                        lowest, best, best_nulls_left = loss, index, nulls_left
    sides[: best + 1], sides[best + 1 :], sides[NULL_BIN] = 0, 1, 1 - best_nulls_left
    return lowest


@inline
def _best_groups(
    table: BinnedTable, feature: int, total: Floats, objective: Objective, space: RefineSpace
) -> float:
    """Group categories as k-means would, from two starts. The result is in `space.sides[0]`."""
    histogram, trial, lowest = space.histogram, space.sides[1], math.inf
    usual, _ = cheapest_class(total, objective.loss.costs)
    rate = total[usual] / total_of(total)
    for step in range(2 * _GROUPING_ROUNDS):
        space.halves[0, :] = 0.0
        index = 0
        while index < N_BINS:
            if step == 0:
                trial[index] = histogram[index, usual] >= rate * space.totals[index]
            elif step == _GROUPING_ROUNDS:
                trial[index] = cheapest_class(histogram[index], objective.loss.costs)[0] == usual
            else:
                leaning = 0.0
                for label in range(len(total)):
                    difference = space.half_losses[0, label] - space.half_losses[1, label]
                    leaning += histogram[index, label] * difference
                trial[index] = leaning >= 0
            if trial[index] == 0:
                _add_bin(space, index)
            index = next_bin(table, feature, index)
        loss = _loss_of_halves(total, objective, space.halves)
        if loss < lowest:
            lowest = loss
            for index in range(N_BINS):
                space.sides[0, index] = trial[index]
        for side in range(2):
            fill_row_losses(space.halves[side], objective.loss, space.half_losses[side])
    return lowest


@routine
def find_leaf_split(
    table: BinnedTable,
    objective: Objective,
    tree: SmallTree,
    index: int,
    features: tuple[int, int],
    space: RefineSpace,
) -> None:
    """Set a node's candidate to the best test on a range of features, if it beats its `gain`."""
    node, total, histogram = tree.nodes[index], tree.class_weights[index], space.histogram
    rows = tree.rows[node.start : node.stop]
    for place in range(len(rows)):
        space.amounts[place] = table.weights[rows[place]]
        space.row_labels[place] = table.labels[rows[place]]
    for feature in range(features[0], features[1]):
        bins, n_bins = table.bins[feature], table.n_bins[feature]
        for place in range(len(rows)):
            histogram[bins[rows[place]], unsigned(space.row_labels[place])] += space.amounts[place]
        for own in range(n_bins):
            space.totals[own] = total_of(histogram[own])
        space.totals[NULL_BIN] = total_of(histogram[NULL_BIN])
        if table.is_categorical[feature]:
            loss = _best_groups(table, feature, total, objective, space)
        else:
            loss = _best_cut(n_bins, total, objective, space, space.sides[0])
        charge = charge_for(table, feature, space.totals, objective)
        if node.loss - loss - charge > node.gain:
            node.candidate, node.gain, node.charge = feature, node.loss - loss - charge, charge
            for own in range(N_BINS):
                tree.sides[index, own] = space.sides[0, own]
        histogram[:n_bins], histogram[NULL_BIN] = 0.0, 0.0
        scanned = n_bins + _WORK_PER_CLASS_AND_CUT * min(n_bins, 2 * _CUTS_TRIED)
        tree.sizes[WORK] += len(rows) + scanned * len(total)


@inline
def forget_candidate(tree: SmallTree, index: int) -> None:
    tree.nodes[index].candidate, tree.nodes[index].gain = LEAF, -math.inf
