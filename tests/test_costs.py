"""Costs of errors, true row counts, and the outputs that go with probabilities."""

import json
import re

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.base import clone
from sklearn.tree import DecisionTreeClassifier

import entropyjit as ej
from tests.commands import run
from tests.databases import DIALECTS
from tests.test_sql import assert_equals_predict
from tests.test_views import drawn_text
from tests.trees import MODELS, assert_identical, exact_tree, mixed_table, tricky_rows

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
TABLE, COSTS = mixed_table(), {("yes", "no"): 5.5}
every_model = pytest.mark.parametrize("name", MODELS)


def risky_table(n_rows=20_000):
    """A tenth of the rows have a risk of 30%, and the others of 2%."""
    random = np.random.default_rng(0)
    x, is_bad = random.random(n_rows), random.random(n_rows)
    return pa.table({"x": x, "y": np.where(is_bad < np.where(x > 0.9, 0.3, 0.02), "bad", "good")})


@every_model
def test_every_path_names_the_class_of_least_expected_cost(name):
    model = MODELS[name]().set_params(costs=COSTS).fit(TABLE, "label")
    rows = tricky_rows(model)
    no, yes = model.predict_proba(rows).T
    expected = np.where(5.5 * yes > no, "yes", "no").tolist()
    model.save("m")
    pq.write_table(rows, "t.parquet")
    ej.predict_file("m", "t.parquet", "out.parquet")
    assert ej.load("m").costs == COSTS
    assert model.predict(rows).tolist() == ej.load("m").predict(rows).tolist() == expected
    assert pq.read_table("out.parquet")["prediction"].to_pylist() == expected
    assert ej.explain(model, rows)["prediction"].to_pylist() == expected
    rules = ej.export_rules(model).to_pydict()
    assert rules["class"] == [
        "yes" if 6.5 * p > 1 else "no" for p in model.tree_.probabilities[rules["leaf"], 1]
    ]


@every_model
@pytest.mark.parametrize("dialect", DIALECTS)
def test_sql_follows_the_costs(name, dialect):
    model = MODELS[name]().set_params(costs=COSTS).fit(TABLE, "label")
    assert_equals_predict(model, tricky_rows(model), dialect)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_class_that_a_leaf_lacks_can_be_the_cheapest(dialect):
    table = pa.table({"x": [0.0, 0, 0, 0, 1, 1, None], "y": [0, 0, 1, 1, 2, 2, 2]})
    model = ej.C45Classifier(costs={(0, 1): 9, (1, 0): 9, (0, 2): 2}, prune=False).fit(table, "y")
    assert model.predict(table[:1]) == [2]
    assert_equals_predict(model, table, dialect)


@pytest.mark.parametrize(
    "model",
    [
        ej.EntropyTreeClassifier(pruning="accuracy"),
        ej.EntropyTreeClassifier(pruning="accuracy", memory_limit="1MB"),
        ej.EntropyTreeClassifier(pruning="pessimistic"),
        ej.C45Classifier(),
        ej.C45Classifier(subtree_raising=False),
        exact_tree(max_leaf_nodes=2, max_depth=1),
    ],
    ids=repr,
)
def test_pruning_keeps_the_tests_that_save_cost(model):
    table, rows = risky_table(), {"x": [0.5, 0.95]}
    assert clone(model).fit(table, "y").predict(rows).tolist() == ["good", "good"]
    model.set_params(costs={("bad", "good"): 10}).fit(table, "y")
    assert model.predict(rows).tolist() == ["good", "bad"]
    np.testing.assert_allclose(model.predict_proba(rows)[:, 0], [0.02, 0.3], atol=0.04)


@every_model
def test_the_usual_costs_change_nothing(name):
    usual = {("yes", "no"): 1, ("no", "no"): 0}
    assert_identical(
        MODELS[name]().set_params(costs=usual).fit(TABLE, "label"),
        MODELS[name]().fit(TABLE, "label"),
    )


@pytest.mark.parametrize(
    ("costs", "message"),
    [
        ({("yes", "maybe"): 2}, "names 'maybe', but the classes are 'no', 'yes'"),
        ({"yes": 2}, "true class, predicted class"),
        ([[0, 1], [5, 0]], "must be a dict"),
        ({("yes", "no"): -1}, "from 0 to"),
        ({("yes", "no"): np.nan}, "from 0 to"),
    ],
)
def test_bad_costs_are_named(costs, message):
    with pytest.raises(ej.InputError, match=message):
        ej.EntropyTreeClassifier(costs=costs).fit(TABLE, "label")


