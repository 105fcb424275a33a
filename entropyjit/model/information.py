"""Compute entropy and information gain from arrays of class weights, with NumPy."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from entropyjit.kernels.arrays import Floats


def entropy_of(weights: NDArray[Any]) -> Floats:
    """Return the entropy in bits along the last axis."""
    shares = weights / weights.sum(axis=-1, keepdims=True)
    return -(shares * np.log2(np.where(shares > 0, shares, 1.0))).sum(axis=-1) + 0.0


def information_gain(class_weights: Floats) -> float:
    """Return the bits that dividing rows into groups saves in all, given a row for each group."""
    groups = class_weights[class_weights.any(axis=1)]
    whole = groups.sum(axis=0)
    return float(whole.sum() * entropy_of(whole) - groups.sum(axis=1) @ entropy_of(groups))


def normalized(gains: Floats) -> Floats:
    """Scale gains so that they add up to 1, unless all are 0."""
    return gains / (gains.sum() or 1.0)
