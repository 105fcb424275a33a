"""Grouped splits, and pruning that tunes itself."""

import itertools

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest
from hypothesis import given
from hypothesis import strategies as st

import entropyjit as ej
from entropyjit.model.checks import check_model
from tests.reference import info
from tests.strategies import as_arrow, tables
from tests.trees import assert_identical, exact_tree, mixed_table


def names(codes):
    return pa.array(codes).cast(pa.string())


@given(st.integers(0, 2**32), st.integers(2, 7), st.sampled_from([20, 600]), st.booleans())
def test_two_classes_get_the_best_of_all_groupings(seed, n_values, n_rows, weighted):
    random = np.random.default_rng(seed)
    codes = np.append([0, 1], random.integers(n_values, size=n_rows))
    y = np.append([0, 1], random.random(n_rows) < random.random(n_values)[codes[2:]]).astype(int)
    weights = random.uniform(1, 3, len(y)) if weighted else np.ones(len(y))
    column = pa.array([None if code == 2 else str(code) for code in codes])
    tree = (
        exact_tree(categorical_splits="grouped", max_depth=1).fit({"x": column}, y, weights).tree_
    )
    present = np.unique(codes)
    groups = (g for size in range(1, len(present)) for g in itertools.combinations(present, size))
    sides = (np.isin(codes, group) for group in groups)
    best = min(sum(info(np.bincount(y[s], weights[s])) for s in (side, ~side)) for side in sides)
    assert sum(map(info, tree.class_weights[1:])) == pytest.approx(best, abs=1e-6)


def test_ten_thousand_values_are_grouped_by_their_class():
    random = np.random.default_rng(0)
    codes, class_of = random.integers(10_000, size=300_000), random.integers(5, size=10_000)
    model = ej.EntropyTreeClassifier().fit({"x": names(codes)}, class_of[codes])
    assert model.get_n_leaves() == 5
    np.testing.assert_array_equal(model.predict({"x": names(np.arange(10_000))}), class_of)


