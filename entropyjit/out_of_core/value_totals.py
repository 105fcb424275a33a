"""Score splits of high-cardinality columns on all rows, as a sample has too few of each value."""

import math
from dataclasses import replace

import numpy as np

from entropyjit.data.labels import Labels
from entropyjit.data.training_set import TrainingSet
from entropyjit.data.typed_columns import TrainingColumn
from entropyjit.kernels.arrays import Floats, Ints
from entropyjit.kernels.split.state import SplitParams
from entropyjit.learn.growing_tree import GrowingTree
from entropyjit.learn.settings import Settings
from entropyjit.learn.tree_learner import TreeLearner
from entropyjit.out_of_core import blocks
from entropyjit.out_of_core.blocks import Block
from entropyjit.out_of_core.scan import SchemaScan
from entropyjit.workers import Workers

# This maps a feature to indices into its flattened (value, class) table, and their weights.
BlockTotals = dict[int, tuple[Ints, Floats]]

_LEAST_SAMPLED_ROWS_PER_VALUE = 20
# A total takes this many times less memory than a row does.
_TOTALS_PER_ROW = 4


def thinly_sampled(scan: SchemaScan, sampled_rows: float, most_rows: int) -> list[int]:
    """Choose the features with too many categories for the sample, while their totals fit."""
    chosen, room = [], _TOTALS_PER_ROW * most_rows
    for index, feature in enumerate(scan.schema.features):
        n_values = (feature.n_categories or 0) * feature.multiway
        n_totals = (n_values + 1) * len(scan.schema.classes)
        if _LEAST_SAMPLED_ROWS_PER_VALUE * n_values > sampled_rows and n_totals <= room:
            chosen.append(index)
            room -= n_totals
    return chosen


def block_totals(scan: SchemaScan, features: list[int], block: Block) -> BlockTotals:
    """Sum a block's weights by value and class, rounded up so that sums are exact in any order."""
    totals, weights = {}, blocks.weights_of(block)
    if weights is not None and features:
        step = 2.0 ** (math.frexp(scan.class_weights.sum())[1] - 50)
        weights = np.ceil(weights / step) * step
    for index in features:
        values = block[str(index)].to_numpy().astype(np.int64) + 1  # Null is then 0.
        places = values * len(scan.schema.classes) + blocks.codes_of(block)
        distinct, numbers = np.unique(places, return_inverse=True)
        totals[index] = distinct, np.bincount(numbers, weights).astype(np.float64)
    return totals


class ValueTotals:
    """The total weight of each (value, class) pair, which is all that splitting a feature needs."""

    def __init__(self, scan: SchemaScan, features: list[int]) -> None:
        self._scan, n_classes = scan, len(scan.schema.classes)
        self._totals = {
            index: np.zeros(((scan.schema.features[index].n_categories or 0) + 1) * n_classes)
            for index in features
        }

    def add(self, totals: BlockTotals) -> None:
        for index, (places, weights) in totals.items():
            self._totals[index][places] += weights

    def _stump(self, index: int, params: SplitParams, workers: Workers) -> GrowingTree:
        scan, (places,) = self._scan, self._totals[index].nonzero()
        values, codes = (
            part.astype(np.int32) for part in np.divmod(places, len(scan.schema.classes))
        )
        labels = Labels(scan.schema.classes, codes, self._totals[index][places])
        data = TrainingSet([TrainingColumn(scan.schema.features[index], values - 1)], labels)
        params = params._replace(max_depth=1, row_weight=scan.usual_weight)
        stump = TreeLearner(data, params, workers).grow(Settings(params))
        nodes = stump.nodes.copy()
        nodes["feature"][0] = index
        return replace(stump, nodes=nodes)

    def stumps(self, params: SplitParams, workers: Workers) -> list[GrowingTree]:
        """Return the best split of each feature as a stump, leaving out those that gain nothing."""
        stumps = (self._stump(index, params, workers) for index in self._totals)
        return [stump for stump in stumps if len(stump.nodes) > 1]
