"""Settle the schema of a fit once, so that all its trees and folds share it.

A table in memory reports its findings directly. A table in parts merges those of its parts first.
Either way, `settle_schema` then gives the same errors, warnings and scale of weights.
"""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from entropyjit.data.column_types import check_for_unread_dates
from entropyjit.data.feature import Feature
from entropyjit.data.labels import Scaling, check_labels, weight_scaling
from entropyjit.data.leaks import without_leaks
from entropyjit.data.letter_case import case_twins
from entropyjit.data.null_words import with_null_words
from entropyjit.errors import listed
from entropyjit.kernels.arrays import Floats


@dataclass(frozen=True)
class Schema:
    """The columns and classes that a model knows. Positions in these are the codes of its trees."""

    features: tuple[Feature, ...]
    classes: pa.Array
    target: str | None  # its name, if it was a column
    named: bool  # whether the features' names came with the data

    @property
    def null_markers(self) -> tuple[str, ...] | None:
        """The fields that meant "missing" in every column, if the table was text."""
        first, *others = {feature.plain_notation.null_markers for feature in self.features}
        if first is None or None in others:
            return None
        return tuple(sorted(set(first).intersection(*(own or () for own in others))))


@dataclass(frozen=True)
class Findings:
    """The schema and totals found by reading a table, before any check or scaling of weights."""

    schema: Schema
    class_rows: Floats  # counts only rows of positive weight
    class_weights: Floats  # as given, before scaling
    n_rows: int
    n_unlabelled: int
    from_csv: bool
    y_name: Any  # the name of y, if it is a series
    declared: frozenset[str]  # the features that `categorical` names
    leaks: frozenset[str]  # the features that turned out to be the target or a row number
    with_nulls: frozenset[str]  # the features of categories that some row has no value for


def _warn_of_doubtful_columns(found: Findings) -> None:
    for feature in found.schema.features:
        if feature.name not in found.declared:
            check_for_unread_dates(feature)
    for feature in found.schema.features if found.from_csv else ():
        if feature.categories is not None and (twins := case_twins(feature.categories)):
            warnings.warn(
                f"Column {feature.name!r} holds {listed(twins)}, which are all but the same, "
                "and count as different values. Spell them alike if they are one.",
                stacklevel=2,
            )


def settle_schema(
    found: Findings, class_weight: Any, keeps_empty_classes: bool
) -> tuple[Schema, Scaling, NDArray[np.bool_]]:
    """Check the findings. Return the schema, the weight scaling and a mask of the kept classes."""
    schema = found.schema
    check_labels(schema.classes, schema.target, found.from_csv, found.n_unlabelled, found.n_rows)
    n_weighted = int(found.class_rows.sum())
    scaling = weight_scaling(schema.classes, found.class_weights, n_weighted, class_weight)
    kept = without_leaks(schema.features, found.leaks, found.y_name)
    features = tuple(with_null_words(own, own.name in found.with_nulls) for own in kept)
    schema = replace(schema, features=features)
    _warn_of_doubtful_columns(found)
    is_kept = (found.class_rows > 0) | keeps_empty_classes
    if not is_kept.all():
        schema = replace(schema, classes=schema.classes.filter(is_kept))
    return schema, replace(scaling, factors=scaling.factors[is_kept]), is_kept
