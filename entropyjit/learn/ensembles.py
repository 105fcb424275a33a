"""Do what a forest and boosting share: prepare the table, and watch the trees' memory."""

from dataclasses import replace
from typing import Any

import numpy as np

from entropyjit.data.training_set import TrainingSet
from entropyjit.data.typed_columns import TrainingColumn
from entropyjit.kernels.arrays import Floats, Ints
from entropyjit.learn.copies import merge_copies
from entropyjit.learn.folds import LEAST_ROWS
from entropyjit.learn.settings import Settings
from entropyjit.learn.tree_learner import as_evidence
from entropyjit.memory import require_memory
from entropyjit.model.tree import Tree
from entropyjit.workers import Workers

# Laying the trees out for prediction takes up to three times their own memory.
_COPIES_IN_USE = 4


def _fixed_order(data: TrainingSet) -> Ints:
    """Sort the rows by their values, reading only as many columns as tell them apart."""
    labels, keys = data.labels, np.zeros(len(data.labels.codes), np.int64)
    rest = [labels.codes] if labels.weights is None else [labels.codes, labels.weights]
    order, tied = np.arange(len(keys)), np.arange(len(keys))
    columns: list[Any] = [*data.columns, *rest]
    for column in columns:
        rows = order[tied]
        values = column[rows] if isinstance(column, np.ndarray) else column.take(rows).floats()
        ranks = np.unique(values, return_inverse=True)[1]
        keys = keys * len(order) + ranks
        by_key = keys.argsort()
        order[tied], keys = rows[by_key], keys[by_key]
        is_new = np.diff(keys, prepend=-1, append=-1) != 0
        has_equal = ~(is_new[:-1] & is_new[1:])
        tied, keys = tied[has_equal], is_new[:-1].cumsum()[has_equal]
        if not len(tied):
            break
    return order


def class_totals(data: TrainingSet) -> Floats:
    return np.array([replace(data.labels, weights=None).class_weights, data.labels.class_weights])


def refuse_outgrowing_memory(tree: Tree, n_to_come: int) -> None:
    """Raise if so many more trees like this one would not fit."""
    n_bytes = sum(own.nbytes for own in vars(tree).values() if isinstance(own, np.ndarray))
    remedy = "Lower n_estimators, or set max_depth or min_samples_leaf."
    require_memory(_COPIES_IN_USE * n_bytes * n_to_come, "This ensemble", remedy)


def ensemble_evidence(
    data: TrainingSet, settings: Settings, workers: Workers
) -> tuple[TrainingSet, TrainingSet]:
    """Return what `as_evidence` does, in an order that keeps the draws free of the table's."""
    data, evidence = as_evidence(data, settings, workers)
    if len(data.labels.codes) < LEAST_ROWS:  # Bags need independent rows, however few they are.
        evidence, _ = merge_copies(data, workers)
    evidence = evidence.take(_fixed_order(evidence))

    def gathered(column: TrainingColumn) -> TrainingColumn:  # Every tree reads the values again.
        return column if column.rows is None else TrainingColumn(column.feature, column.floats())

    return data, replace(evidence, columns=workers.map(gathered, evidence.columns))
