"""Grow a forest from one sort of the table: a tree per thread, each on a bootstrap sample."""

import math
import numbers
from dataclasses import replace
from typing import Any

import numpy as np

from entropyjit.data.labels import Labels
from entropyjit.data.training_set import TrainingSet
from entropyjit.kernels.arrays import Floats, Ints
from entropyjit.learn.ensembles import class_totals, ensemble_evidence, refuse_outgrowing_memory
from entropyjit.learn.growing_tree import to_tree
from entropyjit.learn.row_routing import RowRouter
from entropyjit.learn.settings import ForestSettings
from entropyjit.learn.tree_learner import TreeLearner
from entropyjit.model.costs import choose_classes, cost_records
from entropyjit.model.ensemble import EnsembleModel
from entropyjit.model.tree import Tree
from entropyjit.workers import Workers

# A tree that scores its out-of-bag rows once can repay only a small table of categories.
_ROOM_DIVISOR = 20


def _n_searched(max_features: Any, n_features: int) -> int:
    if isinstance(max_features, numbers.Integral):
        return int(max_features)
    if isinstance(max_features, str):
        return max(1, int((math.sqrt if max_features == "sqrt" else math.log2)(n_features)))
    return max(1, int((max_features or 1.0) * n_features))


def learn_forest(data: TrainingSet, settings: ForestSettings, workers: Workers) -> EnsembleModel:
    costs = cost_records(settings.costs, data.labels.classes)
    data, evidence = ensemble_evidence(data, settings, workers)
    labels, n_rows, n_features = evidence.labels, len(evidence.labels.codes), len(data.columns)
    params = settings.params._replace(max_features=_n_searched(settings.max_features, n_features))
    learner, router = TreeLearner(evidence, params, workers), RowRouter(evidence)
    given = np.ones(n_rows) if labels.weights is None else labels.weights

    def grow(seed: int) -> tuple[Tree, Floats, Ints, Floats]:
        """Return a tree, its importances, the rows out of its bag, and their probabilities."""
        counts = np.ones(n_rows, np.int64)
        if settings.bootstrap:
            counts = np.bincount(
                np.random.default_rng(seed).integers(n_rows, size=n_rows), minlength=n_rows
            )
        rows, out = np.flatnonzero(counts), np.flatnonzero(counts == 0)
        weights = (given * counts)[rows] if settings.bootstrap else labels.weights
        bag = Labels(labels.classes, labels.codes[rows], weights)
        tree = replace(to_tree(learner.grow_on(rows, bag, pool.alone(), seed)), costs=costs)
        ends = router.traversal(tree, _ROOM_DIVISOR).score_arrays(
            router.columns(tree, out), len(out)
        )
        votes = tree.probabilities.take(ends.nodes, axis=0)
        # The copy has none of the cached arrays, which would double the forest's memory.
        return replace(tree), tree.importances(n_features), out, votes

    seeds = np.random.default_rng(settings.tuning_seed).integers(2**62, size=settings.n_trees)
    trees: list[Tree] = []
    votes, gains = np.zeros((n_rows, len(labels.classes))), np.zeros(n_features)
    with Workers.for_waiting_caller(workers.count) as pool:
        for tree, importances, out, probabilities in pool.in_order(grow, seeds.tolist()):
            if not trees:
                refuse_outgrowing_memory(tree, settings.n_trees - 1)
            trees.append(tree)
            votes[out] += probabilities
            gains += importances
            workers.report(len(trees), settings.n_trees)
    judged = given * votes.any(axis=1)
    is_right = choose_classes(votes, costs) == labels.codes
    accuracy = float(np.average(is_right, weights=judged)) if judged.any() else math.nan
    return EnsembleModel(data.schema, tuple(trees), False, class_totals(data), gains, accuracy)
