"""Give each column's Shapley value for each row's prediction."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from entropyjit.data.values import Column, fits_float, to_arrow, to_floats
from entropyjit.inference.attribution import Attributor
from entropyjit.inference.batches import score_batches
from entropyjit.inference.predictor import predictor_of
from entropyjit.inference.traversal import Scores
from entropyjit.io.arrow_text import as_text
from entropyjit.kernels.arrays import Floats
from entropyjit.memory import require_memory
from entropyjit.model.base import fitted_model
from entropyjit.model.outcomes import ClassifierModel
from entropyjit.workers import Workers


@dataclass(frozen=True)
class ShapValues:
    """Shapley values, which add up to the model's output: `base_values + values.sum(axis=1)`.

    Attributes:
        values: By row, feature and class.
        base_values: By row and class. Every row has the same: the mean output in training.
        feature_names: All the model's features. One that it never tests has values of 0.
    """

    values: Floats
    base_values: Floats
    feature_names: list[str]
    _model: ClassifierModel = field(repr=False)
    _columns: list[list[Column]] = field(repr=False)  # the tested ones, by batch

    def explanation(self, event: Any = None) -> Any:
        """Return one class's values as a `shap.Explanation`, for that library's plots.

        Args:
            event: The class; by default the rarest in training.
        """
        import shap

        are_numbers = all(map(fits_float, self._columns[0]))
        data = np.full(self.values.shape[:2], np.nan, float if are_numbers else object)
        for index, *parts in zip(self._model.tested_features, *self._columns, strict=True):
            data[:, index] = np.concatenate([_shown(part) for part in parts])
        label = self._model.event_position(event)
        values, base_values = self.values[..., label], self.base_values[:, label]
        return shap.Explanation(values, base_values, data, feature_names=self.feature_names)


def _shown(column: Column) -> Any:
    if fits_float(column):
        return to_floats(column)
    return as_text(to_arrow(column)).fill_null("null").to_numpy()


def shap_values(model: Any, X: Any) -> ShapValues:
    """Compute exact path-dependent Shapley values of a tree, a forest or boosted trees.

    Args:
        model: A fitted classifier other than a rule set.
        X: A table or path with the columns that the model tests.

    Returns:
        An object with `values` (rows, features, classes), `base_values` and `feature_names`. They
        add up to `predict_proba`. For boosting they add up to the log odds or, with more than two
        classes, to scores whose softmax is `predict_proba`. Its `explanation()` suits `shap.plots`.

    Example:
        >>> import entropyjit as ej
        >>> table = {"humidity": list(range(60, 100)), "play": ["yes"] * 20 + ["no"] * 20}
        >>> model = ej.C45Classifier().fit(table, "play")
        >>> ej.shap_values(model, {"humidity": [62]}).values.round(2).tolist()
        [[[-0.5, 0.5]]]
    """
    fitted, n_jobs = fitted_model(model, ClassifierModel), getattr(model, "n_jobs", None)
    attributor, names = Attributor(fitted), [feature.name for feature in fitted.features]
    batches = score_batches(predictor_of(fitted), X, lambda scores: scores, n_jobs, trace=True)
    lengths = [len(scores.nodes) for scores in batches]
    shape = sum(lengths), len(names), len(fitted.classes)
    remedy = "Take fewer rows, or stream the top reasons with predict_file."
    require_memory(8 * shape[0] * shape[1] * shape[2], "A table of Shapley values", remedy)
    values = np.zeros(shape)
    parts = zip(batches, np.split(values, np.cumsum(lengths[:-1], dtype=int)), strict=True)
    tasks = [(scores, rows, out) for scores, out in parts for rows in attributor.tasks(scores)]

    def fill(task: tuple[Scores, slice, Floats]) -> None:
        scores, rows, out = task
        out[rows, fitted.tested_features] = attributor.values(scores, rows, workers)

    with Workers(n_jobs if len(tasks) > 1 else 1) as workers:
        workers.map(fill, tasks)
    base_values = np.tile(attributor.base_values, (shape[0], 1))
    return ShapValues(values, base_values, names, fitted, [list(own.columns) for own in batches])
