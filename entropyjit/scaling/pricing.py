"""What pruning at each price does to a whole tree, from what it does below its trunk."""

from dataclasses import dataclass

import numpy as np

from entropyjit.kernels.arrays import Floats, Records
from entropyjit.kernels.entropy import WEIGHT_TOLERANCE
from entropyjit.learn.tuning import Outcome


@dataclass(frozen=True)
class Priced:
    """A subtree. Without outcomes, it is a leaf."""

    # By class: its training weight, its held-out weight, and the sum of the squares of the latter.
    sums: Floats
    training: Outcome | None = None
    held_out: Outcome | None = None

    @property
    def class_weights(self) -> Floats:
        return self.sums[0] + self.sums[1]


def none_held_out(class_weights: Floats) -> Floats:
    return np.pad(class_weights[np.newaxis], ((0, 2), (0, 0)))


def _as_leaf(sums: Floats, usual_label: int, n_prices: int) -> Floats:
    """Its leaves, training errors, held-out errors and their variance, at each price."""
    (training, held, squares), label = sums, sums[0].argmax()
    variance = 0.0 if label == usual_label else squares[label] + squares[usual_label]
    figures = [1.0, training.sum() - training[label], held.sum() - held[label], variance]
    return np.repeat(np.array(figures)[:, np.newaxis], n_prices, axis=1)


def _figures(subtree: Priced, usual_label: int, n_prices: int) -> Floats:
    figures = _as_leaf(subtree.sums, usual_label, n_prices)
    if subtree.training:
        figures[:2] = subtree.training.leaves, subtree.training.errors
    if subtree.held_out:
        figures[2:] = subtree.held_out.errors, subtree.held_out.variance
    return figures


def whole_outcomes(
    nodes: Records, subtrees: dict[int, Priced], prices: Floats, usual_label: int
) -> tuple[Outcome, Outcome]:
    """On the training rows and on those held out. `subtrees` stand at the trunk's leaves."""
    sums = {node: subtree.sums for node, subtree in subtrees.items()}
    figures = {
        node: _figures(subtree, usual_label, len(prices)) for node, subtree in subtrees.items()
    }
    for node in np.flatnonzero(nodes["n_children"])[::-1].tolist():
        children = nodes["first_child"][node] + np.arange(nodes["n_children"][node])
        sums[node] = np.sum([sums.pop(child) for child in children], axis=0)
        kept = np.sum([figures.pop(child) for child in children], axis=0)
        pruned = _as_leaf(sums[node], usual_label, len(prices))
        pays = kept[1] + prices * (kept[0] - 1) < pruned[1] - WEIGHT_TOLERANCE
        figures[node] = np.where(pays, kept, pruned)
    leaves, training_errors, held_errors, variance = figures[0]
    training_weight, held_weight, _ = sums[0].sum(axis=1)
    return (
        Outcome(leaves, training_errors, np.zeros(len(prices)), training_weight),
        Outcome(leaves, held_errors, variance, held_weight),
    )
