"""Tables in the forms that peers need. The way is chosen before the clock starts."""

import timeit
from functools import partial

import numpy as np
import pyarrow as pa

from bench.encoding import is_text

_TRIALS = 5


def has_text(X):
    if isinstance(X, pa.Table):
        return any(map(is_text, X.schema.types))
    return any(str(kind) in ("str", "category") for kind in getattr(X, "dtypes", ()))


def with_categoricals(X):
    """As the boosters need text."""
    if hasattr(X, "iloc"):
        return X.astype(dict.fromkeys(X.select_dtypes(["object", "string"]), "category"))
    return pa.table(X).to_pandas(strings_to_categorical=True)


def _with_codes(X):
    frame = with_categoricals(X)
    codes = {name: frame[name].cat.codes for name in frame.select_dtypes("category")}
    return frame.assign(**codes).to_numpy()


def _ways(X):
    if has_text(X):
        return [_with_codes]
    if isinstance(X, pa.Table | pa.RecordBatch):
        return [
            lambda X: np.array([column.to_numpy(False) for column in X.columns]).T,
            lambda X: X.to_tensor(null_to_nan=True, row_major=True),
            lambda X: X.to_tensor(null_to_nan=True, row_major=False),
        ]
    return [lambda X: X] if isinstance(X, np.ndarray) else [lambda X: X.to_numpy()]


def to_matrix(X, dtype=None, order=None):
    """The quickest function that makes such a matrix of tables like this. Text becomes codes."""
    ways = [lambda X, way=way: np.asarray(way(X), dtype, order) for way in _ways(X)]
    if len(ways) == 1:
        return ways[0]
    return min(ways, key=lambda way: min(timeit.repeat(partial(way, X), number=1, repeat=_TRIALS)))
