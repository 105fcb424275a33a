"""The fitted model of a discretizer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from entropyjit.data.feature import Feature
from entropyjit.data.schema import Schema
from entropyjit.data.spelling import interval_labels, show_threshold, show_value
from entropyjit.errors import InputError, abridged, listed
from entropyjit.kernels.arrays import Floats, Ints, groups_of
from entropyjit.model.base import Model
from entropyjit.model.costs import event_among
from entropyjit.model.information import information_gain

ENCODINGS = ("ordinal", "interval", "woe")
OTHER_VALUES = "any other value"
# A group's label in transformed data names this many values.
MOST_NAMED_VALUES = 12
_PSEUDOCOUNT = 0.5


def checked_encoding(encode: str) -> str:
    if encode not in ENCODINGS:
        raise InputError(f"encode must be one of {listed(ENCODINGS)}, not {encode!r}.")
    return encode


def require_two_classes(classes: pa.Array) -> None:
    if len(classes) != 2:
        raise InputError(
            f"Weight of evidence needs two classes, but the target has {len(classes):,} "
            f"class(es): {listed(classes.to_pylist())}. Make it an event and its absence."
        )


@dataclass(frozen=True, eq=False)
class ColumnBins:
    """A column's bins, in order.

    Numbers have a bin between each two cuts, and one for each special code. Categories have a bin
    for each group, and one for any other value. The nulls come last in both.
    """

    class_weights: Floats  # a row per bin
    specials: tuple[float, ...] = ()
    groups: Ints | None = None  # the bin of each category

    @property
    def null_bin(self) -> int:
        return len(self.class_weights) - 1


@dataclass(frozen=True, eq=False)
class BinsModel(Model):
    """A fitted discretizer. Numeric features hold their cuts, and unbinned ones pass through."""

    described = "a discretizer"

    bins: dict[str, ColumnBins]  # by feature
    event: int | None = None  # the class of interest, if the fit chose or was given one
    is_scorecard: bool = False

    @classmethod
    def of(
        cls,
        schema: Schema,
        found: Sequence[tuple[Feature, ColumnBins]],
        event: int | None,
        is_scorecard: bool = False,
    ) -> Self:
        """Make a model in which the binned features replace those of their names in the schema."""
        binned = {feature.name: feature for feature, _ in found}
        features = tuple(binned.get(feature.name, feature) for feature in schema.features)
        bins = {feature.name: own for feature, own in found}
        return cls(replace(schema, features=features), bins, event, is_scorecard)

    @property
    def binned(self) -> list[Feature]:
        return [feature for feature in self.features if feature.name in self.bins]

    @property
    def class_weights(self) -> Floats:
        first = next(iter(self.bins.values()), None)
        return first.class_weights.sum(axis=0) if first else np.ones(len(self.classes))

    def event_position(self, event: Any = None) -> int:
        if event is None and self.event is not None:
            return self.event
        return event_among(self.classes, self.class_weights, event)

    def shown_event(self, event: Any) -> int | None:
        """Find the class whose rate the exports show, if any is named or there are only two."""
        is_named = event is not None or self.event is not None
        return self.event_position(event) if is_named or len(self.classes) == 2 else None

    def labels(self, feature: Feature, most_values: int | None = None) -> list[str]:
        """Return a distinct label for each bin but that of the nulls."""
        own = self.bins[feature.name]
        if own.groups is None or feature.categories is None:
            specials = (show_threshold(feature, code, tidy=False) for code in own.specials)
            return [*interval_labels(feature), *(f"special {code}" for code in specials)]
        labels = []
        for codes in groups_of(own.groups).values():
            values = [show_value(value) for value in feature.categories.take(codes[:most_values])]
            labels.append(f"{{{', '.join(abridged(values, len(codes)))}}}")
        return [*labels, OTHER_VALUES]

    def evidence(self, feature: Feature) -> tuple[Floats, Floats]:
        """Return each bin's weight of evidence against the event, and its information value.

        Without an event, it is the evidence for the first class.
        """
        require_two_classes(self.classes)
        own = self.bins[feature.name]
        weights, totals = own.class_weights, own.class_weights.sum(axis=0)
        # Half a row keeps the logarithm finite in a pure bin. In a scorecard the commoner class
        # gets more, in proportion, so that a few rows without a rare event do not pass for risky.
        added = _PSEUDOCOUNT * (totals / totals.min() if self.is_scorecard else 1)
        shares = (weights + added * (weights == 0).any(axis=1, keepdims=True)) / totals
        others, events = shares.T[:: -1 if self.event == 0 else 1]
        is_known = weights.sum(axis=1) > 0
        is_known[-2] &= own.groups is None  # A new value is neutral, like those too rare to list.
        evidence = np.where(is_known, np.log(others / events), 0.0)
        return evidence, (others - events) * evidence + 0.0

    def information(self, feature: Feature) -> float:
        """Return how much a column tells: its information value, or with more classes its gain."""
        if len(self.classes) == 2:
            return float(self.evidence(feature)[1].sum())
        weights = self.bins[feature.name].class_weights
        return max(information_gain(weights) / weights.sum(), 0.0)
