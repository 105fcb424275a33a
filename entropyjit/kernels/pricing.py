"""Pruning by a price per leaf: keep the subtree whose errors plus prices are least.

A higher price always gives a subtree of what a lower one gave, so one sweep over rising prices
visits ever fewer nodes. Children must come after their parents.
"""

from typing import NamedTuple

import numpy as np

from entropyjit.kernels.arrays import Floats, Ints, Records, record_type
from entropyjit.kernels.entropy import WEIGHT_TOLERANCE
from entropyjit.kernels.jit import kernel

# `variance` is that of the difference between these errors and a single leaf's.
VERDICT = record_type(errors=np.float64, variance=np.float64)


class HeldRows(NamedTuple):
    ends: Ints  # the node at which each row ends
    labels: Ints
    weights: Floats
    leaf_is_wrong: Ints  # whether a single leaf would be


@kernel
def sweep_prices(
    nodes: Records, prices: Floats, costs: Floats, live: Ints, last_step: Ints
) -> None:
    """Find for each node the last of the rising `prices` at which it still tests; -1 if none."""
    n_live = 0
    for index in range(len(nodes)):
        live[n_live], last_step[index], costs[index] = index, -1, nodes[index].errors
        n_live += nodes[index].n_children > 0
    for step in range(len(prices)):
        # A node's cost counts the price of every leaf but one, so a leaf's never changes.
        for place in range(n_live - 1, -1, -1):
            index = live[place]
            node = nodes[index]
            cost = prices[step] * (node.n_children - 1)
            for child in range(node.first_child, node.first_child + node.n_children):
                cost += costs[child]
            costs[index] = cost if cost < node.errors - WEIGHT_TOLERANCE else node.errors
        n_kept, last_step[0] = 0, step if costs[0] < nodes[0].errors else last_step[0]
        for place in range(n_live):
            index = live[place]
            if last_step[index] == step:
                live[n_kept], node = index, nodes[index]
                n_kept += 1
                for child in range(node.first_child, node.first_child + node.n_children):
                    pays = costs[child] < nodes[child].errors
                    last_step[child] = step if pays else last_step[child]
        n_live = n_kept


@kernel
def judge_rows(parents: Ints, node_labels: Ints, rows: HeldRows, verdicts: Records) -> None:
    """Total, at each node that a row reaches, how the node would do as a leaf.

    Row 0 of `verdicts` is for all rows that reach a node, and row 1 for those that stop there.
    """
    for row in range(len(rows.ends)):
        node, label, weight = rows.ends[row], rows.labels[row], rows.weights[row]
        while node >= 0:
            is_wrong = label != node_labels[node]
            for kind in range(1 + (node == rows.ends[row])):
                verdicts[kind, node].errors += weight * is_wrong
                verdicts[kind, node].variance += (
                    weight * weight * (is_wrong != rows.leaf_is_wrong[row])
                )
            node = parents[node]
