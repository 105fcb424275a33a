"""Pruning that needs only the nodes' weights and errors. Children must come after their parents."""

import math
from typing import NamedTuple

from entropyjit.kernels.arrays import Floats, Ints, Record, Records
from entropyjit.kernels.entropy import WEIGHT_TOLERANCE, errors_of, reaches, total_of
from entropyjit.kernels.jit import inline, kernel
from entropyjit.kernels.state import LEAF

# A simpler tree is preferred while its estimate is at most this much worse.
SIMPLICITY_BONUS = 0.1
_COLLAPSE_SLACK = 1e-3


class Estimate(NamedTuple):
    """Of a leaf's errors: C4.5's, or at a confidence above one half its errors plus a price."""

    confidence: float
    z: float  # the standard normal quantile of 1 - confidence
    price: float


@inline
def _upper_errors(weight: float, errors: float, z: float) -> float:
    """The upper end of Wilson's interval, with a correction for continuity."""
    if errors + 0.5 >= weight:
        return max(weight, errors)
    rate, square = (errors + 0.5) / weight, z * z / weight
    spread = z * math.sqrt((rate * (1 - rate) + square / 4) / weight)
    return weight * (rate + square / 2 + spread) / (1 + square)


@inline
def estimated_errors(class_weights: Floats, estimate: Estimate) -> float:
    """More weight of any class never lowers it."""
    return _estimated(total_of(class_weights), errors_of(class_weights), estimate)


@inline
def _estimated(weight: float, errors: float, estimate: Estimate) -> float:
    if weight < WEIGHT_TOLERANCE:
        return 0.0
    if estimate.confidence > 0.5:
        return errors + estimate.price
    upper = _upper_errors(weight, max(errors, 1.0), estimate.z)
    if errors >= 1:
        return upper
    faultless = weight * (1 - math.exp(math.log(estimate.confidence) / weight))
    return faultless + errors * (upper - faultless)


@inline
def make_leaf(node: Record) -> None:
    node.feature, node.n_children = LEAF, 0


@inline
def _children_total(node: Record, values: Floats) -> float:
    return total_of(values[node.first_child : node.first_child + node.n_children])


@kernel
def collapse(nodes: Records, errors: Floats) -> None:
    """Remove the subtrees that do not lower the training errors."""
    for index in range(len(nodes) - 1, -1, -1):
        node, own = nodes[index], nodes[index].errors
        errors[index] = own if node.feature == LEAF else _children_total(node, errors)
        if errors[index] >= own - _COLLAPSE_SLACK:
            make_leaf(node)


@kernel
def prune_pessimistically(nodes: Records, estimate: Estimate, errors: Floats) -> None:
    for index in range(len(nodes) - 1, -1, -1):
        node = nodes[index]
        own = _estimated(node.weight, node.errors, estimate)
        errors[index] = _children_total(node, errors)
        if node.feature == LEAF or reaches(errors[index] + SIMPLICITY_BONUS, own):
            make_leaf(node)
            errors[index] = own


@kernel
def breadth_first(nodes: Records, order: Ints, parents: Ints) -> int:
    """List the nodes that the root reaches, except empty ones, and their parents' places."""
    order[0], parents[0], count, place = 0, -1, 1, 0
    while place < count:
        node = nodes[order[place]]
        for child in range(node.first_child, node.first_child + node.n_children):
            if nodes[child].weight >= WEIGHT_TOLERANCE:
                order[count], parents[count] = child, place
                count += 1
        place += 1
    return count
