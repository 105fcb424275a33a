"""Turn the chosen candidate into child nodes, and give every row its branch."""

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
from entropyjit.kernels.grouping import group_of, order_values
from entropyjit.kernels.histogram import first_cell, label_bits, sorted_column
from entropyjit.kernels.intrinsics import unsigned
from entropyjit.kernels.jit import inline, routine
from entropyjit.kernels.search import SearchSpace, Site
from entropyjit.kernels.state import (
    EVERY_CHILD,
    LEAF,
    NO_VALUE,
    USED,
    Columns,
    Growth,
    Rules,
    SplitSpace,
)

# No fragment of a row underflows to zero, so weight always shows where a row is.
LIGHTEST_FRAGMENT = 1e-200


@inline
def _value_at(column: SortedColumn, position: int, names: Ints, shift: int) -> int:
    return names[slot_at(column, position)] >> shift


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


@routine
def make_children(
    columns: Columns,
    rules: Rules,
    site: Site,
    candidate: Record,
    growth: Growth,
    split: SplitSpace,
    space: SearchSpace,
) -> int:
    """Write the test and its children past the used part of `growth`, and fill `split.branches`.

    Returns the number of members written.
    """
    pending, index, n_children = site.pending, candidate.column, candidate.n_children
    first_child, first_member = growth.usage[USED].nodes, growth.usage[USED].members
    n_classes = len(site.class_weights)
    for child in range(n_children):
        leaf = growth.nodes[first_child + child]
        leaf.feature, leaf.first_child, leaf.n_children, leaf.null_child = LEAF, 0, 0, EVERY_CHILD
        class_weights = growth.tallies.weights[child_tallies(growth, child, n_classes)]
        for label in range(n_classes):
            class_weights[label] = 0.0

    tallied = space.null_weights[:n_classes]
    for label in range(n_classes):
        tallied[label] = 0.0
    column = sorted_column(columns, site.store, site.cells, pending, index)
    rows = site.store.rows[pending.start : pending.stop]
    coded, categorical = index < columns.codes.shape[1], columns.traits[index].categorical
    names = site.cells.indices[first_cell(columns, index) :] if coded else rows
    shift = label_bits(n_classes) if coded else 0
    n_known, null_child = count_known(column.entries), candidate.null_child
    if candidate.grouped:
        n_scored = n_known if rules.fractional else len(column.entries)
        order_values(column, n_scored, n_classes, space.groups)

    # A stretch of entries goes to one child: a side of the cut, or one value. Nulls come last.
    start, n_opened, n_members, pool_child = 0, 0, 0, -1
    while start < len(column.entries):
        if start == n_known and (rules.fractional or not categorical):
            stop, child = len(column.entries), null_child
        elif not categorical:
            stop, child = (candidate.position, 0) if start == 0 else (n_known, 1)
        else:
            stop = end_of_run(column.entries, start)
            if candidate.grouped:
                child = group_of(space.groups, n_members, candidate.position)
            else:
                light = not reaches(weigh_run(column, start, stop), rules.min_leaf)
                pooled = rules.strict_leaves and (light or start == candidate.position)
                child = pool_child if pooled and pool_child >= 0 else n_opened
                n_opened = max(n_opened, child + 1)
                pool_child = child if pooled else pool_child
            if start == n_known:
                null_child = child
            else:
                member = growth.members[first_member + n_members]
                member.node = first_child + child
                member.value = _value_at(column, start, names, shift)
                n_members += 1
        if coded:
            for position in range(start, stop):
                split.branch_of_code[_value_at(column, position, names, shift)] = child
        else:
            for position in range(start, stop):
                split.branches[slot_at(column, position)] = child
        tally(column, start, stop, tallied)
        if child != EVERY_CHILD:
            class_weights = growth.tallies.weights[child_tallies(growth, child, n_classes)]
            for label in range(n_classes):
                class_weights[label] += tallied[label]
                tallied[label] = 0.0
        start = stop
    _spread_nulls(growth, n_children, tallied, split)
    if coded:
        for slot in range(len(rows)):
            split.branches[slot] = split.branch_of_code[columns.codes[rows[slot], unsigned(index)]]

    node = growth.nodes[pending.node]
    node.null_child = _heaviest(split, n_children) if null_child == UNDECIDED else null_child
    node.nulls_seen = null_child >= 0
    if not categorical:
        node.below = _value_at(column, candidate.position - 1, names, shift)
        node.above = NO_VALUE
        if candidate.position < n_known:
            node.above = _value_at(column, candidate.position, names, shift)
    return n_members
