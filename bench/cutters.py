"""The peers that cut columns, or put them in bins. Each returns its name and a call."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from sklearn.preprocessing import KBinsDiscretizer

from bench.conversions import to_matrix
from bench.tables import Unavailable, module


def _orange_table(X, labels):
    data, matrix = module("Orange.data"), to_matrix(X)(X)
    columns = [data.ContinuousVariable(f"x{i}") for i in range(matrix.shape[1])]
    target = data.DiscreteVariable("class", list(map(str, range(labels.max() + 1))))
    return data.Table.from_numpy(data.Domain(columns, target), matrix, labels)


def orange_cutter(X, labels, threads):
    method, table = module("Orange.preprocess").discretize.EntropyMDL(), _orange_table(X, labels)
    return "Orange", lambda: [
        method(table, c).compute_value.points for c in table.domain.attributes
    ]


def optbinning_cutter(X, labels, threads):
    """It tries 32 candidates per cut, and so is not exact."""
    mdlp, matrix = module("optbinning").MDLP, to_matrix(X)(X)
    if labels.max() > 1 or np.isnan(matrix).any():
        raise Unavailable("optbinning's MDLP takes two classes and no nulls")
    return "optbinning", lambda: [mdlp().fit(column, labels).splits for column in matrix.T]


def argsort_cutter(X, labels, threads):
    def sort_all():
        with ThreadPoolExecutor(threads) as pool:
            return [[] for _ in pool.map(np.argsort, X.T)]

    return "NumPy, only argsort", sort_all


def sklearn_binner(cuts, X):
    twin = KBinsDiscretizer(2, encode="ordinal", strategy="uniform").fit(
        np.tile([[0], [1]], len(cuts))
    )
    for index, own in enumerate(cuts):
        twin.bin_edges_[index] = np.array([-np.inf, *own, np.inf])
    as_matrix = to_matrix(X)
    if np.isnan(as_matrix(X)).any():
        raise Unavailable("KBinsDiscretizer takes no nulls")
    return "scikit-learn", lambda X: twin.transform(as_matrix(X))


def orange_binner(cuts, X):
    digitize = module("Orange.preprocess").discretize.Discretizer(None, [])
    as_matrix = to_matrix(X)

    def transform(X):
        columns = []
        for digitize.points, column in zip(cuts, as_matrix(X).T, strict=True):
            columns.append(digitize.transform(column))
        return np.array(columns).T

    return "Orange", transform


CUTTERS = [orange_cutter, optbinning_cutter]
BINNERS = [sklearn_binner, orange_binner]
