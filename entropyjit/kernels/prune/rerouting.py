"""Send weighted rows through a finished test again, as subtree raising must.

A row's value in a tested column is its *bucket*: its category, or the number of the column's
thresholds that lie below it. Nulls have a bucket above all others.
"""

from typing import NamedTuple

import numpy as np

from entropyjit.kernels.arrays import Floats, Ints, Record, Records, record_type
from entropyjit.kernels.copying import copy_items
from entropyjit.kernels.runtime.intrinsics import prefetch, unsigned
from entropyjit.kernels.runtime.jit import inline, kernel, routine

CATEGORICAL = -1
NO_BRANCH = -1
_ROWS_AHEAD = 24

ROW = record_type(row=np.uint32, label=np.uint32, weight=np.float64)
# `feature` is a column of the buckets, and `origin` the grown node whose test this one makes.
# A categorical test either has a child for each `category` and gains one for each new category,
# or has a range of members and sends new categories down its `default_branch`.
# Once a node is pruned, `loss`, `n_rows` and `meets_nulls` describe its whole subtree.
BRANCH = record_type(
    feature=np.int32,
    first_child=np.int32,
    n_children=np.int32,
    last_left_bucket=np.int32,
    null_branch=np.int32,
    default_branch=np.int32,
    first_member=np.int32,
    last_member=np.int32,
    category=np.int32,
    origin=np.int32,
    n_rows=np.int32,
    meets_nulls=np.bool_,
    loss=np.float64,
)
TESTED_COLUMN = record_type(null_bucket=np.int64, spreads_nulls=np.bool_)
MEMBERSHIP = record_type(category=np.int32, branch=np.int32)


class Buckets(NamedTuple):
    values: Ints  # shape (rows, tested columns)
    columns: Records
    members: Records


class RouteSpace(NamedTuple):
    spill: Records
    null_spill: Records
    branches: Ints  # per row
    branch_of_category: Ints  # all NO_BRANCH between calls
    categories: Ints  # per branch
    ends: Ints  # per branch, after a leading zero
    shares: Floats  # per branch


@inline
def _bucket_at(rows: Records, place: int, feature: int, buckets: Buckets) -> int:
    """Return a row's bucket, and start to fetch that of a later row."""
    values, later = buckets.values, rows[unsigned(min(place + _ROWS_AHEAD, len(rows) - 1))].row
    address = np.int64(values.ctypes.data) + np.int64(feature) * values.itemsize
    prefetch(address + later * values.strides[0])
    return values[rows[place].row, feature]


@inline
def _route_in_two(
    rows: Records, node: Record, is_cut: bool, spreads: bool, buckets: Buckets, space: RouteSpace
) -> None:
    """Route without branching. The callers' constant flags give each kind of test its own loop."""
    feature, last_left = unsigned(node.feature), node.last_left_bucket
    null_bucket, null_branch = buckets.columns[feature].null_bucket, node.null_branch
    is_new_left = node.default_branch == 0
    n_left = n_right = n_null = 0
    for i in range(len(rows)):
        bucket = _bucket_at(rows, i, feature, buckets)
        is_left, is_null = bucket <= last_left, bucket == null_bucket
        if not is_cut:
            branch = space.branch_of_category[bucket]
            is_left = ((branch == 0) | (branch == NO_BRANCH) & is_new_left) & ~is_null
        space.spill[unsigned(n_right)] = rows[i]
        if spreads:
            space.null_spill[unsigned(n_null)] = rows[i]
            n_null += is_null
        rows[unsigned(n_left)] = rows[i]
        n_left += is_left | is_null & (null_branch == 0)
        n_right = i + 1 - n_left - n_null
    copy_items(space.spill, 0, n_right, rows, n_left)
    copy_items(space.null_spill, 0, n_null, rows, n_left + n_right)
    space.ends[1], space.ends[2] = n_left, n_left + n_right


@inline
def _open_branches(node: Record, children: Records, buckets: Buckets, space: RouteSpace) -> None:
    for branch in range(len(children)):
        space.ends[branch + 1] = 0
        if node.default_branch == NO_BRANCH:
            space.categories[branch] = children[branch].category
            space.branch_of_category[children[branch].category] = branch
    for member in range(node.first_member, node.last_member):
        space.branch_of_category[buckets.members[member].category] = buckets.members[member].branch


