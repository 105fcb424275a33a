"""The work on one pile, wherever that is held. It knows the table only by its survey."""

from functools import partial

import numpy as np

from entropyjit.kernels.arrays import Floats, Ints
from entropyjit.learn import tuning
from entropyjit.learn.draft import Draft
from entropyjit.learn.tree import Settings, grow_at_price, grow_draft, grow_trial
from entropyjit.scaling import blocks
from entropyjit.scaling.blocks import Block
from entropyjit.scaling.pricing import Priced, none_held_out
from entropyjit.scaling.sampling import is_held_out
from entropyjit.scaling.sums import exact_totals
from entropyjit.scaling.survey import Survey
from entropyjit.scaling.trunk import Pile
from entropyjit.workers import Workers


def _sums(n_classes: int, seed: int | None, block: Block | None) -> Floats:
    """Those of a `Priced`, as fractions. Without a seed, no row is held out."""
    if block is None:
        return np.zeros((3, n_classes), object)
    codes, weights = blocks.codes_of(block), blocks.weights_of(block)
    held = np.zeros(len(block), np.bool_) if seed is None else is_held_out(block, seed)

    def totals(rows: Ints, power: int) -> Floats:
        own = None if weights is None else weights[rows] ** power
        return exact_totals(codes[rows], own, n_classes)

    return np.array([totals(~held, 1), totals(held, 1), totals(held, 2)])


def as_leaf(pile: Pile, seed: int | None) -> Priced:
    """Of a pile of any size."""
    sums = sum(pile.blocks.results(partial(_sums, len(pile.class_rows), seed)))
    return Priced(np.asarray(sums, float))


class Subtree:
    """Of a pile that fits in memory."""

    def __init__(self, survey: Survey, settings: Settings, prices: Floats) -> None:
        self._survey, self._settings, self._prices = survey, settings, prices

    def attempt(self, seed: int, parts: list[Block | None], workers: Workers) -> Priced:
        """Grow it without the held-out rows, and try it on them."""
        block = blocks.joined(parts)
        held = is_held_out(block, seed)
        sums = _sums(len(self._survey.classes), seed, block).astype(float)
        if held.all():
            return Priced(sums)
        data, n_prices = blocks.training_set(self._survey, block), len(self._prices)
        draft, steps = grow_trial(
            data.take(np.flatnonzero(~held)), self._settings, self._prices, workers
        )
        held_out, usual_label = data.take(np.flatnonzero(held)), self._survey.usual_label
        return Priced(
            sums,
            tuning.training_outcome(draft, steps, n_prices),
            tuning.held_outcome(draft, steps, n_prices, held_out, usual_label),
        )

    def grow(
        self, step: int | None, parts: list[Block | None], workers: Workers
    ) -> tuple[Draft, Priced]:
        """On all rows, and pruned at the price of this step, if there is one."""
        data = blocks.training_set(self._survey, blocks.joined(parts))
        sums = none_held_out(data.labels.class_weights)
        if step is None:
            return grow_draft(data, self._settings, workers), Priced(sums)
        draft, training = grow_at_price(data, self._settings, self._prices, step, workers)
        return draft, Priced(sums, training)
