"""The peers that cut columns. Each returns its name and a call."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from bench.conversions import to_matrix
from bench.tables import module
from bench.timing import THREADS


def _orange_table(X, labels):
    data, matrix = module("Orange.data"), to_matrix(X)(X)
    columns = [data.ContinuousVariable(f"x{i}") for i in range(matrix.shape[1])]
    target = data.DiscreteVariable("class", list(map(str, range(labels.max() + 1))))
    return data.Table.from_numpy(data.Domain(columns, target), matrix, labels)


def orange_cutter(X, labels):
    method, table = module("Orange.preprocess").discretize.EntropyMDL(), _orange_table(X, labels)
    return "Orange", lambda: [
        method(table, c).compute_value.points for c in table.domain.attributes
    ]


def optbinning_cutter(X, labels):
    """It tries 32 candidates per cut, and so is not exact. It takes two classes and no nulls."""
    mdlp, matrix, is_rest = module("optbinning").MDLP, to_matrix(X)(X), labels > 0

    def cuts(column):
        known = ~np.isnan(column)
        return mdlp().fit(column[known], is_rest[known].astype(int)).splits

    return "optbinning", lambda: list(map(cuts, matrix.T))


def argsort_cutter(X, labels):
    def sort_all():
        with ThreadPoolExecutor(THREADS) as pool:
            return [[] for _ in pool.map(np.argsort, X.T)]

    return "NumPy, only argsort", sort_all


CUTTERS = [orange_cutter, optbinning_cutter]
