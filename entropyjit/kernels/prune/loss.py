"""Compute the loss of a leaf, which every kind of pruning weighs against the loss of a subtree."""

import math
from typing import NamedTuple

from entropyjit.kernels.arrays import Floats, Records
from entropyjit.kernels.entropy import WEIGHT_TOLERANCE, total_of, xlogx
from entropyjit.kernels.nodes import ClassCounts
from entropyjit.kernels.probabilities import NO_COSTS
from entropyjit.kernels.runtime.jit import inline, kernel, routine


class Loss(NamedTuple):
    """A leaf's loss is its errors' cost plus its entropy and `alpha`, or else C4.5's estimate."""

    costs: Records = NO_COSTS
    cost_factor: float = 1.0
    entropy_factor: float = 0.0
    alpha: float = 0.0
    confidence: float = 1.0  # up to one half, errors are estimated pessimistically
    z: float = 0.0  # the standard normal quantile of 1 - confidence


@inline
def cheapest_class(class_weights: Floats, costs: Records) -> tuple[int, float]:
    """Return the first class of least expected cost, and the total weight minus that cost."""
    cheapest, most_saved, listed = 0, -math.inf, 0
    for label in range(len(class_weights)):
        saved = class_weights[label]
        while listed < len(costs) and costs[listed].predicted == label:
            saved -= costs[listed].extra * class_weights[costs[listed].true]
            listed += 1
        if saved > most_saved:
            cheapest, most_saved = label, saved
    return cheapest, most_saved


@inline
def extra_cost(true: int, predicted: int, costs: Records) -> float:
    for listed in range(len(costs)):
        if costs[listed].predicted == predicted and costs[listed].true == true:
            return costs[listed].extra
    return 0.0


@inline
def _mean_error_cost(predicted: int, n_classes: int, costs: Records) -> float:
    extra = 0.0
    for listed in range(len(costs)):
        if costs[listed].predicted == predicted and costs[listed].true != predicted:
            extra += costs[listed].extra
    return 1 + extra / max(n_classes - 1, 1)


@inline
def _pessimistic_errors(weight: float, errors: float, loss: Loss) -> float:
    """Estimate errors by the upper end of Wilson's interval, with a continuity correction.

    Below one error, C4.5 interpolates between that and the exact bound for no errors.
    """
    counted = max(errors, 1.0)
    upper = max(weight, counted)
    if counted + 0.5 < weight:
        rate, square = (counted + 0.5) / weight, loss.z * loss.z / weight
        spread = loss.z * math.sqrt((rate * (1 - rate) + square / 4) / weight)
        upper = weight * (rate + square / 2 + spread) / (1 + square)
    if errors >= 1:
        return upper
    faultless = weight * (1 - math.exp(math.log(loss.confidence) / weight))
    return faultless + errors * (upper - faultless)


@routine
def leaf_loss(class_weights: Floats, loss: Loss) -> float:
    """Return a leaf's loss. Subtree raising relies on it never falling as weight is added."""
    weight = total_of(class_weights)
    if weight < WEIGHT_TOLERANCE:
        return 0.0
    label, saved = cheapest_class(class_weights, loss.costs)
    cost = weight - saved
    if loss.confidence <= 0.5:
        errors = weight - class_weights[label]
        estimate = _pessimistic_errors(weight, errors, loss)
        if len(loss.costs) == 0:
            return estimate
        cost += (estimate - errors) * _mean_error_cost(label, len(class_weights), loss.costs)
    bits = xlogx(weight)
    for label in range(len(class_weights) if loss.entropy_factor > 0 else 0):
        if class_weights[label] > 0.0:  # Of many classes, a leaf holds few.
            bits -= xlogx(class_weights[label])
    return loss.cost_factor * cost + loss.entropy_factor * bits + loss.alpha


@kernel
def fill_leaf_losses(
    nodes: Records, class_counts: ClassCounts, loss: Loss, class_weights: Floats, losses: Floats
) -> None:
    """Compute each node's loss as a leaf. `class_weights` is a zeroed buffer for all classes."""
    for index in range(len(nodes)):
        start, stop = nodes[index].first_count, nodes[index].first_count + nodes[index].n_counts
        if len(loss.costs) == 0:  # Then it does not matter which class is which.
            losses[index] = leaf_loss(class_counts.weights[start:stop], loss)
            continue
        for entry in range(start, stop):
            class_weights[class_counts.labels[entry]] = class_counts.weights[entry]
        losses[index] = leaf_loss(class_weights, loss)
        for entry in range(start, stop):
            class_weights[class_counts.labels[entry]] = 0.0
