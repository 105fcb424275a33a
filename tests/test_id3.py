"""ID3, and the measures that read columns as it does."""

import math
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest
from hypothesis import given
from hypothesis import strategies as st

import entropyjit as ej
from tests.commands import python
from tests.reference import info
from tests.trees import assert_identical, mixed_table


def naive_gain(values, labels):
    parts = [
        Counter(y for v, y in zip(values, labels, strict=True) if v == value)
        for value in set(values)
    ]
    return (info(Counter(labels).values()) - sum(info(p.values()) for p in parts)) / len(labels)


def naive_answer(rows, labels, probe):
    varying = [j for j in range(len(probe)) if len({row[j] for row in rows}) > 1]
    if varying and len(set(labels)) > 1:
        gains = {j: naive_gain([row[j] for row in rows], labels) for j in varying}
        j = next(j for j in varying if gains[j] >= max(gains.values()) - 1e-10)
        if branch := [i for i, row in enumerate(rows) if row[j] == probe[j]]:
            return naive_answer([rows[i] for i in branch], [labels[i] for i in branch], probe)
    return max(sorted(set(labels)), key=labels.count)


ROW = st.tuples(st.sampled_from([0, 1, 2, None]), st.sampled_from(["a", "b", None]), st.booleans())


@given(
    st.lists(st.tuples(ROW, st.integers(0, 2)), min_size=1, max_size=60), st.lists(ROW, min_size=1)
)
def test_agreement_with_a_naive_twin(examples, probes):
    def table(rows):
        return dict(zip("abc", map(list, zip(*rows, strict=True)), strict=True))

    rows, labels = map(list, zip(*examples, strict=True))
    model = ej.ID3Classifier().fit(table(rows), labels)
    assert list(model.predict(table(probes))) == [naive_answer(rows, labels, p) for p in probes]
    for values in table(rows).values():
        assert ej.information_gain(values, labels) == pytest.approx(
            naive_gain(values, labels), abs=1e-9
        )


def test_the_textbook_tree(shared):
    path = shared / "data/uci/weather-nominal.parquet"
    assert ej.export_text(ej.ID3Classifier().fit(path, "class")).splitlines() == [
        "outlook = overcast: yes (4)",
        "outlook = rainy",
        "|   windy = FALSE: yes (3)",
        "|   windy = TRUE: no (2)",
        "outlook = sunny",
        "|   humidity = high: no (3)",
        "|   humidity = normal: yes (2)",
    ]
    best = ej.rank_features(path, "class").to_pylist()[0]
    assert (best["feature"], round(best["gain"], 3), round(best["gain_ratio"], 3)) == (
        "outlook",
        0.247,
        0.156,
    )


def test_xor():
    X = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    assert list(ej.ID3Classifier().fit(X, [0, 1, 1, 0]).predict(X)) == [0, 1, 1, 0]


def test_intervals_are_shown_in_the_original_units():
    x = np.arange(90) * 10
    model = ej.ID3Classifier().fit({"age": [*x, None]}, [*(x // 300 % 2), 1])
    assert ej.export_text(model).splitlines() == [
        "age <= 295: 0 (30)",
        "295 < age <= 595: 1 (30)",
        "age > 595: 0 (30)",
        "age is null: 1 (1)",
    ]
    assert list(model.predict({"age": [295, 295.5, 1e9, None]})) == [0, 1, 0, 1]


def test_it_is_id3_on_the_discretizers_bins(tmp_path):
    table = mixed_table(3000)
    bins = ej.MDLPDiscretizer().fit(table, "label").transform_table(table)
    by_hand = ej.ID3Classifier(categorical=["size", "age"]).fit(bins, table["label"])
    ej.ID3Classifier().fit(table, "label").save(tmp_path / "model")
    model = ej.load(tmp_path / "model")
    assert_identical(model, by_hand)
    np.testing.assert_array_equal(model.predict_proba(table), by_hand.predict_proba(bins))
    assert ej.rank_features(table, "label").equals(
        ej.rank_features(bins, table["label"], categorical=[0, 1])
    )


def test_the_measures():
    assert ej.entropy(["a", "b", "c", "c"]) == 1.5
    assert ej.entropy([0, 1], sample_weight=[3, 1]) == pytest.approx(2 - 0.75 * math.log2(3))
    assert ej.entropy([]) == ej.entropy(pa.array([True])) == 0
    assert ej.information_gain([1, 2, 3, 4], [0, 0, 1, 1]) == 1
    assert ej.gain_ratio([1, 2, 3, 4], [0, 0, 1, 1]) == 0.5
    assert ej.gain_ratio([1, 1], [0, 1]) == 0
    assert ej.information_gain(np.arange(100), np.arange(100) % 2) == 0


def test_titanic(shared, tmp_path):
    folder = shared / "data/titanic"
    result = python(Path(__file__).parent.parent / "examples/titanic.py", folder, cwd=tmp_path)
    assert "Sex = female" in result.stdout
    truth, submitted = map(
        pyarrow.csv.read_csv, (folder / "test_labels.csv", tmp_path / "submission.csv")
    )
    assert submitted["PassengerId"].equals(truth["PassengerId"])
    assert np.mean(np.equal(submitted["Survived"], truth["Survived"])) >= 0.77
    train = ej.source(folder / "train.csv", ignore=["PassengerId", "Name", "Ticket", "Cabin"])
    assert (
        ej.ID3Classifier().fit(train, "Survived").score(folder / "test.csv", truth["Survived"])
        >= 0.75
    )
