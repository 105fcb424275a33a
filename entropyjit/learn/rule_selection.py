"""Choose and order a subset of candidate rules, at a penalty for each condition."""

import threading
from typing import NamedTuple

import numpy as np

from entropyjit.kernels.arrays import Floats, Ints, groups_of
from entropyjit.kernels.prune.loss import Loss
from entropyjit.kernels.rules import selection
from entropyjit.kernels.rules.selection import RuleList, SelectionSpace
from entropyjit.learn.rule_candidates import Candidates, new_row_buffer
from entropyjit.workers import Workers

_MOST_PASSES, _MOST_SWAPS = 4, 40
_LEAST_PROGRESS = 1e-3
# Between full reviews, a candidate is skipped if it last gained under this share of its penalty.
_LEAST_HOPE = 0.4
# A review follows each time that the list has grown by this factor. It leaves out the candidates
# that cover so many times the penalty: they take the most time, and were judged at higher ones.
_GROWTH_PER_REVIEW, _MOST_REVIEWED_PENALTIES = 3, 1000
_CANDIDATES_PER_TASK = 128


def weights_by_class(
    owners: Ints, labels: Ints, weights: Floats | None, shape: tuple[int, ...]
) -> Floats:
    """Sum the rows' weights by rule and class."""
    return (
        np.bincount(owners * shape[1] + labels, weights, shape[0] * shape[1])
        .reshape(shape)
        .astype(np.float64)
    )


class Listing(NamedTuple):
    """An ordered list of candidates, and how it divides the rows. The default rule comes last."""

    listed: Ints
    owners: Ints  # by row: the places of its first and its second rule
    class_weights: Floats  # by place
    row_losses: Floats  # by place and class
    margins: Floats  # by row
    values: Floats  # by place
    loss: float
    size: float

    def total(self, penalty: float) -> float:
        return self.loss + penalty * self.size


