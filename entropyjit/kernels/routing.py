"""Send weighted rows through a finished test again, as subtree raising must.

A row's value in a tested column is its *bucket*: its category, or the number of the column's
thresholds that lie below it. Nulls have a bucket above all others.
"""

from typing import NamedTuple

import numpy as np

from entropyjit.kernels.arrays import Floats, Ints, Record, Records, record_type
from entropyjit.kernels.intrinsics import unsigned
from entropyjit.kernels.jit import inline

MULTIWAY = -1
NO_BRANCH = -1

ROW = record_type(row=np.uint32, label=np.uint32, weight=np.float64)
# `feature` is a column of the buckets, and `origin` the grown node whose test this one makes.
# Once a node is pruned, `errors`, `n_rows` and `meets_nulls` describe its whole subtree.
BRANCH = record_type(
    feature=np.int32,
    first_child=np.int32,
    n_children=np.int32,
    last_left_bucket=np.int32,
    category=np.int32,
    origin=np.int32,
    n_rows=np.int32,
    meets_nulls=np.bool_,
    errors=np.float64,
)
TESTED_COLUMN = record_type(null_bucket=np.int64, has_nulls=np.bool_)


class Buckets(NamedTuple):
    values: Ints  # rows by tested columns
    columns: Records


class RouteSpace(NamedTuple):
    spill: Records
    null_spill: Records
    branch_of_category: Ints  # all NO_BRANCH between calls
    categories: Ints  # per branch
    ends: Ints  # per branch, after a leading zero
    shares: Floats  # per branch


@inline
def _move(source: Records, length: int, target: Records, start: int) -> None:
    for i in range(length):
        target[unsigned(start + i)] = source[i]


@inline
def _route_cut(rows: Records, node: Record, buckets: Buckets, space: RouteSpace) -> None:
    feature, last_left = unsigned(node.feature), node.last_left_bucket
    null_bucket = buckets.columns[feature].null_bucket
    n_left = n_right = n_null = 0
    for i in range(len(rows)):
        bucket = buckets.values[rows[i].row, feature]
        space.spill[unsigned(n_right)] = rows[i]
        space.null_spill[unsigned(n_null)] = rows[i]
        rows[unsigned(n_left)] = rows[i]
        n_left += bucket <= last_left
        n_null += bucket == null_bucket
        n_right = i + 1 - n_left - n_null
    _move(space.spill, n_right, rows, n_left)
    _move(space.null_spill, n_null, rows, n_left + n_right)
    space.ends[1], space.ends[2] = n_left, n_left + n_right


@inline
def _route_multiway(
    rows: Records, node: Record, children: Records, buckets: Buckets, space: RouteSpace
) -> int:
    feature, branch_of, ends = unsigned(node.feature), space.branch_of_category, space.ends
    null_bucket, n_branches = buckets.columns[feature].null_bucket, len(children)
    for branch in range(n_branches):
        space.categories[branch], ends[branch + 1] = children[branch].category, 0
        branch_of[children[branch].category] = branch
    for i in range(len(rows)):
        category = buckets.values[rows[i].row, feature]
        space.spill[i] = rows[i]
        if category != null_bucket:
            if branch_of[category] == NO_BRANCH:
                branch_of[category], space.categories[n_branches] = n_branches, category
                n_branches += 1
                ends[n_branches] = 0
            ends[unsigned(branch_of[category] + 1)] += 1
    # Each count becomes its branch's start, and then, as the rows move in, its end.
    start = 0
    for branch in range(n_branches):
        start, ends[branch + 1] = start + ends[branch + 1], start
    branch_of[null_bucket], ends[n_branches + 1] = n_branches, start
    for i in range(len(rows)):
        cursor = unsigned(branch_of[buckets.values[space.spill[i].row, feature]] + 1)
        rows[unsigned(ends[cursor])] = space.spill[i]
        ends[cursor] += 1
    branch_of[null_bucket] = NO_BRANCH
    for branch in range(n_branches):
        branch_of[space.categories[branch]] = NO_BRANCH
    return n_branches


@inline
def route(rows: Records, node: Record, nodes: Records, buckets: Buckets, space: RouteSpace) -> int:
    """Group the rows by branch, with nulls last, and return the number of branches.

    Categories that have no child yet get further branches. Shares are set only if there are nulls.
    """
    n_branches = 2
    if node.last_left_bucket == MULTIWAY:
        children = nodes[node.first_child : node.first_child + node.n_children]
        n_branches = _route_multiway(rows, node, children, buckets, space)
    else:
        _route_cut(rows, node, buckets, space)
    if space.ends[n_branches] < len(rows):
        known_weight = 0.0
        for branch in range(n_branches):
            weight = 0.0
            for i in range(space.ends[branch], space.ends[branch + 1]):
                weight += rows[unsigned(i)].weight
            space.shares[branch] = weight
            known_weight += weight
        for branch in range(n_branches):
            share = space.shares[branch] / known_weight if known_weight > 0 else 1 / n_branches
            space.shares[branch] = share
    return n_branches
