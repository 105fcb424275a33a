"""The one way from a training set to a tree; the classifiers only choose its settings."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from entropyjit.data.training import TrainingSet
from entropyjit.kernels.arrays import Floats, Ints, Records
from entropyjit.kernels.state import NO_CHILD, Rules
from entropyjit.learn import pruning, tuning
from entropyjit.learn.binning import as_categories
from entropyjit.learn.columns import prepare
from entropyjit.learn.draft import Draft, compact, to_tree
from entropyjit.learn.growth import Grower
from entropyjit.learn.raising import prune_and_raise
from entropyjit.learn.thresholds import name_tests
from entropyjit.model.tree import TreeModel
from entropyjit.workers import Workers

# Up to this many cells, threads take a fold each; above it they share each fold, in less memory.
_MOST_CELLS_PER_THREAD = 2_000_000


@dataclass(frozen=True)
class Settings:
    rules: Rules
    collapse: bool = False
    confidence: float | None = None  # of pessimistic pruning; None for none
    tuning_seed: int | None = None  # of the folds that choose the pruning, if they do
    raise_subtrees: bool = False  # needs `relocate`, fractional nulls and a branch per value
    relocate: bool = False  # thresholds are training values, not midpoints
    max_leaves: int | None = None
    smoothing: float = 0.0
    all_categories: bool = False  # ID3: numbers are binned first, and null is a value like any


@dataclass(frozen=True)
class _Grown:
    data: TrainingSet
    draft: Draft  # compact
    code_values: dict[int, Floats]


def _grow(data: TrainingSet, settings: Settings, workers: Workers) -> _Grown:
    prepared = prepare(data, workers)
    grower = Grower(prepared.columns, settings.rules, prepared.shape, workers)
    draft, code_values = (
        grower.grow(prepared.store, data.labels.weights is None),
        prepared.code_values,
    )
    del prepared, grower  # Pruning takes their memory.
    if settings.collapse:
        pruning.collapse(draft)
    if settings.confidence is not None and not settings.raise_subtrees:
        pruning.prune_pessimistically(draft, pruning.confidence_of(settings.confidence))
    return _Grown(data, compact(draft), code_values)


def _finish(grown: _Grown, settings: Settings, workers: Workers) -> TreeModel:
    data, draft = grown.data, grown.draft
    tested = name_tests(draft, data.columns, grown.code_values, settings.relocate, workers)
    if settings.confidence is not None and settings.raise_subtrees and tested:
        confidence = pruning.confidence_of(settings.confidence)
        draft = compact(prune_and_raise(draft, tested, data.labels, confidence, workers))
    if settings.all_categories:
        draft.nodes["null_child"][~draft.nodes["nulls_seen"]] = NO_CHILD
    features, labels = tuple(column.feature for column in data.columns), data.labels
    tree = to_tree(draft, settings.smoothing)
    return TreeModel(features, labels.classes, labels.target, data.named, tree)


def _try_fold(
    data: TrainingSet, settings: Settings, prices: Floats, held: Ints, workers: Workers
) -> tuning.Outcome:
    others = np.delete(np.arange(len(data.labels.codes)), held)
    grown = _grow(data.take(others), settings, workers)
    steps, model = tuning.last_steps(grown.draft, prices), _finish(grown, settings, workers)
    return tuning.held_out_outcome(model, steps, len(prices), data.take(held))


def _grow_tuned(
    data: TrainingSet, settings: Settings, seed: int, workers: Workers
) -> tuple[_Grown, Records]:
    settings, prices = (
        replace(settings, confidence=None),
        tuning.price_ladder(data.labels.total_weight),
    )
    attempt, folds = partial(_try_fold, data, settings, prices), tuning.folds_of(data, seed)
    if len(folds) > 1 and len(data.labels.codes) * len(data.columns) <= _MOST_CELLS_PER_THREAD:
        outcomes = workers.map(lambda held: attempt(held, Workers(1)), folds)
    else:
        outcomes = [attempt(held, workers) for held in folds]
    grown, step = _grow(data, settings, workers), tuning.choose_step(outcomes)
    steps = tuning.last_steps(grown.draft, prices)
    training = tuning.training_outcome(to_tree(grown.draft, 0.0), steps, len(prices))
    pruning.make_leaves(grown.draft, steps < step)
    return replace(grown, draft=compact(grown.draft)), tuning.curve_of(
        prices, training, outcomes, step
    )


def learn_tree(data: TrainingSet, settings: Settings, workers: Workers) -> TreeModel:
    if settings.all_categories:
        data = as_categories(data, workers)
    if settings.tuning_seed is None or len(data.labels.codes) < tuning.LEAST_ROWS:
        grown, curve = _grow(data, settings, workers), None
    else:
        grown, curve = _grow_tuned(data, settings, settings.tuning_seed, workers)
    if (
        settings.max_leaves
        and np.count_nonzero(grown.draft.nodes["n_children"] == 0) > settings.max_leaves
    ):
        pruning.limit_leaves(grown.draft, settings.max_leaves)
        grown = replace(grown, draft=compact(grown.draft))
    return replace(_finish(grown, settings, workers), curve=curve)
