"""Work out a finished tree's probabilities from its training weights."""

from dataclasses import replace

import numpy as np

from entropyjit.kernels.arrays import Floats
from entropyjit.kernels.probabilities import shrunk, smoothed, support
from entropyjit.model.tree import Tree


def _shrunk_weights(tree: Tree, shrinkage: float) -> Floats:
    totals = tree.weight[:, np.newaxis]
    rates = tree.class_weights / totals
    moved = rates.copy()
    for level in tree.levels[1:]:
        above = tree.parent[level]
        behind = support(totals[level], totals[above])
        moved[level] = shrunk(rates[level], rates[above], moved[above], behind, shrinkage)
    return moved.clip(0) * totals


def with_probabilities(tree: Tree, shrinkage: float, smoothing: float) -> Tree:
    """Shrink each node's class rates towards its ancestors', and add a prior of some weight."""
    totals = tree.weight[:, np.newaxis]
    weights = _shrunk_weights(tree, shrinkage) if shrinkage else tree.class_weights
    values = weights / totals
    for level in tree.levels[1:]:
        above = values[tree.parent[level]]
        values[level] = smoothed(weights[level], totals[level], above, values[0], smoothing)
    return replace(tree, values=values)
