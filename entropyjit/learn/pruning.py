"""Simplify a grown tree."""

from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from entropyjit.kernels import leaf_budget, pruning
from entropyjit.kernels.pruning import Estimate
from entropyjit.kernels.state import LEAF
from entropyjit.learn.draft import Draft


def pessimistic(level: float) -> Estimate:
    """C4.5 holds the level, and takes it from one, in float32."""
    single = np.float32(level)
    below_one = min(float(np.float32(1) - single), np.nextafter(1, 0))
    return Estimate(float(single), NormalDist().inv_cdf(max(below_one, 0.5)), 0.0)


def priced(price: float) -> Estimate:
    return Estimate(1.0, 0.0, price)


def simplify(draft: Draft, collapse: bool, pessimism: Estimate | None) -> None:
    errors = np.empty(len(draft.nodes))
    if collapse:
        pruning.collapse(draft.nodes, errors)
    if pessimism is not None:
        pruning.prune_pessimistically(draft.nodes, pessimism, errors)


def make_leaves(draft: Draft, chosen: NDArray[np.bool_]) -> None:
    draft.nodes["feature"][chosen], draft.nodes["n_children"][chosen] = LEAF, 0


def limit_leaves(draft: Draft, most_leaves: int) -> None:
    """In a compact draft."""
    nodes = draft.nodes
    spare, tables = np.zeros(len(nodes), np.int64), np.empty(len(nodes), leaf_budget.TABLES)
    errors = np.empty(leaf_budget.plan_tables(nodes, most_leaves, spare, tables))
    leaf_budget.fill_tables(nodes, tables, errors)
    leaf_budget.prune_to_tables(nodes, tables, errors, spare)
