"""Encode a categorical column as the numbers that the prediction kernels read."""

import contextlib
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from entropyjit.data import encoding
from entropyjit.data.feature import Feature
from entropyjit.data.values import Column
from entropyjit.io.arrow_types import is_text
from entropyjit.kernels.arrays import Floats
from entropyjit.kernels.predict.transitions import FIRST_CATEGORY, NEW_CATEGORY, NULL_CATEGORY

# Python looks up so many values sooner than Arrow is set up to.
_FEW_VALUES = 64


def _is_plain(kind: pa.DataType) -> bool:
    return bool(is_text(kind) or kind == pa.bool_() or pa.types.is_integer(kind))


class CategoryEncoder:
    def __init__(self, feature: Feature) -> None:
        self._feature = feature

    @cached_property
    def _codes(self) -> dict[tuple[type, Any], int]:
        categories = self._feature.categories
        listed = categories.to_pylist() if categories and _is_plain(categories.type) else []
        codes = {(type(own), own): code for code, own in enumerate(listed, FIRST_CATEGORY)}
        null = self._feature.null_code
        return codes | {
            (type(None), None): NULL_CATEGORY if null is None else FIRST_CATEGORY + null
        }

    def known(self, values: Iterable[Any]) -> list[int]:
        """Encode Python values that are null or just like a category, or raise a KeyError."""
        codes = self._codes
        return [codes[type(own), own] for own in values]

    def _numbers(self, dictionary: pa.Array) -> Floats:
        feature = self._feature
        is_few = max(len(dictionary), feature.n_categories or 0) <= _FEW_VALUES
        if is_few and _is_plain(dictionary.type):
            with contextlib.suppress(KeyError):
                return np.array(self.known([*dictionary.to_pylist(), None]), np.float64)
        positions, is_null = encoding.look_up(dictionary, feature)
        other = FIRST_CATEGORY + feature.pool if feature.pooled else NEW_CATEGORY
        numbers = np.where(positions < 0, other, positions + float(FIRST_CATEGORY))
        numbers[is_null] = NULL_CATEGORY
        return numbers

    def __call__(self, column: Column) -> Floats:
        dictionary, indices = encoding.checked_dictionary(column, self._feature)
        return self._numbers(dictionary).take(indices, mode="clip")
