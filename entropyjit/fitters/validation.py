"""Cross-validation on any table that `fit` takes."""

import copy
import functools
import warnings
from dataclasses import replace

import numpy as np

from entropyjit.data.cells import TextColumn, typed_like
from entropyjit.data.encoding import labels_like
from entropyjit.data.labels import split_off_weights
from entropyjit.data.table import Table
from entropyjit.data.values import Column
from entropyjit.errors import InputError
from entropyjit.fitters.trees import TreeFitter
from entropyjit.learn.tuning import stratified_folds
from entropyjit.model.tree import TreeModel
from entropyjit.scoring.evaluation import Validation, weigh_hits

# Not the seed of the default tree's own folds, so that the two kinds share no pattern.
_SEED = 1


def _typed_once(table: Table, model: TreeModel) -> Table:
    features = {feature.name: feature for feature in model.features}

    @functools.cache
    def fetch(index: int) -> Column | TextColumn:
        column, feature = table.fetch(index), features.get(table.names[index])
        return column if feature is None else typed_like(column, feature)

    return replace(table, fetch=fetch)


def cross_validate(
    fitted: TreeFitter, table: Table, target: str, weight: str | None, n_folds: int
) -> Validation:
    """Copies of a classifier that was fitted on the table, on stratified folds."""
    table, given = split_off_weights(table, weight)
    codes, labelled = labels_like(table, target, fitted.model_.classes)
    weights = labelled * (1.0 if given is None else given)
    rows = np.flatnonzero(weights)
    if len(rows) < n_folds:
        raise InputError(f"{len(rows)} labelled rows cannot make {n_folds} folds. Ask for fewer.")
    table, accuracies = _typed_once(table, fitted.model_), []
    for fold in stratified_folds(codes[rows], n_folds, _SEED):
        held = np.zeros(table.n_rows)
        held[rows[fold]] = weights[rows[fold]]
        with warnings.catch_warnings(action="ignore"):  # The first fit has given them.
            model = copy.copy(fitted).fit(table, target, weights - held).model_
        right, total = weigh_hits(model, table, target, held, fitted.n_jobs)
        accuracies.append(right / total)
    return Validation(accuracies, np.bincount(codes[rows], weights[rows]).max() / weights.sum())
