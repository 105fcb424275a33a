"""Define the table, the objective and the tree that the search for a small tree works on."""

from typing import NamedTuple

import numpy as np

from entropyjit.kernels.arrays import Floats, Ints, Records, record_type
from entropyjit.kernels.prune.loss import Loss

N_BINS = 256
NULL_BIN = N_BINS - 1

# A node's rows are `start:stop` of `SmallTree.rows`, and `loss` is what it would have as a leaf.
# `charge` is the penalty for naming its test. A leaf keeps its best test ready: the column in
# `candidate`, the branches in its `sides`, and what the test would save in `gain`.
SMALL_NODE = record_type(
    feature=np.int32,
    left=np.int32,
    right=np.int32,
    depth=np.int32,
    start=np.int32,
    stop=np.int32,
    candidate=np.int32,
    loss=np.float64,
    charge=np.float64,
    gain=np.float64,
)


class BinnedTable(NamedTuple):
    bins: Ints  # bytes, of shape (features, rows)
    labels: Ints
    weights: Floats
    n_bins: Ints  # by feature, not counting the null bin
    is_categorical: Ints
    n_values: Floats  # by feature and bin: the categories that share the bin


class Objective(NamedTuple):
    """A tree's loss is that of its leaves, plus a penalty for each bit that names a test."""

    loss: Loss
    bit_penalty: float
    min_leaf: float
    max_depth: int
    max_leaves: int


class SmallTree(NamedTuple):
    nodes: Records  # the root is 0
    sides: Ints  # by node and bin: 0 for the left branch, 1 for the right
    class_weights: Floats  # by node and class
    row_losses: Floats  # by leaf and class: what a row of weight 1 loses there
    rows: Ints
    listed: Ints  # the nodes that the root reaches, parents first
    sizes: Ints  # see below


# These index `sizes`. Work is counted in rows times columns, so no clock decides the result.
N_USED, N_LISTED, WORK = range(3)


class RefineSpace(NamedTuple):
    histogram: Floats  # by bin and class; zero between uses
    totals: Floats  # by bin
    sums: Floats  # by bin
    halves: Floats  # the class weights of two branches
    half_losses: Floats  # and their `row_losses`
    sides: Ints
    spill: Ints  # by row
    amounts: Floats  # by row
    row_labels: Ints  # by row
