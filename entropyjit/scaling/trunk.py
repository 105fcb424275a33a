"""The top of the tree: tests are added until the rows at each of its leaves fit in memory."""

from collections import defaultdict
from dataclasses import dataclass, replace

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


def _split(
    pile: Pile, survey: Survey, settings: Settings, budget: Budget
) -> tuple[Draft, list[Pile]] | None:
    """Two passes over the pile: for a sample, and to deal its rows. None if it has no test."""
    if np.count_nonzero(pile.class_rows) < 2 or pile.depth == settings.rules.max_depth:
        return None
    part_bytes = budget.batch_rows * (budget.n_columns + 2) * _STORED_BYTES_PER_CELL
    sampler = Sampler(
        survey, pile.settings(settings), pile.class_rows, budget.rows, pile.depth, pile.stalls
    )
    samples = pile.blocks.deal(sampler.sample, part_bytes)
    if not samples or len((draft := samples[0].whole(sampler.grow)()).nodes) == 1:
        return None
    router, depths = Router(draft, survey), _depths(draft)
    arrivals: dict[int, Arrivals] = defaultdict(Arrivals)
    dealt = pile.blocks.deal(router.deal, part_bytes, lambda leaf, found: arrivals[leaf].add(found))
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
        elif split := _split(pile, survey, settings, budget):
            waiting += [replace(own, node=own.node + len(draft.nodes) - 1) for own in split[1]]
            draft = graft(draft, [(split[0], np.array([pile.node]))])
        else:
            final.append(pile)
    return Trunk(draft, growing, final)