class Selector:
    """Keeps a list of rules, and improves it as the penalty of a condition is lowered."""

    def __init__(
        self, candidates: Candidates, loss: Loss, most_rules: int, workers: Workers
    ) -> None:
        self.candidates, self._loss, self._workers = candidates, loss, workers
        self._rules, self._most_rules = candidates.rules, min(most_rules, len(candidates.sizes))
        self._covered = candidates.class_weights.sum(axis=1)
        self._own_losses = self._row_losses(candidates.class_weights)
        self._gains = np.full(len(candidates.sizes), np.inf)
        self._local, self._next_review = threading.local(), 0.0
        self.best = self._listing(np.empty(0, np.int64))

    def _row_losses(self, class_weights: Floats) -> Floats:
        row_losses = np.empty_like(class_weights)
        selection.fill_all_row_losses(class_weights, self._loss, row_losses)
        return row_losses

    def _space(self) -> SelectionSpace:
        """Return this thread's working memory."""
        if not hasattr(self._local, "space"):
            sums = np.zeros(2 * selection.N_LANES * (len(self._gains) + 1))
            self._local.space = SelectionSpace(new_row_buffer(self._rules), sums)
        return self._local.space

    def _listing(self, listed: Ints) -> Listing:
        labels, weights = self._rules.labels, self._rules.weights
        owners = np.empty((2, len(labels)), np.int64)
        selection.find_owners(self._rules, listed, self._space(), owners)
        class_weights = weights_by_class(
            owners[0], labels, weights, (len(listed) + 1, self._own_losses.shape[1])
        )
        row_losses = self._row_losses(class_weights)
        first, second = row_losses.ravel().take(owners * row_losses.shape[1] + labels)
        margins = weights * (second - first)
        values, size = (
            np.bincount(owners[0], margins, len(listed) + 1).astype(np.float64),
            self.candidates.sizes[listed],
        )
        loss = float((class_weights * row_losses).sum())
        return Listing(listed, owners, class_weights, row_losses, margins, values, loss, size.sum())

    def _pruned(self, current: Listing, penalty: float) -> Listing:
        """Drop rules that are not worth their penalty, but never two that rely on each other."""
        while True:
            surplus = current.values[:-1] - penalty * self.candidates.sizes[current.listed]
            if not (is_weak := np.append(surplus <= 0, False)).any():
                return current
            shared = current.owners[:, is_weak[current.owners].all(axis=0)]
            pairs = np.divmod(np.unique(shared[0] << 32 | shared[1]), 1 << 32)
            ends, others = np.concatenate(pairs), np.concatenate(pairs[::-1])
            partners, is_kept = groups_of(ends), np.ones(len(surplus), np.bool_)
            for place in surplus.argsort(kind="stable")[: is_weak.sum()].tolist():
                is_kept[place] = place in partners and not is_kept[others[partners[place]]].all()
            current = self._listing(current.listed[is_kept])

    def _extended(self, current: Listing, penalty: float, is_hopeful: Ints) -> Listing:
        """Add those of the hopeful candidates that are worth their penalty, the best first."""
        n_candidates, n_listed = len(self._gains), len(current.listed) + 1
        listed = np.full(self._most_rules + 1, n_candidates)
        listed[: n_listed - 1] = current.listed
        state = RuleList(
            listed,
            np.array([n_listed]),
            listed[current.owners[0]].astype(np.uint32),
            current.margins.copy(),
            np.vstack([self._own_losses, current.row_losses[-1:]]),
            np.zeros(n_candidates + 1),
            np.append(penalty * self.candidates.sizes, 0.0),
        )
        state.row_losses[listed[:n_listed]] = current.row_losses
        state.values[listed[:n_listed]] = current.values
        tried = np.setdiff1d(np.flatnonzero(is_hopeful), current.listed)

        def judge(start: int) -> None:
            self._workers.checkpoint()
            own = tried[start : start + _CANDIDATES_PER_TASK]
            selection.fill_gains(self._rules, state, own, self._space(), self._gains)

        self._workers.map(judge, range(0, len(tried), _CANDIDATES_PER_TASK))
        surplus = self._gains[tried] - state.penalties[tried]
        ranked = tried[(-surplus).argsort(kind="stable")[: np.count_nonzero(surplus > 0)]]
        selection.add_rules(self._rules, state, ranked, self._space(), self._gains)
        return (
            self._listing(listed[: state.length[0] - 1]) if state.length[0] > n_listed else current
        )

    def improve(self, penalty: float, is_last: bool = False) -> None:
        reviews_all = is_last or self.best.size >= self._next_review
        if reviews_all:
            self._next_review = max(1.0, _GROWTH_PER_REVIEW * self.best.size)
        least_gains, current = _LEAST_HOPE * penalty * self.candidates.sizes, self.best
        is_narrow = self._covered < _MOST_REVIEWED_PENALTIES * penalty
        for index in range(_MOST_PASSES):
            is_hopeful = (self._gains > least_gains) | (is_narrow & (reviews_all and index == 0))
            previous, current = (
                current,
                self._pruned(self._extended(current, penalty, is_hopeful), penalty),
            )
            self.best = min(self.best, current, key=lambda own: own.total(penalty))
            if current.total(penalty) > previous.total(penalty) * (1 - _LEAST_PROGRESS):
                return

    def swap(self, penalty: float) -> None:
        """Try to replace the rules of a list that is as long as it may be, the weakest first."""
        n_failed = 0
        for _ in range(_MOST_SWAPS if len(self.best.listed) == self._most_rules else 0):
            if n_failed >= len(self.best.listed):
                return
            place = self.best.values[:-1].argsort(kind="stable")[n_failed]
            is_large = self._covered * self._own_losses.max() > self.best.values[place]
            rest = self._listing(np.delete(self.best.listed, place))
            new = self._pruned(self._extended(rest, penalty, is_large), penalty)
            is_better = new.total(penalty) < self.best.total(penalty) * (1 - 1e-9)
            self.best, n_failed = (new, 0) if is_better else (self.best, n_failed + 1)
