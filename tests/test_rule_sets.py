"""Rule sets, against a naive twin that applies the exported conditions row by row."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings

import entropyjit as ej
from tests.commands import run
from tests.databases import DIALECTS, run_query
from tests.strategies import as_arrow, tables
from tests.trees import hostile_table, mixed_table


def passes(condition, row):
    value = row[condition["column"]]
    if value is None or value != value:
        return condition["null_share"] == 1
    if condition["values"] is not None:
        return value in condition["values"]
    above, at_most = condition["above"], condition["at_most"]
    return (above is None or value > above) and (at_most is None or value <= at_most)


def naive_matches(model, table):
    rules = ej.export_rules(model)["conditions"].to_pylist()
    return np.array(
        [[all(passes(c, row) for c in rule) for rule in rules] for row in table.to_pylist()]
    )


def two_rules(n_rows, seed=0):
    X = np.random.default_rng(seed).random((n_rows, 8))
    return X, ((X[:, 0] > 0.5) & (X[:, 1] > 0.5)) | ((X[:, 2] > 0.5) & (X[:, 3] < 0.5))


@settings(max_examples=40)
@given(tables())
def test_coverage_and_decisions_agree_with_the_twin(table):
    (columns, labels, weights), X = table, as_arrow(table[0])
    model = ej.RuleSetClassifier().fit(X, labels, weights)
    if any(feature.pooled for feature in model.model_.features):
        return
    rules, matches = ej.export_rules(model), naive_matches(model, X)
    first = matches.argmax(axis=1)
    assert list(model.apply(X)) == list(first)
    assert list(model.predict(X)) == rules["class"].take(first).to_pylist()
    fired = [list(np.flatnonzero(row[:-1]) + 1) for row in matches]
    assert ej.explain(model, X)["rules"].to_pylist() == fired
    matches[:, -1] = first == model.n_rules_
    is_right = labels[:, np.newaxis] == rules["class"].to_numpy()
    np.testing.assert_allclose(rules["matched_rows"], matches.sum(axis=0))
    matches &= first[:, np.newaxis] == np.arange(len(rules))
    np.testing.assert_allclose(rules["rows"], matches.sum(axis=0))
    np.testing.assert_allclose(rules["decided_rows"], np.bincount(first, minlength=len(rules)))
    np.testing.assert_allclose(rules["support"], weights @ matches / weights.sum())
    hits = rules["confidence"].to_numpy() * (weights @ matches)
    np.testing.assert_allclose(hits, weights @ (matches & is_right))
    assert len(columns) == len(model.feature_importances_)


def test_overlapping_rules_are_found_without_their_spare_conditions():
    X, y = two_rules(8000)
    model = ej.RuleSetClassifier().fit(X, y ^ (np.random.default_rng(1).random(8000) < 0.1))
    assert sum(map(len, ej.export_rules(model)["conditions"].to_pylist())) <= 6
    assert model.score(*two_rules(2000, 2)) > 0.99


def test_max_rules_gives_the_best_few():
    X = np.random.default_rng(0).random((20_000, 4))
    y = X.sum(axis=1) > 2
    models = [ej.RuleSetClassifier(max_rules=count).fit(X, y) for count in (0, 1, 5, None)]
    assert [model.n_rules_ for model in models[:3]] == [0, 1, 5]
    assert np.diff([model.score(X, y) for model in models]).min() > 0.02
    assert models[2].score(X, y) > ej.C45Classifier(max_depth=2).fit(X, y).score(X, y)


def test_a_rare_class_is_ranked_and_costs_change_the_decision():
    random = np.random.default_rng(0)
    X = random.random((30_000, 3))
    y = random.random(30_000) < np.where(X[:, 0] > 0.95, 0.3, 0.002)
    rows, model = [[0.99, 0.5, 0.5], [0.5, 0.5, 0.5]], ej.RuleSetClassifier().fit(X, y)
    np.testing.assert_allclose(model.predict_proba(rows)[:, 1], [0.3, 0.002], rtol=0.4)
    assert list(model.predict(rows)) == [False, False]
    assert list(model.set_params(costs={(True, False): 10}).fit(X, y).predict(rows)) == [
        True,
        False,
    ]


def test_noise_gives_no_rule_and_copies_no_more():
    X, y = two_rules(3000)
    with pytest.warns(ej.SingleLeafWarning, match="only its default"):
        assert ej.RuleSetClassifier().fit(X[:, 4:], y).n_rules_ == 0
    y ^= np.random.default_rng(1).random(3000) < 0.2
    assert ej.RuleSetClassifier().fit(X.repeat(5, 0), y.repeat(5)).n_rules_ <= 5


def test_a_large_table_is_sampled_but_counted_whole(monkeypatch):
    monkeypatch.setattr("entropyjit.learn.rule_learner._MOST_ROWS", 3000)
    X, y = two_rules(20_000)
    models = [ej.RuleSetClassifier(n_jobs=n).fit(X, y) for n in (1, 3)]
    assert ej.export_text(models[0]) == ej.export_text(models[1])
    assert ej.export_rules(models[0])["decided_rows"].to_numpy().sum() == len(X)
    assert models[0].score(X, y) > 0.99


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("max_rules", [0, None])
def test_sql_gives_the_predictions(dialect, max_rules):
    table = mixed_table()
    table = table.append_column("at", pa.array(2**60 + np.arange(600) % 90))
    labels = np.where(np.arange(600) % 90 > 70, "late", table["label"])
    model = ej.RuleSetClassifier(max_rules).fit(table.drop_columns("label"), labels)
    table = table.set_column(2, "colour", pa.array(["new", *table["colour"][1:].to_pylist()]))
    result = run_query(dialect, table, ej.export_sql(model, dialect=dialect, proba=True))
    assert result["prediction"].to_pylist() == list(model.predict(table))
    np.testing.assert_allclose(result["proba_late"], model.predict_proba(table)[:, 0])


@pytest.mark.usefixtures("in_scratch_folder")
def test_commands_and_views():
    X, y = two_rules(2000)
    pq.write_table(pa.table({f"x{i}": X[:, i].round(1) for i in range(4)} | {"y": y}), "t.parquet")
    summary = run("train t.parquet --target y --algorithm rules --max-rules 2 --cv 3 -o m")
    assert "Rule set: 2 rules, 4 conditions" in summary and "Cross-validated" in summary
    assert "Rule 2: if " in run("show m") and "confidence" in run("show m --format rules")
    run("predict m t.parquet --explain -o out.parquet")
    texts = set(pq.read_table("out.parquet")["explanation"].to_pylist())
    assert "no rule matches" in texts
    assert any(text.startswith("rule 1: x") and text.endswith("(also 2)") for text in texts)
    model = ej.load("m")
    for refused in (ej.export_graphviz, ej.plot_tree):
        with pytest.raises(
            ej.InputError, match="needs a decision tree, but the model is a rule set"
        ):
            refused(model)
    with pytest.raises(ej.TooLargeError, match="A rule set needs all 2,000 rows"):
        model.set_params(memory_limit="100KB").fit("t.parquet", "y")


def test_hostile_text_stays_text():
    model = ej.RuleSetClassifier().fit(table := hostile_table(), table.column_names[-1])
    assert model.n_rules_ and ej.export_html(model).count("<script") == 2


@pytest.mark.parametrize("export", [ej.export_text, ej.export_html])
def test_a_rule_set_has_no_tree_to_choose(export):
    model = ej.RuleSetClassifier().fit({"x": list(range(40))}, [0] * 20 + [1] * 20)
    with pytest.raises(ej.InputError, match="needs an ensemble"):
        export(model, tree=1)
