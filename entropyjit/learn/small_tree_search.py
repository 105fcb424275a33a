"""Search for the best tree of a limited size, by rebuilding one subtree after another.

A *trial* changes a subtree at random and lets `descend` improve it, on a sample of the subtree's
rows. One that beats the subtree there is improved on all its rows, and replaces it if it is still
better. Trials come in batches of a fixed size, and end after a fixed amount of work, so the result
is the same on any machine.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from entropyjit.kernels.arrays import Ints
from entropyjit.kernels.nodes import LEAF
from entropyjit.kernels.refine import state
from entropyjit.kernels.refine.descent import ANY_FEATURE, descend
from entropyjit.kernels.refine.state import N_BINS, BinnedTable, Objective, RefineSpace, SmallTree
from entropyjit.workers import Workers

Path = tuple[int, ...]  # the sides that lead from the root to a node

_TRIALS_PER_BATCH = 8
_TRIAL_ROWS = 6000
_TRIAL_ROUNDS, _FINAL_ROUNDS = 4, 3
# A count of errors is flat under most changes, so new subtrees are first shaped by entropy.
_SHAPING_FACTORS = (0.05, 0.3, 3.0)
# A subtree is grown anew under some column's best test or a random one, gives way to one of its
# branches, swaps its first test with one below, or gets a new test and leaf above it.
_BEST_OF_A_COLUMN, _RANDOM_TEST, _RAISE, _ROTATE, _INSERT = range(5)
_MOVE_SHARES = (0.3, 0.25, 0.15, 0.15, 0.15)
# What was fitted to a sample is improved on all rows if it has at most this share more loss there.
_SLACK = 0.003
_N_REVIEWS = 5
_IDLE_TRIALS_PER_LEAF = 50
_WORK_PER_TRIAL = 300_000


@dataclass(frozen=True)
class Branch:
    """A subtree, with the rows that reach it and its loss on them."""

    feature: int = LEAF
    sides: Ints | None = None
    charge: float = 0.0
    children: tuple["Branch", ...] = ()
    rows: Ints | None = None
    loss: float = 0.0
    n_leaves: int = 1

    def with_children(self, *children: "Branch") -> "Branch":
        loss, n_leaves = (sum(getattr(c, name) for c in children) for name in ("loss", "n_leaves"))
        return replace(self, children=children, loss=loss + self.charge, n_leaves=n_leaves)

    def walk(self, path: Path = ()) -> Iterator[tuple[Path, "Branch"]]:
        yield path, self
        for side, child in enumerate(self.children):
            yield from child.walk((*path, side))

    def grafted(self, path: Path, new: "Branch") -> "Branch":
        if not path:
            return new
        children = list(self.children)
        children[path[0]] = children[path[0]].grafted(path[1:], new)
        return self.with_children(*children)


def as_arrays(branch: Branch, rows: Ints, n_classes: int, n_spare: int = 0) -> SmallTree:
    """Lay a subtree out for the kernels, breadth first."""
    listed, records = [branch], []
    for own in listed:
        records.append(
            (own.feature, len(listed), len(listed) + 1, 0, 0, len(rows), 0, 0, own.charge, 0)
        )
        listed += own.children
    size = len(listed) + n_spare
    tree = SmallTree(
        np.empty(size, state.SMALL_NODE),
        np.empty((size, N_BINS), np.uint8),
        class_weights=np.empty((size, n_classes)),
        row_losses=np.empty((size, n_classes)),
        rows=rows.astype(np.uint32),
        listed=np.empty(size, np.int64),
        sizes=np.array([len(listed), 0, 0]),
    )
    tree.nodes[: len(listed)] = records
    for index, own in enumerate(listed):
        if own.sides is not None:
            tree.sides[index] = own.sides
    return tree


def _as_branch(tree: SmallTree, index: int = 0) -> Branch:
    feature, left, right, _, start, stop, _, loss, charge, _ = tree.nodes[index].item()
    if feature == LEAF:
        return Branch(rows=tree.rows[start:stop], loss=loss)
    test = Branch(feature, tree.sides[index].copy(), charge, rows=tree.rows[start:stop])
    return test.with_children(_as_branch(tree, left), _as_branch(tree, right))


class _Trial(NamedTuple):
    path: Path
    old: Branch
    objective: Objective  # with the depth and leaves that are left to the subtree
    seed: int


class Search:
    def __init__(self, table: BinnedTable, objective: Objective, n_classes: int) -> None:
        self._table, self._objective, self._n_classes = table, objective, n_classes

    def _new_space(self, n_rows: int) -> RefineSpace:
        return RefineSpace(
            np.zeros((N_BINS, self._n_classes)),
            totals=np.zeros(N_BINS),
            sums=np.zeros(N_BINS),
            halves=np.zeros((2, self._n_classes)),
            half_losses=np.zeros((2, self._n_classes)),
            sides=np.zeros((2, N_BINS), np.uint8),
            spill=np.empty(n_rows, np.uint32),
            amounts=np.empty(n_rows),
            row_labels=np.empty(n_rows, np.int32),
        )

    def run(
        self,
        start: Branch,
        rows: Ints,
        steps: list[tuple[Objective, int]],
        first: int = ANY_FEATURE,
    ) -> tuple[SmallTree, float]:
        """Descend from a tree under each objective in turn, for a number of rounds."""
        most_leaves, space = steps[0][0].max_leaves, self._new_space(len(rows))
        n_spare = 3 * most_leaves + sum(rounds for _, rounds in steps) * (4 + most_leaves)
        tree = as_arrays(start, rows, self._n_classes, n_spare)
        for objective, n_rounds in steps:
            loss, first = descend(self._table, objective, tree, n_rounds, first, space), ANY_FEATURE
        return tree, loss

    def improved(self, start: Branch, rows: Ints, n_rounds: int = _FINAL_ROUNDS) -> Branch:
        return _as_branch(self.run(start, rows, [(self._objective, n_rounds)])[0])

    def _changed(self, old: Branch, rows: Ints, random: np.random.Generator) -> tuple[Branch, bool]:
        """Change a subtree at its top. Also return whether the rest is to be grown anew."""
        move = random.choice(5, p=_MOVE_SHARES) if old.children else 0
        side, feature = int(random.integers(2)), int(random.integers(len(self._table.bins)))
        if move == _BEST_OF_A_COLUMN:
            return Branch(), True
        near, far = old.children[side], old.children[1 - side]
        if move == _RAISE:
            return near, False
        if move == _ROTATE and near.children:
            pairs = ((child, far) if side == 0 else (far, child) for child in near.children)
            return near.with_children(*(old.with_children(*pair) for pair in pairs)), False
        own, bins = self._table.bins[feature, random.choice(rows)], np.arange(N_BINS)
        sides = bins == own if self._table.is_categorical[feature] else bins > own
        # The highest charge has the test chosen anew, and at its own penalty, in the next round.
        test = Branch(feature, sides ^ bool(side), self._objective.bit_penalty * N_BINS)
        is_new = move == _RANDOM_TEST
        return test.with_children(Branch(), Branch() if is_new else old), is_new

    def _try(self, trial: _Trial) -> tuple[Branch | None, int]:
        """Return a better subtree if the trial finds one, and the work that it took."""
        random, (_, old, objective, _) = np.random.default_rng(trial.seed), trial
        assert old.rows is not None
        rows, rival, scaled = old.rows, old.loss, objective
        if (rate := _TRIAL_ROWS / len(rows)) < 1 / 2:
            rows = np.sort(random.choice(rows, _TRIAL_ROWS, replace=False, shuffle=False))
            of_sample = objective.loss._replace(alpha=objective.loss.alpha * rate)
            scaled = objective._replace(
                loss=of_sample,
                min_leaf=objective.min_leaf * rate,
                bit_penalty=objective.bit_penalty * rate,
            )
            _, rival = self.run(old, rows, [(scaled, 0)])
        (start, is_new), factor = self._changed(old, rows, random), random.choice(_SHAPING_FACTORS)
        shaping = scaled.loss._replace(entropy_factor=factor * scaled.loss.cost_factor)
        steps = [(scaled._replace(loss=shaping), 1), (scaled, _TRIAL_ROUNDS)]
        first = int(random.integers(len(self._table.bins))) if is_new else ANY_FEATURE
        tree, loss = self.run(start, rows, steps[not is_new :], first)
        work = tree.sizes[state.WORK]
        if loss >= rival:
            return None, work
        if rows is not old.rows:
            found = _as_branch(tree)
            tree, loss = self.run(found, old.rows, [(objective, 0)])
            work += tree.sizes[state.WORK]
            if loss < old.loss * (1 + _SLACK):
                tree, loss = self.run(found, old.rows, [(objective, _FINAL_ROUNDS)])
                work += tree.sizes[state.WORK]
        return _as_branch(tree) if loss < old.loss * (1 - 1e-9) else None, work

    def _trials(self, best: Branch, random: np.random.Generator) -> list[_Trial]:
        whole, spare = self._objective, self._objective.max_leaves - best.n_leaves
        nodes = [
            (path, own)
            for path, own in best.walk()
            if len(path) + 1 < whole.max_depth and own.n_leaves + spare > 2
        ] or [((), best)]
        trials = []
        for index in random.integers(len(nodes), size=_TRIALS_PER_BATCH):
            path, old = nodes[index]
            depth = whole.max_depth - len(path)
            most_leaves = min(old.n_leaves + spare, 2 ** min(depth, 30))
            objective = whole._replace(max_depth=depth, max_leaves=most_leaves)
            trials.append(_Trial(path, old, objective, int(random.integers(2**62))))
        return trials

    def best_tree(self, rows: Ints, budget: float, seed: int, workers: Workers) -> Branch:
        random, whole = np.random.default_rng(seed), self._objective
        shaping = whole._replace(loss=whole.loss._replace(entropy_factor=whole.loss.cost_factor))
        best = _as_branch(self.run(Branch(), rows, [(shaping, 1), (whole, _FINAL_ROUNDS)])[0])
        work, next_review, n_idle = 0, budget / _N_REVIEWS, 0
        while work < budget and n_idle < _IDLE_TRIALS_PER_LEAF * max(best.n_leaves, 4):
            trials = self._trials(best, random)
            results = workers.map(self._try, trials)
            work += sum(own + _WORK_PER_TRIAL for _, own in results)
            found = [(new, t) for (new, _), t in zip(results, trials, strict=True) if new]
            n_idle, changed = 0 if found else n_idle + len(trials), list[Path]()
            for new, (path, old, *_) in sorted(
                found, key=lambda own: own[0].loss - own[1].old.loss
            ):
                is_apart = all(path[: len(o)] != o[: len(path)] for o in changed)
                if is_apart and best.n_leaves + new.n_leaves - old.n_leaves <= whole.max_leaves:
                    best, changed = best.grafted(path, new), [*changed, path]
            if (
                work >= next_review
            ):  # Tests above the changes may now move, and leaves between them.
                best = min(best, self.improved(best, rows), key=lambda own: own.loss)
                next_review = work + budget / _N_REVIEWS
        return min(best, self.improved(best, rows), key=lambda own: own.loss)
