"""Grow the top of a node that does not fit in memory, with the exact engine, on a sample of it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from entropyjit.kernels.arrays import Floats, Ints
from entropyjit.kernels.state import GAIN, Rules
from entropyjit.learn.draft import Draft
from entropyjit.learn.tree import Settings, grow_draft
from entropyjit.scaling import blocks
from entropyjit.scaling.blocks import Block
from entropyjit.scaling.parts import Packed
from entropyjit.scaling.survey import Survey
from entropyjit.workers import Workers

HELD_OUT_SHARE = 0.2

_MOST_SAMPLED_ROWS = 1_000_000
# Rare classes get up to this share of the sample, at less weight, so that none goes unseen.
_RARE_SHARE = 0.1
# A test is chosen on at least this many sampled rows, or half of a smaller sample.
_ENOUGH_ROWS = 30_000
# Nodes are split until they should fit with this much to spare for the sample's error.
_FILL = 0.9
_LEAF_WEIGHT_SIGMAS = 6
_EVEN_SHARE = 0.25
_MOST_STALLS = 2


def is_held_out(block: Block, seed: int) -> Ints:
    return blocks.draws(block, seed) < HELD_OUT_SHARE


@dataclass(frozen=True)
class Sampler:
    survey: Survey
    settings: Settings  # with the depth that is left
    class_rows: Ints
    most_rows: int
    depth: int
    stalls: int  # rounds in a row that left it nearly whole

    @property
    def _rate(self) -> float:
        return (
            min(self.most_rows, _MOST_SAMPLED_ROWS) * (1 - _RARE_SHARE) / int(self.class_rows.sum())
        )

    @property
    def _class_rates(self) -> Floats:
        quota = _RARE_SHARE * self._rate * self.class_rows.sum() / np.count_nonzero(self.class_rows)
        return np.clip(max(quota, 1) / np.maximum(self.class_rows, 1), self._rate, 1)

    def sample(self, block: Block | None) -> Iterator[tuple[int, Packed, None]]:
        if block is None:
            return
        rates = self._class_rates[blocks.codes_of(block)]
        chosen = blocks.draws(block, -2 - self.depth) < rates
        if self.settings.tuning_seed is not None:
            chosen &= ~is_held_out(block, self.settings.tuning_seed)
        if chosen.any():
            yield (
                0,
                blocks.packed(
                    blocks.with_weights(block.filter(chosen), self._rate / rates[chosen])
                ),
                None,
            )

    def _rules(self, sample: Block) -> Rules:
        rules, weights = self.settings.rules, sample[blocks.WEIGHT].to_numpy()
        rate = len(sample) / int(self.class_rows.sum())
        least_rows = max(_FILL * self.most_rows * rate, min(_ENOUGH_ROWS, len(sample) / 2))
        # So much weight in the sample means, beyond doubt, enough for a leaf in the table.
        expected, heaviest = self._rate * rules.min_leaf, weights.max()
        enough = expected + _LEAF_WEIGHT_SIGMAS * (math.sqrt(expected * heaviest) + heaviest)
        return rules._replace(
            min_leaf=float(min(rules.min_leaf, enough)), least_rows=int(least_rows)
        )

    def grow(self, pieces: list[list[Packed]], workers: Workers) -> Draft:
        sample = blocks.joined(list(map(blocks.unpacked, pieces)))
        data = blocks.training_set(self.survey, sample)
        usual, is_pruned = self._rules(sample), self.settings.collapse
        # All rows may show what the sample does not. Even splits make them fit, and pruning takes
        # back those that led to nothing. They also bound the rounds where tests only cut slivers.
        least = max(usual.min_leaf, _EVEN_SHARE * data.labels.total_weight)
        even = usual._replace(criterion=GAIN, min_leaf=least)
        attempts = [even, usual] if self.stalls >= _MOST_STALLS else [usual, even][: 1 + is_pruned]
        for rules in attempts:
            draft = grow_draft(data, Settings(rules), workers)
            if len(draft.nodes) > 1:
                break
        return draft
