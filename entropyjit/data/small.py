"""A small table of plain numbers as one matrix. Column by column, the calls would cost more."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

# The types of matrix that kernels read as they are.
IN_PLACE = {np.dtype(np.float64), np.dtype(np.float32)}

_MOST_CELLS = 1 << 17
_MOST_ROWS_IN_PLACE = 1 << 14
# Any mixture of these is promoted to float64, and never to a narrower float.
_ARROW_DOUBLE, _NUMPY_DOUBLE = pa.float64().id, np.dtype(np.float64)
_ARROW_NUMBERS = {_ARROW_DOUBLE, pa.int64().id}
_NUMPY_NUMBERS = set(map(np.dtype, ("f8", "f4", "i8", "i4", "i2", "i1", "u1")))


class SmallMatrix(NamedTuple):
    values: NDArray[Any]  # with NaN for null
    header: Any  # equal for tables whose columns have the same names and roles
    all_doubles: bool  # so that the matrix tells the columns' types too


def _of_arrow(table: pa.Table) -> SmallMatrix | None:
    schema = table.schema
    kinds = {kind.id for kind in schema.types}
    if not kinds <= _ARROW_NUMBERS:
        return None
    values = np.asarray(table.to_tensor(null_to_nan=True, row_major=False))
    header = (*schema.names, (schema.metadata or {}).get(b"pandas"))
    return SmallMatrix(values, header, kinds == {_ARROW_DOUBLE})


def _of_pandas(frame: Any) -> SmallMatrix | None:
    kinds = set(frame.dtypes.to_numpy())
    if not kinds <= _NUMPY_NUMBERS:
        return None
    return SmallMatrix(
        frame.to_numpy(np.float64), tuple(frame.columns.tolist()), kinds == {_NUMPY_DOUBLE}
    )


def _of_polars(frame: Any) -> SmallMatrix | None:
    kinds = {kind.__name__ for kind in set(map(type, frame.dtypes))}
    if not kinds <= {"Float64", "Int64", "Int32"}:
        return None
    return SmallMatrix(
        np.asarray(frame.to_numpy(), np.float64), frame.columns, kinds == {"Float64"}
    )


_CONVERTERS = {
    ("pyarrow", "Table"): _of_arrow,
    ("pandas", "DataFrame"): _of_pandas,
    ("polars", "DataFrame"): _of_polars,
}


def small_matrix(data: Any) -> SmallMatrix | None:
    kind = type(data)
    if kind is np.ndarray:
        is_plain = data.ndim == 2 and len(data) <= _MOST_ROWS_IN_PLACE and data.dtype in IN_PLACE
        return SmallMatrix(data, data.shape[1], False) if is_plain else None
    if (convert := _CONVERTERS.get((kind.__module__.partition(".")[0], kind.__name__))) is None:
        return None
    n_rows, n_columns = data.shape
    return convert(data) if 0 < n_rows * n_columns <= _MOST_CELLS else None
