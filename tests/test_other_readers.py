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


def sorted_by_class(n_rows=3000):
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {"x": random.random(n_rows), "y": ["no", "yes"] * (n_rows // 2)}
    ).sort_values("y", ignore_index=True)


@any_limit
@pytest.mark.parametrize(
    "recode", [lambda y: y, lambda y: y == "yes", lambda y: y.astype("category")]
)
def test_the_target_is_left_out_of_x(recode, limit):
    frame = sorted_by_class().assign(shop=["a", "b", "c"] * 1000)[["y", "shop", "x"]]
    with pytest.warns(UserWarning, match="name of y.*left out"):
        model = ej.EntropyTreeClassifier(memory_limit=limit).fit(frame, recode(frame["y"]))
    assert (list(model.feature_names_in_), model.get_n_leaves()) == (["shop", "x"], 1)


@pytest.mark.parametrize("make", ESTIMATORS)
def test_frames_with_and_without_the_leaks_give_one_result(make):
    clean = sorted_by_class(300).assign(x=lambda own: own["x"] + (own["y"] == "yes") / 2)
    clean.to_csv("t.csv")
    frame = pd.read_csv("t.csv").sample(frac=0.8, random_state=0)
    with pytest.warns(UserWarning, match="left out"):
        model = make(**few_trees(make)).fit(frame, frame["y"])
    expected = make(**few_trees(make)).fit(frame[["x"]], frame["y"])
    method = "predict_proba" if make in CLASSIFIERS else "transform"
    for own in (frame, frame[["x"]]):
        np.testing.assert_array_equal(
            getattr(model, method)(own), getattr(expected, method)(frame[["x"]])
        )


@any_limit
def test_columns_that_only_have_a_suspect_name_stay(limit):
    frame = sorted_by_class().assign(**{"Unnamed: 0": [1, 2, 3] * 1000})
    tomorrow = frame["y"].shift(-1, fill_value="no")
    with pytest.warns(UserWarning, match="If so, drop it"):
        model = ej.EntropyTreeClassifier(memory_limit=limit).fit(frame, tomorrow)
    assert model.n_features_in_ == 3


def test_a_table_of_nothing_but_the_target_is_refused():
    frame = sorted_by_class()[["y"]]
    with (
        pytest.raises(ej.InputError, match="only 'y'"),
        pytest.warns(UserWarning, match="column-vector"),
    ):
        ej.EntropyTreeClassifier().fit(frame, frame)


def dated(form):
    """The first 2,500 rows have days that could also be months."""
    days = pd.date_range("2020-01-01", periods=1500)
    days = days[days.day <= 12].repeat(5)[:2500].append(days[:500])
    return pd.DataFrame({"day": days.strftime(form), "y": days > "2020-09-05"})


@any_limit
@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y"]
)
@pytest.mark.parametrize("blank", [None, "", "NA"])
def test_text_dates_are_dates(form, blank, limit):
    frame = dated(form)
    frame.loc[:1200, "day"] = blank
    frame.to_csv("t.csv", index=False)
    model = ej.EntropyTreeClassifier(memory_limit=limit).fit(frame, "y")
    by_path = ej.EntropyTreeClassifier(memory_limit=limit).fit("t.csv", "y")
    assert ej.export_text(model) == ej.export_text(by_path)
    later = {"day": [pd.Timestamp(own).strftime(form) for own in ("2019-02-01", "2030-01-02")]}
    assert list(model.predict(later)) == [False, True]


@pytest.mark.parametrize("limit", [None, "300kB"])
@pytest.mark.parametrize(
    "spoil", [lambda f: f[:2500], lambda f: f.assign(day=[*f["day"][:-1], "soon"])]
)
def test_doubtful_dates_stay_categories_with_a_warning(spoil, limit):
    with pytest.warns(UserWarning, match="'day' holds dates"):
        model = ej.EntropyTreeClassifier(memory_limit=limit).fit(spoil(dated("%d/%m/%Y")), "y")
    assert model.model_.features[0].kind == "category"


@any_limit
def test_dates_among_other_text_stay_categories_in_every_part(limit):
    frame = pd.DataFrame({"day": ["2020-01-01"] * 2500 + ["soon"] * 500}).assign(
        y=lambda f: f.index < 2500
    )
    assert ej.EntropyTreeClassifier(memory_limit=limit).fit(frame, "y").score(frame, "y") == 1


def test_declared_categories_and_version_numbers_are_no_dates():
    frame = dated("%Y-%m-%d").assign(version=["10.11.12", "10.11.13"] * 1500)
    features = ej.EntropyTreeClassifier(categorical="day").fit(frame, "y").model_.features
    assert [own.kind for own in features] == ["category"] * 2


@pytest.mark.parametrize("dialect", DIALECTS)
def test_sql_compares_dates_that_were_text_as_dates(dialect):
    table = pa.table(dated("%Y-%m-%d"))
    model = ej.EntropyTreeClassifier().fit(table, "y")
    result = run_query(
        dialect,
        pa.table({"day": table["day"].cast(pa.date32())}),
        ej.export_sql(model, dialect=dialect),
    )
    assert result["prediction"].to_pylist() == list(model.predict(table))
