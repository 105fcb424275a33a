"""The one way from a training set to a tree; the classifiers only choose its settings."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from entropyjit.data.training import TrainingSet
from entropyjit.kernels.arrays import Floats, Ints, Records
from entropyjit.kernels.pruning import Estimate
from entropyjit.kernels.state import NO_CHILD, Rules
from entropyjit.learn import pruning, tuning
from entropyjit.learn.binning import as_categories
from entropyjit.learn.columns import prepare
from entropyjit.learn.draft import Draft, compact, to_tree
from entropyjit.learn.growth import Grower
from entropyjit.learn.raising import prune_and_raise
from entropyjit.learn.thresholds import Placing, name_tests
from entropyjit.model.tree import Tree, TreeModel
from entropyjit.workers import Workers

# Up to this many cells, threads take a fold each; above it they share each fold, in less memory.
_MOST_CELLS_PER_THREAD = 2_000_000


@dataclass(frozen=True)
class Settings:
    rules: Rules
    collapse: bool = False
    pessimism: Estimate | None = None  # None for no pessimistic pruning
    tuning_seed: int | None = None  # of the folds that choose the pruning, if they do
    raise_subtrees: bool = False  # during pessimistic pruning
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
    draft, code_values = grower.grow(prepared.store, data.labels), prepared.code_values
    del prepared, grower  # Pruning takes their memory.
    if settings.collapse:
        pruning.collapse(draft)
    if settings.pessimism is not None and not settings.raise_subtrees:
        pruning.prune_pessimistically(draft, settings.pessimism)
    return _Grown(data, compact(draft), code_values)


def _named(grown: _Grown, relocate: bool, raising: Estimate | None, workers: Workers) -> Draft:
    placing, data = Placing(relocate, bucket=raising is not None), grown.data
    tested = name_tests(grown.draft, data.columns, grown.code_values, placing, workers)
    if raising is None or not tested:
        return grown.draft
    return compact(prune_and_raise(grown.draft, tested, data.labels, raising, workers))


def _model(data: TrainingSet, tree: Tree, curve: Records | None = None) -> TreeModel:
    features = tuple(column.feature for column in data.columns)
    return TreeModel(features, data.labels.classes, data.labels.target, data.named, tree, curve)


def _try_fold(
    data: TrainingSet, settings: Settings, prices: Floats, held: Ints, workers: Workers
) -> tuning.Outcome:
    others = np.delete(np.arange(len(data.labels.codes)), held)
    grown = _grow(data.take(others), settings, workers)
    steps = tuning.last_steps(grown.draft, prices)
    draft = _named(grown, False, None, workers)
    return tuning.held_out_outcome(draft, steps, len(prices), data.take(held))


def _try_folds(
    data: TrainingSet, settings: Settings, prices: Floats, folds: list[Ints], workers: Workers
) -> list[tuning.Outcome]:
    attempt = partial(_try_fold, data, settings, prices)
    n_cells = len(data.labels.codes) * (len(data.columns) + len(data.labels.classes))
    if len(folds) > 1 and n_cells <= _MOST_CELLS_PER_THREAD:
        return workers.map(lambda held: attempt(held, workers.alone()), folds)
    return [attempt(held, workers) for held in folds]


def _grow_tuned(
    data: TrainingSet, settings: Settings, seed: int, workers: Workers
) -> tuple[Draft, Records]:
    settings = replace(settings, pessimism=None)
    prices = tuning.price_ladder(data.labels.total_weight)
    outcomes = _try_folds(data, settings, prices, tuning.folds_of(data, seed), workers)
    grown, step = _grow(data, settings, workers), tuning.choose_step(outcomes)
    steps = tuning.last_steps(grown.draft, prices)
    training = tuning.training_outcome(grown.draft, steps, len(prices))
    # Raising needs the subtrees that fall just short of the price, but not those far below it.
    raises = not settings.rules.fractional and step < len(prices) - 1
    first_kept = np.searchsorted(prices, prices[step] / 2) if raises else step
    pruning.make_leaves(grown.draft, steps < first_kept)
    grown = replace(grown, draft=compact(grown.draft))
    draft = _named(grown, False, pruning.priced(prices[step]) if raises else None, workers)
    return draft, tuning.curve_of(prices, training, outcomes, step)


def learn_tree(data: TrainingSet, settings: Settings, workers: Workers) -> TreeModel:
    if settings.all_categories:
        data = as_categories(data, workers)
    if settings.tuning_seed is not None and len(data.labels.codes) >= tuning.LEAST_ROWS:
        draft, curve = _grow_tuned(data, settings, settings.tuning_seed, workers)
    else:
        raising = settings.pessimism if settings.raise_subtrees else None
        grown, curve = _grow(data, settings, workers), None
        draft = _named(grown, settings.relocate, raising, workers)
    if (
        settings.max_leaves
        and np.count_nonzero(draft.nodes["n_children"] == 0) > settings.max_leaves
    ):
        pruning.limit_leaves(draft, settings.max_leaves)
        draft = compact(draft)
    if settings.all_categories:
        draft.nodes["null_child"][~draft.nodes["nulls_seen"]] = NO_CHILD
    return _model(data, to_tree(draft, settings.smoothing), curve)
