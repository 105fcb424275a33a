"""Turn the chosen candidate into child nodes, and give every row its branch."""

from typing import NamedTuple

from entropyjit.kernels.arrays import Floats, Ints, Record
from entropyjit.kernels.candidates import UNDECIDED
from entropyjit.kernels.entries import (
    SortedColumn,
    count_known,
    end_of_run,
    slot_at,
    tally,
    weigh_run,
)
from entropyjit.kernels.entropy import reaches, total_of
from entropyjit.kernels.grouping import GroupSpace, group_of, order_values
from entropyjit.kernels.histogram import first_cell, label_bits, sorted_column
from entropyjit.kernels.intrinsics import unsigned
from entropyjit.kernels.jit import inline, routine
from entropyjit.kernels.search import SearchSpace, Site
from entropyjit.kernels.state import (
    EVERY_CHILD,
    LEAF,
    NO_VALUE,
    USED,
    Growth,
    Job,
    SplitSpace,
)

# No fragment of a row underflows to zero, so weight always shows where a row is.
LIGHTEST_FRAGMENT = 1e-200


class _Tested(NamedTuple):
    column: SortedColumn
    is_coded: bool
    names: Ints  # by slot: the row, or the histogram's cell
    shift: int  # from a cell to its code


@inline
def _value_at(tested: _Tested, position: int) -> int:
    return tested.names[slot_at(tested.column, position)] >> tested.shift


@inline
def child_tallies(growth: Growth, child: int, n_classes: int) -> slice:
    """Until `list_tallies`, each new child has a weight for every class of its parent."""
    start = growth.usage[USED].tallies + child * n_classes
    return slice(start, start + n_classes)


@inline
def list_tallies(growth: Growth, node: Record) -> None:
    """Keep, for each of the node's new children, the classes that it holds."""
    labels, weights = growth.tallies
    count = growth.usage[USED].tallies
    for branch in range(node.n_children):
        child = growth.nodes[node.first_child + branch]
        own = weights[child_tallies(growth, branch, node.n_tallies)]
        child.first_tally, child.weight, heaviest = count, total_of(own), 0.0
        for label in range(len(own)):
            weight = own[label]
            labels[count], weights[count] = labels[node.first_tally + label], weight
            if weight > heaviest:
                child.label, heaviest = labels[count], weight
            count += weight > 0.0
        child.n_tallies, child.errors = count - child.first_tally, child.weight - heaviest
    growth.usage[USED].tallies = count


@inline
def _spread_nulls(growth: Growth, n_children: int, null_weights: Floats, split: SplitSpace) -> None:
    """Set the children's shares, and add that share of the nulls to each."""
    known_weight = 0.0
    for child in range(n_children):
        split.children[child].share = total_of(
            growth.tallies.weights[child_tallies(growth, child, len(null_weights))]
        )
        known_weight += split.children[child].share
    for child in range(n_children):
        split.children[child].share /= known_weight
        class_weights = growth.tallies.weights[child_tallies(growth, child, len(null_weights))]
        for label in range(len(null_weights)):
            if null_weights[label] > 0.0:
                fragment = split.children[child].share * null_weights[label]
                class_weights[label] += max(fragment, LIGHTEST_FRAGMENT)


@inline
def _heaviest(split: SplitSpace, n_children: int) -> int:
    heaviest = 0
    for child in range(1, n_children):
        if split.children[child].share > split.children[heaviest].share + 1e-12:
            heaviest = child
    return heaviest


@inline
def _new_children(growth: Growth, n_children: int, n_classes: int) -> None:
    for child in range(n_children):
        leaf = growth.nodes[growth.usage[USED].nodes + child]
        leaf.feature, leaf.first_child, leaf.n_children, leaf.null_child = LEAF, 0, 0, EVERY_CHILD
        class_weights = growth.tallies.weights[child_tallies(growth, child, n_classes)]
        for label in range(n_classes):
            class_weights[label] = 0.0