@inline
def _close_branches(node: Record, n_branches: int, buckets: Buckets, space: RouteSpace) -> None:
    for branch in range(n_branches if node.default_branch == NO_BRANCH else 0):
        space.branch_of_category[space.categories[branch]] = NO_BRANCH
    for member in range(node.first_member, node.last_member):
        space.branch_of_category[buckets.members[member].category] = NO_BRANCH


@inline
def _route_categories(
    rows: Records, node: Record, children: Records, buckets: Buckets, space: RouteSpace
) -> int:
    feature, branch_of, ends = unsigned(node.feature), space.branch_of_category, space.ends
    null_bucket, n_branches = buckets.columns[feature].null_bucket, len(children)
    _open_branches(node, children, buckets, space)
    if n_branches == 2 and node.default_branch != NO_BRANCH:
        _route_in_two(rows, node, False, False, buckets, space)
        _close_branches(node, n_branches, buckets, space)
        return n_branches
    for i in range(len(rows)):
        category = _bucket_at(rows, i, feature, buckets)
        branch = branch_of[category]
        if category == null_bucket:
            branch = node.null_branch
        elif branch == NO_BRANCH and node.default_branch != NO_BRANCH:
            branch = node.default_branch
        elif branch == NO_BRANCH:
            branch = branch_of[category] = n_branches
            space.categories[branch] = category
            n_branches += 1
            ends[n_branches] = 0
        space.spill[i], space.branches[i] = rows[i], branch
        ends[unsigned(branch + 1)] += 1
    _close_branches(node, n_branches, buckets, space)
    # Each count becomes its branch's start, and then, as the rows move in, its end.
    start = 0
    for branch in range(n_branches):
        start, ends[branch + 1] = start + ends[branch + 1], start
    ends[0] = start
    for i in range(len(rows)):
        cursor = unsigned(space.branches[i] + 1)
        rows[unsigned(ends[cursor])] = space.spill[i]
        ends[cursor] += 1
    ends[0] = 0
    return n_branches


@routine
def route(rows: Records, node: Record, nodes: Records, buckets: Buckets, space: RouteSpace) -> int:
    """Group the rows by branch, with spread nulls last, and return the number of branches.

    Categories that have no child yet get further branches. Shares are set only if there are nulls.
    """
    n_branches = 2
    if node.last_left_bucket == CATEGORICAL:
        children = nodes[node.first_child : node.first_child + node.n_children]
        n_branches = _route_categories(rows, node, children, buckets, space)
    elif buckets.columns[node.feature].spreads_nulls:
        _route_in_two(rows, node, True, True, buckets, space)
    else:
        _route_in_two(rows, node, True, False, buckets, space)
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


@kernel
def list_arrivals(
    nodes: Records,
    rows: Records,
    buckets: Buckets,
    space: RouteSpace,
    stack: Ints,
    members: Records,
) -> int:
    """List the categories that reach each child from these rows, and mark where nulls arrive.

    The tree must be pruned, and send each null down one branch. Returns the number of members.
    """
    count, size, stack[0, 0], stack[0, 1], stack[0, 2] = 0, 1, 0, 0, len(rows)
    while size > 0:
        size -= 1
        node, start = nodes[stack[size, 0]], stack[size, 1]
        own = rows[start : stack[size, 2]]
        if node.n_children == 0 or len(own) == 0:
            continue
        route(own, node, nodes, buckets, space)
        null_bucket, seen = buckets.columns[node.feature].null_bucket, space.branch_of_category
        first = count
        for branch in range(node.n_children):
            stack[size, 0], stack[size, 1] = node.first_child + branch, start + space.ends[branch]
            stack[size, 2] = start + space.ends[branch + 1]
            size += 1
            if node.last_left_bucket != CATEGORICAL and branch != node.null_branch:
                continue
            for i in range(space.ends[branch], space.ends[branch + 1]):
                bucket = buckets.values[own[unsigned(i)].row, unsigned(node.feature)]
                if bucket == null_bucket:
                    node.meets_nulls = True
                elif node.last_left_bucket == CATEGORICAL and seen[bucket] == NO_BRANCH:
                    members[count].node, members[count].value = node.first_child + branch, bucket
                    seen[bucket] = branch
                    count += 1
        for member in range(first, count):
            seen[members[member].value] = NO_BRANCH
    return count
