"""The work on one pile, wherever that is held. It knows the table only by its survey."""

from functools import partial

import numpy as np

from entropyjit.data.training import TrainingSet
from entropyjit.kernels.arrays import Floats, Ints
from entropyjit.learn.copies import merge_copies
from entropyjit.learn.draft import Draft
from entropyjit.learn.folds import evidence_weights
from entropyjit.learn.tree import Settings, TreeLearner, rules_for_tuning
from entropyjit.learn.tuning import Choice, Tuner
from entropyjit.scaling import blocks
from entropyjit.scaling.blocks import Block
from entropyjit.scaling.outcomes import SubtreeOutcome, none_held_out
from entropyjit.scaling.sampling import HELD_OUT_SHARE, is_held_out
from entropyjit.scaling.sums import exact_totals
from entropyjit.scaling.survey import Survey
from entropyjit.scaling.trunk import Pile
from entropyjit.workers import Workers


def _exact_class_weights(n_classes: int, block: Block | None) -> Floats:
    if block is None:
        return np.zeros(n_classes, object)
    return exact_totals(blocks.codes_of(block), blocks.weights_of(block), n_classes)


def class_weights_of(pile: Pile) -> Floats:
    """Weigh a pile of any size, in one pass."""
    totals = pile.blocks.results(partial(_exact_class_weights, len(pile.class_rows)))
    return np.asarray(sum(totals), float)


def tried_leaf(class_weights: Floats, class_rows: Ints) -> SubtreeOutcome:
    """Take the held-out part of a pile that stays a leaf to be like the rest of it."""
    held = HELD_OUT_SHARE * class_weights
    squares = held * class_weights / np.maximum(class_rows, 1)
    return SubtreeOutcome(np.array([class_weights - held, held, squares]))


class Subtree:
    """Grows the subtree of a pile that fits in memory."""

    def __init__(self, survey: Survey, settings: Settings) -> None:
        self._survey, self._settings = survey, settings

    def _learner(self, data: TrainingSet, workers: Workers) -> TreeLearner:
        return TreeLearner(data, rules_for_tuning(self._settings.rules, data), workers)

    def attempt(
        self, tuner: Tuner, seed: int, parts: list[Block | None], workers: Workers
    ) -> SubtreeOutcome:
        """Grow it without the held-out rows, and try it on them. Copies share their pile."""
        block = blocks.joined(parts)
        data, originals = merge_copies(blocks.training_set(self._survey, block))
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
    ) -> tuple[Draft, SubtreeOutcome]:
        """Grow it on all rows, and prune it as the held-out rows chose."""
        data, _ = merge_copies(blocks.training_set(self._survey, blocks.joined(parts)))
        draft, training = self._learner(data, workers).grow_at(tuner, choice)
        return draft, SubtreeOutcome(none_held_out(data.labels.class_weights), training)

    def grow(self, parts: list[Block | None], workers: Workers) -> tuple[Draft, SubtreeOutcome]:
        """Grow it on all rows, with the pruning that needs no held-out rows."""
        data = blocks.training_set(self._survey, blocks.joined(parts))
        draft = TreeLearner(data, self._settings.rules, workers).grow(self._settings)
        return draft, SubtreeOutcome(none_held_out(data.labels.class_weights))
