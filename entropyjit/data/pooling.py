"""Pool the rare values of names, ticket numbers and the like into one category.

A test on such values would only memorize the training rows. Pooled, the column still separates its
frequent values from the rest, and null from non-null. Values unseen in training join the pool.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from entropyjit.data.feature import Feature, Kind
from entropyjit.data.training_set import TrainingSet
from entropyjit.data.typed_columns import TrainingColumn
from entropyjit.data.values import MISSING_CODE
from entropyjit.kernels.arrays import Floats, Ints

# A column is pooled if at least half of its values, and more than this many, occur only once.
# Otherwise its rare values are as informative as the others, and stay separate.
_FEW_VALUES = 10
# In an identifier-like column, a value needs this share of the rows, clipped, to stay separate.
_ENOUGH_SHARE, _ENOUGH_ROWS = 0.01, (3, 10)


def least_frequent_rows(n_rows: float) -> int:
    """Return how many rows a value of an identifier-like column needs to stay out of the pool."""
    return int(np.clip(math.ceil(_ENOUGH_SHARE * n_rows), *_ENOUGH_ROWS))


def rare_values(value_rows: Ints | Floats, n_rows: float) -> NDArray[np.bool_] | None:
    """Mark the values to pool, given their row counts. Return None if the column needs no pool."""
    n_values = np.count_nonzero(value_rows)  # An ordered column also lists levels without rows.
    n_single = n_values - np.count_nonzero(value_rows >= 2)
    if n_single <= _FEW_VALUES or 2 * n_single < n_values:
        return None
    is_identifier = value_rows.sum() < 2 * n_values
    return value_rows < (least_frequent_rows(n_rows) if is_identifier else 2)


def pooled_feature(feature: Feature, is_rare: NDArray[np.bool_]) -> Feature:
    assert feature.categories is not None
    # A pool has no place in an order.
    frequent = feature.with_categories(feature.categories.filter(~is_rare))
    return replace(frequent, kind=Kind.CATEGORY, pooled=True)


def pooled_column(column: TrainingColumn, counts: Ints | None) -> TrainingColumn:
    feature, n_values = column.feature, (column.n_codes or 0) - column.feature.pooled
    if feature.categories is None or n_values <= _FEW_VALUES:
        return column
    rows = np.bincount(column.values + 1, counts, n_values + 1)
    is_rare = rare_values(rows[1 : n_values + 1], float(rows.sum()))
    if is_rare is None:
        return column
    pool = np.count_nonzero(~is_rare)
    # After the values come any earlier pool, and then, at index -1, the missing code.
    codes = np.append(np.where(is_rare, pool, np.cumsum(~is_rare) - 1), [pool, MISSING_CODE])
    return TrainingColumn(pooled_feature(feature, is_rare), codes.astype(np.int32)[column.values])


def pool_rare_values(data: TrainingSet, counts: Ints | None) -> TrainingSet:
    """Pool the rare values of each column. `counts` is each row's multiplicity, or None for 1."""
    return replace(data, columns=[pooled_column(column, counts) for column in data.columns])
