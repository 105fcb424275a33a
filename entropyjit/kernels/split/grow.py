"""Grow a tree depth first: search, split and partition the top node of a work stack, in a loop."""

from typing import NamedTuple

from entropyjit.kernels.arrays import NEEDED, USED, Floats, Record
from entropyjit.kernels.entropy import WEIGHT_TOLERANCE, errors_of, reaches, total_of
from entropyjit.kernels.nodes import LEAF
from entropyjit.kernels.runtime.jit import inline, kernel
from entropyjit.kernels.split.branching import child_class_counts, list_class_counts, make_children
from entropyjit.kernels.split.column_sampling import DrawSpace, search_some_columns
from entropyjit.kernels.split.look_ahead import ProbeSpace, look_ahead
from entropyjit.kernels.split.partition import (
    PartitionSpace,
    count_rows,
    lay_out_children,
    move_rows,
    partition_columns,
    prepare_entries,
    prepare_spread_entries,
    relabel,
)
from entropyjit.kernels.split.search import (
    NodeContext,
    SearchSpace,
    choose_feature,
    search_columns,
)
from entropyjit.kernels.split.state import GrowContext, SplitParams

SEARCH, SPLIT, PARTITION = 1, 2, 4
ALL_STAGES = SEARCH | SPLIT | PARTITION

_MOST_SPREAD_PER_ROW = 4


class Workspace(NamedTuple):
    """Each thread has this working memory to itself."""

    search: SearchSpace
    partition: PartitionSpace
    probes: ProbeSpace
    draws: DrawSpace


@inline
def _may_split(class_weights: Floats, depth: int, params: SplitParams) -> bool:
    return (
        depth < params.max_depth
        and reaches(total_of(class_weights), 2 * params.min_leaf)
        and errors_of(class_weights) >= WEIGHT_TOLERANCE
    )


@inline
def _open_children(context: GrowContext, pending: Record, n_classes: int) -> int:
    """List the children that may split in turn, as many as fit in a bounded amount of memory.

    Each needs its own copy of the null rows that go to every child. Returns the branch to resume
    from later, or 0 if all were listed.
    """
    last_split = context.split.last_split[0]
    last_split.n_open, room = 0, _MOST_SPREAD_PER_ROW * (pending.stop - pending.start)
    for branch in range(pending.next_branch, last_split.n_children):
        class_weights = context.growth.class_counts.weights[
            child_class_counts(context.growth, branch, n_classes)
        ]
        is_large = (
            context.split.children[branch].n_known + last_split.n_spread
            >= context.params.least_rows
        )
        if is_large and _may_split(class_weights, pending.depth + 1, context.params):
            if (last_split.n_open + 1) * last_split.n_spread > room:
                return branch
            context.split.open_children[last_split.n_open] = branch
            last_split.n_open += 1
    return 0


@inline
def _push_children(
    context: GrowContext, node: Record, depth: int, unit_weights: bool, space: PartitionSpace
) -> None:
    growth, last_split = context.growth, context.split.last_split[0]
    for index in range(last_split.n_open):
        branch = context.split.open_children[index]
        child, entry = context.split.children[branch], growth.stack[growth.usage[USED].stack]
        entry.node, entry.depth, entry.next_branch = node.first_child + branch, depth, 0
        entry.start, entry.stop = child.start, child.start + child.n_known + last_split.n_spread
        entry.unit_weights = unit_weights
        growth.usage[USED].stack += 1
        class_weights = growth.class_counts.weights[
            child_class_counts(growth, branch, node.n_counts)
        ]
        relabel(context.samples.labels[entry.start : entry.stop], class_weights, space.new_labels)


@inline
def _split(context: GrowContext, current: NodeContext, space: Workspace) -> bool:
    """Replace the top of the stack by those of its children that may split in turn.

    Returns False, with nothing changed, if that needs more room than the context has.
    """
    growth, samples, split, pending = (
        context.growth,
        context.samples,
        context.split,
        current.pending,
    )
    used, needed, last_split = growth.usage[USED], growth.usage[NEEDED], split.last_split[0]
    last_split.n_children = 0
    depth, unit_weights = pending.depth, pending.unit_weights
    feature = choose_feature(split.candidates, context.columns.traits, context.params)
    may_split = _may_split(current.class_weights, depth, context.params)
    if feature == LEAF and may_split:
        feature = look_ahead(context, current, space.search, space.probes)
    if feature == LEAF or not may_split:
        used.stack -= 1
        return True

    candidate = split.candidates[feature]
    n_children, n_classes = candidate.n_children, len(current.class_weights)
    needed.nodes, needed.stack = used.nodes + n_children, used.stack + n_children
    needed.members = used.members + candidate.n_values
    needed.class_counts = used.class_counts + n_children * n_classes
    if (
        needed.nodes > len(growth.nodes)
        or needed.stack > len(growth.stack)
        or needed.class_counts > len(growth.class_counts.weights)
        or needed.members > len(growth.members)
    ):
        return False
    n_members = make_children(context, current, candidate, space.search)
    n_spread, resumed = count_rows(pending, n_children, split), pending.next_branch > 0
    last_split.start, last_split.stop, last_split.n_spread = pending.start, pending.stop, n_spread
    last_split.n_children = n_children
    next_branch = _open_children(context, pending, n_classes)
    # A node that has more children to fill stays where it is, below these.
    needed.samples = lay_out_children(pending.stop if next_branch else pending.start, split)
    if needed.samples > len(samples.rows):
        return False

    node = growth.nodes[pending.node]
    if not resumed:
        node.feature, node.first_child, node.n_children = feature, used.nodes, n_children
        used.nodes, used.members = needed.nodes, used.members + n_members
    pending.next_branch = next_branch
    used.stack -= next_branch == 0
    if last_split.n_open > 0:
        move_rows(samples, unit_weights, split, space.partition)
    _push_children(context, node, depth + 1, unit_weights and n_spread == 0, space.partition)
    if not resumed:
        list_class_counts(growth, node)
    if last_split.n_open == 0 or len(context.columns.ranks) > 0:
        last_split.n_children = 0
    elif len(samples.entries) > 0 and n_children == 2 and n_spread > 0:
        prepare_spread_entries(samples, context.columns.slot_shift, split)
    elif len(samples.entries) > 0:
        prepare_entries(samples, context.columns.slot_shift, split)
    return True


@kernel
def grow(
    context: GrowContext, space: Workspace, stages: int, span: tuple[int, int], budget: int
) -> bool:
    """Work through the stack, until the nodes done total `budget` rows.

    Threads share a large node by running one stage at a time, each on its span of the columns,
    with a budget of zero. Returns False if the context needs more room.
    """
    growth = context.growth
    while True:
        if stages & (SEARCH | SPLIT):
            pending = growth.stack[growth.usage[USED].stack - 1]
            budget -= pending.stop - pending.start
            node = growth.nodes[pending.node]
            class_weights = growth.class_counts.weights[node.first_count :][: node.n_counts]
            current = NodeContext(
                pending, class_weights, context.samples, context.bins, context.split.candidates
            )
            columns, params = context.columns, context.params
            if stages & SEARCH and len(columns.ranks) > 0:
                search_some_columns(columns, params, current, space.draws, space.search)
            elif stages & SEARCH:
                search_columns(
                    columns, params, current, space.draws.order[span[0] : span[1]], space.search
                )
            if stages & SPLIT and not _split(context, current, space):
                return False
        if stages & PARTITION:
            partition_columns(
                context.columns, context.samples, context.split, span, space.partition
            )
        if budget <= 0 or growth.usage[USED].stack == 0:
            return True
