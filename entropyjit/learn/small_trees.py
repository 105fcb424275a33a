"""Replace a greedy tree that a limit of size has cut short by a searched one, if that is better."""

import math
from collections.abc import Callable

import numpy as np

from entropyjit.data.training_set import TrainingSet
from entropyjit.kernels.arrays import Ints
from entropyjit.kernels.nodes import LEAF, NO_VALUE
from entropyjit.kernels.prune.loss import Loss
from entropyjit.kernels.refine.alternation import fill_leanings
from entropyjit.kernels.refine.state import NULL_BIN, BinnedTable, Objective, SmallTree
from entropyjit.learn.growing_tree import GrowingTree, new_leaves, new_members, weighed
from entropyjit.learn.pruning import leaf_losses
from entropyjit.learn.settings import Settings
from entropyjit.learn.small_tree_bins import binned_table
from entropyjit.learn.small_tree_search import Branch, Search
from entropyjit.learn.thresholds import Placing, resolve_tests
from entropyjit.model.tree import depth_of
from entropyjit.workers import Workers

MOST_LEAVES, _MOST_DEPTH, _MOST_CLASSES = 256, 6, 256
_MOST_SEARCHED_ROWS = 200_000
# Work is counted in rows times columns. It grows with the table and the tree, up to a limit.
_WORK_PER_ELEMENT_AND_LEVEL, _LEAST_WORK, _MOST_WORK = 3000, 5e7, 1e9
# Among tests that make the same errors, this prefers the one whose leaves are purer.
_TIE_BREAKING_ENTROPY = 0.01
# These are per bit that names a test: in bits of entropy, and in errors.
_BIT_PENALTY, _BIT_PENALTY_IN_ERRORS = 0.5, 0.15
# A limit says how small the tree is to be, so a leaf need only gain more than noise would: at most
# this many errors, or this many times the root of the rows. As many again are needed in bits.
_NOISE_ERRORS, _NOISE_PER_ROOT = 5.0, 0.03
# On this many rows, the search may find tests where greedy growth stopped a level short.
_MANY_ROWS = 5000
# The search gains some loss by fitting noise. For each leaf it must gain this many errors, or this
# many standard deviations of the leaf's loss. On the UCI tables, less did not help held-out rows.
_SURE_GAIN, _LEAST_DEVIATIONS = 2.0, 0.5


def is_cut_short(grown: GrowingTree, n_rows: int, settings: Settings) -> bool:
    """Return whether a small limit of leaves or depth binds a tree that tuning has pruned."""
    params, most_leaves = settings.params, settings.max_leaves or math.inf
    # A stump is the best test already, and other kinds of test are not searched.
    if params.fractional or not params.grouped or params.max_depth < 2 or most_leaves < 3:
        return False
    depth = depth_of(np.append(-1, grown.parents)) + (n_rows >= _MANY_ROWS)
    has_too_many = (len(grown.nodes) + 1) // 2 > most_leaves and most_leaves <= MOST_LEAVES
    return grown.n_classes <= _MOST_CLASSES and (
        has_too_many or params.max_depth <= min(depth, _MOST_DEPTH)
    )


def _exact_cut(values: Ints, leanings: Ints) -> float:
    """Return the last value to send left among the rows near a cut, or NaN to send none."""
    order = values.argsort(kind="stable")
    values, sums = values[order], leanings[order].cumsum()
    sums[:-1][values[1:] == values[:-1]] = np.inf
    return float(values[sums.argmin()]) if sums.min() < 0 else math.nan


