"""Simplify a grown tree, by the losses of its nodes as leaves."""

from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from entropyjit.kernels import leaf_budget, pruning
from entropyjit.kernels.arrays import Floats, Ints, Records
from entropyjit.kernels.loss import Loss, fill_leaf_losses
from entropyjit.kernels.state import LEAF
from entropyjit.learn.draft import Draft


def pessimistic(level: float, costs: Records) -> Loss:
    """C4.5's estimate of errors. It holds the level, and takes it from one, in float32."""
    single = np.float32(level)
    below_one = min(float(np.float32(1) - single), np.nextafter(1, 0))
    return Loss(costs, confidence=float(single), z=NormalDist().inv_cdf(max(below_one, 0.5)))


def leaf_losses(draft: Draft, loss: Loss) -> Floats:
    losses = np.empty(len(draft.nodes))
    fill_leaf_losses(draft.nodes, draft.tallies, loss, np.zeros(draft.n_classes), losses)
    return losses


def collapse(draft: Draft, costs: Records) -> None:
    """Remove the subtrees that do not lower the cost of the training errors."""
    pruning.collapse(draft.nodes, leaf_losses(draft, Loss(costs)))


def prune_pessimistically(draft: Draft, estimate: Loss) -> None:
    pruning.prune_pessimistically(draft.nodes, leaf_losses(draft, estimate))


def last_alphas(draft: Draft, losses: Floats, alphas: Floats) -> Ints:
    """For each node of a compact draft, the index of the last alpha at which it tests, or -1."""
    live, last_alpha = np.empty((2, len(losses)), np.int64)
    pruning.sweep_alphas(draft.nodes, losses, alphas, np.empty(len(losses)), live, last_alpha)
    return last_alpha


def make_leaves(draft: Draft, chosen: NDArray[np.bool_]) -> None:
    draft.nodes["feature"][chosen], draft.nodes["n_children"][chosen] = LEAF, 0


def limit_leaves(draft: Draft, most_leaves: int, loss: Loss) -> None:
    """Prune a compact draft to the least training loss that so many leaves allow."""
    nodes = draft.nodes
    spare, tables = np.zeros(len(nodes), np.int64), np.empty(len(nodes), leaf_budget.TABLES)
    losses = np.empty(leaf_budget.plan_tables(nodes, most_leaves, spare, tables))
    leaf_budget.fill_tables(nodes, leaf_losses(draft, loss), tables, losses)
    leaf_budget.prune_to_tables(nodes, tables, losses, spare)
