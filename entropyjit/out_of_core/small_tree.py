"""Search for a small tree on a sample of a table in parts, and count all rows at its leaves."""

from dataclasses import replace
from functools import partial

from entropyjit.kernels.refine.state import Objective
from entropyjit.learn.growing_tree import GrowingTree
from entropyjit.learn.settings import Settings
from entropyjit.learn.small_trees import searched_tree
from entropyjit.out_of_core import blocks
from entropyjit.out_of_core.blocks import Block
from entropyjit.out_of_core.budget import Budget
from entropyjit.out_of_core.parts import Packed, Parts
from entropyjit.out_of_core.sampling import Sampler
from entropyjit.out_of_core.scan import SchemaScan
from entropyjit.out_of_core.subtrees import class_weights_of
from entropyjit.out_of_core.top_tree import Partition, assembled, part_bytes, split_partition
from entropyjit.workers import Workers


def _search(
    scan: SchemaScan, objective: Objective, seed: int, pieces: list[list[Packed]], workers: Workers
) -> GrowingTree | None:
    if not (sample := blocks.all_unpacked(pieces)):
        return None
    # The objective is in the weights of the whole table, and so a sampled row's noise counts more.
    weights = sample[blocks.WEIGHT].to_numpy()
    data = blocks.training_set(scan, sample)
    labels = replace(data.labels, weights=weights * (scan.class_weights.sum() / weights.sum()))
    objective = objective._replace(bit_penalty=objective.bit_penalty * scan.n_rows / len(sample))
    return searched_tree(replace(data, labels=labels), objective, seed, workers)


def searched_on_sample(
    rows: Parts[Block | None],
    scan: SchemaScan,
    settings: Settings,
    budget: Budget,
    objective: Objective,
) -> GrowingTree | None:
    """Return the tree, or None if it has no test or some leaf is too light on all rows."""
    sampler = Sampler(scan, replace(settings, tuning_seed=None), scan.class_rows, budget.rows, 0, 0)
    (sample,) = rows.shuffle(sampler.sample, part_bytes(budget)).values()
    found = sample.whole(partial(_search, scan, objective, settings.tuning_seed or 0))()
    if found is None or len(found.nodes) == 1:
        return None
    found, leaves = split_partition(Partition(0, 0, rows, scan.class_rows), found, scan, budget)
    counted = assembled(found, {}, {leaf.node: class_weights_of(leaf) for leaf in leaves})
    return counted if counted.nodes["weight"].min() >= objective.min_leaf else None
