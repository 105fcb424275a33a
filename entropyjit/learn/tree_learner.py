"""Learn a tree from a training set: presort, grow, tune and prune. Classifiers only set options."""

import functools
import itertools
import operator
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from entropyjit.data.labels import Labels
from entropyjit.data.pooling import pool_rare_values
from entropyjit.data.training_set import TrainingSet
from entropyjit.kernels.arrays import Ints, Records
from entropyjit.kernels.nodes import NO_CHILD
from entropyjit.kernels.prune.held_out import HeldRows
from entropyjit.kernels.prune.loss import Loss
from entropyjit.kernels.refine.state import Objective
from entropyjit.kernels.split.state import SplitParams
from entropyjit.learn import folds, pruning
from entropyjit.learn.copies import expand_counts, is_table_of_counts, merge_copies
from entropyjit.learn.discretization import as_categories
from entropyjit.learn.grower import Grower
from entropyjit.learn.growing_tree import GrowingTree, compact, graft, to_paths, to_tree
from entropyjit.learn.presort import presort, samples_of, select_rows, with_ranks
from entropyjit.learn.row_routing import RowRouter, count_ends, with_row_counts
from entropyjit.learn.settings import Settings
from entropyjit.learn.small_trees import best_small_tree, is_cut_short, searched_tree
from entropyjit.learn.subtree_raising import prune_and_raise
from entropyjit.learn.thresholds import Placing, resolve_tests
from entropyjit.learn.tuning import Choice, HeldOutcome, Outcome, Tuner
from entropyjit.model.costs import cost_records
from entropyjit.model.information import entropy_of
from entropyjit.model.shrinkage import with_probabilities
from entropyjit.model.tree import Tree, TreeModel
from entropyjit.workers import Task, Workers

Tried = tuple[Outcome, HeldOutcome]  # a fold's tree, on its training and its held-out rows

# Up to this size, all folds are copied at once. Above it they grow in turn, in less memory.
_MOST_ENTRIES_COPIED_AHEAD = 2_000_000
# Growth looks ahead in nodes that hold this share of the rows, which bounds the work.
_LOOK_AHEAD_SHARE, _LEAST_LOOK_AHEAD_ROWS = 1 / 32, 16


def params_for_tuning(params: SplitParams, data: TrainingSet) -> SplitParams:
    """Return bolder split parameters, with look-ahead, for a tree that held-out rows will prune."""
    least_rows = max(int(_LOOK_AHEAD_SHARE * len(data.labels.codes)), _LEAST_LOOK_AHEAD_ROWS)
    return params._replace(
        row_weight=folds.usual_weight(data.labels),
        look_ahead_rows=least_rows,
        table_bits=float(entropy_of(data.labels.class_weights)),
        damps_last_level=False,
    )


