"""Send encoded rows down all the trees of an ensemble."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from entropyjit.inference.addressing import Places, array_rows, matrix_rows
from entropyjit.inference.layout import lay_out_paths, lay_out_transitions
from entropyjit.inference.traversal import Scores, no_scores
from entropyjit.kernels.arrays import Floats, joined
from entropyjit.kernels.predict.ensemble import sum_trees
from entropyjit.kernels.predict.transitions import BLOCK_ROWS, MEMBER_TREE, Rows
from entropyjit.model.ensemble import EnsembleModel, combined


class EnsembleTraversal:
    """Scores rows that have a column for each tested feature. Every row counts as blended."""

    def __init__(self, model: EnsembleModel, thresholds: Floats) -> None:
        trees, tested = model.trees, model.tested_features
        by_tree = model.by_member(thresholds)
        self._trees, self._is_boosted = np.empty(len(trees), MEMBER_TREE), model.is_boosted

        values = np.empty((len(thresholds), len(model.classes)))
        values_by_tree = model.by_member(values)

        def lay_out(index: int) -> tuple[NDArray[Any], ...]:
            tree = replace(trees[index])  # What a copy works out and caches is freed with it.
            paths, n_categories = lay_out_paths(tree, model.features, by_tree[index], tested)
            own = lay_out_transitions(tree, paths, n_categories, len(trees))
            self._trees[index] = len(own.table), tree.node_count, len(tree.category_code), *own[3:]
            values_by_tree[index][:] = paths.probabilities
            return *own[:3], *paths[:3]

        parts = zip(*map(lay_out, range(len(trees))), strict=True)
        self._fields = *(joined(list(own)) for own in parts), values
        for name in ("transition", "node", "category"):
            self._trees[name] = self._trees[name].cumsum() - self._trees[name]
        self._no_scores = no_scores(len(model.classes))

    def score_matrix(self, matrix: NDArray[Any], places: Places) -> Scores:
        return self._score(matrix_rows(matrix, places))

    def score_arrays(self, arrays: list[Floats], n_rows: int, trace: bool = False) -> Scores:
        return self._score(array_rows(arrays, n_rows))

    def _score(self, rows: Rows) -> Scores:
        nodes, active = np.empty(rows.n_rows, np.intp), np.empty(3 * BLOCK_ROWS, np.intp)
        totals = np.zeros((rows.n_rows, self._no_scores.blends.shape[1]))
        sum_trees(self._trees, self._fields, rows[:], active, nodes, totals)
        nodes[:], blends = 0, combined(totals, len(self._trees), self._is_boosted)
        return Scores(nodes, np.arange(rows.n_rows), blends, self._no_scores.parts)
