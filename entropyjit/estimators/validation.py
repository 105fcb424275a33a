"""Cross-validation on any table that `fit` takes."""

import functools
import warnings
from dataclasses import replace

import numpy as np
from sklearn.base import clone

from entropyjit.data.encoding import labels_like
from entropyjit.data.table import Table
from entropyjit.errors import InputError
from entropyjit.estimators.tree import TreeClassifier
from entropyjit.learn.tuning import stratified_folds

# Not the seed of the default tree's own folds, so that the two kinds share no pattern.
_SEED = 1


def fold_accuracies(fitted: TreeClassifier, table: Table, target: str, n_folds: int) -> list[float]:
    """Of copies of a classifier that was fitted on the table, on stratified folds."""
    codes, labelled = labels_like(table, target, fitted.model_.classes)
    rows = np.flatnonzero(labelled)
    if len(rows) < n_folds:
        raise InputError(f"{len(rows)} labelled rows cannot make {n_folds} folds. Ask for fewer.")
    table, accuracies = replace(table, fetch=functools.cache(table.fetch)), []
    for fold in stratified_folds(codes[rows], n_folds, _SEED):
        held = np.zeros(table.n_rows)
        held[rows[fold]] = 1
        with warnings.catch_warnings(action="ignore"):  # The first fit has given them.
            accuracies.append(clone(fitted).fit(table, target, 1 - held).score(table, target, held))
    return accuracies
