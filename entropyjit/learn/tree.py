"""The one way from a training set to a tree; the classifiers only choose its settings."""

from dataclasses import dataclass, replace

import numpy as np

from entropyjit.data.training import TrainingSet
from entropyjit.kernels.arrays import Floats, Ints, Records
from entropyjit.kernels.pruning import Estimate
from entropyjit.kernels.state import NO_CHILD, Rules
from entropyjit.learn import pruning, tuning
from entropyjit.learn.binning import as_categories
from entropyjit.learn.columns import prepare
from entropyjit.learn.draft import Draft, compact, graft, to_tree
from entropyjit.learn.growth import Grower
from entropyjit.learn.raising import prune_and_raise
from entropyjit.learn.thresholds import Placing, name_tests
from entropyjit.model.tree import Tree, TreeModel
from entropyjit.workers import Workers

# Up to this many cells, calls cost more than growth, so the folds' trees are grown as one forest.
# Its root must split, which takes two classes, and weights that cannot pass for zero.
_MOST_FOREST_CELLS, _LEAST_FOREST_WEIGHT = 50_000, 1e-3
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
    exact: str | None = None  # the algorithm whose very tree is promised


@dataclass(frozen=True)
class _Grown:
    data: TrainingSet
    draft: Draft  # compact
    code_values: dict[int, Floats]


def _grow(data: TrainingSet, settings: Settings, workers: Workers) -> _Grown:
    prepared = prepare(data, workers)
    grower = Grower(prepared.columns, settings.rules, prepared.shape, workers)
    (trunk, branches), code_values = grower.grow(prepared.store, data), prepared.code_values
    del prepared, grower  # Pruning takes their memory.
    draft = graft(trunk, branches) if branches else trunk
    del trunk, branches
    prunes_now = not settings.raise_subtrees and settings.tuning_seed is None
    pruning.simplify(draft, settings.collapse, settings.pessimism if prunes_now else None)
    return _Grown(data, compact(draft), code_values)


def _named(grown: _Grown, relocate: bool, raising: Estimate | None, workers: Workers) -> Draft:
    placing, data = Placing(relocate, bucket=raising is not None), grown.data
    tested = name_tests(grown.draft, data.columns, grown.code_values, placing, workers)
    if raising is None or not tested:
        return grown.draft
    return compact(prune_and_raise(grown.draft, tested, data.labels, raising, workers))


def grow_draft(data: TrainingSet, settings: Settings, workers: Workers) -> Draft:
    """With the pruning that needs no held-out rows."""
    grown = _grow(data, replace(settings, tuning_seed=None), workers)
    return _named(
        grown, settings.relocate, settings.pessimism if settings.raise_subtrees else None, workers
    )


def grow_trial(
    data: TrainingSet, settings: Settings, prices: Floats, workers: Workers
) -> tuple[Draft, Ints]:
    """A tree to judge on other rows, and the last price at which each of its nodes tests."""
    grown = _grow(data, settings, workers)
    return _named(grown, False, None, workers), tuning.last_steps(grown.draft, prices)


def _try_folds(
    data: TrainingSet, settings: Settings, prices: Floats, folds: list[Ints], workers: Workers
) -> list[tuning.Outcome]:
    labels = data.labels

    def others(held: Ints) -> Ints:
        is_other = np.ones(len(labels.codes), np.bool_)
        is_other[held] = False
        return is_other.nonzero()[0]

    def try_one(held: Ints, workers: Workers) -> tuning.Outcome:
        draft, steps = grow_trial(data.take(others(held)), settings, prices, workers)
        return tuning.held_outcome(
            draft, steps, len(prices), data.take(held), draft.nodes["label"][0]
        )

    n_cells = len(labels.codes) * (len(data.columns) + len(labels.classes))
    is_light = labels.weights is not None and labels.weights.min() < _LEAST_FOREST_WEIGHT
    if n_cells <= _MOST_FOREST_CELLS and len(labels.classes) > 1 and not is_light:
        draft, steps = grow_trial(data.forest(list(map(others, folds))), settings, prices, workers)
        held = data.forest(folds)
        usual_labels = draft.nodes["label"][1:][held.columns[-1].values]
        return [tuning.held_outcome(draft, steps, len(prices), held, usual_labels)]
    if len(folds) > 1 and n_cells <= _MOST_CELLS_PER_THREAD:
        return workers.map(lambda held: try_one(held, workers.alone()), folds)
    return [try_one(held, workers) for held in folds]


def grow_at_price(
    data: TrainingSet, settings: Settings, prices: Floats, step: int, workers: Workers
) -> tuple[Draft, tuning.Outcome]:
    """Also returns how every other price would have done on these rows."""
    grown = _grow(data, settings, workers)
    steps = tuning.last_steps(grown.draft, prices)
    training = tuning.training_outcome(grown.draft, steps, len(prices))
    # Raising needs the subtrees that fall just short of the price, but not those far below it.
    raises = not settings.rules.fractional and step < len(prices) - 1
    first_kept = np.searchsorted(prices, prices[step] / 2) if raises else step
    pruning.make_leaves(grown.draft, steps < first_kept)
    grown = replace(grown, draft=compact(grown.draft))
    return _named(grown, False, pruning.priced(prices[step]) if raises else None, workers), training


def _grow_tuned(
    data: TrainingSet, settings: Settings, seed: int, workers: Workers
) -> tuple[Draft, Records]:
    prices = tuning.price_ladder(data.labels.total_weight)
    outcomes = _try_folds(data, settings, prices, tuning.folds_of(data, seed), workers)
    step = tuning.choose_step(outcomes)
    draft, training = grow_at_price(data, settings, prices, step, workers)
    return draft, tuning.curve_of(prices, training, outcomes, step)


def finished_tree(draft: Draft, settings: Settings) -> Tree:
    """From a compact draft."""
    if (
        settings.max_leaves
        and np.count_nonzero(draft.nodes["n_children"] == 0) > settings.max_leaves
    ):
        pruning.limit_leaves(draft, settings.max_leaves)
        draft = compact(draft)
    if settings.all_categories:
        draft.nodes["null_child"][~draft.nodes["nulls_seen"]] = NO_CHILD
    return to_tree(draft, settings.smoothing)


def learn_tree(data: TrainingSet, settings: Settings, workers: Workers) -> TreeModel:
    if settings.all_categories:
        data = as_categories(data, workers)
    if settings.tuning_seed is not None and len(data.labels.codes) >= tuning.LEAST_ROWS:
        draft, curve = _grow_tuned(data, settings, settings.tuning_seed, workers)
    else:
        draft, curve = grow_draft(data, settings, workers), None
    features, labels = tuple(column.feature for column in data.columns), data.labels
    return TreeModel(
        features, labels.classes, labels.target, data.named, finished_tree(draft, settings), curve
    )
