"""Share out a tree's or an ensemble's output among the columns, for traced batches of rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from entropyjit.errors import InputError
from entropyjit.inference.layout import lay_out_paths
from entropyjit.inference.predictor import predictor_of, widths_of
from entropyjit.inference.traversal import Scores
from entropyjit.kernels.arrays import Floats, read_only
from entropyjit.kernels.predict.shapley import SHAP_ROWS, add_shapley_values, new_shap_space
from entropyjit.memory import require_memory
from entropyjit.model.ensemble import EnsembleModel
from entropyjit.model.outcomes import ClassifierModel
from entropyjit.model.tree import Tree, TreeModel
from entropyjit.workers import Workers

# A task has at most this many rows times nodes times classes, and this many values.
_TASK_WORK, _TASK_VALUES, _MOST_TASK_BLOCKS = 20_000_000, 1 << 19, 16


def _expected(tree: Tree, values: Floats) -> Floats:
    """Return the mean of the values at which the training rows ended."""
    ended = tree.weight - np.bincount(tree.parent[1:], tree.weight[1:], tree.node_count)
    return ended @ values / tree.weight[0]


class Attributor:
    """Computes Shapley values by row, tested column and class.

    A row's outputs have a fixed sum, so the last class's values follow from the others'.
    """

    def __init__(self, model: ClassifierModel) -> None:
        if not isinstance(model, TreeModel | EnsembleModel):
            raise InputError(
                "Shapley values and reasons need a tree or an ensemble. For a rule set, explain "
                "(--explain) names the rules that fired."
            )
        self._model, self._trees, n_classes = model, model.members, len(model.classes)
        self._n_columns = len(model.tested_features)
        self._n_levels = max(tree.max_depth for tree in self._trees) + 2
        points, weights = np.polynomial.legendre.leggauss(
            (min(self._n_levels - 2, self._n_columns) + 1) // 2 or 1
        )
        self._points, self._weights = (points + 1) / 2, weights / 2
        n_bytes = 8 * SHAP_ROWS * n_classes * (self._n_levels * len(points) + self._n_columns)
        require_memory(n_bytes, "Attribution", "Use a model with fewer classes or less depth.")
        self.base_values = sum(_expected(tree, self._outputs(tree)) for tree in self._trees)
        self._by_widths: dict[tuple[int, ...], list[tuple[Any, ...]]] = {}
        work = n_classes * sum(tree.node_count for tree in self._trees)
        n_rows = min(_TASK_WORK // work, _TASK_VALUES // (n_classes * self._n_columns or 1))
        self.task_rows = SHAP_ROWS * int(np.clip(n_rows // SHAP_ROWS, 1, _MOST_TASK_BLOCKS))

    def _outputs(self, tree: Tree) -> Floats:
        """Return what each node adds to the probabilities, or in boosting to the log odds."""
        values = tree.probabilities
        if isinstance(self._model, EnsembleModel) and self._model.is_boosted:
            return (values - values.mean(axis=1, keepdims=True)) * (
                2 if values.shape[1] == 2 else 1
            )
        return values / len(self._trees)

    def _laid_out(self, widths: tuple[int, ...]) -> list[tuple[Any, ...]]:
        if widths not in self._by_widths:
            model, thresholds = self._model, predictor_of(self._model).thresholds_at(widths)
            self._by_widths[widths] = [
                (
                    *lay_out_paths(tree, model.features, own, model.tested_features)[0][:3],
                    read_only(self._outputs(tree)[:, :-1]),
                )
                for tree, own in zip(self._trees, model.by_member(thresholds), strict=True)
                if tree.node_count > 1
            ]
        return self._by_widths[widths]

    def tasks(self, scores: Scores) -> Iterator[slice]:
        self._laid_out(widths_of(scores.columns))  # Threads then find it ready.
        n_rows, step = len(scores.nodes), self.task_rows
        return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))

    def values(self, scores: Scores, rows: slice, workers: Workers) -> Floats:
        n_rows, n_classes = rows.stop - rows.start, len(self._model.classes)
        n_blocks = -(-n_rows // SHAP_ROWS)
        columns = np.zeros((self._n_columns, n_blocks * SHAP_ROWS))
        for column, encoded in zip(columns, scores.encoded, strict=True):
            column[:n_rows] = encoded[rows]
        blocks = columns.reshape(-1, n_blocks, SHAP_ROWS).swapaxes(0, 1).copy()
        out = np.zeros((n_blocks, self._n_columns, n_classes, SHAP_ROWS))
        space = new_shap_space(self._n_levels, self._n_columns, n_classes - 1, self._weights)
        for fields in self._laid_out(widths_of(scores.columns)):
            workers.checkpoint()
            add_shapley_values(fields, blocks, self._points, space, out)
        out[:, :, -1] = 0.0 - out.sum(axis=2)
        by_row = out.transpose(0, 3, 1, 2).reshape(n_blocks * SHAP_ROWS, self._n_columns, n_classes)
        return by_row[:n_rows]