@pytest.mark.parametrize(
    ("labels", "typed"),
    [
        (["no", "yes"], "yes no"),
        ([0, 1], "1 0"),
        ([0.0, 1.0], "1 0"),
        ([False, True], "true FALSE"),
    ],
)
def test_the_command_line_takes_costs_pruning_and_criterion(labels, typed):
    table = TABLE.set_column(
        3, "label", pa.array(labels).take((TABLE["label"].to_numpy() == "yes") * 1)
    )
    pq.write_table(table, "t.parquet")
    for pruning in ("accuracy", None):
        run(
            f"train t.parquet --target label -o m --cost {typed} 4 "
            f"--pruning {str(pruning).lower()} --criterion gain"
        )
        expected = ej.EntropyTreeClassifier(
            costs={tuple(labels[::-1]): 4}, pruning=pruning, criterion="gain"
        )
        assert_identical(ej.load("m"), expected.fit(table, "label"))
    with pytest.raises(ej.InputError, match="--pruning does not apply to c45"):
        run("train t.parquet --target label -o m --algorithm c45 --pruning none")


@every_model
def test_log_probabilities(name):
    model = MODELS[name]().fit(TABLE, "label")
    rows = tricky_rows(model)
    np.testing.assert_allclose(np.exp(model.predict_log_proba(rows)), model.predict_proba(rows))


def test_decision_paths_are_those_of_scikit_learn():
    X = np.random.default_rng(0).normal(size=(500, 3)).astype(np.float32)
    y = X.sum(axis=1) > 0
    ours = exact_tree(max_depth=3).fit(X, y).decision_path(X)
    theirs = DecisionTreeClassifier(criterion="entropy", max_depth=3).fit(X, y).decision_path(X)
    assert (ours.format, ours.dtype) == (theirs.format, theirs.dtype)
    # The two number their nodes in different orders.
    assert sorted(ours.T.toarray().tolist()) == sorted(theirs.T.toarray().tolist())


@every_model
def test_a_decision_path_leads_to_every_part_of_its_row(name):
    model = MODELS[name]().fit(TABLE, "label")
    rows = tricky_rows(model)
    expected = np.zeros((len(rows), model.tree_.node_count), int)
    for row, parts in enumerate(ej.explain(model, rows)["paths"].to_pylist()):
        for node in (part["leaf"] for part in parts):
            while node >= 0:
                expected[row, node], node = 1, model.tree_.parent[node]
    np.testing.assert_array_equal(model.decision_path(rows).toarray(), expected)
    assert model.decision_path(rows[:0]).shape == (0, model.tree_.node_count)


@every_model
def test_rows_are_counted_apart_from_their_weights(name):
    weights = np.random.default_rng(0).integers(0, 4, len(TABLE))
    model, counted = MODELS[name]().fit(TABLE, "label", weights), TABLE.filter(weights > 0)
    tree, labels = model.tree_, (counted["label"].to_numpy() == "yes") * 1
    expected = np.zeros_like(tree.class_weights)
    for label, parts in zip(labels, ej.explain(model, counted)["paths"].to_pylist(), strict=True):
        for part in parts:
            expected[part["leaf"], label] += part["weight"]
    np.testing.assert_allclose(
        tree.rows_by_class * (tree.feature < 0)[:, None], expected, atol=1e-3
    )
    assert tree.rows[0] == pytest.approx(len(counted))
    model.save("m")
    assert_identical(ej.load("m"), model)


@pytest.mark.parametrize("limit", [None, "1MB"])
def test_views_show_rows_as_rows_and_the_rare_class_at_every_node(limit):
    table = risky_table()
    model = ej.EntropyTreeClassifier(class_weight="balanced", max_leaf_nodes=2, memory_limit=limit)
    model.fit(table, "y")
    is_risky, is_bad = model.apply(table) == 2, table["y"].to_numpy() == "bad"
    rows, rate, weight = is_risky.sum(), is_bad[is_risky].mean(), model.tree_.weight[2]
    errors = (is_risky & ~is_bad).sum()
    assert re.search(
        rf"bad \({rows}/{errors}, weight {int(weight)}.*\[bad: {rate:.1%}\]", ej.export_text(model)
    )
    assert f"[good: {1 - rate:.1%}]" in ej.export_text(model, event="good")
    rule = ej.export_rules(model).to_pylist()[1]
    assert (rule["rows"], rule["weight"], rule["rate_bad"]) == (rows, weight, pytest.approx(rate))
    assert rule["lift_bad"] == pytest.approx(rate / is_bad.mean())
    drawn, dot = drawn_text(ej.plot_tree(model)), ej.export_graphviz(model).replace("\\l", " ")
    assert f"every row\nbad: {is_bad.mean():.1%}" in drawn
    assert (remark := f"bad: {rate:.1%} of {rows:,} rows, weight {weight:,.0f}") in drawn
    assert remark.replace("rows,", "rows") in dot
    page = json.loads(re.search(r'json">(.*?)</script>', ej.export_html(model))[1])["nodes"]
    assert (page["rows"][2], page["share"][2]) == (rows, pytest.approx(rate, abs=1e-6))
