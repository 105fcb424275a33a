"""Fit a tree on a table in parts: a top tree from samples, then exact subtrees from all rows."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from entropyjit.data.training_set import TrainingSet
from entropyjit.data.typed_columns import Reading
from entropyjit.errors import TooLargeError
from entropyjit.kernels.arrays import Floats, Ints, Records
from entropyjit.kernels.refine.state import Objective
from entropyjit.learn import pruning
from entropyjit.learn.growing_tree import GrowingTree, compact
from entropyjit.learn.row_routing import count_ends, with_row_counts
from entropyjit.learn.settings import Settings
from entropyjit.learn.tree_learner import (
    improved,
    learn_tree,
    prune_by_counts,
    tuned_tree,
    untuned_tree,
)
from entropyjit.learn.tuning import Tuner
from entropyjit.model.costs import cost_records
from entropyjit.model.tree import Tree, TreeModel
from entropyjit.out_of_core import blocks
from entropyjit.out_of_core.blocks import Block
from entropyjit.out_of_core.budget import Budget, show_bytes
from entropyjit.out_of_core.inputs import Input
from entropyjit.out_of_core.outcomes import SubtreeOutcome, none_held_out, whole_outcomes
from entropyjit.out_of_core.pooling import pool_identifiers, pool_scanned_values
from entropyjit.out_of_core.scan import SchemaScan, scan_schema
from entropyjit.out_of_core.small_tree import searched_on_sample
from entropyjit.out_of_core.subtrees import Subtree, class_weights_of, leaf_outcome
from entropyjit.out_of_core.top_tree import CopiesError, TopTree, assembled, grow_top_tree
from entropyjit.workers import Workers

Result = TypeVar("Result")


class _BelowTopTree:
    """Grows the subtrees at the top tree's leaves, and prunes the whole."""

    def __init__(
        self, top_tree: TopTree, scan: SchemaScan, settings: Settings, costs: Records
    ) -> None:
        self._top_tree, self._scan, self._settings, self._costs = top_tree, scan, settings, costs
        self._leaf_weights = {
            partition.node: class_weights_of(partition) for partition in top_tree.final
        }

    def _in_each_partition(self, work: Callable[..., Result], *arguments: Any) -> dict[int, Result]:
        """Call a method of each partition's `Subtree`. On a cluster they run side by side."""
        started = {
            partition.node: partition.blocks.whole(
                partial(work, Subtree(self._scan, partition.settings(self._settings)), *arguments)
            )
            for partition in self._top_tree.fitting
        }
        return {node: result() for node, result in started.items()}

    def _grown(
        self, work: Callable[..., Any], *arguments: Any
    ) -> tuple[GrowingTree, dict[int, SubtreeOutcome]]:
        subtrees = {}
        outcomes = {
            node: SubtreeOutcome(none_held_out(w)) for node, w in self._leaf_weights.items()
        }
        for node, grown in self._in_each_partition(work, *arguments).items():
            subtrees[node], outcomes[node] = grown
        weights = {node: outcome.sums[0] for node, outcome in outcomes.items()}
        return assembled(self._top_tree.tree, subtrees, weights), outcomes

    def untuned(self) -> Tree:
        growing, _ = self._grown(Subtree.grow)
        prune_by_counts(growing, self._settings, self._costs)
        return untuned_tree(compact(growing), self._settings, self._costs)

    def tuned(
        self, seed: int, search: Callable[[Objective], GrowingTree | None]
    ) -> tuple[Tree, Records]:
        scan, settings, nodes = self._scan, self._settings, self._top_tree.tree.nodes.copy()
        tuner = Tuner.of(
            scan.class_weights, scan.usual_weight, self._costs, settings.for_probabilities
        )
        scored = self._in_each_partition(Subtree.score_held_out, tuner, seed)
        for partition in self._top_tree.final:
            scored[partition.node] = leaf_outcome(
                self._leaf_weights[partition.node], partition.class_rows
            )
        _, held_out = whole_outcomes(nodes, scored, tuner)
        choice = tuner.choose(held_out, is_stump=settings.params.max_depth == 1)
        growing, outcomes = self._grown(Subtree.grow_at, tuner, choice)
        losses, alphas = pruning.leaf_losses(growing, tuner.loss), tuner.alphas[[choice.alpha]]
        pruning.make_leaves(growing, pruning.last_alphas(growing, losses, alphas) < 0)
        curve = tuner.curve(whole_outcomes(nodes, outcomes, tuner)[0], held_out, choice)
        growing = improved(
            compact(growing), scan.n_rows, search, settings, tuner, choice, scan.usual_weight
        )
        return tuned_tree(growing, settings, tuner, choice), curve


