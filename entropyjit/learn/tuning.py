"""Choose how hard to prune, from rows that the tree did not learn from.

Trees grown on folds of the rows are pruned at each of a ladder of prices per leaf and scored on
their other rows. The tree grown on all rows is then pruned at the price that did best.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from entropyjit.data.training import TrainingColumn, TrainingSet
from entropyjit.kernels import pricing
from entropyjit.kernels.arrays import Floats, Ints, Records
from entropyjit.kernels.hops import FIRST_CATEGORY, NULL_CATEGORY
from entropyjit.learn.draft import Draft, to_paths
from entropyjit.model.tree import CURVE, Tree
from entropyjit.scoring.descent import Descent

# With fewer rows than this, none can be spared.
LEAST_ROWS = 30

_LOWEST_PRICE, _PRICE_STEP = 0.1, 2**0.25
_MOST_ROWS_FOR_TEN_FOLDS = 5000
_ENOUGH_HELD_OUT_ROWS = 100_000
# A tree with 1% more leaves must make 0.03% fewer errors, but no smaller tree is taken that gives
# up more than 0.2 points of accuracy.
_SIZE_EXPONENT = 0.03
_MOST_ACCURACY_GIVEN_UP = 0.002
# Standard errors by which a tree must beat a single leaf.
_LEAST_EVIDENCE = 2.0


@dataclass(frozen=True)
class Outcome:
    """Of one tree on some rows, at each price."""

    leaves: Floats
    errors: Floats
    variance: Floats  # of the difference between those errors and a single leaf's
    weight: float


def price_ladder(total_weight: float) -> Floats:
    n_steps = math.ceil(math.log(total_weight / _LOWEST_PRICE, _PRICE_STEP))
    return np.append(0.0, _LOWEST_PRICE * _PRICE_STEP ** np.arange(n_steps + 1))


def stratified_folds(codes: Ints, n_folds: int, seed: int) -> Iterator[Ints]:
    """The held-out rows of each fold, with the classes in proportion."""
    shuffled = np.random.default_rng(seed).permutation(len(codes))
    by_class = shuffled[np.argsort(codes[shuffled].astype(np.uint16), kind="stable")]
    return (np.sort(by_class[fold::n_folds]) for fold in range(n_folds))


def count_folds(n_rows: int) -> tuple[int, int]:
    """How many there are, and how many of those are tried. Large tables need few."""
    n_folds = 10 if n_rows < _MOST_ROWS_FOR_TEN_FOLDS else 5
    return n_folds, min(n_folds, math.ceil(_ENOUGH_HELD_OUT_ROWS * n_folds / n_rows))


def folds_of(data: TrainingSet, seed: int) -> list[Ints]:
    n_folds, n_tried = count_folds(len(data.labels.codes))
    return list(itertools.islice(stratified_folds(data.labels.codes, n_folds, seed), n_tried))


def last_steps(draft: Draft, prices: Floats) -> Ints:
    """For each node of a compact draft, the last price at which it still tests; -1 if none."""
    n_nodes = len(draft.nodes)
    live, steps = np.empty((2, n_nodes), np.int64)
    pricing.sweep_prices(draft.nodes, prices, np.empty(n_nodes), live, steps)
    return steps


def _ends(paths: Tree, data: TrainingSet) -> Ints:
    def encoded(column: TrainingColumn) -> Floats:
        if column.feature.n_categories is None:
            return column.floats()
        return np.where(column.values < 0, NULL_CATEGORY, column.values + float(FIRST_CATEGORY))

    descent = Descent(paths, [column.feature for column in data.columns], paths.threshold)
    arrays = [encoded(data.columns[index]) for index in descent.tested]
    return descent.score_arrays(arrays, len(data.labels.codes)).nodes


def _along_prices(
    draft: Draft, steps: Ints, n_prices: int, as_leaf: Floats, stopped: Floats | float = 0.0
) -> Floats:
    """Total something over the leaves, and over the rows that stop at a test, at each price."""
    change = np.bincount(draft.parents, as_leaf[1:], len(as_leaf)) + stopped - as_leaf
    by_last_step = np.bincount(steps + 1, change, n_prices + 1)
    return as_leaf[0] + by_last_step[:0:-1].cumsum()[::-1]


def _leaves(draft: Draft, steps: Ints, n_prices: int) -> Floats:
    return _along_prices(draft, steps, n_prices, np.ones(len(steps)))


def training_outcome(draft: Draft, steps: Ints, n_prices: int) -> Outcome:
    errors = _along_prices(draft, steps, n_prices, draft.nodes["errors"])
    weight = draft.nodes["weight"][0]
    return Outcome(_leaves(draft, steps, n_prices), errors, np.zeros(n_prices), weight)


def held_outcome(
    draft: Draft, steps: Ints, n_prices: int, held: TrainingSet, usual_labels: Ints | int
) -> Outcome:
    """`usual_labels` are what a single leaf would predict for the held-out rows."""
    tree, labels = to_paths(draft), held.labels
    weights = np.ones(len(labels.codes)) if labels.weights is None else labels.weights
    rows = pricing.HeldRows(_ends(tree, held), labels.codes, weights, labels.codes != usual_labels)
    verdicts = np.zeros((2, tree.node_count), pricing.VERDICT)
    pricing.judge_rows(tree.parent, draft.nodes["label"].copy(), rows, verdicts)
    errors, variance = (
        _along_prices(draft, steps, n_prices, *verdicts[name]) for name in ("errors", "variance")
    )
    return Outcome(_leaves(draft, steps, n_prices), errors, variance, labels.total_weight)


def choose_step(folds: list[Outcome]) -> int:
    errors = np.maximum(sum(fold.errors for fold in folds), 0)
    leaves = sum(fold.leaves for fold in folds)
    badness = np.log(errors + 1) + _SIZE_EXPONENT * np.log(leaves)
    most_errors = errors.min() + _MOST_ACCURACY_GIVEN_UP * sum(fold.weight for fold in folds)
    badness[errors > most_errors] = np.inf
    tied = np.flatnonzero(badness <= badness.min() + 1e-9)
    step = int(tied[len(tied) // 2])
    spread = math.sqrt(max(sum(fold.variance[step] for fold in folds), 0))
    return step if errors[-1] - errors[step] > _LEAST_EVIDENCE * spread else len(errors) - 1


def curve_of(prices: Floats, training: Outcome, folds: list[Outcome], step: int) -> Records:
    curve = np.zeros(len(prices), CURVE)
    curve["price"], curve["leaves"] = prices, np.round(training.leaves)
    curve["training_accuracy"] = 1 - training.errors / training.weight
    curve["held_out_accuracy"] = 1 - sum(f.errors for f in folds) / sum(f.weight for f in folds)
    curve["chosen"][step] = True
    # Of prices that give the same trees, one row is enough.
    leaves, accuracy, changes = (
        curve["leaves"],
        curve["held_out_accuracy"],
        np.ones(len(curve), bool),
    )
    changes[1:] = (leaves[1:] != leaves[:-1]) | (accuracy[1:] != accuracy[:-1])
    stretch = changes.cumsum()
    return curve[curve["chosen"] | (changes & (stretch != stretch[step]))]
