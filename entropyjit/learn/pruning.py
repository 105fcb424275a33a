"""Simplify a grown tree, by the losses of its nodes as leaves."""

from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from entropyjit.kernels.arrays import Floats, Ints, Records
from entropyjit.kernels.nodes import LEAF
from entropyjit.kernels.prune import bottom_up, leaf_budget
from entropyjit.kernels.prune.loss import Loss, fill_leaf_losses
from entropyjit.learn.growing_tree import GrowingTree


def pessimistic(level: float, costs: Records) -> Loss:
    """Return C4.5's pessimistic loss. As there, `level` and `1 - level` are rounded to float32."""
    single = np.float32(level)
    below_one = min(float(np.float32(1) - single), np.nextafter(1, 0))
    return Loss(costs, confidence=float(single), z=NormalDist().inv_cdf(max(below_one, 0.5)))


def leaf_losses(growing: GrowingTree, loss: Loss) -> Floats:
    losses = np.empty(len(growing.nodes))
    fill_leaf_losses(growing.nodes, growing.class_counts, loss, np.zeros(growing.n_classes), losses)
    return losses


def collapse(growing: GrowingTree, costs: Records) -> None:
    """Remove the subtrees that do not lower the cost of the training errors."""
    bottom_up.collapse(growing.nodes, leaf_losses(growing, Loss(costs)))


def prune_pessimistically(growing: GrowingTree, estimate: Loss) -> None:
    bottom_up.prune_pessimistically(growing.nodes, leaf_losses(growing, estimate))


def last_alphas(growing: GrowingTree, losses: Floats, alphas: Floats) -> Ints:
    """Return the index of the last alpha that keeps each test of a compact tree, or -1."""
    live, last_alpha = np.empty((2, len(losses)), np.int64)
    bottom_up.sweep_alphas(growing.nodes, losses, alphas, np.empty(len(losses)), live, last_alpha)
    return last_alpha


def make_leaves(growing: GrowingTree, chosen: NDArray[np.bool_]) -> None:
    growing.nodes["feature"][chosen], growing.nodes["n_children"][chosen] = LEAF, 0


def limit_leaves(growing: GrowingTree, most_leaves: int, loss: Loss) -> None:
    """Prune a compact tree to the least training loss that `most_leaves` leaves allow."""
    nodes = growing.nodes
    spare, tables = np.zeros(len(nodes), np.int64), np.empty(len(nodes), leaf_budget.TABLES)
    losses = np.empty(leaf_budget.plan_tables(nodes, most_leaves, spare, tables))
    leaf_budget.fill_tables(nodes, leaf_losses(growing, loss), tables, losses)
    leaf_budget.prune_to_tables(nodes, tables, losses, spare)