def _block_ends(tree: Tree, scan: SchemaScan, block: Block | None) -> list[tuple[Ints, Floats]]:
    return count_ends(tree, blocks.training_set(scan, block), Workers(1)) if block else []


def _learn_whole(
    learn: Callable[[TrainingSet, Any, Workers], Result],
    source: Input,
    scan: SchemaScan,
    reading: Reading,
    settings: Settings,
) -> Result:
    """Learn from all rows at once, on whichever machine is to hold them."""
    scan = pool_scanned_values(source, scan, pools_rare_values=False)

    def work(parts: list[Block | None], workers: Workers) -> Result:
        data = blocks.training_set(scan, blocks.joined(parts), reading.few_values)
        return learn(data, settings, workers)

    return blocks.blocks_of(source, scan).whole(work)()


def _refuse_if_too_large(why: str | None, n_rows: int, budget: Budget) -> None:
    if why and n_rows > budget.rows:
        raise TooLargeError(
            f"{why} needs all {n_rows:,} rows in memory: "
            f"about {show_bytes(budget.bytes_for(n_rows))}. Raise memory_limit (--memory-limit), "
            "or use EntropyTreeClassifier (--algorithm tree), which trains in any memory."
        )


def _scan(source: Input, reading: Reading, why_whole: str | None) -> SchemaScan:
    """Scan the table. If there is a reason why it must be held whole, refuse one that cannot be."""
    _refuse_if_too_large(why_whole, source.n_rows or 0, source.budget)
    scan = scan_schema(source, reading)
    _refuse_if_too_large(why_whole, scan.n_rows, source.budget)
    return scan


def learn_if_it_fits(
    learn: Callable[[TrainingSet, Any, Workers], Result],
    what: str,
    source: Input,
    reading: Reading,
    settings: Settings,
) -> Result:
    """Run a learner that needs all rows in memory. `what` names its model for the refusal."""
    return _learn_whole(learn, source, _scan(source, reading, what), reading, settings)


def learn_tree_in_parts(source: Input, reading: Reading, settings: Settings) -> TreeModel:
    scan = _scan(
        source, reading, settings.exact and f"{settings.exact} promises an exact tree, which"
    )
    costs = cost_records(settings.costs, scan.schema.classes)
    if settings.exact and scan.overflowing:
        name = scan.schema.features[min(scan.overflowing)].name
        raise TooLargeError(
            f"{settings.exact} needs all the values of column {name!r} in memory. Raise "
            "memory_limit (--memory-limit), or leave the column out with ignore (--ignore)."
        )
    if scan.n_rows <= source.budget.rows:
        return _learn_whole(learn_tree, source, scan, reading, settings)
    scan = pool_scanned_values(source, scan, settings.pool_rare_values)
    rows = blocks.blocks_of(source, scan)
    try:
        top_tree = grow_top_tree(rows, scan, settings, source.budget, knows_of_copies=False)
    except CopiesError as copies:  # Start again, holding duplicate rows out together.
        scan = pool_identifiers(scan, *copies.args)
        rows = blocks.blocks_of(source, scan).map(
            partial(blocks.with_hashes, scan, ignored=copies.args[0])
        )
        top_tree = grow_top_tree(rows, scan, settings, source.budget, knows_of_copies=True)
    below = _BelowTopTree(top_tree, scan, settings, costs)
    seed = settings.tuning_seed
    search = partial(searched_on_sample, rows, scan, settings, source.budget)
    tree, curve = (below.untuned(), None) if seed is None else below.tuned(seed, search)
    if scan.is_weighted:
        ends = rows.results(partial(_block_ends, tree, scan))
        tree = with_row_counts(tree, itertools.chain.from_iterable(ends))
    return TreeModel(scan.schema, tree, curve, settings.for_probabilities)
