"""Grow the first splits of a node that does not fit in memory, from a sample of its rows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from entropyjit.data.pooling import rare_values
from entropyjit.data.training_set import TrainingSet
from entropyjit.data.typed_columns import TrainingColumn
from entropyjit.kernels.arrays import Floats, Ints
from entropyjit.kernels.split.state import GAIN, SplitParams
from entropyjit.learn.copies import key_columns, merge_copies
from entropyjit.learn.growing_tree import GrowingTree, dense_class_weights
from entropyjit.learn.settings import Settings
from entropyjit.learn.tree_learner import TreeLearner, params_for_tuning
from entropyjit.model.information import entropy_of
from entropyjit.out_of_core import blocks
from entropyjit.out_of_core.blocks import Block
from entropyjit.out_of_core.parts import Packed
from entropyjit.out_of_core.scan import SchemaScan
from entropyjit.out_of_core.value_totals import (
    BlockTotals,
    ValueTotals,
    block_totals,
    thinly_sampled,
)
from entropyjit.workers import Workers

HELD_OUT_SHARE = 0.2

_MOST_SAMPLED_ROWS = 1_000_000
# Rare classes get up to this share of the sample, at less weight, so that none goes unseen.
_RARE_SHARE = 0.1
# A test is chosen on at least this many sampled rows, or half of a smaller sample.
_ENOUGH_ROWS = 30_000
# Nodes are split until they should fill this share of memory, which allows for sampling error.
_FILL = 0.9
_LEAF_WEIGHT_SIGMAS = 6
_EVEN_SHARE = 0.25
_MOST_STALLS = 2
_MOST_REPEATS_LEFT = 0.2


def is_held_out(block: Block, seed: int) -> Ints:
    """Mark the held-out rows. If the block has row hashes, duplicates are held out together."""
    key = blocks.HASH if blocks.HASH in block.column_names else blocks.ROW
    return blocks.draws(block, seed, key) < HELD_OUT_SHARE


def _grown(data: TrainingSet, params: SplitParams, workers: Workers) -> GrowingTree:
    return TreeLearner(data, params, workers).grow(Settings(params))


def _gain(stump: GrowingTree) -> float:
    """Return a stump's gain in bits per row, less one bit for each category that it assigns."""
    class_weights, weights = dense_class_weights(stump), stump.nodes["weight"]
    information = weights * entropy_of(class_weights)
    saved = information[0] - information[1:].sum() - len(stump.members)
    return float(saved / weights[0]) if len(weights) > 1 else -math.inf


def _is_identifier(sampled: TrainingColumn, merged: TrainingColumn) -> bool:
    """Return whether a column's categories repeat only in duplicate rows, but for a few."""
    if sampled.feature.categories is None:
        return False
    before, after = (np.bincount(own.values + 1)[1:] for own in (sampled, merged))
    repeats_before, repeats_after = (
        rows.sum() - np.count_nonzero(rows) for rows in (before, after)
    )
    # With enough copies most repeats of any column vanish, so its values must also be rare.
    is_rare = rare_values(after, len(merged.values)) is not None
    return bool(is_rare and repeats_after < _MOST_REPEATS_LEFT * repeats_before)


def _identifiers(sample: TrainingSet, merged: TrainingSet) -> list[int]:
    return np.flatnonzero(list(map(_is_identifier, sample.columns, merged.columns))).tolist()