class _Unbinner:
    """Turns tests on bins into tests on the values of all rows, as growth would record them."""

    def __init__(
        self, data: TrainingSet, table: BinnedTable, tree: SmallTree, refines: bool
    ) -> None:
        self._data, self._table, self._tree, self._refines = data, table, tree, refines

    def _cut(self, index: int, rows: Ints) -> tuple[Ints, bool]:
        """Mark the rows that go to the upper side, and say if that is the searched node's left."""
        feature, sides = self._tree.nodes[index]["feature"], self._tree.sides[index]
        bins, is_reversed = self._table.bins[feature][rows], bool(sides[0])
        is_upper = sides[bins] != is_reversed
        lower, upper = bins[~is_upper & (bins != NULL_BIN)], bins[is_upper & (bins != NULL_BIN)]
        if self._refines and len(lower) and len(upper):
            near = np.flatnonzero((bins == lower.max()) | (bins == upper.min()))
            own, leanings = rows[near].astype(np.uint32), np.empty(len(near))
            fill_leanings(self._table, self._tree, index, own, leanings)
            values = self._data.columns[feature].take(own).floats()
            is_upper[near] = ~(values <= _exact_cut(values, -leanings if is_reversed else leanings))
        return is_upper, is_reversed

    def growing_tree(self, least_leaf: float) -> GrowingTree | None:
        """Return the tree, or None if some leaf is too light on all rows."""
        table, n_classes = self._table, len(self._data.labels.classes)
        listed = [(0, np.arange(len(table.labels)))]
        nodes, members, class_weights = (
            new_leaves(len(self._tree.nodes)),
            [new_members(0, np.empty(0))],
            [],
        )
        for place, (index, rows) in enumerate(listed):
            class_weights.append(np.bincount(table.labels[rows], table.weights[rows], n_classes))
            if class_weights[-1].sum() < least_leaf - 1e-6:
                return None
            feature, *children = self._tree.nodes[index].item()[:3]
            if feature == LEAF:
                continue
            node, column = nodes[place], self._data.columns[feature]
            is_null = table.bins[feature][rows] == NULL_BIN
            if column.feature.multiway:
                is_right, is_reversed = (
                    self._tree.sides[index][table.bins[feature][rows]] == 1,
                    False,
                )
            else:
                is_right, is_reversed = self._cut(index, rows)
            if not (~is_right & ~is_null).any():  # Values go first where only nulls are set apart.
                is_right, is_reversed = ~is_right, not is_reversed
            for side, own in enumerate((rows[~is_right & ~is_null], rows[is_right & ~is_null])):
                if column.feature.multiway:
                    examples = np.full(column.n_codes or 0, -1)
                    examples[column.values[own]] = own
                    members.append(new_members(len(listed) + side, examples[examples >= 0]))
                elif len(own):
                    values = column.take(own).floats()
                    node["above" if side else "below"] = own[
                        values.argmin() if side else values.argmax()
                    ]
                else:
                    node["above"] = NO_VALUE
            is_heavier = table.weights[rows[is_right]].sum() > class_weights[-1].sum() / 2
            node["feature"], node["first_child"], node["n_children"] = feature, len(listed), 2
            node["nulls_seen"] = is_null.any()
            node["null_child"] = is_right[is_null][0] if is_null.any() else is_heavier
            listed += zip(
                children[:: -1 if is_reversed else 1],
                (rows[~is_right], rows[is_right]),
                strict=True,
            )
        return weighed(nodes[: len(listed)], np.array(class_weights), np.concatenate(members))


def _total_loss(growing: GrowingTree, loss: Loss) -> float:
    return float(leaf_losses(growing, loss)[growing.nodes["n_children"] == 0].sum())


def searched_tree(
    data: TrainingSet, objective: Objective, seed: int, workers: Workers
) -> GrowingTree | None:
    """Search for the tree of least loss. Return None in the rare case that it breaks a limit."""
    data = data.in_memory(workers)
    table, n_rows = binned_table(data, workers), len(data.labels.codes)
    rows, rate = np.arange(n_rows), min(1, _MOST_SEARCHED_ROWS / n_rows)
    sample = (
        rows if rate == 1 else np.flatnonzero(np.random.default_rng(seed).random(n_rows) < rate)
    )
    sampled = table._replace(
        bins=table.bins.take(sample, 1),
        labels=table.labels[sample],
        weights=table.weights[sample] / rate,
    )
    search = Search(sampled, objective, len(data.labels.classes))
    work = _WORK_PER_ELEMENT_AND_LEVEL * sampled.bins.size * math.log2(objective.max_leaves)
    best: Branch = search.best_tree(
        rows[: len(sample)], min(max(work, _LEAST_WORK), _MOST_WORK), seed, workers
    )
    tree, _ = search.run(best, rows[: len(sample)], [(objective, 0)])
    trees = (_Unbinner(data, table, tree, refines) for refines in (True, False))
    if growing := next(filter(None, (own.growing_tree(objective.min_leaf) for own in trees)), None):
        resolve_tests(growing, data.columns, {}, Placing(), workers)
    return growing


def best_small_tree(
    search: Callable[[Objective], GrowingTree | None],
    greedy: GrowingTree,
    settings: Settings,
    loss: Loss,
    unit: float,
) -> GrowingTree:
    """Return a searched tree, or else the `greedy` one, which is already within the limits.

    `loss` has the alpha that tuning chose, and `unit` is the weight of a usual row.
    """
    params, total = settings.params, greedy.nodes["weight"][0]
    noise = max(_NOISE_ERRORS * unit, _NOISE_PER_ROOT * math.sqrt(total * unit))
    loss = loss._replace(alpha=min(loss.alpha, noise * (1 + loss.entropy_factor)))
    penalty = _BIT_PENALTY if loss.entropy_factor else _BIT_PENALTY_IN_ERRORS
    objective = Objective(
        loss._replace(entropy_factor=max(loss.entropy_factor, _TIE_BREAKING_ENTROPY)),
        bit_penalty=penalty * unit,
        min_leaf=params.min_leaf,
        max_depth=params.max_depth,
        max_leaves=min(settings.max_leaves or MOST_LEAVES, 2 ** min(params.max_depth, 30)),
    )
    found = search(objective)
    if found is None:
        return greedy
    rival, n_leaves = _total_loss(greedy, loss), (len(found.nodes) + 1) / 2
    sure = _SURE_GAIN * unit * (1 + loss.entropy_factor)
    margin = n_leaves * min(sure, _LEAST_DEVIATIONS * math.sqrt(rival / n_leaves * unit))
    return found if _total_loss(found, loss) < rival - margin else greedy
