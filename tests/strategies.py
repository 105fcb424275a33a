"""Random tables for property tests."""

import numpy as np
import pyarrow as pa
from hypothesis import strategies as st


def dense(codes):
    """Renumbered without gaps, keeping -1."""
    return np.where(codes < 0, -1, np.searchsorted(np.unique(codes[codes >= 0]), codes))


@st.composite
def tables(draw):
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    # The larger sizes are what turns on histograms and block skipping.
    n_rows = draw(st.sampled_from([1, 7, 30, 90, 200, 350]))
    signal, columns = random.normal(size=n_rows) * draw(st.sampled_from([0.1, 1.0])), []
    for _ in range(draw(st.integers(1, 4))):
        n_values = draw(st.sampled_from([1, 2, 3, 6, 20, 1000]))
        codes = random.integers(n_values, size=n_rows)
        missing = random.random(n_rows) < draw(st.sampled_from([0, 0, 0.05, 0.4, 1]))
        if n_values < 1000 and draw(st.booleans()):
            signal += random.normal(size=n_values)[codes]
            columns.append(dense(np.where(missing, -1, codes)))
        else:
            signal += np.sin(codes / n_values * random.uniform(1, 9)) + missing * random.normal()
            columns.append(np.where(missing, np.nan, codes / 4 - 1))
    n_classes = draw(st.sampled_from([2, 2, 3, 5, 14]))
    labels = dense(np.argsort(np.argsort(signal)) * n_classes // n_rows)
    choices = [np.ones(n_rows), random.integers(1, 4, n_rows) * 1.0, random.uniform(0.1, 3, n_rows)]
    weights = choices[draw(st.sampled_from([0, 0, 1, 2]))]
    return columns, labels, weights / min(1, weights.mean())


def as_arrow(columns):
    def convert(column):
        if column.dtype.kind == "f":
            return column
        return pa.array([None if code < 0 else f"v{code:02}" for code in column], pa.string())

    return pa.table({f"c{i}": convert(column) for i, column in enumerate(columns)})
