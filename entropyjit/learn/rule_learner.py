"""Learn a rule set: candidates from trees, and a penalty for conditions from held-out rows."""

import functools
import itertools
import math
import operator
from dataclasses import replace

import numpy as np

from entropyjit.data.training_set import TrainingSet
from entropyjit.kernels.arrays import Floats, Ints
from entropyjit.kernels.prune.held_out import BITS, BITS_SQUARES, COST, COST_SQUARES, N_FIGURES
from entropyjit.learn import folds, pruning
from entropyjit.learn.growing_tree import compact, to_tree
from entropyjit.learn.row_routing import RowRouter
from entropyjit.learn.rule_candidates import as_rule_set, find_candidates, matcher_for
from entropyjit.learn.rule_selection import Selector, weights_by_class
from entropyjit.learn.settings import RuleSettings
from entropyjit.learn.tree_learner import TreeLearner, as_evidence, params_for_tuning
from entropyjit.learn.tuning import HeldOutcome, Tuner
from entropyjit.model.costs import choose_classes, cost_records
from entropyjit.model.rule_set import RuleModel, RuleSet
from entropyjit.model.tree import Tree
from entropyjit.workers import Workers

_N_TREES, _LEFT_OUT_SHARE = 2, 0.2
# The trees keep the tests that save this many bits, and as many as bit sets of this size can hold.
_TREE_ALPHA, _MOST_BITS = 6.0, 4e9
# Rules are chosen for their errors, and with this weight for their probabilities.
_ENTROPY_FACTOR = 0.3
# The penalty of a condition falls from a share of the rows, in small steps once it is a few rows.
_HIGHEST_PENALTY_SHARE, _FINE_PENALTIES, _LOWEST_PENALTY, _PENALTY_RATIO = 0.01, 15.0, 0.25, 1.5
_N_FOLDS, _ENOUGH_HELD_ROWS = 5, 10_000
_MOST_WORSE_PENALTIES = 2
# Rules are chosen on at most about this many rows, of which each class may have the second number.
_MOST_ROWS, _ENOUGH_CLASS_ROWS = 400_000, 20_000
# More smoothing would have small rules predict against their own rows.
_PRIOR_ROWS = 2.0
_COUNTED_ROWS = 1 << 14


def _probabilities(class_weights: Floats, tuner: Tuner, priors: Floats | None = None) -> Floats:
    priors = tuner.trials.class_shares if priors is None else priors
    smoothed = class_weights + _PRIOR_ROWS * tuner.row_weight * priors
    return smoothed / smoothed.sum(axis=1, keepdims=True)


def _final_probabilities(rules: RuleSet, tuner: Tuner) -> Floats:
    """Smooth each rule's class rates. Where its own rows tie, all that it matches break the tie."""
    decided = rules.class_weights
    is_tied = (decided == decided.max(axis=1, keepdims=True)).sum(axis=1, keepdims=True) > 1
    matched = _probabilities(rules.matched_weights, tuner)
    return _probabilities(decided, tuner, np.where(is_tied, matched, tuner.trials.class_shares))


