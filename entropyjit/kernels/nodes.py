"""Define the node records of a growing tree, which growth writes and pruning reads."""

from typing import NamedTuple

import numpy as np

from entropyjit.kernels.arrays import Floats, Ints, record_type

LEAF = -1
# This `null_child` sends nulls down every branch, in proportion to the branches' weights.
EVERY_CHILD = -1
# A row with this branch stops at the node, and takes the node's class weights.
NO_CHILD = -2
# A cut with this as `above` only asks whether the value is null.
NO_VALUE = -1
# `below` and `above` identify the values around a cut: by code in a histogram column, by row in a
# presorted one. Thresholds are set from them after growth. `first_count` and `n_counts` locate the
# node's `ClassCounts`. `label` is its heaviest class, and `errors` the weight of the others.
NODE = record_type(
    feature=np.int32,
    first_child=np.int32,
    n_children=np.int32,
    null_child=np.int32,
    nulls_seen=np.bool_,
    below=np.int32,
    above=np.int32,
    threshold=np.float64,
    exact_threshold=np.int64,
    first_count=np.int64,
    n_counts=np.int32,
    label=np.int32,
    weight=np.float64,
    errors=np.float64,
)
# A member maps a category (by code or row, like `below`) to the child that it leads to.
MEMBER = record_type(node=np.int32, value=np.int32)


class ClassCounts(NamedTuple):
    """Class weights are stored sparsely, so that a node pays only for the classes it holds."""

    labels: Ints
    weights: Floats
