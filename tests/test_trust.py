"""The default tree on tables that mislead a learner, in memory and under a memory limit."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.datasets import make_hastie_10_2
from sklearn.ensemble import AdaBoostClassifier, VotingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

import entropyjit as ej
from tests.commands import run
from tests.databases import DIALECTS
from tests.test_sql import assert_equals_predict
from tests.trees import assert_identical, mixed_table

CLASSIFIERS = [ej.EntropyTreeClassifier, ej.C45Classifier, ej.ID3Classifier]


def limits(limit):
    return pytest.mark.parametrize("limit", [None, limit], ids=["in memory", "in parts"])


def tree(limit=None, **settings):
    return ej.EntropyTreeClassifier(memory_limit=limit, **settings)


def uniform(n_rows, n_columns=6, seed=0):
    random = np.random.default_rng(seed)
    return random.random((n_rows, n_columns)), random.random(n_rows)


def noisy_halves(n_rows, n_columns=6, seed=0):
    """The class is `x0 > 0.5`, with a fifth flipped."""
    X, chance = uniform(n_rows, n_columns, seed)
    return X, (X[:, 0] > 0.5) ^ (chance < 0.2)


def assert_finds_the_halves(model, most_leaves, n_columns=6):
    assert model.get_n_leaves() <= most_leaves
    assert model.score(*noisy_halves(20_000, n_columns, seed=1)) > 0.79


@limits("3MB")
@pytest.mark.parametrize("max_leaf_nodes", [None, 8])
def test_a_group_at_risk_is_found_although_it_changes_no_prediction(limit, max_leaf_nodes):
    X, chance = uniform(100_000)
    model = tree(limit, max_leaf_nodes=max_leaf_nodes)
    model.fit(X, chance < np.where(X[:, 0] > 0.95, 0.4, 0.001))
    risks = model.predict_proba(X)[:, 1]
    assert model.get_n_leaves() <= 4
    assert risks[X[:, 0] > 0.95].mean() == pytest.approx(0.4, abs=0.03)
    assert risks[X[:, 0] < 0.95].mean() == pytest.approx(0.001, abs=0.0005)


@pytest.mark.parametrize("seed", range(5))
def test_german_credit_is_ranked_for_any_seed(shared, seed):
    path = shared / "data/uci/credit-g.parquet"
    model = tree(max_leaf_nodes=8, random_state=seed).fit(path, "class")
    is_good = pq.read_table(path)["class"].to_numpy() == "good"
    assert roc_auc_score(is_good, model.predict_proba(path)[:, 1]) > 0.72


@pytest.mark.parametrize("n_rows", [29, 30, 31])
@pytest.mark.parametrize("pruning", ["auto", "accuracy"])
def test_four_rows_far_from_the_rest_get_a_leaf(n_rows, pruning):
    X, y = uniform(n_rows)[0], np.arange(n_rows) < 4
    X[y, 0] += 9
    assert tree(pruning=pruning).fit(X, y).get_n_leaves() == 2


@limits("5MB")
@pytest.mark.parametrize("n_columns", [2, 12])
@pytest.mark.parametrize(("squares", "most_leaves"), [(2, 14), (4, 50)])
def test_a_checkerboard_is_learned(limit, n_columns, squares, most_leaves):
    X, _ = uniform(120_000, n_columns)
    y = (X[:, -2:] * squares).astype(int).sum(axis=1) % 2
    model = tree(limit).fit(X[:100_000], y[:100_000])
    assert model.get_n_leaves() <= most_leaves
    assert model.score(X[100_000:], y[100_000:]) > 0.995


@pytest.mark.parametrize("limits", [{"max_depth": 2}, {"max_leaf_nodes": 4}], ids=str)
@pytest.mark.parametrize("digits", [2, 9], ids=["few values", "many values"])
@pytest.mark.parametrize("missing", ["branch", "fractional"])
def test_xor_fits_in_four_leaves(limits, digits, missing):
    X = uniform(20_000)[0].round(digits)
    y = (X[:, 1] >= 0.5) ^ (X[:, 4] >= 0.5)
    X[::500, 1] = np.nan
    assert tree(missing=missing, **limits).fit(X, y).score(X, y) > 0.99


@pytest.mark.parametrize("n_bits", [2, 3, 4])
@pytest.mark.parametrize(
    ("kind", "splits"), [(int, "grouped"), (str, "grouped"), (str, "multiway")]
)
def test_a_truth_table_of_parity_is_learned(n_bits, kind, splits):
    bits = np.tile(np.arange(2**n_bits)[:, None] >> np.arange(n_bits) & 1, (250, 1))
    table, y = {f"x{i}": bit.astype(kind) for i, bit in enumerate(bits.T)}, bits.sum(axis=1) % 2
    model = tree(categorical_splits=splits).fit(table, y)
    assert (model.get_n_leaves(), model.score(table, y)) == (2**n_bits, 1)


def test_looking_ahead_gives_one_tree_for_any_threads():
    X, _ = uniform(60_000, 9)
    y = (X[:, :3] > 0.5).sum(axis=1) % 2
    assert_identical(*(tree(n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 3)))


@limits("1MB")
@pytest.mark.parametrize(("copies", "n_columns"), [(2, 6), (5, 6), (5, 1), (30, 2)])
def test_copied_rows_are_no_new_evidence(limit, copies, n_columns):
    X, y = noisy_halves(5000, n_columns)
    rows = np.random.default_rng(0).permutation(np.arange(5000).repeat(copies))
    model = tree(limit).fit(X[rows], y[rows])
    assert_finds_the_halves(model, 4, n_columns)
    assert model.tree_.rows[0] == len(rows)
    assert max(model.pruning_curve_["held_out_accuracy"].to_pylist()) < 0.83


@pytest.mark.parametrize("n_columns", [3, 4])
def test_copies_among_coarse_columns_are_no_new_evidence(n_columns):
    X, y = noisy_halves(3000, n_columns)
    rows = np.arange(3000).repeat(5)
    assert tree().fit((10 * X[rows]).astype(int), y[rows]).get_n_leaves() <= 4


def test_an_identifier_of_copied_rows_is_pooled_under_a_limit():
    X, y = noisy_halves(3000)
    table = pa.table({"id": np.arange(3000).astype(str), "x": X[:, 0], "z": X[:, 1], "y": y})
    model = tree("1MB").fit(table.take(np.arange(3000).repeat(5)), "y")
    assert model.score(table.set_column(0, "id", pa.array(["new"] * 3000)), "y") > 0.78


def test_a_code_with_an_attribute_recurs_naturally():
    random = np.random.default_rng(0)
    codes, prices, class_of = (
        random.integers(500, size=5000),
        random.random(500),
        random.integers(2, size=500),
    )
    table = {"article": codes.astype(str), "price": prices[codes]}
    assert tree().fit(table, class_of[codes]).score(table, class_of[codes]) == 1


def test_the_long_tail_of_a_real_category_keeps_what_recurs():
    codes = np.random.default_rng(0).zipf(1.2, 3000) % 10**5
    feature = tree().fit({"x": codes.astype(str)}, codes % 2).model_.features[0]
    assert len(feature.categories) == np.count_nonzero(np.bincount(codes) > 1)


@pytest.mark.usefixtures("in_scratch_folder")
def test_a_table_of_counts_is_as_good_as_its_rows():
    X, chance = uniform(20_000, 3)
    X = (4 * X).astype(int)
    cells, counts = np.unique(
        np.column_stack([X, chance < X[:, 0] * X[:, 1] / 10]), axis=0, return_counts=True
    )
    table = pa.table([*cells.T.copy(), counts], names=[*"abcyn"])
    model = tree().fit(table, "y", "n")
    assert np.abs(model.predict_proba(X)[:, 1] - X[:, 0] * X[:, 1] / 10).mean() < 0.02
    pq.write_table(table, "t.parquet")
    found = re.search(r"AUC: ([\d.]+)", run("train t.parquet --target y --weight n --cv 5 -o m"))
    best = roc_auc_score(chance < X[:, 0] * X[:, 1] / 10, X[:, 0] * X[:, 1])
    assert float(found[1]) == pytest.approx(best, abs=0.01)


def test_copies_of_an_identifier_or_of_one_class_are_seen_through():
    X, y = noisy_halves(5000)
    rows = np.arange(5000).repeat(np.where(y, 4, 1))
    assert tree().fit(X[rows], y[rows]).get_n_leaves() <= 4
    table = pa.table({"id": np.arange(5000).astype(str), "x": X[:, 0], "z": X[:, 1]})
    model = tree().fit(table.take(rows := np.arange(5000).repeat(5)), y[rows])
    assert (model.get_n_leaves(), model.model_.features[0].n_categories) == (2, 1)


@pytest.mark.parametrize("flipped", [0, 0.1])
def test_rows_that_are_equal_by_chance_are_all_evidence(flipped):
    random = np.random.default_rng(0)
    cells, class_of = random.integers(8, size=(6000, 3)), random.integers(2, size=(8, 8, 8))
    y = class_of[*cells.T]
    assert tree().fit(cells, y ^ (random.random(6000) < flipped)).score(cells, y) > 0.97


@limits("600kB")
@pytest.mark.parametrize("weight", [2000, 1e7])
@pytest.mark.parametrize("is_typical", [True, False])
def test_one_heavy_row_does_not_swamp_the_others(limit, weight, is_typical):
    X, y = noisy_halves(5000)
    y[0] = (X[0, 0] > 0.5) == is_typical
    model = tree(limit).fit(X, y, np.append(weight, np.ones(4999)))
    assert_finds_the_halves(model, 8)


@pytest.mark.parametrize("scale", [1e-310, 3, 1000])
def test_the_scale_of_the_weights_does_not_matter(scale):
    table = mixed_table(3000)
    scaled, plain = tree().fit(table, "label", np.full(3000, scale)), tree().fit(table, "label")
    np.testing.assert_array_equal(scaled.tree_.threshold, plain.tree_.threshold)
    np.testing.assert_allclose(scaled.predict_proba(table), plain.predict_proba(table))


@limits("100kB")
def test_tiny_weights_are_equal_weights(limit):
    table, tiny = mixed_table(3000), {"no": 1e-310, "yes": 1e-310}
    expected = tree(limit).fit(table, "label").predict_proba(table)
    for model, weights in [
        (tree(limit), np.full(3000, 1e-310)),
        (tree(limit, class_weight=tiny), None),
    ]:
        np.testing.assert_allclose(
            model.fit(table, "label", weights).predict_proba(table), expected
        )


@limits("600kB")
@pytest.mark.parametrize("weighting", ["equal", "survey", "classes"])
def test_an_identifier_does_no_harm_under_any_weights(limit, weighting):
    X, chance = uniform(10_000)
    y = (X[:, 0] > 0.5) ^ (chance < 0.03)
    table = pa.table({"id": np.arange(10_000).astype(str), "x": X[:, 0]})
    weights = {"equal": np.full(5000, 3), "survey": 50 + 100 * X[:5000, 1]}.get(weighting)
    model = tree(limit, class_weight={0: 1, 1: 10} if weights is None else None)
    assert model.fit(table[:5000], y[:5000], weights).score(table[5000:], y[5000:]) > 0.95


def shops(n_rows, seed, with_nulls=False):
    """Three names fill 45% of the rows and decide the class. The others are unique."""
    random = np.random.default_rng(seed)
    is_chain, chains = random.random(n_rows) < 0.45, random.choice(["a", "b", "c"], n_rows)
    names = np.where(is_chain, chains, [f"shop {seed}-{row}" for row in range(n_rows)])
    is_marked = (names == "a") | (names == "b")
    return pa.table({"shop": pa.array(names, mask=is_marked & with_nulls), "y": is_marked})


@limits("500kB")
@pytest.mark.parametrize("with_nulls", [False, True])
def test_rare_values_are_pooled_and_new_ones_join_them(limit, with_nulls, tmp_path):
    tree(limit).fit(shops(10_000, 0, with_nulls), "y").save(tmp_path / "model")
    assert ej.load(tmp_path / "model").score(shops(2000, 1, with_nulls), "y") == 1
    assert b"shop 0-" not in (tmp_path / "model").read_bytes()


def test_the_pool_is_put_into_words_and_data():
    model = tree().fit(shops(1000, 0), "y")
    rules = ej.export_rules(model).to_pylist()
    assert [rule["rule"] for rule in rules] == ["shop in {a, b}", "shop not in {a, b}"]
    assert [(c["values"], c["other_values"]) for rule in rules for c in rule["conditions"]] == [
        (["a", "b"], False),
        (["c"], True),
    ]
    assert ej.explain(model, {"shop": ["new"]})["explanation"][0].as_py() == "shop not in {a, b}"
    refunds = {"refund": [str(row) if row % 2 else None for row in range(100)]}
    text = ej.export_text(tree(pruning="accuracy").fit(refunds, np.arange(100) % 2))
    assert text == "refund is not null: 1 (50)\nrefund is null: 0 (50)\n"


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    "settings", [{}, {"missing": "fractional"}, {"categorical_splits": "multiway"}], ids=str
)
@pytest.mark.parametrize("kind", ["text", "numbers"])
def test_sql_pools_as_predict_does(dialect, settings, kind):
    def table(seed):
        random = np.random.default_rng(seed)
        codes = np.where(
            random.random(3000) < 0.6,
            random.integers(20, size=3000),
            random.integers(10**9, size=3000),
        )
        values = pa.array(codes.astype(str if kind == "text" else float), mask=codes % 11 == 0)
        return pa.table(
            {"code": values, "y": np.where(codes < 20, codes % 3, 1) + (codes % 11 == 0)}
        )

    model = tree(categorical=["code"], **settings).fit(table(0), "y")
    assert model.model_.features[0].pooled and model.get_n_leaves() >= 3
    assert_equals_predict(model, table(1), dialect)


def test_many_categories_are_grouped_on_all_rows_under_a_limit():
    random = np.random.default_rng(0)
    codes, class_of = random.integers(10_000, size=150_000), random.integers(2, size=10_000)
    y = class_of[codes] ^ (random.random(len(codes)) < 0.1)
    table = pa.table({"code": codes.astype(str), "x": random.random(len(codes)), "y": y})
    scores = [
        tree(own).fit(table[:100_000], "y").score(table[100_000:], "y") for own in (None, "3MB")
    ]
    assert scores[1] == pytest.approx(scores[0], abs=0.001)


@pytest.mark.parametrize("n_rows", [2000, 9000])
def test_boosted_stumps_do_as_well_as_scikit_learns(n_rows):
    def mean_accuracy(stump):
        tables = (make_hastie_10_2(random_state=seed) for seed in range(3))
        model = AdaBoostClassifier(stump, random_state=0)
        return np.mean(
            [model.fit(X[:n_rows], y[:n_rows]).score(X[9000:], y[9000:]) for X, y in tables]
        )

    theirs = mean_accuracy(DecisionTreeClassifier(criterion="entropy", max_depth=1))
    assert mean_accuracy(tree(max_depth=1)) > theirs - 0.015


@pytest.mark.parametrize(
    "model", [*(make() for make in CLASSIFIERS), tree("100kB"), tree("1GB")], ids=repr
)
def test_a_class_without_weight_stays_with_no_probability(model, tmp_path):
    X, _ = uniform(3000)
    y = (3 * X[:, 0]).astype(int)
    model.fit(X, y, y > 0).save(tmp_path / "model")
    assert list(ej.load(tmp_path / "model").classes_) == [0, 1, 2]
    assert not model.predict_proba(X)[:, 0].any()
    vote = VotingClassifier([("tree", model)], voting="soft").fit(X, y, sample_weight=y > 0)
    assert vote.score(X[y > 0], y[y > 0]) > 0.99


@pytest.mark.parametrize(
    ("model", "X", "y", "cause"),
    [
        (tree(), uniform(500)[0], np.arange(500) % 2, "better than chance"),
        (tree("100kB"), uniform(2000)[0], np.arange(2000) % 2, "better than chance"),
        (tree(pruning="accuracy"), uniform(500)[0], np.arange(500) % 2, 'pruning="auto"'),
        (tree(), uniform(500)[0], np.zeros(500), "same class"),
        (tree(), np.ones((9, 1)), np.arange(9) % 2, "too few rows"),
        (tree(min_samples_leaf=300), *noisy_halves(500), "Lower min_samples_leaf"),
        (tree(), {"id": np.arange(99).astype(str)}, np.arange(99) % 2, "'id' are too rare"),
    ],
)
def test_one_leaf_is_explained(model, X, y, cause):
    with pytest.warns(ej.SingleLeafWarning, match=cause) as caught:
        model.fit(X, y)
    assert caught[0].filename == __file__


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("limits", [{"max_depth": 0}, {"max_leaf_nodes": 1}], ids=str)
def test_one_leaf_that_was_asked_for_needs_no_explaining(limits):
    assert tree(**limits).fit(*noisy_halves(500)).get_n_leaves() == 1


def test_levels_without_rows_do_not_make_an_ordered_column_an_identifier():
    grades = pd.Categorical(np.arange(600) % 15, categories=range(40), ordered=True)
    model = ej.EntropyTreeClassifier().fit(pd.DataFrame({"grade": grades}), grades.codes > 6)
    assert ej.export_text(model).startswith("grade <= 6")
