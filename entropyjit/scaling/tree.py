"""A tree of a table in parts: a trunk from samples, and below it exact subtrees of all rows."""

from functools import partial

import numpy as np

from entropyjit.data.training import Reading
from entropyjit.errors import TooLargeError
from entropyjit.learn import pruning, tuning
from entropyjit.learn.draft import Draft, compact, graft, weighed
from entropyjit.learn.tree import (
    Settings,
    finished_tree,
    learn_tree,
)
from entropyjit.model.tree import TreeModel
from entropyjit.scaling import blocks
from entropyjit.scaling.blocks import Block
from entropyjit.scaling.budget import Budget, show_bytes
from entropyjit.scaling.inputs import Input
from entropyjit.scaling.pricing import Priced, none_held_out, whole_outcomes
from entropyjit.scaling.subtrees import Subtree, as_leaf
from entropyjit.scaling.survey import Survey, survey
from entropyjit.scaling.trunk import Trunk, grow_trunk
from entropyjit.workers import Workers


def _assembled(trunk: Draft, subtrees: dict[int, Draft], priced: dict[int, Priced]) -> Draft:
    """The trunk gets the weights of all rows."""
    nodes, class_weights = trunk.nodes, np.zeros((len(trunk.nodes), trunk.n_classes))
    for node in range(len(nodes) - 1, -1, -1):
        children = class_weights[nodes[node]["first_child"] :][: nodes[node]["n_children"]]
        class_weights[node] = priced[node].class_weights if node in priced else children.sum(axis=0)
    branches = [(draft, np.array([node])) for node, draft in subtrees.items()]
    return compact(graft(weighed(nodes, class_weights, trunk.members), branches))


def _grow_below(trunk: Trunk, found: Survey, settings: Settings) -> TreeModel:
    seed, prices = settings.tuning_seed, tuning.price_ladder(found.class_weights.sum())
    jobs = [(pile, Subtree(found, pile.settings(settings), prices)) for pile in trunk.growing]
    leaves = {pile.node: as_leaf(pile, seed) for pile in trunk.final}
    step = curve = None
    if seed is not None:
        attempts = {pile.node: pile.blocks.whole(partial(job.attempt, seed)) for pile, job in jobs}
        tried = leaves | {node: result() for node, result in attempts.items()}
        _, held_out = whole_outcomes(trunk.draft.nodes, tried, prices, found.usual_label)
        step = tuning.choose_step([held_out])

    growing = {pile.node: pile.blocks.whole(partial(job.grow, step)) for pile, job in jobs}
    priced = {node: Priced(none_held_out(leaf.class_weights)) for node, leaf in leaves.items()}
    subtrees = {}
    for node, result in growing.items():
        subtrees[node], priced[node] = result()
    if step is not None:
        training, _ = whole_outcomes(trunk.draft.nodes, priced, prices, found.usual_label)
        curve = tuning.curve_of(prices, training, [held_out], step)

    draft = _assembled(trunk.draft, subtrees, priced)
    if step is not None:
        pruning.make_leaves(draft, tuning.last_steps(draft, prices[step : step + 1]) < 0)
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
