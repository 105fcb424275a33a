"""The engine against its naive twin, on tables with ties, nulls, categories and weights."""

import math

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import entropyjit as ej
from tests.reference import Reference, estimate
from tests.trees import assert_nodes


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


def assert_agreement(model, twin):
    model.fit(as_arrow(twin.columns), twin.labels, sample_weight=twin.sample_weight)
    assert_nodes(model.tree_, twin.fit().preorder())
    # Shuffled columns meet branches and nulls that training did not.
    random, probes = np.random.default_rng(0), []
    for column in twin.columns:
        extra = [np.nan, -9.0, 0.3, 1e9] if column.dtype.kind == "f" else [-1, 99]
        probes.append(random.choice(np.append(column[:20], extra), 40))
    expected = [twin.probabilities(row) for row in zip(*probes, strict=True)]
    np.testing.assert_allclose(model.predict_proba(as_arrow(probes)), expected, atol=1e-9)


@given(
    tables(),
    st.sampled_from([None, 0.25, 0.25, 0.01, 0.5]),
    st.sampled_from([1, 2, 2, 5, 30]),
    st.sampled_from([True, True, False]),
)
def test_c45(table, confidence, min_leaf, raising):
    model = ej.C45Classifier(confidence or 0.25, min_leaf, confidence is not None, raising)
    assert_agreement(
        model, Reference(*table, min_leaf=min_leaf, confidence=confidence, raising=raising)
    )


@pytest.mark.parametrize("criterion", ["gain", "gain_ratio"])
@pytest.mark.parametrize("missing", ["branch", "fractional"])
@given(tables(), st.booleans(), st.sampled_from([1, 2, 6]), st.sampled_from([None, 0, 3]))
def test_entropy_tree(criterion, missing, table, prune, min_leaf, max_depth):
    model = ej.EntropyTreeClassifier(
        criterion=criterion,
        categorical_splits="multiway",
        missing=missing,
        pruning="pessimistic" if prune else None,
        min_samples_leaf=min_leaf,
        max_depth=max_depth,
    )
    twin = Reference(
        *table,
        c45=False,
        gain_ratio=criterion == "gain_ratio",
        fractional=missing == "fractional",
        min_leaf=min_leaf,
        max_depth=math.inf if max_depth is None else max_depth,
        confidence=0.25 if prune else None,
        raising=False,
    )
    assert_agreement(model, twin)


@pytest.mark.parametrize(
    ("weight", "errors", "added"),
    [
        (1, 0, 0.75),
        (6, 0, 1.2377968440954012),
        (1.2, 0.4, 0.5732142110189228),
        (2, 1, 0.7914930432372691),
        (100, 10, 2.7496114511898675),
    ],
)
def test_the_twin_estimates_errors_as_weka_does(weight, errors, added):
    assert estimate([weight - errors, errors], 0.25) == pytest.approx(errors + added, abs=1e-12)
