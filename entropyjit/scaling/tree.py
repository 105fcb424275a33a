"""A tree of a table in parts: a trunk from samples, and below it exact subtrees of all rows."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np

from entropyjit.data.training import Reading
from entropyjit.errors import TooLargeError
from entropyjit.kernels.arrays import Floats, Ints, Records
from entropyjit.kernels.loss import Loss
from entropyjit.learn import pruning
from entropyjit.learn.draft import Draft, compact, graft, weighed
from entropyjit.learn.routing import count_ends, with_row_counts
from entropyjit.learn.tree import Settings, finished_tree, learn_tree, prune_by_counts, tuned_tree
from entropyjit.learn.tuning import Tuner
from entropyjit.model.costs import cost_records
from entropyjit.model.tree import Tree, TreeModel
from entropyjit.scaling import blocks
from entropyjit.scaling.blocks import Block
from entropyjit.scaling.budget import Budget, show_bytes
from entropyjit.scaling.inputs import Input
from entropyjit.scaling.outcomes import SubtreeOutcome, none_held_out, whole_outcomes
from entropyjit.scaling.pooling import pool_surveyed_values
from entropyjit.scaling.subtrees import Subtree, class_weights_of, tried_leaf
from entropyjit.scaling.survey import Survey, survey
from entropyjit.scaling.trunk import Trunk, grow_trunk
from entropyjit.workers import Workers

Result = TypeVar("Result")


def _assembled(
    trunk: Draft, subtrees: dict[int, Draft], outcomes: dict[int, SubtreeOutcome]
) -> Draft:
    """The trunk gets the weights of all rows."""
    nodes, class_weights = trunk.nodes, np.zeros((len(trunk.nodes), trunk.n_classes))
    for node in range(len(nodes) - 1, -1, -1):
        children = class_weights[nodes[node]["first_child"] :][: nodes[node]["n_children"]]
        class_weights[node] = outcomes[node].sums[0] if node in outcomes else children.sum(axis=0)
    branches = [(draft, np.array([node])) for node, draft in subtrees.items()]
    return compact(graft(weighed(nodes, class_weights, trunk.members), branches))


class _BelowTrunk:
    """Grows the subtrees at the trunk's leaves, and prunes the whole."""

    def __init__(self, trunk: Trunk, found: Survey, settings: Settings, costs: Records) -> None:
        self._trunk, self._found, self._settings, self._costs = trunk, found, settings, costs
        self._leaf_weights = {pile.node: class_weights_of(pile) for pile in trunk.final}

    def _in_each_pile(self, work: Callable[..., Result], *arguments: Any) -> dict[int, Result]:
        """Call a method of each pile's `Subtree`. On a cluster, all start before any is awaited."""
        started = {
            pile.node: pile.blocks.whole(
                partial(work, Subtree(self._found, pile.settings(self._settings)), *arguments)
            )
            for pile in self._trunk.growing
        }
        return {node: result() for node, result in started.items()}

    def _grown(
        self, work: Callable[..., Any], *arguments: Any
    ) -> tuple[Draft, dict[int, SubtreeOutcome]]:
        subtrees = {}
        outcomes = {
            node: SubtreeOutcome(none_held_out(w)) for node, w in self._leaf_weights.items()
        }
        for node, grown in self._in_each_pile(work, *arguments).items():
            subtrees[node], outcomes[node] = grown
        return _assembled(self._trunk.draft, subtrees, outcomes), outcomes

    def untuned(self) -> Tree:
        draft, _ = self._grown(Subtree.grow)
        prune_by_counts(draft, self._settings, self._costs)
        return finished_tree(compact(draft), self._settings, Loss(self._costs))

    def tuned(self, seed: int) -> tuple[Tree, Records]:
        found, settings, nodes = self._found, self._settings, self._trunk.draft.nodes.copy()
        tuner = Tuner.of(
            found.class_weights, found.usual_weight, self._costs, settings.for_probabilities
        )
        tried = self._in_each_pile(Subtree.attempt, tuner, seed)
        for pile in self._trunk.final:
            tried[pile.node] = tried_leaf(self._leaf_weights[pile.node], pile.class_rows)
        _, held_out = whole_outcomes(nodes, tried, tuner)
        choice = tuner.choose(held_out, is_stump=settings.rules.max_depth == 1)
        draft, outcomes = self._grown(Subtree.grow_at, tuner, choice)
        losses, alphas = pruning.leaf_losses(draft, tuner.loss), tuner.alphas[[choice.alpha]]
        pruning.make_leaves(draft, pruning.last_alphas(draft, losses, alphas) < 0)
        curve = tuner.curve(whole_outcomes(nodes, outcomes, tuner)[0], held_out, choice)
        return tuned_tree(compact(draft), settings, tuner, choice), curve


def _block_ends(tree: Tree, found: Survey, block: Block | None) -> list[tuple[Ints, Floats]]:
    return count_ends(tree, blocks.training_set(found, block), Workers(1)) if block else []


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
    costs, n_rows = cost_records(settings.costs, found.classes), found.n_rows
    _refuse_if_inexact(settings, n_rows, source.budget)
    if n_rows <= source.budget.rows:
        learn = partial(_learn_whole, found, settings, reading.few_values)
        return blocks.blocks_of(source, found).whole(learn)()
    found = pool_surveyed_values(source, found, settings.pool_rare_values)
    rows = blocks.blocks_of(source, found)
    below = _BelowTrunk(grow_trunk(rows, found, settings, source.budget), found, settings, costs)
    seed = settings.tuning_seed
    tree, curve = (below.untuned(), None) if seed is None else below.tuned(seed)
    if found.is_weighted:
        ends = rows.results(partial(_block_ends, tree, found))
        tree = with_row_counts(tree, itertools.chain.from_iterable(ends))
    return TreeModel(
        found.features,
        found.classes,
        found.target,
        found.named,
        tree,
        curve,
        settings.for_probabilities,
    )