@inline
def _tested(job: Job, site: Site, index: int) -> _Tested:
    column = sorted_column(job.columns, job.store, job.cells, site.pending, index)
    if index < job.columns.codes.shape[1]:
        cells = job.cells.indices[first_cell(job.columns, index) :]
        return _Tested(column, True, cells, label_bits(len(site.class_weights)))
    return _Tested(column, False, job.store.rows[site.pending.start : site.pending.stop], 0)


@inline
def _send(job: Job, tested: _Tested, stretch: tuple[int, int], child: int, tallied: Floats) -> None:
    """Give a stretch of entries to a child. What goes to every child stays in `tallied`."""
    start, stop = stretch
    if tested.is_coded:
        for position in range(start, stop):
            job.split.branch_of_code[_value_at(tested, position)] = child
    else:
        for position in range(start, stop):
            job.split.branches[slot_at(tested.column, position)] = child
    tally(tested.column, start, stop, tallied)
    if child != EVERY_CHILD:
        class_weights = job.growth.tallies.weights[child_tallies(job.growth, child, len(tallied))]
        for label in range(len(tallied)):
            class_weights[label] += tallied[label]
            tallied[label] = 0.0


@inline
def _send_all(
    job: Job, tested: _Tested, candidate: Record, groups: GroupSpace, tallied: Floats
) -> tuple[int, int]:
    """A stretch is a side of the cut, or one value. Returns the null child and member count."""
    column, rules, used = tested.column, job.rules, job.growth.usage[USED]
    n_known, null_child = count_known(column.entries), candidate.null_child
    categorical = job.columns.traits[candidate.column].categorical
    if candidate.grouped:
        order_values(
            column, n_known if rules.fractional else len(column.entries), len(tallied), groups
        )
    start, n_opened, n_members, pool_child = 0, 0, 0, -1
    while start < len(column.entries):
        if start == n_known and (rules.fractional or not categorical):
            stop, child = len(column.entries), null_child
        elif not categorical:
            stop, child = (candidate.position, 0) if start == 0 else (n_known, 1)
        else:
            stop = end_of_run(column.entries, start)
            if candidate.grouped:
                child = group_of(groups, n_members, candidate.position)
            else:
                light = not reaches(weigh_run(column, start, stop), rules.min_leaf)
                pooled = rules.strict_leaves and (light or start == candidate.position)
                child = pool_child if pooled and pool_child >= 0 else n_opened
                n_opened = max(n_opened, child + 1)
                pool_child = child if pooled else pool_child
            if start == n_known:
                null_child = child
            else:
                member = job.growth.members[used.members + n_members]
                member.node, member.value = used.nodes + child, _value_at(tested, start)
                n_members += 1
        _send(job, tested, (start, stop), child, tallied)
        start = stop
    return null_child, n_members


@routine
def make_children(job: Job, site: Site, candidate: Record, space: SearchSpace) -> int:
    """Write the test and its children past the used part of the growth, and each row's branch.

    Returns the number of members written.
    """
    split, pending, index = job.split, site.pending, candidate.column
    tested, tallied = _tested(job, site, index), space.null_weights[: len(site.class_weights)]
    for label in range(len(tallied)):
        tallied[label] = 0.0
    _new_children(job.growth, candidate.n_children, len(tallied))
    null_child, n_members = _send_all(job, tested, candidate, space.groups, tallied)
    _spread_nulls(job.growth, candidate.n_children, tallied, split)
    if tested.is_coded:
        rows, codes = job.store.rows[pending.start : pending.stop], job.columns.codes
        for slot in range(len(rows)):
            split.branches[slot] = split.branch_of_code[codes[rows[slot], unsigned(index)]]

    node = job.growth.nodes[pending.node]
    node.null_child = (
        _heaviest(split, candidate.n_children) if null_child == UNDECIDED else null_child
    )
    node.nulls_seen = null_child >= 0
    if not job.columns.traits[index].categorical:
        node.below, node.above = _value_at(tested, candidate.position - 1), NO_VALUE
        if candidate.position < count_known(tested.column.entries):
            node.above = _value_at(tested, candidate.position)
    return n_members