@pytest.mark.parametrize("criterion", ["gain", "gain_ratio", "damped_ratio"])
@pytest.mark.parametrize("rows_per_value", [1, 3])
def test_identifiers_lose_to_a_weak_real_column(criterion, rows_per_value):
    random = np.random.default_rng(0)
    x = random.normal(size=3000)
    table = {"id": names(np.arange(3000) // rows_per_value), "x": x}
    model = ej.EntropyTreeClassifier(criterion=criterion, pruning=None, max_depth=1)
    assert model.fit(table, x + random.normal(size=3000) * 2 > 0).tree_.feature[0] == 1


@given(tables(), st.sampled_from(["grouped", "multiway"]), st.sampled_from([1, 4]))
def test_after_raising_the_tree_still_describes_all_its_rows(table, splits, min_leaf):
    columns, y, weights = table
    model = ej.EntropyTreeClassifier(categorical_splits=splits, min_samples_leaf=min_leaf)
    tree = model.fit(as_arrow(columns), y, weights).tree_
    check_model(model.model_)
    arrived = np.zeros_like(tree.class_weights)
    np.add.at(arrived, (model.apply(as_arrow(columns)), y), weights)
    np.testing.assert_allclose(arrived, tree.class_weights * (tree.feature < 0)[:, None])
    assert tree.weight.min() >= min(min_leaf, weights.sum()) - 1e-6
    np.testing.assert_allclose(model.predict_proba(as_arrow(columns)).sum(axis=1), 1)


def test_a_column_that_is_mostly_an_identifier_keeps_its_frequent_values():
    codes = np.append(np.arange(200) % 4, np.arange(4, 180))
    model = ej.EntropyTreeClassifier().fit({"x": names(codes)}, codes < 2)
    assert model.get_n_leaves() == 2


def test_a_large_raised_tree_describes_all_its_rows():
    random = np.random.default_rng(0)
    X = random.normal(size=(60_000, 4))
    y = X[:, 0] * X[:, 1] + X[:, 2] + random.normal(size=len(X)) / 9 > 0
    X[random.random(X.shape) < 0.02] = np.nan
    table = {"a": X[:, 0], "b": X[:, 1], "c": names(np.round(X[:, 2] * 9)), "d": X[:, 3]}
    model = ej.EntropyTreeClassifier(pruning="accuracy").fit(table, y)
    tree, leaves = model.tree_, model.tree_.feature < 0
    np.testing.assert_array_equal(np.bincount(model.apply(table)), tree.weight * leaves)
    (chosen,) = (row for row in model.pruning_curve_.to_pylist() if row["chosen"])
    errors = (tree.weight - tree.class_weights.max(axis=1))[leaves].sum()
    unraised = (1 - chosen["training_accuracy"]) * len(y) + chosen["price"] * chosen["leaves"]
    assert errors + chosen["price"] * tree.n_leaves < unraised - 1


@pytest.mark.parametrize("n_rows", [50, 1000, 100_000])
@pytest.mark.parametrize("n_classes", [2, 5])
def test_pure_noise_gives_a_single_leaf(n_rows, n_classes):
    random = np.random.default_rng(0)
    table = {f"x{i}": random.normal(size=n_rows) for i in range(6)}
    table |= {f"c{size}": names(random.integers(size, size=n_rows)) for size in (3, 40)}
    model = ej.EntropyTreeClassifier().fit(table, random.integers(n_classes, size=n_rows))
    assert model.get_n_leaves() == 1


@pytest.mark.parametrize("n_rows", [2, 12, 50, 5000])
def test_a_plain_rule_is_found_at_any_size_without_claiming_certainty(n_rows):
    X = np.arange(n_rows)[:, None]
    model = ej.EntropyTreeClassifier().fit(X, X[:, 0] >= n_rows / 2)
    assert model.get_n_leaves() == 2
    assert model.predict_proba([[0]])[0, 0] == pytest.approx((n_rows / 2 + 0.5) / (n_rows / 2 + 1))


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_a_class_of_one_in_a_thousand_is_found(class_weight):
    X = np.random.default_rng(0).normal(size=(200_000, 8))
    y = (X[:, 0] > 1.85) & (X[:, 1] > 1.85)
    model = ej.EntropyTreeClassifier(class_weight=class_weight).fit(X[:50_000], y[:50_000])
    found = model.predict(X[50_000:])
    assert model.get_n_leaves() <= 5
    assert (found & y[50_000:]).sum() > 0.8 * max(found.sum(), y[50_000:].sum())


def test_the_curve_and_the_leaf_limit():
    table = mixed_table(20_000)
    model = ej.EntropyTreeClassifier().fit(table, "label")
    curve = model.pruning_curve_.to_pandas()
    assert curve["chosen"].sum() == 1
    assert curve["leaves"].is_monotonic_decreasing
    assert curve["leaves"].iloc[-1] == 1
    held_out = curve["held_out_accuracy"][curve["chosen"]].item()
    assert held_out == pytest.approx(model.score(mixed_table(50_000, 1), "label"), abs=0.01)
    assert (
        model.get_n_leaves()
        > 12
        >= ej.EntropyTreeClassifier(max_leaf_nodes=12).fit(table, "label").get_n_leaves()
        > 9
    )
    assert_identical(
        model, ej.EntropyTreeClassifier().fit(pa.Table.from_batches(table.to_batches(999)), "label")
    )


@pytest.mark.parametrize("missing", ["branch", "fractional"])
def test_folds_compare_times_and_large_integers_exactly(missing):
    steps = np.arange(400) % 4
    table = {"at": pa.array(2**60 + steps, pa.timestamp("ns"), mask=np.arange(400) < 8)}
    model = ej.EntropyTreeClassifier(missing=missing).fit(table, steps % 2)
    assert list(model.predict(table)[8:12]) == [0, 1, 0, 1]
    assert max(model.pruning_curve_["held_out_accuracy"].to_pylist()) > 0.97


def test_titanic_as_it_comes(shared):
    folder = shared / "data/titanic"
    model = ej.EntropyTreeClassifier().fit(folder / "train.csv", "Survived")
    tested = set(model.feature_names_in_[model.feature_importances_ > 0])
    assert not tested & {"PassengerId", "Name", "Ticket"}
    assert model.get_n_leaves() <= 15
    assert (
        model.score(
            folder / "test.csv", pyarrow.csv.read_csv(folder / "test_labels.csv")["Survived"]
        )
        >= 0.76
    )


@pytest.mark.parametrize("lone_label", [0, 2, 4])
def test_a_class_that_some_folds_lack(lone_label):
    x = np.append(np.arange(600.0), -1)
    model = ej.EntropyTreeClassifier().fit(x[:, None], [*(1 + 2 * (x[:-1] >= 300)), lone_label])
    assert list(model.predict([[9], [590]])) == [1, 3]
    assert max(model.pruning_curve_["held_out_accuracy"].to_pylist()) > 0.99


def test_a_table_of_counts_is_not_taken_for_identifiers():
    table, y = {"x": names(np.arange(20))}, np.arange(20) % 2
    assert ej.EntropyTreeClassifier().fit(table, y).get_n_leaves() == 1
    assert ej.EntropyTreeClassifier().fit(table, y, np.full(20, 50)).get_n_leaves() == 2