class TreeLearner:
    """Sort a table once, then grow any number of fold trees and, last, the tree of all rows."""

    def __init__(self, data: TrainingSet, params: SplitParams, workers: Workers) -> None:
        self._data, self._params, self._workers = data, params, workers
        presorted = presort(data, workers)
        data.forget_reads()
        if params.max_features < len(data.columns):
            presorted = with_ranks(presorted, workers)
        self._presorted, self._code_values = presorted, presorted.code_values
        self._grower = Grower(presorted.columns, params, presorted.shape)

    def _finish_tests(
        self, growing: GrowingTree, relocate: bool, raising: Loss | None, workers: Workers
    ) -> GrowingTree:
        """Set thresholds and categories, then prune with subtree raising if given its loss."""
        placing, data = Placing(relocate, bucket=raising is not None), self._data
        tested = resolve_tests(
            growing,
            data.columns,
            self._code_values,
            placing,
            workers.for_columns(len(data.labels.codes)),
        )
        data.forget_reads()
        if raising is None or not tested:
            return growing
        return compact(prune_and_raise(growing, tested, data.labels, raising, workers))

    def start_folds(self, held_rows: list[Ints], tuner: Tuner) -> list[Task[Tried]]:
        """Start to grow a tree without each fold's rows, and to score it on them.

        The tasks do not need the presorted columns, so the last tree may grow beside them.
        """
        data, all_held, workers = self._data, np.concatenate(held_rows), self._workers
        router, weights = RowRouter(data, all_held), folds.evidence_weights(data.labels)[all_held]

        def score(part: slice, grow: Callable[[], GrowingTree]) -> Tried:
            growing = self._finish_tests(compact(grow()), False, None, workers)
            ends = router.ends(to_paths(growing), part, workers)
            return tuner.score(
                growing, HeldRows(ends, router.codes[part], weights[part], weights[part] ** 2)
            )

        tasks, edges = [], itertools.accumulate(map(len, held_rows), initial=0)
        for part in itertools.starmap(slice, itertools.pairwise(edges)):
            rows = self._rows_without(all_held[part])
            growth = Task(self._prepared(rows, data.labels.take(rows), workers), workers)
            if workers.count == 1 or self._presorted.entries.size > _MOST_ENTRIES_COPIED_AHEAD:
                growth.run()
            tasks.append(workers.start(functools.partial(score, part, growth.result)))
        return tasks

    def try_folds(self, held_rows: list[Ints], tuner: Tuner) -> list[Tried]:
        return list(map(self._workers.help_with, self.start_folds(held_rows, tuner)))

    def _rows_without(self, held: Ints) -> Ints:
        is_used = np.ones(self._presorted.shape.n_rows, np.bool_)
        is_used[held] = False
        return is_used.nonzero()[0]

    def _prepared(
        self, rows: Ints, labels: Labels, workers: Workers, seed: int = 0
    ) -> Callable[[], GrowingTree]:
        """Copy some rows of the presorted columns, and return a function that grows their tree."""
        samples = select_rows(self._presorted, rows, labels, workers)
        grower = self._grower.with_seed(seed)
        return lambda: graft(*grower.grow(samples, labels, workers))

    def grow_without(self, held: Ints, workers: Workers) -> GrowingTree:
        """Grow a compact, unpruned tree on all rows but some."""
        rows = self._rows_without(held)
        return self.grow_on(rows, self._data.labels.take(rows), workers)

    def grow_on(self, rows: Ints, labels: Labels, workers: Workers, seed: int = 0) -> GrowingTree:
        """Grow a compact, unpruned tree on some rows, which are sorted, with these labels."""
        growing = self._prepared(rows, labels, workers, seed)()
        return self._finish_tests(compact(growing), False, None, workers)

    def _grow_last(self) -> GrowingTree:
        labels = self._data.labels
        samples = samples_of(self._presorted.entries, np.arange(len(labels.codes)), labels)
        grown = self._grower.grow(samples, labels, self._workers)
        # Growth has used these up, and pruning takes their memory.
        del samples, self._presorted, self._grower
        return graft(*grown)

    def grow(self, settings: Settings) -> GrowingTree:
        """Grow the tree of all rows, with the pruning that needs no held-out rows."""
        growing, costs = self._grow_last(), cost_records(settings.costs, self._data.labels.classes)
        raising = prune_by_counts(growing, settings, costs)
        return self._finish_tests(compact(growing), settings.relocate, raising, self._workers)

    def grow_at(
        self, tuner: Tuner, choose: Callable[[], Choice]
    ) -> tuple[GrowingTree, Outcome, Choice]:
        """Grow the tree of all rows, and only then ask how to prune it.

        Also return each alpha's outcome, and the answer.
        """
        growing = compact(self._grow_last())
        last_alpha, training = tuner.sweep(growing)
        alpha = tuner.alphas[(choice := choose()).alpha]
        # Raising needs the subtrees that fall just short of alpha, but not those far below it.
        raises = not self._params.fractional and choice.alpha < len(tuner.alphas) - 1
        first_kept = np.searchsorted(tuner.alphas, alpha / 2) if raises else choice.alpha
        pruning.make_leaves(growing, last_alpha < first_kept)
        raising = tuner.loss_in_rows(alpha) if raises else None
        return self._finish_tests(compact(growing), False, raising, self._workers), training, choice


def prune_by_counts(growing: GrowingTree, settings: Settings, costs: Records) -> Loss | None:
    """Do the pruning that needs only class counts. Return the loss for subtree raising, if due."""
    if settings.collapse:
        pruning.collapse(growing, costs)
    if settings.confidence is None:
        return None
    estimate = pruning.pessimistic(settings.confidence, costs)
    if settings.raise_subtrees:
        return estimate
    pruning.prune_pessimistically(growing, estimate)
    return None


def _cut_down(growing: GrowingTree, settings: Settings, loss: Loss) -> GrowingTree:
    """Prune a compact tree to the limit of leaves, if it has more."""
    n_leaves = np.count_nonzero(growing.nodes["n_children"] == 0)
    if not settings.max_leaves or n_leaves <= settings.max_leaves:
        return growing
    pruning.limit_leaves(growing, settings.max_leaves, loss)
    return compact(growing)


def _within_limit(growing: GrowingTree, settings: Settings, loss: Loss) -> Tree:
    growing = _cut_down(growing, settings, loss)
    if settings.all_categories:
        growing.nodes["null_child"][~growing.nodes["nulls_seen"]] = NO_CHILD
    return replace(to_tree(growing), costs=loss.costs)


