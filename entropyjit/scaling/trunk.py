"""The top of the tree: tests are added until the rows at each of its leaves fit in memory."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from entropyjit.kernels.arrays import Ints
from entropyjit.kernels.state import MEMBER
from entropyjit.learn.draft import Draft, graft, new_leaves, weighed
from entropyjit.learn.tree import Settings
from entropyjit.scaling import blocks
from entropyjit.scaling.blocks import Block
from entropyjit.scaling.budget import Budget
from entropyjit.scaling.parts import Parts
from entropyjit.scaling.routing import Arrivals, Router
from entropyjit.scaling.sampling import Sampler
from entropyjit.scaling.survey import Survey
from entropyjit.scaling.value_totals import ValueTotals

_STALLED_SHARE = 0.8
_STORED_BYTES_PER_CELL = 8


@dataclass(frozen=True)
class Pile:
    """The rows at one of the trunk's leaves."""

    node: int
    depth: int
    blocks: Parts[Block | None]
    class_rows: Ints
    stalls: int = 0

    @property
    def n_rows(self) -> int:
        return int(self.class_rows.sum())

    def settings(self, whole: Settings) -> Settings:
        return replace(
            whole, rules=whole.rules._replace(max_depth=whole.rules.max_depth - self.depth)
        )


@dataclass(frozen=True)
class Trunk:
    draft: Draft  # whose weights are still those of samples
    growing: list[Pile]  # which fit in memory
    final: list[Pile]  # which do not, and stay leaves


def _depths(draft: Draft) -> list[int]:
    depths = [0]
    for parent in draft.parents.tolist():
        depths.append(depths[parent] + 1)
    return depths


def _part_bytes(budget: Budget) -> int:
    return budget.batch_rows * (budget.n_columns + 2) * _STORED_BYTES_PER_CELL


def _sampled_top(
    pile: Pile, survey: Survey, settings: Settings, budget: Budget
) -> tuple[Draft | None, bool]:
    """Take a pass for a sample, and grow tests on it. Also says if the sample has copied rows."""
    if np.count_nonzero(pile.class_rows) < 2 or pile.depth == settings.rules.max_depth:
        return None, False
    sampler = Sampler(
        survey, pile.settings(settings), pile.class_rows, budget.rows, pile.depth, pile.stalls
    )
    totals = ValueTotals(survey, sampler.totalled_features)
    samples = pile.blocks.deal(sampler.sample, _part_bytes(budget), lambda _, own: totals.add(own))
    return samples[0].whole(partial(sampler.grow, totals))()


def _split(pile: Pile, top: Draft, survey: Survey, budget: Budget) -> tuple[Draft, list[Pile]]:
    """Take a pass to deal the pile's rows to the leaves of its tests."""
    router, depths = Router(top, survey), _depths(top)
    arrivals: dict[int, Arrivals] = defaultdict(Arrivals)
    dealt = pile.blocks.deal(
        router.deal, _part_bytes(budget), lambda leaf, found: arrivals[leaf].add(found)
    )
    piles = []
    for leaf, parts in dealt.items():
        class_rows = np.asarray(arrivals[leaf].class_rows)
        stalls = pile.stalls + 1 if class_rows.sum() > _STALLED_SHARE * pile.n_rows else 0
        piles.append(
            Pile(leaf, pile.depth + depths[leaf], parts.map(blocks.unpacked), class_rows, stalls)
        )
    return router.settled(arrivals), piles


def grow_trunk(
    rows: Parts[Block | None], survey: Survey, settings: Settings, budget: Budget
) -> Trunk:
    draft = weighed(new_leaves(1), survey.class_weights[np.newaxis], np.empty(0, MEMBER))
    waiting, growing, final = [Pile(0, 0, rows, survey.class_rows)], [], []
    while waiting:
        pile = waiting.pop()
        if pile.n_rows <= budget.rows:
            growing.append(pile)
            continue
        top, has_copies = _sampled_top(pile, survey, settings, budget)
        if has_copies and pile.node == 0:
            # The sample has seen copies of held-out rows, so it is drawn again without any.
            pile = replace(pile, blocks=rows.map(partial(blocks.with_hashes, survey)))
            top, _ = _sampled_top(pile, survey, settings, budget)
        if top is None:
            final.append(pile)
            continue
        top, piles = _split(pile, top, survey, budget)
        waiting += [replace(own, node=own.node + len(draft.nodes) - 1) for own in piles]
        draft = graft(draft, [(top, np.array([pile.node]))])
    return Trunk(draft, growing, final)