@dataclass(frozen=True)
class Sampler:
    """Samples the rows of one partition, and grows splits on the sample."""

    scan: SchemaScan
    settings: Settings  # with the depth that is left
    class_rows: Ints
    most_rows: int
    depth: int
    stalls: int  # consecutive rounds of splitting that left the partition nearly whole

    @property
    def _rate(self) -> float:
        return (
            min(self.most_rows, _MOST_SAMPLED_ROWS) * (1 - _RARE_SHARE) / int(self.class_rows.sum())
        )

    @property
    def _class_rates(self) -> Floats:
        quota = _RARE_SHARE * self._rate * self.class_rows.sum() / np.count_nonzero(self.class_rows)
        return np.clip(max(quota, 1) / np.maximum(self.class_rows, 1), self._rate, 1)

    @cached_property
    def totalled_features(self) -> list[int]:
        return thinly_sampled(self.scan, self._rate * self.class_rows.sum(), self.most_rows)

    def sample(self, block: Block | None) -> Iterator[tuple[int, Packed, BlockTotals]]:
        if not block:
            return
        rates = self._class_rates[blocks.codes_of(block)]
        chosen = blocks.draws(block, -2 - self.depth) < rates
        if self.settings.tuning_seed is not None:
            chosen &= ~is_held_out(block, self.settings.tuning_seed)
        rows = blocks.with_weights(block.filter(chosen), self._rate / rates[chosen])
        yield 0, blocks.packed(rows), block_totals(self.scan, self.totalled_features, block)

    def _params(self, sample: Block) -> SplitParams:
        params, weights = self.settings.params, sample[blocks.WEIGHT].to_numpy()
        rate = len(sample) / int(self.class_rows.sum())
        least_rows = max(_FILL * self.most_rows * rate, min(_ENOUGH_ROWS, len(sample) / 2))
        # This much weight in the sample all but ensures `min_leaf` in the whole partition.
        expected, heaviest = self._rate * params.min_leaf, weights.max()
        enough = expected + _LEAF_WEIGHT_SIGMAS * (math.sqrt(expected * heaviest) + heaviest)
        return params._replace(
            min_leaf=float(min(params.min_leaf, enough)), least_rows=int(least_rows)
        )

    def _best_stump(
        self, data: TrainingSet, params: SplitParams, exact: list[GrowingTree], workers: Workers
    ) -> GrowingTree:
        """Choose a single split, so that the next can again be compared with totals of all rows."""
        sampled = _grown(data, params._replace(max_depth=1), workers)
        is_overfitted = sampled.nodes["feature"][0] in self.totalled_features
        return max(exact if is_overfitted else [*exact, sampled], key=_gain)

    def grow(
        self, totals: ValueTotals, pieces: list[list[Packed]], workers: Workers
    ) -> tuple[GrowingTree | None, list[int] | None]:
        """Grow the top of the node's subtree, or None if no split is found.

        The second result is None unless the sample has duplicate rows. It then lists the features
        whose values repeat almost only among duplicates, and the keys in which those differ.
        """
        if not (sample := blocks.all_unpacked(pieces)):
            return None, None
        data, usual = blocks.training_set(self.scan, sample), self._params(sample)
        identifiers = None
        if self.settings.tuning_seed is not None:
            merged, _ = merge_copies(data, workers)
            identifiers = (
                None if merged is data else _identifiers(data, merged) + key_columns(data, workers)
            )
            data, usual = merged, params_for_tuning(usual, merged)
        # Among duplicate rows, an identifier would seem to decide the class.
        has_copies = identifiers is not None or blocks.HASH in sample.column_names
        trusts_totals = not has_copies and self.stalls < _MOST_STALLS
        if trusts_totals and (exact := totals.stumps(self.settings.params, workers)):
            return self._best_stump(data, usual, exact, workers), identifiers
        # The full data may hold splits that the sample misses. Balanced splits make it fit, and
        # pruning undoes the useless ones. They also bound the rounds if splits only cut slivers.
        least = max(usual.min_leaf, _EVEN_SHARE * data.labels.total_weight)
        even = usual._replace(criterion=GAIN, min_leaf=least)
        is_pruned = self.settings.collapse
        attempts = [even, usual] if self.stalls >= _MOST_STALLS else [usual, even][: 1 + is_pruned]
        grown = (_grown(data, params, workers) for params in attempts)
        return next((growing for growing in grown if len(growing.nodes) > 1), None), identifiers
