"""A CSV file gives the same result by its path as through `pandas.read_csv`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import entropyjit as ej
from tests.databases import DIALECTS, run_query
from tests.estimators import ESTIMATORS, few_trees
from tests.test_onnx import assert_equals_predict

pytestmark = pytest.mark.usefixtures("in_scratch_folder")

CLASSIFIERS = [make for make in ESTIMATORS if hasattr(make, "predict")]
any_limit = pytest.mark.parametrize("limit", [None, "100kB"])


def with_word(word="NA", more=""):
    Path("t.csv").write_text("c,y\n" + "a,no\n" * 1800 + f"{word},yes\n" * 1200 + more)
    return "t.csv"


@pytest.mark.parametrize("make", CLASSIFIERS)
@pytest.mark.parametrize("read", [str, pd.read_csv])
def test_na_and_null_score_alike(make, read):
    frame = pd.read_csv(path := with_word())
    make(**few_trees(make)).fit(read(path), "y").save("model")
    model = ej.load("model")
    np.testing.assert_array_equal(model.predict_proba(path), model.predict_proba(frame))
    records = [model.predict({"c": own})[0] for own in (None, "NA")]
    assert records == list(model.predict(path)[-2:])
    if make is not ej.C45Classifier or read is str:  # C4.5 learns nothing from nulls.
        assert model.score(frame, "y") == 1


@any_limit
@pytest.mark.parametrize("word", ["NA", "N/A", "None", "null"])
def test_the_word_stays_a_category_that_nulls_follow(word, limit):
    model = ej.EntropyTreeClassifier(memory_limit=limit).fit(path := with_word(word), "y")
    assert model.model_.features[0].categories.to_pylist() == sorted([word, "a"])
    assert model.score(pd.read_csv(path), "y") == 1


@any_limit
def test_namibia_stays_apart_from_nulls_that_training_saw(limit):
    model = ej.EntropyTreeClassifier(memory_limit=limit).fit(with_word(more=",gap\n" * 99), "y")
    assert list(model.predict({"c": ["NA", None]})) == ["yes", "gap"]
    model.fit(pd.read_csv("t.csv", keep_default_na=False, na_values=""), "y")
    assert model.score("t.csv", "y") == 1


@pytest.mark.parametrize("read", [str, pd.read_csv])
def test_na_and_null_get_one_bin(read):
    model = ej.WoEDiscretizer().fit(read(path := with_word()), "y")
    np.testing.assert_array_equal(model.transform(path), model.transform(pd.read_csv(path)))


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("make", [ej.EntropyTreeClassifier, ej.ID3Classifier, ej.RuleSetClassifier])
@pytest.mark.parametrize("read", [str, pd.read_csv])
def test_exports_agree_on_na(make, read, dialect):
    model = make().fit(read(with_word()), "y")
    table = pa.table({"c": ["a", "NA", None, "", "?", "na", "new"]})
    result = run_query(dialect, table, ej.export_sql(model, dialect=dialect, proba=True))
    np.testing.assert_allclose(result["proba_yes"], model.predict_proba(table)[:, 1])
    assert_equals_predict(model, table)


def test_a_missing_label_is_not_the_class_na():
    frame = pd.DataFrame({"c": ["a", None] * 20, "y": ["EU", "NA"] * 20})
    model = ej.EntropyTreeClassifier().fit(frame, "y")
    assert model.score({"c": ["a", "a", None], "y": ["EU", None, "NA"]}, "y") == 1
