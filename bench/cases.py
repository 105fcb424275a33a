"""One generated table in one interface: a place in the grid."""

import functools
from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from bench.tables import TARGET, Split, as_arrow, module, synthetic_rows, with_categories
from bench.timing import THREADS

_TEST_ROWS = 20_000
FILES = ("Parquet", "CSV")
_INTERFACES = {
    "NumPy": lambda X: X,
    "Fortran order": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "Arrow": as_arrow,
    "pandas": lambda X: as_arrow(X).to_pandas(),
    "Polars": lambda X: module("polars").from_arrow(as_arrow(X)),
}


@dataclass(frozen=True)
class Case:
    rows: int = 100_000
    interface: str = "NumPy"
    columns: int = 20
    classes: int = 2
    text_labels: bool = False
    text_categories: bool = False
    nulls: bool = False
    weights: bool = False
    one_thread: bool = False

    def __str__(self):
        changed = [f.name for f in fields(self)[2:] if getattr(self, f.name) != f.default]
        words = (
            n.replace("_", " ") if getattr(self, n) is True else f"{getattr(self, n):,} {n}"
            for n in changed
        )
        return ", ".join([f"{self.rows:,} rows", self.interface, *words])

    @property
    def threads(self):
        return 1 if self.one_thread else THREADS

    def shape(self):
        """The case on which the tree that scores this one is grown."""
        interface = "Arrow" if self.text_categories else "NumPy"
        return replace(
            self,
            rows=min(Case.rows, 10**7 // self.columns),
            interface=interface,
            weights=False,
            one_thread=False,
        )

    def _rows(self, n_rows, seed):
        X, labels = synthetic_rows(n_rows, self.classes, seed)
        random = np.random.default_rng(seed + 100)
        if self.columns != X.shape[1]:
            more = random.standard_normal((n_rows, max(self.columns - X.shape[1], 0)))
            X = np.hstack([X[:, : self.columns], more])
        if self.nulls:
            X[random.random(X.shape) < 0.1] = np.nan
        if self.text_categories:
            X = with_categories(X, pa.string())
        if self.text_labels:
            labels = np.array([f"class {i}" for i in range(self.classes)], object)[labels]
        return X, labels

    def _in_interface(self, X, labels, path):
        if self.interface not in FILES:
            return _INTERFACES[self.interface](X)
        path = path.with_suffix(f".{self.interface.lower()}")
        write = pq.write_table if self.interface == "Parquet" else pyarrow.csv.write_csv
        write(as_arrow(X).append_column(TARGET, pa.array(labels)), path)
        return path

    @functools.lru_cache(1)  # noqa: B019
    def split(self, folder):
        """The test rows stay in memory."""
        ((X, labels)) = self._rows(self.rows, 2)
        ((test, test_labels)) = self._rows(min(self.rows, _TEST_ROWS), 1)
        weights = np.random.default_rng(3).uniform(0.5, 1.5, self.rows) if self.weights else None
        train = self._in_interface(X, labels, Path(folder, "table"))
        test = as_arrow(test) if self.interface in FILES else _INTERFACES[self.interface](test)
        return Split(train, labels, test, test_labels, weights)

    def other_tables(self):
        """Scoring one small table again and again would teach the processor all its branches."""
        if self.rows >= Case.rows or self.columns > Case.columns:
            return []
        X, _ = self._rows(min(Case.rows, 200 * self.rows), 4)
        parts = (X[start : start + self.rows] for start in range(0, len(X), self.rows))
        return list(map(_INTERFACES[self.interface], parts))

    def training_rows(self):
        """For `shape`, and other than any that are scored."""
        return self._rows(self.rows, 0)
