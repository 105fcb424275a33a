"""A small table of plain numbers as one matrix. Column by column, the calls would cost more."""

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

# The types of matrix that kernels read as they are.
_IN_PLACE = {np.dtype(np.float64), np.dtype(np.float32)}

_MOST_CELLS = 1 << 17
_MOST_ROWS_IN_PLACE = 1 << 14
# So few rows are copied fastest one by one: for columns, Polars would first wake its threads.
_MOST_ROWS_BY_ROW = 500
# Float64 comes first. Any mixture is promoted to it, and never to a narrower float.
_ARROW_NUMBERS = (pa.float64().id, pa.int64().id)
_NUMPY_NUMBERS = tuple(map(np.dtype, ("f8", "f4", "i8", "i4", "i2", "i1", "u1")))
_POLARS_NUMBERS = ("Float64", "Int64", "Int32")
_ANY, _ONLY_DOUBLES = slice(None), slice(1)

# The values, with NaN for null, and a header that is equal where the names and roles are.
Small: TypeAlias = tuple[NDArray[Any], Any]


def _of_arrow(table: pa.Table, allowed: slice) -> Small | None:
    schema = table.schema
    if {kind.id for kind in schema.types}.difference(_ARROW_NUMBERS[allowed]):
        return None
    values = np.asarray(
        table.to_tensor(null_to_nan=True, row_major=len(table) <= _MOST_ROWS_BY_ROW)
    )
    return values, (schema.names, (schema.metadata or {}).get(b"pandas"))


def _of_pandas(frame: Any, allowed: slice) -> Small | None:
    if set(frame.dtypes.to_numpy()).difference(_NUMPY_NUMBERS[allowed]):
        return None
    return frame.to_numpy(np.float64), frame.columns.tolist()


def _of_polars(frame: Any, allowed: slice) -> Small | None:
    for kind in set(map(type, frame.dtypes)):
        if kind.__name__ not in _POLARS_NUMBERS[allowed]:
            return None
    values = frame.to_numpy(order="c" if frame.height <= _MOST_ROWS_BY_ROW else "fortran")
    return np.asarray(values, np.float64), frame.columns


_CONVERTERS = {
    ("pyarrow", "Table"): _of_arrow,
    ("pandas", "DataFrame"): _of_pandas,
    ("polars", "DataFrame"): _of_polars,
}


@functools.lru_cache
def _converter(kind: type) -> Callable[[Any, slice], Small | None] | None:
    return _CONVERTERS.get((kind.__module__.partition(".")[0], kind.__name__))


def small_matrix(data: Any, only_doubles: bool = False) -> Small | None:
    """With `only_doubles`, the matrix tells a frame's types too."""
    kind: type = type(data)
    if kind is np.ndarray:
        is_plain = data.ndim == 2 and len(data) <= _MOST_ROWS_IN_PLACE and data.dtype in _IN_PLACE
        return (data, data.shape[1]) if is_plain else None
    if (convert := _converter(kind)) is None:
        return None
    n_rows, n_columns = data.shape
    if not 0 < n_rows * n_columns <= _MOST_CELLS:
        return None
    return convert(data, _ONLY_DOUBLES if only_doubles else _ANY)
