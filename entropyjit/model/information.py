"""Compute the entropy of arrays of class weights with NumPy."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from entropyjit.kernels.arrays import Floats


def entropy_of(weights: NDArray[Any]) -> Floats:
    """Return the entropy in bits along the last axis."""
    shares = weights / weights.sum(axis=-1, keepdims=True)
    return -(shares * np.log2(np.where(shares > 0, shares, 1.0))).sum(axis=-1) + 0.0