def untuned_tree(growing: GrowingTree, settings: Settings, costs: Records) -> Tree:
    """Finish a compact tree that no held-out rows have judged."""
    tree = _within_limit(growing, settings, Loss(costs))
    # Where tuning was wanted but rows were too few, the prior is one row.
    return tree if settings.tuning_seed is None else with_probabilities(tree, 0.0, 1.0)


def improved(
    growing: GrowingTree,
    n_rows: int,
    search: Callable[[Objective], GrowingTree | None],
    settings: Settings,
    tuner: Tuner,
    choice: Choice,
    unit: float,
) -> GrowingTree:
    """Return a tuned, compact tree or, if a limit cuts it short, the best tree of that size."""
    if not is_cut_short(growing, n_rows, settings):
        return growing
    loss = tuner.loss._replace(alpha=float(tuner.alphas[choice.alpha]))
    return best_small_tree(search, _cut_down(growing, settings, tuner.loss), settings, loss, unit)


def tuned_tree(growing: GrowingTree, settings: Settings, tuner: Tuner, choice: Choice) -> Tree:
    """Finish a compact tree with the shrinkage that held-out rows chose."""
    tree, trials = _within_limit(growing, settings, tuner.loss), tuner.trials
    return with_probabilities(
        tree, trials.shrinkages[choice.shrinkage], trials.smoothings[choice.shrinkage]
    )


def _learn_tuned(
    data: TrainingSet, settings: Settings, seed: int, costs: Records, workers: Workers
) -> tuple[Tree, Records]:
    labels, params = data.labels, params_for_tuning(settings.params, data)
    tuner = Tuner.of(labels.class_weights, params.row_weight, costs, settings.for_probabilities)
    held_rows = workers.start(
        functools.partial(folds.tuning_folds, labels.codes, seed, settings.for_probabilities)
    )
    learner = TreeLearner(data, params, workers)
    tasks = learner.start_folds(held_rows.result(), tuner)

    def held_out() -> HeldOutcome:
        return functools.reduce(operator.add, (workers.help_with(task)[1] for task in tasks))

    growing, training, choice = learner.grow_at(
        tuner, lambda: tuner.choose(held_out(), is_stump=params.max_depth == 1)
    )
    search = functools.partial(searched_tree, data, seed=seed, workers=workers)
    growing = improved(
        growing, len(labels.codes), search, settings, tuner, choice, params.row_weight
    )
    return tuned_tree(growing, settings, tuner, choice), tuner.curve(training, held_out(), choice)


def _tuning_seed(data: TrainingSet, settings: Settings) -> int | None:
    """Return the seed of the folds, or None if tuning is off or no rows can be held out."""
    return settings.tuning_seed if len(data.labels.codes) >= folds.LEAST_ROWS else None


def as_evidence(
    data: TrainingSet, settings: Settings, workers: Workers
) -> tuple[TrainingSet, TrainingSet]:
    """Return the table as the tree will read it, and a version whose rows are independent.

    For tuning, that version has copied rows merged, or a table of counts expanded.
    """
    if settings.all_categories:
        data = as_categories(data, workers)
    is_tuned = _tuning_seed(data, settings) is not None
    if settings.pool_rare_values:
        data = pool_rare_values(data, None if is_tuned else data.labels.weights)
    if not is_tuned:
        return data, data
    if is_table_of_counts(data):
        return data, expand_counts(data)
    merged, originals = merge_copies(data, workers)
    if merged is not data and len(originals) >= folds.LEAST_ROWS:
        # Copies make an identifier look like a category.
        is_original = np.bincount(originals, minlength=len(data.labels.codes))
        data = pool_rare_values(data, is_original)
        merged = replace(data.take(originals), labels=merged.labels)
    return data, merged


def learn_tree(data: TrainingSet, settings: Settings, workers: Workers) -> TreeModel:
    costs = cost_records(settings.costs, data.labels.classes)
    data, evidence = as_evidence(data, settings, workers)
    if (seed := _tuning_seed(evidence, settings)) is not None:
        tree, curve = _learn_tuned(evidence, settings, seed, costs, workers)
    else:
        growing = TreeLearner(data, settings.params, workers).grow(settings)
        tree, curve = untuned_tree(growing, settings, costs), None
    if data.labels.weights is not None:
        tree = with_row_counts(tree, count_ends(tree, data, workers))
    return TreeModel(data.schema, tree, curve, settings.for_probabilities)