class _RuleLearner:
    def __init__(self, data: TrainingSet, settings: RuleSettings, workers: Workers) -> None:
        self._data, self._settings, self._workers = data, settings, workers
        self._is_tuned = len(data.labels.codes) >= folds.LEAST_ROWS
        params = params_for_tuning(settings.params, data) if self._is_tuned else settings.params
        costs = cost_records(settings.costs, data.labels.classes)
        self.tuner = Tuner.of(data.labels.class_weights, params.row_weight, costs, True)
        self._trees, self._unit = TreeLearner(data, params, workers), params.row_weight
        self._random = np.random.default_rng(settings.tuning_seed)
        self._evidence = folds.evidence_weights(data.labels)
        highest = data.labels.total_weight * self.tuner.loss.cost_factor * _HIGHEST_PENALTY_SHARE
        self._penalties = [self._unit * _LOWEST_PENALTY]
        while (penalty := self._penalties[0]) < highest:
            ratio = _PENALTY_RATIO if penalty < _FINE_PENALTIES * self._unit else _PENALTY_RATIO**3
            self._penalties.insert(0, penalty * ratio)

    def _tree(self, left_out: Ints) -> Tree:
        growing, alphas = self._trees.grow_without(left_out, self._workers), self.tuner.alphas
        last_alpha, outcome = self.tuner.sweep(growing)
        most_leaves = _MOST_BITS / (2 * _N_TREES * len(self._evidence))
        least_alpha = _TREE_ALPHA * self._unit * min(1, len(self._evidence) / 200)
        is_enough = (alphas >= least_alpha * self._is_tuned) & (outcome.leaves <= most_leaves)
        is_enough[-1] = True
        pruning.make_leaves(growing, last_alpha < is_enough.argmax())
        return to_tree(compact(growing))

    def _selector(self, held: Ints) -> Selector:
        """Find candidates without the held-out rows. All trees but the first leave out more."""
        labels, n_rows = self._data.labels, len(self._evidence)
        weights = np.ones(n_rows) if labels.weights is None else labels.weights.copy()
        weights[held], trees = 0.0, [self._tree(held)]
        for _ in range(_N_TREES - 1 if self._is_tuned else 0):
            is_left_out = (weights == 0) | (self._random.random(n_rows) < _LEFT_OUT_SHARE)
            trees.append(self._tree(np.flatnonzero(is_left_out)))
        candidates = find_candidates(self._data, trees, weights, self._unit, self._workers)
        loss = self.tuner.loss._replace(entropy_factor=_ENTROPY_FACTOR)
        return Selector(candidates, loss, self._settings.max_rules, self._workers)

    def _judged(self, selector: Selector, held: Ints) -> HeldOutcome:
        """Score a selector's list on held-out rows, as a tuner scores a tree at one alpha."""
        best, tuner = selector.best, self.tuner
        owners, labels = (
            best.owners[0, selector.candidates.places[held]],
            self._data.labels.codes[held],
        )
        hits, squares = (
            weights_by_class(
                owners, labels, self._evidence[held] ** power, best.class_weights.shape
            )
            for power in (1, 2)
        )
        # The last row is what no rules would predict.
        rates = np.vstack([_probabilities(best.class_weights, tuner), tuner.trials.class_shares])
        predicted, bits = choose_classes(rates, tuner.loss.costs), -np.log2(rates.clip(2.0**-52))
        costs = (predicted[:, np.newaxis] != np.arange(rates.shape[1])).astype(np.float64)
        for true, own, extra in tuner.loss.costs.tolist():
            costs[predicted == own, true] += extra
        figures = np.zeros((N_FIGURES, 1, 1))
        for values, total, spread in ((bits, BITS, BITS_SQUARES), (costs, COST, COST_SQUARES)):
            figures[total] = (hits * values[:-1]).sum()
            figures[spread] = (squares * (values[:-1] - values[-1]) ** 2).sum()
        return HeldOutcome(np.array([1 + best.size]), figures, float(hits.sum()))

    def _n_penalties(self) -> int:
        """Return how many penalties to go through for the list that does best on held-out rows."""
        if not self._is_tuned:
            return len(self._penalties)
        codes, seed = self._data.labels.codes, self._settings.tuning_seed or 0
        n_tried = math.ceil(_ENOUGH_HELD_ROWS * _N_FOLDS / len(codes))
        held_rows = list(itertools.islice(folds.stratified_folds(codes, _N_FOLDS, seed), n_tried))
        selectors = list(map(self._selector, held_rows))

        def judged() -> HeldOutcome:
            return functools.reduce(operator.add, map(self._judged, selectors, held_rows))

        outcomes, n_worse = [judged()], 0
        for penalty in self._penalties:
            for selector in selectors:
                selector.improve(penalty)
            outcomes.append(judged())
            before, after = (own.figures[[BITS, COST]] for own in outcomes[-2:])
            if (after != before).any():
                n_worse = n_worse + 1 if (after > before).all() else 0
            if n_worse == _MOST_WORSE_PENALTIES:
                break
        path = HeldOutcome(
            np.concatenate([own.leaves for own in outcomes[::-1]]),
            np.concatenate([own.figures for own in outcomes[::-1]], axis=2),
            outcomes[0].weight,
        )
        return len(outcomes) - 1 - self.tuner.choose(path, is_stump=False).alpha

    def learn(self) -> RuleSet:
        """Return the rules, as yet without their rows."""
        if (n_penalties := self._n_penalties()) == 0:
            return as_rule_set([], len(self._data.labels.classes))
        selector = self._selector(np.empty(0, np.int64))
        for index, penalty in enumerate(self._penalties[:n_penalties]):
            selector.improve(penalty, is_last=index == n_penalties - 1)
        selector.swap(penalty)
        rules = list(map(selector.candidates.tests_of, selector.best.listed.tolist()))
        return as_rule_set(rules, len(self._data.labels.classes))


