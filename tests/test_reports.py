"""`show`, `evaluate` and the summary of `train`."""

import json
import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from sklearn import metrics
from sklearn.model_selection import cross_val_score

import entropyjit as ej
from tests.commands import run
from tests.trees import exact_tree, mixed_table

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
TABLE = mixed_table()


@pytest.mark.parametrize("model", [ej.C45Classifier(), ej.MDLPDiscretizer(encode="interval")])
def test_show_writes_every_format(model):
    model.fit(TABLE, "label").save("m")
    assert run("show m --format dot --max-depth 1") == ej.export_graphviz(model, 1)
    query = run("show m --format sql --dialect sqlite --table t --schema s")
    assert query == ej.export_sql(model, ("s", "t"), "sqlite") + "\n"
    rules = ej.export_rules(model)
    assert run("show m --format rules").splitlines()[-1].endswith(rules["rule"][-1].as_py())
    for name in ("page.html", "rules.parquet", "rules.csv"):
        run(f"show m -o {name}")
    assert Path("page.html").read_text("utf-8") == ej.export_html(model)
    assert pq.read_table("rules.parquet").equals(rules)
    inert = ["'" * rule.startswith("-") + rule for rule in rules["rule"].to_pylist()]
    assert pyarrow.csv.read_csv("rules.csv")["rule"].to_pylist() == inert
    with pytest.raises(ej.InputError, match="--proba needs --format sql"):
        run("show m --proba")


@pytest.mark.parametrize("name", ["t.parquet", "t.csv"])
def test_evaluate_agrees_with_scikit_learn(name):
    model, table = ej.C45Classifier().fit(TABLE, "label"), mixed_table(5000, seed=1)
    model.save("m")
    pq.write_table(table, "t.parquet", row_group_size=700)
    pyarrow.csv.write_csv(table, "t.csv")
    found = json.loads(run(f"evaluate m {name} --json"))
    truth, predicted = table["label"].to_numpy(), model.predict(table)
    assert found["accuracy"] == metrics.accuracy_score(truth, predicted)
    assert found["baseline"] == max(np.mean(truth == "no"), np.mean(truth == "yes"))
    assert found["log_loss"] == pytest.approx(metrics.log_loss(truth, model.predict_proba(table)))
    assert found["confusion"] == metrics.confusion_matrix(truth, predicted).tolist()
    by_class = [[own[name] for own in found["classes"]] for name in ("precision", "recall")]
    np.testing.assert_allclose(
        by_class, metrics.precision_recall_fscore_support(truth, predicted, average=None)[:2]
    )
    assert run(f"evaluate m {name}").startswith(f"Accuracy: {found['accuracy']:.2%} of 5,000 rows")


def test_new_labels_are_errors_and_missing_ones_are_left_out():
    model = exact_tree().fit([[0], [1]], ["a", "b"])
    pq.write_table(pa.table({"y": ["a", "c", None], "x": [0, 0, 1]}), "t.parquet")
    found = ej.evaluate_file(model, "t.parquet", "y")
    assert found.confusion.tolist() == [[1, 0], [0, 0], [1, 0]]
    assert (found.accuracy, found.n_unlabelled, found.precision) == (0.5, 1, [0.5, None])
    with pytest.raises(ej.InputError, match="--target"):
        ej.evaluate_file(model, "t.parquet")


def test_many_classes_list_their_commonest_errors():
    exact_tree().fit({"x": range(50), "y": range(50)}, "y").save("m")
    pq.write_table(pa.table({"x": [1, 1, 2], "y": [7, 7, 2]}), "t.parquet")
    assert run("evaluate m t.parquet").split("\n\n")[2].splitlines()[-1].split() == ["7", "1", "2"]


def test_train_summarises_and_cross_validates():
    table = mixed_table(3000)
    pyarrow.csv.write_csv(table, "t.csv")
    summary = run("train t.csv --target label -o m --algorithm c45 --cv 5")
    assert "Numbers: size, age\nCategories: colour" in summary
    assert f"Tree: {ej.load('m').get_n_leaves()} leaves" in summary
    frame = table.to_pandas()
    expected = cross_val_score(
        ej.C45Classifier(), frame.drop(columns="label"), frame["label"]
    ).mean()
    assert float(re.search(r"accuracy: ([\d.]+)%", summary)[1]) == pytest.approx(
        100 * expected, abs=1.5
    )


@pytest.mark.parametrize("make", [ej.EntropyTreeClassifier, ej.C45Classifier])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_ranking_and_calibration_agree_with_scikit_learn(make, n_classes):
    def labelled(table):
        extra = (table["age"].to_numpy() > 45) * (n_classes - 2)
        return table.set_column(3, "label", pa.array((table["label"].to_numpy() == "no") + extra))

    model, table = (
        make(costs={(1, 0): 3}).fit(labelled(TABLE), "label"),
        labelled(mixed_table(5000, 1)),
    )
    pq.write_table(table, "t.parquet", row_group_size=700)
    found = ej.evaluate_file(model, "t.parquet", event=1)
    truth, predicted, scores = (
        table["label"].to_numpy(),
        model.predict(table),
        model.predict_proba(table),
    )
    hits, ranked = (truth, scores[:, 1]) if n_classes == 2 else (np.eye(4)[truth], scores)
    assert found.auc == pytest.approx(metrics.roc_auc_score(hits, ranked))
    assert found.average_precision == pytest.approx(metrics.average_precision_score(hits, ranked))
    assert found.brier == pytest.approx(((hits - ranked) ** 2).sum() / len(truth))
    assert found.kappa == pytest.approx(metrics.cohen_kappa_score(truth, predicted))
    costs = (truth != predicted) + 2 * ((truth == 1) & (predicted == 0))
    assert found.expected_cost == pytest.approx(costs.mean())
    for band in found.bands.to_pylist():
        own = (band["lowest"] <= scores[:, 1]) & (scores[:, 1] <= band["highest"])
        rate = (truth[own] == 1).mean()
        expected = own.sum(), scores[own, 1].mean(), rate, rate / (truth == 1).mean()
        assert [band[name] for name in ("rows", "predicted", "observed", "lift")] == pytest.approx(
            expected
        )
    assert (sum(found.bands["rows"].to_pylist()), band["captured"]) == (5000, pytest.approx(1))


def test_a_file_of_one_class_has_no_auc():
    exact_tree().fit({"x": [0, 1], "y": ["a", "b"]}, "y").save("m")
    pq.write_table(pa.table({"x": [0, 0], "y": ["a", "a"]}), "t.parquet")
    found = json.loads(run("evaluate m t.parquet --json"))
    assert [found[name] for name in ("auc", "average_precision", "kappa")] == [None] * 3
    assert "AUC: - (of b)" in run("evaluate m t.parquet")


def test_cross_validation_gives_the_report_of_evaluate_and_keeps_copies_together():
    random = np.random.default_rng(0)
    table = pa.table(
        {"x": random.random(400), "z": random.random(400), "y": random.integers(2, size=400)}
    )
    pq.write_table(pa.concat_tables([table] * 4), "t.parquet")
    validated = run(
        "train t.parquet --target y -o m --pruning none --criterion gain --cv 5 --event 0"
    )
    evaluated = run("evaluate m t.parquet --event 0")
    headings = [
        re.findall(r"^[A-Z][\w ]+:", text.split("baseline")[1], re.MULTILINE)
        for text in (validated, evaluated)
    ]
    assert headings[0] == headings[1]
    assert float(re.search(r"AUC: ([\d.]+) \(of 0\)", validated)[1]) < 0.6
    assert "AUC: 1.0000" in evaluated
