"""The engine against its naive twin, on tables with ties, nulls, categories and weights."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import entropyjit as ej
from tests.reference import Reference, estimate
from tests.strategies import as_arrow, tables
from tests.trees import assert_nodes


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