def _sampled(data: TrainingSet, seed: int | None) -> TrainingSet:
    """Sample a large table, with more of its rare classes at less weight."""
    codes = data.labels.codes
    if (rate := _MOST_ROWS / len(codes)) >= 1:
        return data
    class_rows = np.bincount(codes).clip(1)
    enough = min(_ENOUGH_CLASS_ROWS, _MOST_ROWS / len(class_rows))
    rates = (enough / class_rows).clip(rate, 1)[codes]
    rows = np.flatnonzero(np.random.default_rng(seed).random(len(codes)) < rates)
    sample = data.take(rows)
    weights = rate / rates[rows] * (1 if sample.labels.weights is None else sample.labels.weights)
    return replace(
        sample, labels=replace(sample.labels, weights=None if (weights == 1).all() else weights)
    )


def _with_rows(rules: RuleSet, data: TrainingSet, workers: Workers) -> RuleSet:
    """Count the training rows that each rule decides, and those that it matches."""
    matcher, (n_rules, n_classes) = matcher_for(rules, data), rules.class_weights.shape

    def count(start: int) -> Floats:
        router = RowRouter(data, part := slice(start, start + _COUNTED_ROWS))
        columns, codes = router.columns(rules), router.codes
        everyone = np.arange(len(codes))
        matched = [*matcher.matched_rows(columns, len(codes)), everyone]
        matches = np.arange(n_rules).repeat(list(map(len, matched))), np.concatenate(matched)
        decisions = matcher.score_arrays(columns, len(codes)).nodes, everyone
        weights = np.ones(len(codes)) if data.labels.weights is None else data.labels.weights[part]
        return np.array(
            [
                weights_by_class(own, codes[rows], amounts, (n_rules, n_classes))
                for own, rows in (decisions, matches)
                for amounts in (weights[rows], None)
            ]
        )

    counts = sum(workers.in_order(count, range(0, len(data.labels.codes), _COUNTED_ROWS)))
    weights, rows, matched_weights, matched_rows = np.reshape(counts, (4, n_rules, n_classes))
    rules = replace(rules, class_weights=weights, matched_weights=matched_weights)
    if data.labels.weights is None:
        return rules
    return replace(rules, class_rows=rows, matched_rows=matched_rows)


def learn_rules(data: TrainingSet, settings: RuleSettings, workers: Workers) -> RuleModel:
    data, evidence = as_evidence(data, settings, workers)
    learner = _RuleLearner(_sampled(evidence, settings.tuning_seed), settings, workers)
    rules, tuner = _with_rows(learner.learn(), data, workers), learner.tuner
    values = _final_probabilities(rules, tuner)
    return RuleModel(data.schema, replace(rules, values=values, costs=tuner.loss.costs))
