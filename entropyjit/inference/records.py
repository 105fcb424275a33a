"""Encode the few rows of a request in plain Python, as Arrow's setup would take far longer.

Only values that need no judgement are taken. Any other sends the request the general way.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from entropyjit.data.column_types import typed_like
from entropyjit.data.feature import Feature
from entropyjit.data.table import is_single
from entropyjit.data.values import Column, has_marked_values, to_column
from entropyjit.inference.categories import CategoryEncoder
from entropyjit.kernels.arrays import Floats

Encoder = Callable[[Column], Floats]

_MOST_ROWS = 64
_SINGLE = {float, int, bool, str, type(None)}
_NULLS = {None: math.nan}


def _columns(data: Any, names: list[str]) -> list[Sequence[Any]] | None:
    """Return the named columns of one record, a list of records or a dict of lists."""
    kinds = set(map(type, data.values())) if type(data) is dict else set()
    if kinds == {list}:
        lengths = set(map(len, data.values()))
        is_few = len(lengths) == 1 and 0 < min(lengths) <= _MOST_ROWS
        return [data[name] for name in names] if is_few else None
    if kinds:
        is_record = kinds <= _SINGLE or all(map(is_single, data.values()))
        return [(data[name],) for name in names] if is_record else None
    if type(data) is list and 0 < len(data) <= _MOST_ROWS and set(map(type, data)) == {dict}:
        return [[row[name] for row in data] for name in names]
    return None


def _column_encoder(feature: Feature, general: Encoder | None) -> Callable[[Any], Any]:
    """Return a function that encodes a column, and raises a KeyError where it cannot."""
    if general is None:
        numbers = () if has_marked_values(feature) else (float, int)
        return lambda values: [own if type(own) in numbers else _NULLS[own] for own in values]
    if isinstance(general, CategoryEncoder):
        return general.known
    return lambda values: general(
        typed_like(to_column(list(values), f"column {feature.name!r}"), feature)
    )


class RecordEncoder:
    def __init__(self, features: list[Feature], encoders: dict[str, Encoder]) -> None:
        self._names = [feature.name for feature in features]
        self._encoders = [_column_encoder(own, encoders.get(own.name)) for own in features]

    def __call__(self, data: Any) -> Floats | None:
        """Return a matrix of the encoded rows, or None."""
        try:
            if not (columns := _columns(data, self._names)):
                return None
            return np.array(
                [own(values) for own, values in zip(self._encoders, columns, strict=True)],
                np.float64,
            ).T
        except (KeyError, TypeError, OverflowError):
            return None
