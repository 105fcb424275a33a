"""A tree of a table in parts: a trunk from samples, and below it exact subtrees of all rows."""

from functools import partial

import numpy as np

from entropyjit.data.training import Reading, TrainingSet
from entropyjit.errors import TooLargeError
from entropyjit.kernels.arrays import Floats
from entropyjit.learn import pruning, tuning
from entropyjit.learn.draft import Draft, compact, graft, weighed
from entropyjit.learn.tree import (
    Settings,
    finished_tree,
    grow_at_price,
    grow_draft,
    learn_tree,
    try_fold,
)
from entropyjit.model.tree import TreeModel
from entropyjit.scaling import blocks
from entropyjit.scaling.blocks import Block
from entropyjit.scaling.budget import Budget, show_bytes
from entropyjit.scaling.inputs import Input
from entropyjit.scaling.pricing import Priced, whole_outcomes
from entropyjit.scaling.sampling import is_held_out
from entropyjit.scaling.sums import exact_totals
from entropyjit.scaling.survey import Survey, survey
from entropyjit.scaling.trunk import Pile, Trunk, grow_trunk
from entropyjit.workers import Workers


def _sums(n_classes: int, seed: int | None, block: Block | None) -> Floats:
    """Those of a `Priced`, as fractions. Without a seed, no row is held out."""
    if block is None:
        return np.zeros((3, n_classes), object)
    codes, weights = blocks.codes_of(block), blocks.weights_of(block)
    held = np.zeros(len(block), np.bool_) if seed is None else is_held_out(block, seed)
    terms = ((~held, 1), (held, 1), (held, 2))
    return np.array(
        [
            exact_totals(
                codes[rows], None if weights is None else weights[rows] ** power, n_classes
            )
            for rows, power in terms
        ]
    )


def _leaf_sums(pile: Pile, seed: int | None) -> Floats:
    return np.asarray(sum(pile.blocks.results(partial(_sums, len(pile.class_rows), seed))), float)


class _Subtrees:
    """The work on one pile, wherever that is. It knows the table only by its survey."""

    def __init__(self, found: Survey, settings: Settings) -> None:
        self._survey, self._settings = found, settings
        self.prices = tuning.price_ladder(found.class_weights.sum())
        self.usual_label = int(found.class_weights.argmax())

    def _data(self, block: Block) -> TrainingSet:
        return blocks.training_set(
            self._survey, block, share=len(block) / self._survey.class_rows.sum()
        )

    def attempt(self, parts: list[Block | None], workers: Workers) -> Priced:
        block, seed = blocks.joined(parts), self._settings.tuning_seed or 0
        sums, held = (
            _sums(len(self._survey.classes), seed, block).astype(float),
            is_held_out(block, seed),
        )
        if held.all():
            return Priced(sums)
        fold = tuning.Fold(np.flatnonzero(held), self.prices, self.usual_label)
        return Priced(sums, *try_fold(self._data(block), self._settings, fold, workers))

    def grow(
        self, step: int | None, parts: list[Block | None], workers: Workers
    ) -> tuple[Draft, Priced]:
        data = self._data(blocks.joined(parts))
        sums = np.pad(data.labels.class_weights[np.newaxis], ((0, 2), (0, 0)))
        if step is None:
            return grow_draft(data, self._settings, workers), Priced(sums)
        draft, training = grow_at_price(data, self._settings, self.prices, step, workers)
        return draft, Priced(sums, training)


def _assembled(trunk: Draft, subtrees: dict[int, Draft], priced: dict[int, Priced]) -> Draft:
    """The trunk gets the weights of all rows."""
    nodes, class_weights = trunk.nodes, np.zeros((len(trunk.nodes), trunk.n_classes))
    for node in range(len(nodes) - 1, -1, -1):
        children = class_weights[nodes[node]["first_child"] :][: nodes[node]["n_children"]]
        class_weights[node] = (
            priced[node].sums[:2].sum(axis=0) if node in priced else children.sum(axis=0)
        )
    branches = [(draft, np.array([node])) for node, draft in subtrees.items()]
    return compact(graft(weighed(nodes, class_weights, trunk.members), branches))


def _grow_below(trunk: Trunk, found: Survey, settings: Settings) -> TreeModel:
    whole, seed, step, curve = _Subtrees(found, settings), settings.tuning_seed, None, None
    jobs = {
        pile.node: (pile.blocks, _Subtrees(found, pile.settings(settings)))
        for pile in trunk.growing
    }
    priced = {pile.node: Priced(_leaf_sums(pile, seed)) for pile in trunk.final}
    if seed is not None:
        attempts = {node: parts.whole(job.attempt) for node, (parts, job) in jobs.items()}
        tried = priced | {node: result() for node, result in attempts.items()}
        _, held_out = whole_outcomes(trunk.draft.nodes, tried, whole.prices, whole.usual_label)
        step = tuning.choose_step([held_out])
        priced = {
            node: Priced(np.pad(own.sums[:2].sum(axis=0, keepdims=True), ((0, 2), (0, 0))))
            for node, own in priced.items()
        }
    growing, subtrees = (
        {node: parts.whole(partial(job.grow, step)) for node, (parts, job) in jobs.items()},
        {},
    )
    for node, result in growing.items():
        subtrees[node], priced[node] = result()
    if step is not None:
        training, _ = whole_outcomes(trunk.draft.nodes, priced, whole.prices, whole.usual_label)
        curve = tuning.curve_of(whole.prices, training, [held_out], step)

    draft = _assembled(trunk.draft, subtrees, priced)
    if step is not None:
        pruning.make_leaves(draft, tuning.last_steps(draft, whole.prices[step : step + 1]) < 0)
    else:
        pruning.simplify(draft, settings.collapse, settings.pessimism)
    tree = finished_tree(compact(draft), settings)
    return TreeModel(found.features, found.classes, found.target, found.named, tree, curve)


def _learn_whole(
    found: Survey, settings: Settings, few_values: int, parts: list[Block | None], workers: Workers
) -> TreeModel:
    return learn_tree(
        blocks.training_set(found, blocks.joined(parts), few_values), settings, workers
    )


def _refuse_if_inexact(settings: Settings, n_rows: int, budget: Budget) -> None:
    if settings.exact and n_rows > budget.rows:
        raise TooLargeError(
            f"{settings.exact} promises an exact tree, which needs all {n_rows:,} rows in memory: "
            f"about {show_bytes(budget.bytes_for(n_rows))}. Raise memory_limit (--memory-limit), "
            "or use EntropyTreeClassifier (--algorithm tree), which trains in any memory."
        )


def learn_tree_in_parts(source: Input, reading: Reading, settings: Settings) -> TreeModel:
    _refuse_if_inexact(settings, source.n_rows or 0, source.budget)
    found = survey(source, reading)
    rows, n_rows = blocks.blocks_of(source, found), int(found.class_rows.sum())
    _refuse_if_inexact(settings, n_rows, source.budget)
    if n_rows <= source.budget.rows:
        return rows.whole(partial(_learn_whole, found, settings, reading.few_values))()
    return _grow_below(grow_trunk(rows, found, settings, source.budget), found, settings)
