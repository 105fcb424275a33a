"""What every classifier has, whether its rows end at the nodes of trees or at rules."""

import itertools
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa

from entropyjit.kernels.arrays import Floats, Ints, Records, read_only
from entropyjit.kernels.probabilities import NO_COSTS
from entropyjit.model.base import Model
from entropyjit.model.costs import choose_classes, event_among


@dataclass(frozen=True, eq=False, kw_only=True)
class Outcomes(ABC):
    """A list of tests, and the training rows and the prediction of each place where rows end."""

    feature: Ints  # by test, as are the next two
    threshold: Floats
    exact_threshold: Ints
    class_weights: Floats
    values: Floats | None = None
    costs: Records = field(default_factory=NO_COSTS.copy)
    class_rows: Floats | None = None

    def __post_init__(self) -> None:
        # The arrays are read-only because the cached predictor would not see a later change.
        for name, array in vars(self).items():
            if array is not None:
                object.__setattr__(self, name, read_only(array))

    @abstractmethod
    def of_table(self, by_end: Floats) -> Floats:
        """Return the whole training table's figures, from those of each place where rows end."""

    @cached_property
    def weight(self) -> Floats:
        return read_only(self.class_weights.sum(axis=1))

    @property
    def rows_by_class(self) -> Floats:
        """The training rows of each class, whatever their weights."""
        return self.class_weights if self.class_rows is None else self.class_rows

    @cached_property
    def rows(self) -> Floats:
        """The number of training rows, which is fractional where nulls divide rows."""
        return read_only(self.rows_by_class.sum(axis=1))

    @cached_property
    def probabilities(self) -> Floats:
        if self.values is not None:
            return self.values
        return read_only(self.class_weights / self.weight[:, np.newaxis])

    @cached_property
    def tested_features(self) -> list[int]:
        return np.flatnonzero(np.bincount(self.feature + 1)[1:]).tolist()

    @cached_property
    def label(self) -> Ints:
        """The class of least expected cost, or the most probable. The first wins ties."""
        return read_only(choose_classes(self.probabilities, self.costs))


@dataclass(frozen=True, eq=False)
class ClassifierModel(Model):
    described = "a classifier"

    @property
    def members(self) -> tuple[Outcomes, ...]:
        """Its trees, or its one list of rules. They have the same costs."""
        raise NotImplementedError

    def importances(self) -> Floats:
        """Return each feature's share of the information that the tests gain."""
        raise NotImplementedError

    @property
    def costs(self) -> Records:
        return self.members[0].costs

    @property
    def class_rows(self) -> Floats:
        """The training rows of each class."""
        return self.members[0].of_table(self.members[0].rows_by_class)

    @property
    def class_weights(self) -> Floats:
        return self.members[0].of_table(self.members[0].class_weights)

    @property
    def is_weighted(self) -> bool:
        return not np.array_equal(self.class_rows, self.class_weights)

    @cached_property
    def member_starts(self) -> list[int]:
        """Where each member begins, in an array with an item for each test of all members."""
        return [0, *itertools.accumulate(len(member.feature) for member in self.members[:-1])]

    def by_member(self, of_all_tests: Floats) -> list[Floats]:
        return np.split(of_all_tests, self.member_starts[1:])

    @cached_property
    def tested_features(self) -> list[int]:
        return sorted({index for member in self.members for index in member.tested_features})

    def without_unused_values(self) -> Self:
        """Drop the categories of untested columns, which may be private and are of no use."""
        features, tested = list(self.features), set(self.tested_features)
        for index, feature in enumerate(features):
            if feature.categories and index not in tested:
                none, count = pa.array([], feature.categories.type), len(feature.categories)
                features[index] = replace(feature.with_categories(none), n_dropped=count)
        return replace(self, schema=replace(self.schema, features=tuple(features)))

    def event_position(self, event: Any = None) -> int:
        return event_among(self.classes, self.class_rows, event)

    def shown_event(self, event: Any) -> int | None:
        """Find the class whose rate the exports show. By default there is one only among two."""
        return self.event_position(event) if event is not None or len(self.classes) == 2 else None

    def output_names(self, proba: bool) -> list[str]:
        return ["prediction", *(f"proba_{label}" for label in self.classes.to_pylist() if proba)]
