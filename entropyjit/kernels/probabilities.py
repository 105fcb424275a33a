"""Define how a node's class weights become probabilities, and what each wrong class costs.

Kernels and NumPy code share these definitions, so this module imports no Numba.
"""

from typing import Any

import numpy as np

from entropyjit.kernels.arrays import record_type

# Predicting one class for a row of another costs 1, and the right class 0, plus `extra` for the
# pairs that are listed. A list is sorted by the predicted class, and then by the true one.
COST = record_type(true=np.int32, predicted=np.int32, extra=np.float64)
NO_COSTS = np.empty(0, COST)


def support(weight: Any, parent_weight: Any) -> Any:
    """Return the weight of evidence for a child's difference from its parent.

    It falls along every path from the root.
    """
    return np.sqrt(weight * parent_weight)


def shrunk(rate: Any, parent_rate: Any, parent_shrunk: Any, support: Any, by: Any) -> Any:
    """Move a class's rate from the parent's only part of the way to the child's.

    This is hierarchical shrinkage, after Agarwal et al. (2022). The result is a weighted mean of
    the rates of the node and its ancestors, and without shrinkage it is the node's own rate.
    """
    return parent_shrunk + (rate - parent_rate) * (support / (support + by))


def smoothed(class_weight: Any, weight: Any, parent: Any, root: Any, by: Any) -> Any:
    """Add a prior of weight `by`, halfway between the parent's probability and the root's."""
    return (class_weight + by * ((parent + root) / 2)) / (weight + by)
