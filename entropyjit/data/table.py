"""Wrap every kind of in-memory table (Arrow, pandas, Polars, NumPy, dicts) in one interface."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from entropyjit.cluster import is_dask
from entropyjit.data.csv_typing import TextColumn
from entropyjit.data.values import Column, StoredColumn, to_column
from entropyjit.errors import InputError, listed, no_such_column
from entropyjit.io.column_names import (
    INDEX_NAME,
    LAYOUT_REMEDY,
    UNNAMED_INDEX,
    pandas_index,
    positional_names,
    refuse_repeats,
)


@dataclass(frozen=True)
class Table:
    """A table that converts columns on demand, so unused ones cost nothing and cannot fail."""

    names: Sequence[str]
    n_rows: int
    fetch: Callable[[int], Column | TextColumn]
    named: bool = True  # if not, the names are x0, x1, ...
    hidden: frozenset[str] = frozenset()  # never features: a row index, or columns to ignore
    from_csv: bool = False  # if so, names also match in another letter case
    matrix: NDArray[Any] | None = None  # all columns, where they are one array of floats
    stored: Mapping[str, StoredColumn] = field(default_factory=dict)  # which `fetch` reads anew
    _indices: dict[str, int] = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_indices", {name: i for i, name in enumerate(self.names)})
        if len(self._indices) < len(self.names):
            refuse_repeats(self.names)

    def find(self, name: str) -> int | None:
        if name in self._indices or not self.from_csv:
            return self._indices.get(name)
        folded = INDEX_NAME if name in UNNAMED_INDEX else name.strip().casefold()
        matches = [i for i, other in enumerate(self.names) if other.casefold() == folded]
        return matches[0] if len(matches) == 1 else None

    def index(self, name: str, role: str) -> int:
        index = self.find(name)
        if index is None:
            raise no_such_column(name, role, self.names, LAYOUT_REMEDY if self.from_csv else "")
        return index

    def without(self, index: int) -> "Table":
        return replace(self, hidden=self.hidden | {self.names[index]})

    def visible(self) -> list[int]:
        return [i for i, name in enumerate(self.names) if name not in self.hidden]


def _from_arrow(table: pa.Table) -> Table:
    return Table(
        table.column_names, table.num_rows, table.column, hidden=pandas_index(table.schema)
    )


def _from_columns(names: list[str], columns: list[Any], named: bool = True) -> Table:
    lengths = set(map(len, columns))
    if len(lengths) > 1:
        raise InputError(f"The columns have different lengths: {listed(sorted(lengths))}.")
    return Table(
        names,
        max(lengths, default=0),
        lambda i: to_column(columns[i], f"column {names[i]!r}"),
        named,
    )


def _pandas_names(frame: Any) -> tuple[list[str], bool]:
    """Return the column names, and whether they are real names rather than the default 0, 1, ..."""
    labels = frame.columns.tolist()
    names = [f"x{label}" if isinstance(label, int) else str(label) for label in labels]
    return names, labels != list(range(len(labels)))


def _from_pandas(frame: Any) -> Table:
    names, named = _pandas_names(frame)
    series = [column for _, column in frame.items()]  # pandas is not safe on other threads
    return replace(_from_columns(names, series, named), n_rows=len(frame))


def _from_array(data: Any) -> Table:
    try:
        array = data if np.ma.isMaskedArray(data) else np.asarray(data)
    except ValueError as error:
        raise InputError(
            "The rows have different lengths. Give each a value per column."
        ) from error
    if array.dtype.kind in "US" and not isinstance(data, np.ndarray):
        array = np.asarray(data, dtype=object)  # Otherwise numbers would become text too.
    if array.dtype.names:
        return as_table({name: array[name] for name in array.dtype.names})
    if array.ndim != 2:
        raise InputError(
            f"Expected a table, a path or a 2D array, not a {array.ndim}D {type(data).__name__}. "
            "Reshape your data: X.reshape(-1, 1) for one column, X.reshape(1, -1) for one row."
        )
    names = positional_names(array.shape[1])
    in_place = array.dtype in (np.float32, np.float64) and not np.ma.isMaskedArray(array)
    return Table(
        names,
        len(array),
        lambda i: to_column(array[:, i], f"column {names[i]!r}"),
        named=False,
        matrix=array if in_place else None,
    )


def is_single(value: Any) -> bool:
    """Return whether this is one value, and not a column of them."""
    return isinstance(value, str | bytes) or not hasattr(value, "__len__")


def as_table(data: Any) -> Table:
    if isinstance(data, Table):
        return data
    if hasattr(data, "tocsr"):
        raise InputError("Sparse input is not supported. Convert it with X.toarray().")
    if is_dask(data):
        raise InputError("This takes no Dask collection. Call compute() on it first.")
    if isinstance(data, pa.Table):
        return _from_arrow(data)
    if hasattr(data, "iloc") and hasattr(data, "columns"):
        return _from_pandas(data)
    if hasattr(type(data), "get_columns"):
        return _from_columns(data.columns, data.get_columns())
    if hasattr(type(data), "collect"):
        raise InputError(f"A {type(data).__name__} holds no rows yet. Call collect() on it first.")
    if isinstance(data, Mapping) and data and all(map(is_single, data.values())):
        data = [data]
    if isinstance(data, list) and data and isinstance(data[0], Mapping):
        data = {
            name: [row.get(name) for row in data] for name in dict.fromkeys(itertools.chain(*data))
        }
    if isinstance(data, Mapping):
        if any(map(is_single, data.values())):
            raise InputError(
                "A dict needs a list of values for every column, or one value for each."
            )
        return _from_columns([str(name) for name in data], list(data.values()))
    if hasattr(data, "__arrow_c_stream__") and not hasattr(data, "dtype"):
        return _from_arrow(pa.table(data))
    return _from_array(data)
