"""What the growth kernels read and write.

A column is held in one of two ways, whatever its kind:

* A *coded* column has few distinct values. Each row has a code, and a node's sorted entries are
  made afresh from a class histogram.
* A *listed* column is sorted once, and its entries are partitioned at every split.

A node is a range of the sample buffers, and its slots count from the start of that range. The node on top of
the work stack always has the highest range, so where nulls go to several children, those children
can spread upwards into free space.
"""

from typing import NamedTuple

import numpy as np

from entropyjit.kernels.arrays import Floats, Ints, Records, record_type
from entropyjit.kernels.nodes import ClassCounts

GAIN, GAIN_RATIO, DAMPED_RATIO = range(3)


COLUMN = record_type(
    feature=np.int32,
    categorical=np.bool_,
    many_valued=np.bool_,
)
# `next_branch` is not 0 in a node that is split already, but has children yet to be filled.
PENDING = record_type(
    node=np.int64,
    start=np.int64,
    stop=np.int64,
    depth=np.int64,
    next_branch=np.int64,
    unit_weights=np.bool_,
)
# `position` is the cut or, in a multiway test, the run that takes in the pool of light values.
CANDIDATE = record_type(
    gain=np.float64,
    ratio=np.float64,
    column=np.int64,
    position=np.int64,
    n_children=np.int64,
    n_values=np.int64,
    null_child=np.int64,
    grouped=np.bool_,
    valid=np.bool_,
)
CHILD = record_type(start=np.int64, n_known=np.int64, share=np.float64)
# How much of each part of a `Growth` is in use, and how much the next split needs.
USAGE = record_type(
    nodes=np.int64, class_counts=np.int64, members=np.int64, stack=np.int64, samples=np.int64
)
# The split that the presorted columns have yet to follow; none if `n_children` is 0.
LAST_SPLIT = record_type(
    start=np.int64, stop=np.int64, n_children=np.int64, n_open=np.int64, n_spread=np.int64
)


class SplitParams(NamedTuple):
    criterion: int
    fractional: bool
    strict_leaves: bool  # `min_leaf` binds every leaf, not just two branches of a test
    min_leaf: float
    max_depth: int
    grouped: bool = False  # categories are split into two groups, not a branch for each
    least_rows: int = 0  # of a node, other than the root, that is split
    row_weight: float = 1.0  # that counts as one row of evidence when a search is charged for
    look_ahead_rows: int = 2**31  # of a node in which growth looks past a level with no gain
    table_bits: float = 0.0  # the entropy of all rows, which shows a node that has gained nothing
    damps_last_level: bool = True  # although no test follows there that a sliver could spare


class Columns(NamedTuple):
    """The histogram columns come first, by their number of codes, and then the presorted ones."""

    traits: Records
    codes: Ints  # rows by histogram columns; a column's last code is null
    code_offsets: Ints  # running total of the histogram columns' numbers of codes
    slot_shift: int


class SampleBuffers(NamedTuple):
    entries: Ints  # presorted columns by slots
    rows: Ints
    labels: Ints  # among the classes present in the node
    weights: Floats


class Growth(NamedTuple):
    """Some subtrees in the making."""

    nodes: Records
    class_counts: ClassCounts
    members: Records
    stack: Records
    usage: Records


class HistogramBins(NamedTuple):
    """The non-empty histogram bins of each histogram column in the current node, in order."""

    entries: Ints
    weights: Floats
    indices: Ints  # code and label
    counts: Ints  # per column


class SplitSpace(NamedTuple):
    """What the threads that work on one node share."""

    candidates: Records  # by feature
    children: Records
    open_children: Ints  # those that may split in turn; no others get the spread rows
    last_split: Records
    branches: Ints  # by slot
    branch_of_code: Ints
    moved: Ints  # by slot: the entry that the row has in its child, with the branch as lowest bit


class GrowContext(NamedTuple):
    """What the threads that work on one stack share."""

    columns: Columns
    params: SplitParams
    samples: SampleBuffers
    growth: Growth
    bins: HistogramBins
    split: SplitSpace
