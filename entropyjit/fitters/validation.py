"""Cross-validation on any table that `fit` takes."""

import copy
import functools
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from entropyjit.data.cells import TextColumn, typed_like
from entropyjit.data.encoding import labels_like
from entropyjit.data.labels import split_off_weights
from entropyjit.data.pooling import pool_rare_values
from entropyjit.data.table import Table
from entropyjit.data.training import Reading, read_training_set
from entropyjit.data.values import Column
from entropyjit.errors import InputError
from entropyjit.fitters.trees import TreeFitter
from entropyjit.kernels.arrays import Floats, Ints
from entropyjit.learn.copies import find_originals
from entropyjit.learn.folds import stratified_folds
from entropyjit.model.tree import TreeModel
from entropyjit.scoring.evaluation import Evaluator, LabelledBatch, Validation, labelled_batch
from entropyjit.scoring.predictor import predictor_of
from entropyjit.scoring.tables import score_batches
from entropyjit.workers import Workers

# Not the seed of the default tree's own folds, so that the two kinds share no pattern.
_SEED = 1


def _typed_once(table: Table, model: TreeModel) -> Table:
    features = {feature.name: feature for feature in model.features}

    @functools.cache
    def fetch(index: int) -> Column | TextColumn:
        column, feature = table.fetch(index), features.get(table.names[index])
        return column if feature is None else typed_like(column, feature)

    return replace(table, fetch=fetch)


def _originals(fitted: TreeFitter, table: Table, target: str, weights: Floats) -> tuple[Ints, Ints]:
    """Of the rows that have some weight: the class of each original, and each row's original."""
    reading = Reading(weights > 0, categorical=fitted.categorical)
    with Workers(fitted.n_jobs) as workers:
        data = read_training_set(table, target, reading, workers)
    originals, numbers = find_originals(pool_rare_values(data, None))
    return data.labels.codes[originals], numbers


def _batches(
    model: TreeModel, table: Table, truth: Ints, weights: Floats, n_jobs: int | None
) -> Iterator[LabelledBatch]:
    start = 0
    for scores in score_batches(predictor_of(model), table, lambda scores: scores, n_jobs):
        rows = slice(start, start := start + len(scores.nodes))
        yield labelled_batch(scores._replace(new_values={}), truth[rows], weights[rows])


def cross_validate(
    fitted: TreeFitter, table: Table, target: str, weight: str | None, n_folds: int, event: Any
) -> Validation:
    """Refit a classifier on stratified folds of its table. Copies of a row share their fold."""
    table, given = split_off_weights(table, weight)
    truth, labelled = labels_like(table, target, fitted.model_.classes)
    weights, table = labelled * (1.0 if given is None else given), _typed_once(table, fitted.model_)
    evaluator, accuracies = Evaluator(fitted.model_, fitted.model_.event_position(event)), []
    with warnings.catch_warnings(action="ignore"):  # The first fit has given them.
        rows, (codes, originals) = (
            np.flatnonzero(weights),
            _originals(fitted, table, target, weights),
        )
        if len(codes) < n_folds:
            raise InputError(
                f"{len(codes)} labelled rows cannot make {n_folds} folds. Ask for fewer."
            )
        for fold in stratified_folds(codes, n_folds, _SEED):
            held, own = np.zeros(table.n_rows), rows[np.isin(originals, fold)]
            held[own] = weights[own]
            model = copy.copy(fitted).fit(table, target, weights - held).model_
            accuracies.append(
                evaluator.add(model.tree, _batches(model, table, truth, held, fitted.n_jobs))
            )
    return Validation(evaluator.evaluation(int(np.count_nonzero(~labelled))), accuracies)
