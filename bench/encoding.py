"""Text and dates as the numbers that peers need. Scripts import this, so it imports little."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def is_text(arrow_type):
    kinds = (pa.types.is_floating, pa.types.is_integer, pa.types.is_temporal)
    return not any(is_kind(arrow_type) for is_kind in kinds)


def counted(column):
    """Dates and times become counts of their unit, and other columns stay as they are."""
    if not pa.types.is_temporal(column.type):
        return column
    return column.cast(pa.int32() if column.type.bit_width == 32 else pa.int64())


def read(path):
    if str(path).endswith(".csv"):
        from pyarrow import csv

        return csv.read_csv(path, convert_options=csv.ConvertOptions(strings_can_be_null=True))
    from pyarrow import parquet

    return parquet.ParquetFile(path).read()


def _columns(X):
    """Return the columns in Arrow by name, without a copy where the frame holds them so."""
    if hasattr(X, "iloc"):
        return {name: pa.array(column) for name, column in X.items()}
    table = X.to_arrow() if hasattr(X, "get_columns") else X
    return dict(zip(table.column_names, table.columns, strict=True))


def _whole(column):
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


class Encoder:
    """Turn tables into float32 matrices, with a code for each category and NaN for null.

    Each text column is hashed once, in Arrow. A NumPy array is passed on as it is.
    """

    def __init__(self):
        self._types, self._categories = {}, {}

    @property
    def category_places(self):
        return [place for place, name in enumerate(self._types) if name in self._categories]

    def _learn(self, name, column):
        self._types[name] = column.type
        if not is_text(column.type):
            return counted(column)
        coded = _whole(pc.dictionary_encode(column))
        self._categories[name] = coded.dictionary
        return coded.indices

    def _apply(self, name, column):
        if name not in self._categories:
            is_time = pa.types.is_temporal(column.type)
            return counted(column.cast(self._types[name])) if is_time else column
        if pa.types.is_dictionary(column.type):
            coded = _whole(column)
            return self._apply(name, coded.dictionary).take(coded.indices)
        return pc.index_in(column, value_set=self._categories[name])

    @staticmethod
    def _matrix(columns):
        matrix = np.empty((len(columns), len(columns[0])), np.float32)
        for row, column in zip(matrix, columns, strict=True):
            row[:] = column.to_numpy(zero_copy_only=False)
        return matrix.T

    def fit_transform(self, X):
        if isinstance(X, np.ndarray):
            return X
        return self._matrix([self._learn(*named) for named in _columns(X).items()])

    def transform(self, X):
        if isinstance(X, np.ndarray):
            return X
        columns = _columns(X)
        return self._matrix([self._apply(name, columns[name]) for name in self._types])
