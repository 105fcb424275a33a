"""Cross-validate a classifier on a table in memory."""

import functools
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from entropyjit.data.column_types import typed_like
from entropyjit.data.csv_typing import TextColumn
from entropyjit.data.encoding import labels_like
from entropyjit.data.labels import split_off_weights
from entropyjit.data.pooling import pool_rare_values
from entropyjit.data.table import Table
from entropyjit.data.training_set import read_training_set
from entropyjit.data.typed_columns import Reading
from entropyjit.data.values import Column
from entropyjit.errors import InputError
from entropyjit.estimators.fitting import fit_model
from entropyjit.estimators.parameters import ClassifierParameters
from entropyjit.inference.evaluation import (
    Evaluator,
    Validation,
    labelled_batches,
)
from entropyjit.kernels.arrays import Floats
from entropyjit.learn.copies import find_originals, is_table_of_counts
from entropyjit.learn.folds import stratified_folds
from entropyjit.model.outcomes import ClassifierModel
from entropyjit.workers import Workers

# This differs from the default seed of the pruning folds, so that the two share no pattern.
_SEED = 1


def _typed_once(table: Table, model: ClassifierModel) -> Table:
    features = {feature.name: feature for feature in model.features}

    @functools.cache
    def fetch(index: int) -> Column | TextColumn:
        column, feature = table.fetch(index), features.get(table.names[index])
        return column if feature is None else typed_like(column, feature)

    return replace(table, fetch=fetch)


def _held_weights(
    parameters: ClassifierParameters, table: Table, target: str, weights: Floats, n_folds: int
) -> Iterator[Floats]:
    """Yield each fold's held-out weight of every row.

    Duplicate rows share a fold. In a table of counts, each row's count is divided among the folds.
    """
    reading, rows = Reading(weights, categorical=parameters.categorical), np.flatnonzero(weights)
    with Workers(parameters.n_jobs) as workers:
        data = pool_rare_values(read_training_set(table, target, reading, workers), None)
    if is_table_of_counts(data) and not (weights % 1).any():
        random, shares = np.random.default_rng(_SEED), np.full(n_folds, 1 / n_folds)
        yield from random.multinomial(weights.astype(np.int64), shares).T.astype(np.float64)
        return
    originals, numbers = find_originals(data, Workers(1))
    if len(originals) < n_folds:
        raise InputError(
            f"{len(originals)} labelled rows cannot make {n_folds} folds. Ask for fewer."
        )
    for fold in stratified_folds(data.labels.codes[originals], n_folds, _SEED):
        held, own = np.zeros(table.n_rows), rows[np.isin(numbers, fold)]
        held[own] = weights[own]
        yield held


def cross_validate(
    parameters: ClassifierParameters,
    fitted: ClassifierModel,
    table: Table,
    target: str,
    weight: str | None,
    n_folds: int,
    event: Any,
) -> Validation:
    """Refit a classifier on stratified folds of its table."""
    table, given = split_off_weights(table, weight)
    truth, labelled = labels_like(table, target, fitted.schema)
    weights, table = labelled * (1.0 if given is None else given), _typed_once(table, fitted)
    evaluator, accuracies = Evaluator(fitted, fitted.event_position(event)), []
    with warnings.catch_warnings(action="ignore"):  # The fit on all rows has already warned.
        for held in _held_weights(parameters, table, target, weights, n_folds):
            model = fit_model(parameters, table, target, weights - held)
            accuracies.append(
                evaluator.add(
                    model.members[0], labelled_batches(model, table, truth, held, parameters.n_jobs)
                )
            )
    return Validation(evaluator.evaluation(int(np.count_nonzero(~labelled))), accuracies)
