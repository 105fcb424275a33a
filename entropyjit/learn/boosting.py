"""Boost entropy trees: each is grown on the rows that are still predicted badly.

A round deals the classes at random to two sides, and its tree learns to tell those apart. A row's
weight is its probability of the wrong side, so a node is balanced just where the gradient vanishes.
The tree only supplies the tests: each leaf then takes a Newton step on the log loss of every class.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from entropyjit.data.labels import Labels
from entropyjit.data.training_set import TrainingSet
from entropyjit.kernels import boosting
from entropyjit.kernels.arrays import Floats, Ints
from entropyjit.kernels.boosting import CURVATURE, EXPECTED, WEIGHT, BoostedRows
from entropyjit.learn import folds
from entropyjit.learn.ensembles import class_totals, ensemble_evidence, refuse_outgrowing_memory
from entropyjit.learn.growing_tree import to_tree
from entropyjit.learn.row_routing import RowRouter
from entropyjit.learn.settings import BoostSettings
from entropyjit.learn.tree_learner import TreeLearner
from entropyjit.memory import require_memory
from entropyjit.model.costs import choose_classes, cost_records
from entropyjit.model.ensemble import EnsembleModel
from entropyjit.model.tree import Tree
from entropyjit.workers import Workers, spans

# A tree is grown on about this many rows, or this share, drawn by their errors.
_SAMPLED_ROWS, _LEAST_SHARE, _MOST_SHARE = 20_000, 0.05, 0.7
# A leaf's step is damped by this many rows of curvature, and is at most this long.
_DAMPING, _LONGEST_STEP = 1.0, 4.0
_N_FOLDS, _PATIENCE = 10, 20
# The held-out loss must fall by this share, and by this many nats of one row.
_LEAST_SHARE_SAVED, _LEAST_SAVED = 1e-3, 0.1
# A table below this size cannot spare the held-out rows, so its trees are grown again with them.
_FEW_ROWS = 10_000
_MOST_ROUNDS, _UNJUDGED_ROUNDS = 2000, 50
# Where the number of trees is still open, memory is checked for this many at a time.
_CHECKED_ROUNDS = 50
_BLOCK_ROWS = 1 << 15
_LEAF_ROWS = 10
_LEAST_SHARED_ELEMENTS = 2_000_000


class _Rounds:
    """Holds each row's probabilities while trees are added."""

    def __init__(
        self, data: TrainingSet, weights: Floats, settings: BoostSettings, workers: Workers
    ) -> None:
        self._data, self._router, self._workers = data, RowRouter(data), workers
        self._rate, self._unit = settings.learning_rate, folds.usual_weight(data.labels)
        self._random = np.random.default_rng(settings.tuning_seed)
        labels, n_rows = data.labels.codes.astype(np.int32), len(weights)
        prior = np.bincount(labels, weights, len(data.labels.classes)) / weights.sum()
        require_memory(8 * n_rows * len(prior), "Boosting", "Use fewer rows or classes.")
        self._start, self._present = np.log(prior.clip(1e-300)), np.flatnonzero(prior)
        self.rows = BoostedRows(labels, weights, np.ones((n_rows, len(prior))), np.empty(n_rows))
        self._leaves = np.zeros(n_rows, np.intp)
        # Each round reads these random numbers from another place.
        self._chances = self._random.random(2 * n_rows)
        # The blocks do not depend on the threads, and so neither do their sums.
        self._blocks = [
            slice(*own) for own in spans(0, n_rows, 2 * (n_rows // (2 * _BLOCK_ROWS)) or 1)
        ]
        self.trees: list[Tree] = []
        self._take_steps(prior[np.newaxis])

    def _part(self, block: slice) -> BoostedRows:
        return BoostedRows(*(own[block] for own in self.rows))

    def _take_steps(self, factors: Floats) -> None:
        self._sides = np.zeros(factors.shape[1])
        self._sides[self._random.permutation(self._present)[1::2]] = 1

        def step(block: slice) -> float:
            boosting.take_steps(self._part(block), self._leaves[block], factors, self._sides)
            return self.rows.errors[block].sum()

        self.total_error = sum(self._workers.map(step, self._blocks))

    def sample(self) -> tuple[Ints, Labels]:
        """Draw rows with a chance that follows their errors, and label them with their sides."""
        errors, n_rows = self.rows.errors, len(self._leaves)
        wanted = min(max(_SAMPLED_ROWS, _LEAST_SHARE * n_rows), _MOST_SHARE * n_rows)
        scale, rows = wanted / self.total_error, np.empty(n_rows, np.intp)
        chances = self._chances[self._random.integers(n_rows) :]
        count = boosting.draw_rows(errors, scale, chances, rows)
        rows = rows[:count] if count else np.array([errors.argmax()])
        sides = self._sides.astype(np.uint8).take(self.rows.labels.take(rows))
        return rows, Labels(self._data.labels.classes, sides, (errors.take(rows) * scale).clip(1))

    def _sums(self, tree: Tree) -> Floats:
        """Find each row's leaf, and return each node's sums."""
        shape = tree.node_count, boosting.N_SUMS, len(self._sides)
        traversal, columns = self._router.traversal(tree), self._router.columns(tree)

        def sum_block(block: slice) -> Floats:
            rows, sums = self._part(block), np.zeros(shape)
            scores = traversal.score_arrays([own[block] for own in columns], len(rows.labels))
            self._leaves[block] = scores.nodes
            boosting.sum_by_leaf(rows, scores.nodes, sums)
            return sums

        sums = np.sum(self._workers.map(sum_block, self._blocks), axis=0)
        for level, below in zip(tree.levels[-2::-1], tree.levels[:0:-1], strict=True):
            sums[level][tree.feature[level] >= 0] += sums[below][::2] + sums[below][1::2]
        return sums

    def add(self, tree: Tree) -> None:
        """Give a tree its steps and the weights of all rows, and take those steps."""
        sums, n_classes = self._sums(tree), len(self._present)
        gradients, weights = sums[:, WEIGHT] - sums[:, EXPECTED], sums[:, WEIGHT]
        steps = gradients / (sums[:, CURVATURE] + _DAMPING * self._unit)
        # The classes' steps overlap, as each also lowers the others' probabilities.
        steps = steps.clip(-_LONGEST_STEP, _LONGEST_STEP) * self._rate * (1 - 1 / n_classes)
        self._take_steps(np.exp(steps))
        values = steps if self.trees else steps + self._start
        self.trees.append(replace(tree, class_weights=weights, values=values))


def _grown_ahead(
    learner: TreeLearner, rounds: _Rounds, n_features: int, workers: Workers
) -> Iterator[tuple[Tree, Floats]]:
    """Yield trees and their gains without end. Each grows while the caller adds the one before.

    Its tests therefore come from errors that are a round old, which costs no accuracy that shows.
    """

    def grow(rows: Ints, sides: Labels, total_error: float) -> tuple[Tree, Floats]:
        is_shared = len(rows) * n_features >= _LEAST_SHARED_ELEMENTS
        tree = to_tree(learner.grow_on(rows, sides, workers if is_shared else workers.alone()))
        return tree, tree.gains(n_features) * (total_error / sides.total_weight)

    grown = grow(*rounds.sample(), rounds.total_error)
    while True:
        task = workers.start(partial(grow, *rounds.sample(), rounds.total_error))
        yield grown
        grown = task.result()


def _usual_depth(n_rows: int, n_classes: int) -> int:
    """Return a depth that grows with the rows, and with the classes, which share each tree."""
    class_bits = math.log2(max(n_classes - 1, 1))
    return round(max(min(math.log2(n_rows) - 8.5, 8) + class_bits, 3))


def _held_rows(labels: Labels, settings: BoostSettings) -> Ints:
    if settings.n_trees or len(labels.codes) < folds.LEAST_ROWS:
        return np.empty(0, np.int64)
    held = next(folds.stratified_folds(labels.codes, _N_FOLDS, settings.tuning_seed or 0))
    return held[np.bincount(labels.codes)[labels.codes[held]] > 1]  # A class needs a row to learn.


def _boost(
    evidence: TrainingSet, settings: BoostSettings, workers: Workers
) -> tuple[tuple[Tree, ...], Floats, float]:
    """Return the trees, the features' gains, and the held-out accuracy or else NaN."""
    costs = cost_records(settings.costs, evidence.labels.classes)
    labels, n_rows = evidence.labels, len(evidence.labels.codes)
    given = np.ones(n_rows) if labels.weights is None else labels.weights.copy()
    held, weights = _held_rows(labels, settings), given.copy()
    weights[held], held_weights = 0.0, folds.evidence_weights(labels)[held]
    least_saved = _LEAST_SAVED * folds.usual_weight(labels)
    true_places = held * len(labels.classes) + labels.codes[held]

    depth = settings.max_depth or _usual_depth(n_rows, int(np.count_nonzero(labels.class_weights)))
    leaf_rows = float(np.clip(n_rows // 100, 1, _LEAF_ROWS))
    params = settings.params._replace(max_depth=depth, min_leaf=leaf_rows)
    learner, rounds = (
        TreeLearner(evidence, params, workers),
        _Rounds(evidence, weights, settings, workers),
    )
    most_trees = settings.n_trees or (_MOST_ROUNDS if len(held) else _UNJUDGED_ROUNDS)
    gains = kept_gains = np.zeros(len(evidence.columns))
    lowest, n_kept, best = math.inf, 0, rounds.rows.probabilities[held]
    for tree, gained in _grown_ahead(learner, rounds, len(gains), workers):
        if (n_trees := len(rounds.trees)) % _CHECKED_ROUNDS == 0:
            refuse_outgrowing_memory(
                tree, (settings.n_trees or n_trees + _CHECKED_ROUNDS) - n_trees
            )
        rounds.add(replace(tree, costs=costs))
        gains = gains + gained
        loss = -float((held_weights * np.log(rounds.rows.probabilities.take(true_places))).sum())
        if not len(held) or loss < min(lowest * (1 - _LEAST_SHARE_SAVED), lowest - least_saved):
            lowest, n_kept, kept_gains = loss, len(rounds.trees), gains
            best = rounds.rows.probabilities.take(held, axis=0)
        workers.report(len(rounds.trees), settings.n_trees)
        if len(rounds.trees) >= min(most_trees, n_kept + _PATIENCE):
            break
    is_right = choose_classes(best, costs) == labels.codes[held]
    accuracy = float(np.average(is_right, weights=given[held])) if len(held) else math.nan
    return tuple(rounds.trees[:n_kept]), kept_gains, accuracy


def learn_boosted(data: TrainingSet, settings: BoostSettings, workers: Workers) -> EnsembleModel:
    data, evidence = ensemble_evidence(data, settings, workers)
    trees, gains, accuracy = _boost(evidence, settings, workers)
    if len(evidence.labels.codes) < _FEW_ROWS and not math.isnan(accuracy):
        trees, gains, _ = _boost(evidence, replace(settings, n_trees=len(trees)), workers)
    return EnsembleModel(data.schema, trees, True, class_totals(data), gains, accuracy)
