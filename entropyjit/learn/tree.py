"""The one way from a training set to a tree; the classifiers only choose its settings."""

import functools
import itertools
import operator
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from entropyjit.data.pooling import pool_rare_values
from entropyjit.data.training import TrainingSet
from entropyjit.kernels.arrays import Ints, Records
from entropyjit.kernels.held_out import HeldRows
from entropyjit.kernels.loss import Loss
from entropyjit.kernels.state import NO_CHILD, Rules
from entropyjit.learn import folds, pruning
from entropyjit.learn.binning import as_categories
from entropyjit.learn.columns import prepare, select_rows
from entropyjit.learn.copies import merge_copies
from entropyjit.learn.draft import Draft, compact, graft, to_paths, to_tree
from entropyjit.learn.growth import Grower
from entropyjit.learn.raising import prune_and_raise
from entropyjit.learn.routing import RowRouter, count_ends, with_row_counts
from entropyjit.learn.thresholds import Placing, name_tests
from entropyjit.learn.tuning import Choice, HeldOutcome, Outcome, Tuner
from entropyjit.model.costs import cost_records
from entropyjit.model.information import entropy_of
from entropyjit.model.tree import Tree, TreeModel
from entropyjit.workers import Workers

# Up to this many cells, threads take a fold each; above it they share each fold, in less memory.
_MOST_CELLS_PER_THREAD = 2_000_000
# Growth looks ahead in nodes that hold this share of the rows, which bounds the work.
_LOOK_AHEAD_SHARE, _LEAST_LOOK_AHEAD_ROWS = 1 / 32, 16


@dataclass(frozen=True)
class Settings:
    rules: Rules
    costs: Mapping[Any, float] = field(default_factory=dict)
    collapse: bool = False
    confidence: float | None = None  # of pessimistic pruning; None for none
    raise_subtrees: bool = False  # during pessimistic pruning
    tuning_seed: int | None = None  # of the folds that choose the pruning, if they do
    for_probabilities: bool = False  # whether those folds judge probabilities too
    pool_rare_values: bool = False
    relocate: bool = False  # thresholds are training values, not midpoints
    max_leaves: int | None = None
    all_categories: bool = False  # ID3: numbers are binned first, and null is a value like any
    exact: str | None = None  # the algorithm whose very tree is promised


def rules_for_tuning(rules: Rules, data: TrainingSet) -> Rules:
    """Growth may take more chances where held-out rows will judge what comes of them."""
    least_rows = max(int(_LOOK_AHEAD_SHARE * len(data.labels.codes)), _LEAST_LOOK_AHEAD_ROWS)
    return rules._replace(
        row_weight=folds.usual_weight(data.labels),
        look_ahead_rows=least_rows,
        table_bits=float(entropy_of(data.labels.class_weights)),
        damps_last_level=False,
    )


class TreeLearner:
    """Sorts a table once, and grows trees from that: any number of trials, and then one last."""

    def __init__(self, data: TrainingSet, rules: Rules, workers: Workers) -> None:
        self._data, self._rules, self._workers = data, rules, workers
        prepared = prepare(data, workers)
        self._store, self._code_values = prepared.store, prepared.code_values
        self._slot_shift = prepared.columns.slot_shift
        self._grower = Grower(prepared.columns, rules, prepared.shape)

    def _named(self, draft: Draft, relocate: bool, raising: Loss | None, workers: Workers) -> Draft:
        placing, data = Placing(relocate, bucket=raising is not None), self._data
        tested = name_tests(draft, data.columns, self._code_values, placing, workers)
        if raising is None or not tested:
            return draft
        return compact(prune_and_raise(draft, tested, data.labels, raising, workers))

    def try_folds(self, held_rows: list[Ints], tuner: Tuner) -> list[tuple[Outcome, HeldOutcome]]:
        """Grow a tree without each fold's rows, and score it on them."""
        data, all_held = self._data, np.concatenate(held_rows)
        router, weights = RowRouter(data, all_held), folds.evidence_weights(data.labels)[all_held]
        edges = itertools.accumulate(map(len, held_rows), initial=0)
        parts = list(itertools.starmap(slice, itertools.pairwise(edges)))

        def try_fold(part: slice, workers: Workers) -> tuple[Outcome, HeldOutcome]:
            draft = self._grow_without(all_held[part], workers)
            ends = router.route(to_paths(draft), part).nodes
            return tuner.score(
                draft, HeldRows(ends, router.codes[part], weights[part], weights[part] ** 2)
            )

        n_cells = len(data.labels.codes) * (len(data.columns) + len(data.labels.classes))
        if len(parts) > 1 and n_cells <= _MOST_CELLS_PER_THREAD:
            return self._workers.map(lambda part: try_fold(part, self._workers.alone()), parts)
        return [try_fold(part, self._workers) for part in parts]

    def _grow_without(self, held: Ints, workers: Workers) -> Draft:
        is_used = np.ones(len(self._store.rows), np.bool_)
        is_used[held] = False
        labels = self._data.labels.take(rows := is_used.nonzero()[0])
        store = select_rows(self._store, rows, labels, self._slot_shift, workers)
        grown = self._grower.grow(store, labels, workers)
        del store
        return self._named(compact(graft(*grown)), False, None, workers)

    def _grow_last(self) -> Draft:
        grown = self._grower.grow(self._store, self._data.labels, self._workers)
        del self._store, self._grower  # Growth has used them up, and pruning takes their memory.
        return graft(*grown)

    def grow(self, settings: Settings) -> Draft:
        """Grow the tree of all rows, with the pruning that needs no held-out rows."""
        draft, costs = self._grow_last(), cost_records(settings.costs, self._data.labels.classes)
        raising = prune_by_counts(draft, settings, costs)
        return self._named(compact(draft), settings.relocate, raising, self._workers)

    def grow_at(self, tuner: Tuner, choice: Choice) -> tuple[Draft, Outcome]:
        """Grow the tree of all rows and prune it as chosen. Also says what each alpha would do."""
        draft, alpha = compact(self._grow_last()), tuner.alphas[choice.alpha]
        last_alpha, training = tuner.sweep(draft)
        # Raising needs the subtrees that fall just short of alpha, but not those far below it.
        raises = not self._rules.fractional and choice.alpha < len(tuner.alphas) - 1
        first_kept = np.searchsorted(tuner.alphas, alpha / 2) if raises else choice.alpha
        pruning.make_leaves(draft, last_alpha < first_kept)
        raising = tuner.loss_in_rows(alpha) if raises else None
        return self._named(compact(draft), False, raising, self._workers), training


