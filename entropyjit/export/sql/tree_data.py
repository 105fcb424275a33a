"""List the nodes and moves of trees, for a query that holds them as data.

Each tested column becomes a number, and each test gives an *answer*: a category's position, or 0
or 1 for the sides of a threshold. A null can match several moves, and so divide its row into parts.
"""

import bisect
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from entropyjit.data.feature import Kind
from entropyjit.export.sql.dialects import Dialect
from entropyjit.export.sql.predicates import NO_POSITION, Predicates, sql_limit
from entropyjit.io.arrow_types import time_scale
from entropyjit.model.conditions import conditions_of
from entropyjit.model.ensemble import EnsembleModel
from entropyjit.model.tree import TreeModel

NULL_ANSWER = NO_POSITION - 1


class Move(NamedTuple):
    answer: int
    share: float
    child: int


class TreeData:
    """Numbers the nodes of one or more trees one after another. `trees` has each one's start."""

    def __init__(self, model: TreeModel | EnsembleModel, dialect: Dialect) -> None:
        self._predicates = Predicates(dialect)
        self.is_boosted = isinstance(model, EnsembleModel) and model.is_boosted
        self.root_share = 1.0 if self.is_boosted else 1 / len(model.members)
        models = (TreeModel(model.schema, tree) for tree in model.members)
        self.trees = list(zip(models, model.member_starts, strict=True))
        self.features = {index: model.features[index] for index in model.tested_features}
        # For times and wide integers, values and thresholds become ranks among these cuts.
        self._cuts = {
            index: sorted(
                {
                    own.exact_threshold(node)
                    for own, _ in self.trees
                    for node in np.flatnonzero(own.tree.feature == index).tolist()
                }
                - {math.inf}
            )
            for index, feature in self.features.items()
            if feature.kind is Kind.NUMBER and (feature.wide or time_scale(feature.type))
        }

    def value(self, index: int) -> str:
        """Return SQL for a tested column's number."""
        feature = self.features[index]
        if feature.categories is not None:
            return self._predicates.position(feature)
        if feature.kind is Kind.BINNED or index in self._cuts:
            cuts = self._cuts.get(index, feature.cuts)
            return self._predicates.bin(feature, cuts, list(map(str, range(len(cuts) + 1))))
        return self._predicates.plain_number(feature)

    def threshold(self, model: TreeModel, node: int) -> int | float | None:
        """Return the number above which the answer is 1, or None if the test is not numeric."""
        index = int(model.tree.feature[node])
        if index < 0 or self.features[index].kind is not Kind.NUMBER:
            return None
        cut = model.exact_threshold(node)
        rank = bisect.bisect_left(self._cuts[index], cut) if index in self._cuts else cut
        return sql_limit(self.features[index], rank)


def moves_of(model: TreeModel, node: int) -> Iterator[Move]:
    for branch, condition in enumerate(conditions_of(model, node)):
        child, codes = int(model.tree.first_child[node]) + branch, condition.passing_codes()
        yield from (Move(answer, 1, child) for answer in ([branch] if codes is None else codes))
        if condition.null_share:
            yield Move(NULL_ANSWER, condition.null_share, child)
