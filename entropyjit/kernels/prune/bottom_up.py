"""Prune bottom-up from each node's loss as a leaf. Children must come after their parents."""

from entropyjit.kernels.arrays import Floats, Ints, Record, Records
from entropyjit.kernels.entropy import WEIGHT_TOLERANCE, reaches, total_of
from entropyjit.kernels.nodes import LEAF
from entropyjit.kernels.runtime.jit import inline, kernel

# C4.5 prefers a simpler tree while its estimate is at most this much worse.
SIMPLICITY_BONUS = 0.1
_COLLAPSE_SLACK = 1e-3


@inline
def make_leaf(node: Record) -> None:
    node.feature, node.n_children = LEAF, 0


@inline
def _children_total(node: Record, values: Floats) -> float:
    return total_of(values[node.first_child : node.first_child + node.n_children])


@kernel
def collapse(nodes: Records, losses: Floats) -> None:
    """Remove the subtrees that do not lower the loss, judging each as it was grown."""
    for index in range(len(nodes) - 1, -1, -1):
        node, own = nodes[index], losses[index]
        losses[index] = own if node.feature == LEAF else _children_total(node, losses)
        if losses[index] >= own - _COLLAPSE_SLACK:
            make_leaf(node)


@kernel
def prune_pessimistically(nodes: Records, losses: Floats) -> None:
    """Remove the subtrees that hardly lower the loss, judging each as it is once pruned."""
    for index in range(len(nodes) - 1, -1, -1):
        node = nodes[index]
        below = _children_total(node, losses)
        if node.feature == LEAF or reaches(below + SIMPLICITY_BONUS, losses[index]):
            make_leaf(node)
        else:
            losses[index] = below


@kernel
def sweep_alphas(
    nodes: Records, losses: Floats, alphas: Floats, best: Floats, live: Ints, last_alpha: Ints
) -> None:
    """Find for each node the index of the last alpha at which it is not pruned; -1 if none.

    Cost-complexity pruning keeps the subtree whose losses plus alpha per leaf are least. A higher
    alpha always gives a subtree of what a lower one gave, so the sweep visits ever fewer nodes.
    """
    n_live = 0
    for index in range(len(nodes)):
        live[n_live], last_alpha[index], best[index] = index, -1, losses[index]
        n_live += nodes[index].n_children > 0
    for alpha in range(len(alphas)):
        # `best` counts alpha for every leaf but one, so a leaf's never changes.
        for place in range(n_live - 1, -1, -1):
            index = live[place]
            node = nodes[index]
            total = alphas[alpha] * (node.n_children - 1) + _children_total(node, best)
            best[index] = total if total < losses[index] - WEIGHT_TOLERANCE else losses[index]
        n_kept, last_alpha[0] = 0, alpha if best[0] < losses[0] else last_alpha[0]
        for place in range(n_live):
            index = live[place]
            if last_alpha[index] == alpha:
                live[n_kept], node = index, nodes[index]
                n_kept += 1
                for child in range(node.first_child, node.first_child + node.n_children):
                    last_alpha[child] = alpha if best[child] < losses[child] else last_alpha[child]
        n_live = n_kept


@kernel
def breadth_first(nodes: Records, order: Ints, parents: Ints) -> int:
    """List the non-empty nodes that the root reaches, and each one's parent's place in the list."""
    order[0], parents[0], count, place = 0, -1, 1, 0
    while place < count:
        node = nodes[order[place]]
        for child in range(node.first_child, node.first_child + node.n_children):
            if nodes[child].weight >= WEIGHT_TOLERANCE:
                order[count], parents[count] = child, place
                count += 1
        place += 1
    return count