def prune_by_counts(draft: Draft, settings: Settings, costs: Records) -> Loss | None:
    """Prune as far as the nodes' weights allow. Returns the loss for subtree raising, if due."""
    if settings.collapse:
        pruning.collapse(draft, costs)
    if settings.confidence is None:
        return None
    estimate = pruning.pessimistic(settings.confidence, costs)
    if settings.raise_subtrees:
        return estimate
    pruning.prune_pessimistically(draft, estimate)
    return None


def finished_tree(draft: Draft, settings: Settings, loss: Loss) -> Tree:
    """Make a tree of a compact draft, within the limit on leaves."""
    n_leaves = np.count_nonzero(draft.nodes["n_children"] == 0)
    if settings.max_leaves and n_leaves > settings.max_leaves:
        pruning.limit_leaves(draft, settings.max_leaves, loss)
        draft = compact(draft)
    if settings.all_categories:
        draft.nodes["null_child"][~draft.nodes["nulls_seen"]] = NO_CHILD
    # Where too few rows were left to tune it, the prior is one row.
    smoothing = float(settings.tuning_seed is not None)
    return replace(to_tree(draft), smoothing=smoothing, costs=loss.costs)


def tuned_tree(draft: Draft, settings: Settings, tuner: Tuner, choice: Choice) -> Tree:
    return replace(
        finished_tree(draft, settings, tuner.loss),
        shrinkage=float(tuner.trials.shrinkages[choice.shrinkage]),
        smoothing=float(tuner.trials.smoothings[choice.shrinkage]),
    )


def _learn_tuned(
    data: TrainingSet, settings: Settings, seed: int, costs: Records, workers: Workers
) -> tuple[Tree, Records]:
    labels, rules = data.labels, rules_for_tuning(settings.rules, data)
    tuner = Tuner.of(labels.class_weights, rules.row_weight, costs, settings.for_probabilities)
    learner = TreeLearner(data, rules, workers)
    tried = learner.try_folds(
        folds.tuning_folds(labels.codes, seed, settings.for_probabilities), tuner
    )
    held_out = functools.reduce(operator.add, (held for _, held in tried))
    choice = tuner.choose(held_out, is_stump=rules.max_depth == 1)
    draft, training = learner.grow_at(tuner, choice)
    return tuned_tree(draft, settings, tuner, choice), tuner.curve(training, held_out, choice)


def _as_evidence(
    data: TrainingSet, settings: Settings, workers: Workers
) -> tuple[TrainingSet, TrainingSet]:
    """The table as the tree will read it, and the same with any copies merged."""
    if settings.all_categories:
        data = as_categories(data, workers)
    is_tuned = settings.tuning_seed is not None and len(data.labels.codes) >= folds.LEAST_ROWS
    if settings.pool_rare_values:
        data = pool_rare_values(data, None if is_tuned else data.labels.weights)
    if not is_tuned:
        return data, data
    merged, originals = merge_copies(data)
    if merged is not data and len(originals) >= folds.LEAST_ROWS:
        # Copies make an identifier look like a category.
        is_original = np.bincount(originals, minlength=len(data.labels.codes))
        data = pool_rare_values(data, is_original)
        merged = replace(data.take(originals), labels=merged.labels)
    return data, merged


def learn_tree(data: TrainingSet, settings: Settings, workers: Workers) -> TreeModel:
    costs = cost_records(settings.costs, data.labels.classes)
    data, merged = _as_evidence(data, settings, workers)
    if settings.tuning_seed is not None and len(merged.labels.codes) >= folds.LEAST_ROWS:
        tree, curve = _learn_tuned(merged, settings, settings.tuning_seed, costs, workers)
    else:
        draft = TreeLearner(data, settings.rules, workers).grow(settings)
        tree, curve = finished_tree(draft, settings, Loss(costs)), None
    if data.labels.weights is not None:
        tree = with_row_counts(tree, count_ends(tree, data, workers))
    return TreeModel(
        data.features,
        data.labels.classes,
        data.labels.target,
        data.named,
        tree,
        curve,
        settings.for_probabilities,
    )
