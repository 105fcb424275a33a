"""Grow and prune the subtree of one partition, on whichever machine holds its rows."""

from functools import partial

import numpy as np

from entropyjit.data.exact_sums import exact_totals
from entropyjit.data.training_set import TrainingSet
from entropyjit.kernels.arrays import Floats, Ints
from entropyjit.learn.copies import merge_copies
from entropyjit.learn.folds import evidence_weights
from entropyjit.learn.growing_tree import GrowingTree
from entropyjit.learn.settings import Settings
from entropyjit.learn.tree_learner import TreeLearner, params_for_tuning
from entropyjit.learn.tuning import Choice, Tuner
from entropyjit.out_of_core import blocks
from entropyjit.out_of_core.blocks import Block
from entropyjit.out_of_core.outcomes import SubtreeOutcome, none_held_out
from entropyjit.out_of_core.sampling import HELD_OUT_SHARE, is_held_out
from entropyjit.out_of_core.scan import SchemaScan
from entropyjit.out_of_core.top_tree import Partition
from entropyjit.workers import Workers


def _exact_class_weights(n_classes: int, block: Block | None) -> Floats:
    if block is None:
        return np.zeros(n_classes, object)
    return exact_totals(blocks.codes_of(block), blocks.weights_of(block), n_classes)


def class_weights_of(partition: Partition) -> Floats:
    """Sum the weight of each class in a partition of any size, in one pass."""
    totals = partition.blocks.results(partial(_exact_class_weights, len(partition.class_rows)))
    return np.asarray(sum(totals), float)


def leaf_outcome(class_weights: Floats, class_rows: Ints) -> SubtreeOutcome:
    """Estimate the outcome of a partition that stays a leaf, taking held-out rows as typical."""
    held = HELD_OUT_SHARE * class_weights
    squares = held * class_weights / np.maximum(class_rows, 1)
    return SubtreeOutcome(np.array([class_weights - held, held, squares]))


class Subtree:
    """Grows the subtree of a partition that fits in memory."""

    def __init__(self, scan: SchemaScan, settings: Settings) -> None:
        self._scan, self._settings = scan, settings

    def _learner(self, data: TrainingSet, workers: Workers) -> TreeLearner:
        return TreeLearner(data, params_for_tuning(self._settings.params, data), workers)

    def score_held_out(
        self, tuner: Tuner, seed: int, parts: list[Block | None], workers: Workers
    ) -> SubtreeOutcome:
        """Grow the subtree without the held-out rows, and score it on them at each alpha.

        Duplicate rows always share a partition, so they can be merged here.
        """
        block = blocks.joined(parts)
        data, originals = merge_copies(blocks.training_set(self._scan, block), workers)
        held, evidence = is_held_out(block, seed)[originals], evidence_weights(data.labels)
        codes, n_classes = data.labels.codes[held], len(data.labels.classes)
        sums = np.array(
            [
                data.labels.take(~held).class_weights,
                *(np.bincount(codes, evidence[held] ** power, n_classes) for power in (1, 2)),
            ]
        )
        if held.all():
            return SubtreeOutcome(sums)
        (outcomes,) = self._learner(data, workers).try_folds([np.flatnonzero(held)], tuner)
        return SubtreeOutcome(sums, *outcomes)

    def grow_at(
        self, tuner: Tuner, choice: Choice, parts: list[Block | None], workers: Workers
    ) -> tuple[GrowingTree, SubtreeOutcome]:
        """Grow the subtree on all rows, and prune it at the alpha chosen on held-out rows."""
        data, _ = merge_copies(blocks.training_set(self._scan, blocks.joined(parts)), workers)
        growing, training, _ = self._learner(data, workers).grow_at(tuner, lambda: choice)
        return growing, SubtreeOutcome(none_held_out(data.labels.class_weights), training)

    def grow(
        self, parts: list[Block | None], workers: Workers
    ) -> tuple[GrowingTree, SubtreeOutcome]:
        """Grow the subtree on all rows, with only the pruning that needs no held-out rows."""
        data = blocks.training_set(self._scan, blocks.joined(parts))
        growing = TreeLearner(data, self._settings.params, workers).grow(self._settings)
        return growing, SubtreeOutcome(none_held_out(data.labels.class_weights))
