"""Find the columns that were left in X by mistake, and would give the class away."""

import re
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from entropyjit.data.column_types import inferred
from entropyjit.data.feature import Feature
from entropyjit.data.table import Table
from entropyjit.data.values import MISSING_CODE, Column, to_codes, value_type
from entropyjit.errors import InputError, listed
from entropyjit.io.column_names import UNNAMED_INDEX
from entropyjit.kernels.arrays import Ints

# Each further trip through `to_csv` and `read_csv` adds an index, which pandas numbers.
_INDEX_NAME = re.compile(rf"|{UNNAMED_INDEX[1]}(\.\d+)*")
# Row numbers repeat where files were joined or rows oversampled, but not more often than this.
_MOST_ROWS_PER_NUMBER = 10


def _suspicion(name: str, y_name: Any) -> str | None:
    if isinstance(y_name, str) and name == y_name:
        return "has the name of y"
    return "looks like a row number" if _INDEX_NAME.fullmatch(name) else None


def _holds_labels(column: Column, labels: Ints) -> bool:
    """Check whether values and classes match one to one, as they still do if y was recoded."""
    is_labelled = labels != MISSING_CODE
    own, labels = to_codes(column)[1][is_labelled], labels[is_labelled]
    n_pairs = len(np.unique(own.astype(np.int64) << 32 | labels))
    return n_pairs == len(np.unique(own)) == len(np.unique(labels))


def _holds_row_numbers(column: Column) -> bool:
    if not pa.types.is_integer(value_type(column)):
        return False
    return len(to_codes(column)[0]) * _MOST_ROWS_PER_NUMBER >= len(column)


def find_leaks(
    table: Table, features: Sequence[Feature], y_name: Any, labels: Ints
) -> frozenset[str]:
    """Name the features that are the target, or a row number, by both their name and values."""

    def is_leak(name: str) -> bool:
        column = inferred(table.fetch(table.index(name, "a feature")), categorical=True)
        if pa.types.is_nested(value_type(column)):
            return False
        return _holds_labels(column, labels) if name == y_name else _holds_row_numbers(column)

    names = (own.name for own in features if table.named and _suspicion(own.name, y_name))
    return frozenset(filter(is_leak, names))


def without_leaks(features: Sequence[Feature], leaks: frozenset[str], y_name: Any) -> list[Feature]:
    """Leave the leaks out, and warn of every column whose name suggests one."""
    kept = [feature for feature in features if feature.name not in leaks]
    if not kept:
        raise InputError(
            f"X has only {listed(sorted(leaks))}, which would give the class away. Add the "
            "columns to learn from."
        )
    for name in (feature.name for feature in features):
        if what := _suspicion(name, y_name):
            outcome = (
                "and would give the class away, so it is left out. Rename it to keep it."
                if name in leaks
                else "and may give the class away. If so, drop it from X."
            )
            warnings.warn(f"Column {name!r} {what}, {outcome}", stacklevel=2)
    return kept
