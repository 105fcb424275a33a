"""The nodes of a tree in the making, which growth writes and pruning reads."""

from typing import NamedTuple

import numpy as np

from entropyjit.kernels.arrays import Floats, Ints, record_type

LEAF = -1
# As a null child: nulls go down every branch, in proportion to its weight.
EVERY_CHILD = -1
# As a branch: the row stops here, and takes this node's class weights.
NO_CHILD = -2
# As the upper neighbour of a cut: the test only asks whether the value is null.
NO_VALUE = -1
# `below` and `above` name the values around a cut: codes in a histogram column, rows in a presorted one.
# The thresholds are set from them after growth. A node's class counts are the classes that it holds and
# their weights, `label` is the heaviest, and `errors` the weight of the others.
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
# A category, named like the values around a cut, and the node that it leads to.
MEMBER = record_type(node=np.int32, value=np.int32)


class ClassCounts(NamedTuple):
    """Nodes list and number only the classes that they hold, so deep ones pay for no others."""

    labels: Ints
    weights: Floats
