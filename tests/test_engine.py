"""Properties of trees too large for the naive twin."""

from functools import partial

import numpy as np
import pyarrow as pa
import pytest
from sklearn.tree import DecisionTreeClassifier

import entropyjit as ej
from entropyjit.inference import layout
from entropyjit.learn import presort, subtree_raising
from tests.trees import assert_identical, assert_nodes, exact_tree, mixed_table, preorder

# Held-out rows are chosen by position, so only the default tree may depend on the rows' order.
UNTUNED = [ej.C45Classifier, exact_tree, partial(ej.EntropyTreeClassifier, pruning="pessimistic")]
MODELS = [*UNTUNED, ej.EntropyTreeClassifier]


@pytest.fixture(scope="module")
def large():
    random = np.random.default_rng(1)
    table = mixed_table(120_000)
    for i in range(6):
        table = table.append_column(f"noise {i}", pa.array(random.normal(size=len(table)).round(i)))
    return table


@pytest.mark.parametrize("make", MODELS)
@pytest.mark.parametrize("weighted", [False, True])
def test_any_thread_count_gives_the_same_tree(large, make, weighted):
    weights = np.random.default_rng(0).uniform(0.5, 2, len(large)) if weighted else None
    single = make(n_jobs=1).fit(large, "label", weights)
    for n_jobs in (2, 7):
        threaded = make(n_jobs=n_jobs).fit(large, "label", weights)
        assert_identical(single, threaded)
        np.testing.assert_array_equal(single.predict_proba(large), threaded.predict_proba(large))


@pytest.mark.parametrize("make", UNTUNED)
def test_row_order_and_chunks_do_not_matter(large, make):
    shuffled = large.take(np.random.default_rng(0).permutation(len(large)))
    chunked = pa.Table.from_batches(shuffled.to_batches(17_000))
    model = make().fit(large, "label")
    assert_nodes(make().fit(chunked, "label").tree_, preorder(model.tree_))
    np.testing.assert_array_equal(model.predict_proba(chunked), model.predict_proba(shuffled))


@pytest.mark.parametrize("make", MODELS)
def test_histograms_and_sorted_lists_give_the_same_tree(large, make, monkeypatch):
    coded = make().fit(large, "label")
    monkeypatch.setattr(presort, "_MOST_BINS", 0)
    assert_nodes(make().fit(large, "label").tree_, preorder(coded.tree_))


def test_entries_widen_when_rows_and_classes_outgrow_32_bits():
    x = np.random.default_rng(0).permutation(1_100_000)
    model = exact_tree().fit(x[:, None], x // 1571)
    assert len(model.classes_) == model.get_n_leaves() == 701
    np.testing.assert_array_equal(
        np.unique(model.tree_.threshold)[:-1], np.arange(1, 701) * 1571 - 0.5
    )


@pytest.mark.parametrize("make", UNTUNED)
def test_whole_weights_are_copies(make):
    table = mixed_table(2000)
    weights = np.random.default_rng(0).integers(0, 4, len(table))
    copies = make().fit(table.take(np.repeat(np.arange(len(table)), weights)), "label")
    assert_nodes(make().fit(table, "label", weights).tree_, preorder(copies.tree_))


def test_plain_gain_is_scikit_learns_tree():
    random = np.random.default_rng(0)
    X = random.normal(size=(30_000, 6)).astype(np.float32)
    y = np.digitize(X[:, 0] * X[:, 1] + X[:, 2] + random.normal(size=len(X)), [-1, 1])
    limits = {"max_depth": 6, "min_samples_leaf": 150}  # large enough that no two tests tie
    ours = exact_tree(**limits).fit(X, y)
    theirs = DecisionTreeClassifier(criterion="entropy", **limits).fit(X, y)
    assert (ours.get_n_leaves(), ours.get_depth()) == (theirs.get_n_leaves(), theirs.get_depth())
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)


def test_training_rows_end_in_the_leaves_that_counted_them(large):
    model = exact_tree(min_samples_leaf=7).fit(large, "label")
    tree, leaves = model.tree_, model.tree_.feature < 0
    counts = np.bincount(model.apply(large), minlength=tree.node_count)
    np.testing.assert_array_equal(counts, np.where(leaves, tree.weight, 0))
    assert tree.weight[leaves].min() >= 7


def test_nulls_late_in_a_numeric_batch_are_noticed():
    X = np.random.default_rng(0).normal(size=(5000, 3))
    model = ej.C45Classifier().fit(X, X.sum(axis=1) > 0)
    X[3000::7, 0], X[100, 1], X[101, 1] = np.nan, np.inf, -np.inf
    alone = np.vstack(
        [model.predict_proba(row[None]) for row in X[::7]] + [model.predict_proba(X[3000:3001])]
    )
    together = model.predict_proba(X)
    np.testing.assert_array_equal(np.vstack([together[::7], together[3000]]), alone)
    assert 0 < together[3000::7, 0].std() < together[:3000, 0].std()


@pytest.mark.parametrize("make", MODELS)
def test_categorical_tests_that_get_no_transitions_give_the_same_answers(make, monkeypatch):
    table = mixed_table()
    expected = make().fit(table, "label").predict_proba(table)
    monkeypatch.setattr(layout, "_MOST_CATEGORY_TRANSITIONS", 0)
    np.testing.assert_allclose(make().fit(table, "label").predict_proba(table), expected)


def test_xor_is_learned_although_no_first_split_gains():
    X = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    assert list(exact_tree().fit(X, [0, 1, 1, 0]).predict(X)) == [0, 1, 1, 0]


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_children_that_share_many_nulls_are_filled_in_turns(n_jobs):
    random = np.random.default_rng(0)
    codes, x = random.integers(40, size=120_000), random.normal(size=120_000)
    y = (codes % 2 == 0) ^ (x > 1.5)
    known = random.random(len(x)) < 0.5
    table = {"code": pa.array(codes, mask=~known), "x": x}
    tree = (
        ej.C45Classifier(prune=False, max_depth=2, categorical="code", n_jobs=n_jobs)
        .fit(table, y)
        .tree_
    )
    for code in (0, 17, 39):
        weights = np.where(known, codes == code, np.mean(codes[known] == code))
        child = tree.first_child[0] + code
        lower = weights * (x <= tree.threshold[child])
        np.testing.assert_allclose(
            tree.class_weights[tree.first_child[child]], np.bincount(y, lower)
        )


def test_nulls_are_not_copied_into_thousands_of_leaves():
    """Eager copies would be 40,000 branches times 80,000 rows."""
    rows = np.arange(160_000)
    codes = np.where(rows < 40, rows // 20, rows // 4)
    table = {"code": pa.array(codes, mask=rows % 2 == 0)}
    model = ej.C45Classifier(confidence=0.5, min_samples_leaf=2.5, categorical="code")
    assert model.fit(table, codes % 2).get_n_leaves() == len(np.unique(codes))


@pytest.mark.parametrize("make", MODELS)
def test_subtrees_that_are_pruned_apart_give_the_tree_that_is_pruned_whole(make, monkeypatch):
    table = mixed_table(6000)
    table = table.append_column(
        "code", pa.array(np.random.default_rng(0).integers(30, size=6000).astype(str))
    )
    whole = make().fit(table, "label")
    monkeypatch.setattr(subtree_raising, "_LEAST_SHARED_ROWS", 10)
    apart = make(n_jobs=3).fit(table, "label")
    assert_nodes(apart.tree_, preorder(whole.tree_))
    assert ej.export_text(apart) == ej.export_text(whole)
