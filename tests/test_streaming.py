"""Fits under a memory limit."""

import datetime as dt
import os
import tempfile
from fractions import Fraction
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from sklearn.base import clone

import entropyjit as ej
from entropyjit.data.exact_sums import exact_totals
from entropyjit.out_of_core.budget import limit_bytes
from entropyjit.out_of_core.on_disk import Streamed
from entropyjit.workers import Workers
from tests.commands import run
from tests.estimators import BAD_INPUTS, every_estimator
from tests.inputs import KINDS
from tests.inputs import TABLE as SMALL
from tests.larger import HELD_OUT, LIMIT, TABLE, WEIGHTS, streamed
from tests.trees import assert_identical, exact_tree

pytestmark = pytest.mark.usefixtures("in_scratch_folder")

SETTINGS = [
    {},
    {"missing": "fractional"},
    {"categorical_splits": "multiway", "categorical": ["age"]},
    {"pruning": "pessimistic", "min_samples_leaf": 200},
    {"criterion": "gain", "pruning": None, "max_depth": 6},
    {"max_depth": 1},
    {"max_leaf_nodes": 12, "class_weight": "balanced"},
]


def assert_holds_its_rows(model, table, weights):
    """Each leaf has the weights of just the rows that prediction sends there."""
    tree, found = model.tree_, np.zeros_like(model.tree_.class_weights)
    labels = np.searchsorted(model.classes_, table["label"].to_numpy())
    np.add.at(found, (model.apply(table), labels), weights)
    np.testing.assert_allclose(found, tree.class_weights * (tree.feature < 0)[:, None], atol=1e-9)


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_a_streamed_tree_is_sound_and_as_accurate(settings):
    model = streamed(**settings).fit(TABLE, "label")
    in_memory = ej.EntropyTreeClassifier(**settings).fit(TABLE, "label")
    assert model.score(HELD_OUT, "label") > in_memory.score(HELD_OUT, "label") - 0.007
    assert model.get_n_leaves() < 2 * in_memory.get_n_leaves()
    assert model.get_depth() <= settings.get("max_depth", 100)
    assert model.tree_.weight.min() >= settings.get("min_samples_leaf", 0)
    np.testing.assert_allclose(model.tree_.class_weights[0], in_memory.tree_.class_weights[0])
    if not {"missing", "class_weight"} & set(settings):
        assert_holds_its_rows(model, TABLE, 1.0)
    model.save("model")
    assert_identical(ej.load("model"), model)


def test_the_model_does_not_depend_on_parts_formats_or_threads():
    table = TABLE.append_column("w", pa.array(WEIGHTS))
    pq.write_table(table, "t.parquet", row_group_size=777)
    pyarrow.csv.write_csv(table, "t.csv")
    Path("folder").mkdir()
    for part, rows in enumerate([table[:0], table[:30_001], table[30_001:]]):
        pq.write_table(rows, f"folder/{part}.parquet")
    expected = streamed(n_jobs=1).fit(TABLE.drop_columns("label"), TABLE["label"], WEIGHTS)
    assert_holds_its_rows(expected, TABLE, WEIGHTS * np.count_nonzero(WEIGHTS) / WEIGHTS.sum())
    for source in ("t.parquet", "t.csv", "folder", table.to_pandas()):
        assert_identical(streamed(n_jobs=3).fit(source, "label", "w"), expected)
    run(f"train folder --target label --weight w -o model --memory-limit {LIMIT}")
    assert_identical(ej.load("model"), expected)


@every_estimator
@pytest.mark.parametrize("kind", KINDS)
def test_a_table_that_fits_the_limit_gives_the_model_of_no_limit(make, kind, tmp_path):
    model = make(memory_limit="1GB").fit(KINDS[kind](tmp_path), "label")
    assert ej.export_text(model) == ej.export_text(make().fit(SMALL, "label"))


@pytest.mark.parametrize(("X", "y", "weights", "message"), BAD_INPUTS)
def test_bad_input_names_its_cause(X, y, weights, message):
    with pytest.raises(ej.InputError, match=message):
        streamed().fit(X, y, weights)


@pytest.mark.parametrize("method", ["fayyad-irani", "rmep"])
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
def test_cuts_are_exact(method, weights):
    table = TABLE.append_column("wide", pa.array(TABLE["age"].to_numpy() + 2**60))
    pq.write_table(table, "t.parquet", row_group_size=5000)
    model = ej.MDLPDiscretizer(method, memory_limit=LIMIT).fit("t.parquet", "label", weights)
    expected = ej.MDLPDiscretizer(method).fit(table, "label", weights)
    np.testing.assert_equal(model.cut_points_, expected.cut_points_)
    assert ej.export_text(model) == ej.export_text(expected)
    assert model.transform_table(table).equals(expected.transform_table(table))


@pytest.mark.parametrize("make", [ej.C45Classifier, ej.ID3Classifier])
def test_exact_algorithms_refuse_and_name_the_alternative(make):
    with pytest.raises(ej.TooLargeError, match=r"about 10MB.*EntropyTreeClassifier"):
        make(memory_limit=LIMIT).fit(TABLE, "label")
    assert_identical(make(memory_limit="10MB").fit(TABLE, "label"), make().fit(TABLE, "label"))


def test_rare_classes_categories_and_large_integers_are_all_learned():
    rows = np.arange(30_000)
    labels = np.where(rows % 9973 == 5, "rare", np.where(rows % 2000 < 900, "low", "high"))
    table = pa.table(
        {"id": rows + 2**60, "code": pa.array(rows % 2000).cast("string"), "label": labels}
    )
    model = exact_tree(categorical_splits="grouped", memory_limit=LIMIT).fit(table, "label")
    assert model.score(table, "label") == 1
    assert_holds_its_rows(model, table, 1.0)


@pytest.mark.parametrize("missing", ["branch", "fractional"])
def test_partitions_that_hold_few_of_many_categories(missing):
    random = np.random.default_rng(0)
    codes = random.integers(500, size=12_000)
    table = pa.table(
        {"x": pa.array(codes.astype(str), mask=random.random(12_000) < 0.02), "label": codes % 2}
    )
    model = ej.EntropyTreeClassifier(
        memory_limit="300kB", categorical_splits="multiway", missing=missing
    )
    assert model.fit(table, "label").score(table, "label") > 0.97


def test_noise_gives_one_leaf_and_a_weak_signal_is_still_found():
    random = np.random.default_rng(0)
    X, chance = random.normal(size=(100_000, 3)), random.random(100_000)
    assert streamed().fit(X, chance < 0.5).get_n_leaves() == 1
    weak = streamed().fit(X, chance < 0.48 + 0.04 * (X[:, 1] > 0))
    assert np.mean(weak.predict(X) == (X[:, 1] > 0)) > 0.85


def test_a_column_of_more_values_than_fit_keeps_its_frequent_ones():
    rows = np.arange(len(TABLE))
    names = np.where(rows % 2, rows % 6, 100 + rows // 8).astype(str)
    models = []
    for row_group_size in (999, 30_000):
        pq.write_table(pa.table({"id": names, "y": names == "3"}), "t.parquet", row_group_size)
        with pytest.warns(UserWarning, match="'id' has over 4,672 .* under 10 rows count as one"):
            models.append(streamed().fit("t.parquet", "y"))
    assert_identical(*models)
    assert models[0].model_.features[0].categories.to_pylist() == ["1", "3", "5"]
    assert models[0].predict({"id": ["1", "3", "new"]}).tolist() == [False, True, False]


def ordered_ids(codes):
    names = [f"id{code}" for code in range(codes.max() + 1)]
    return pa.DictionaryArray.from_arrays(codes.astype(np.int32), names, ordered=True)


@pytest.mark.parametrize("n_ids", [2000, 6000], ids=["held", "more than the limit holds"])
def test_an_ordered_identifier_is_pooled_as_in_memory(n_ids):
    rows = np.arange(8000)
    codes = np.where(rows < n_ids, rows + 4, rows % 4)
    table = {"id": ordered_ids(codes), "label": (codes == 1) | (codes > 0.7 * n_ids)}
    model, expected = (own.fit(table, "label") for own in (streamed(), ej.EntropyTreeClassifier()))
    (feature,) = model.model_.features
    assert feature.pooled
    assert sorted(feature.categories.to_pylist()) == ["id0", "id1", "id2", "id3"]
    np.testing.assert_array_equal(model.predict(table), expected.predict(table))


def test_an_ordered_column_of_frequent_values_keeps_its_order():
    codes = np.arange(8000) % 50
    model = streamed().fit({"grade": ordered_ids(codes)}, codes > 20)
    assert model.tree_.threshold[0] // 1 == 20


def test_copies_do_not_make_an_ordered_identifier_a_category():
    codes = np.arange(3000).repeat(6)
    table = {"id": ordered_ids(codes), "noise": np.random.default_rng(0).random(3000)[codes]}
    with pytest.warns(ej.SingleLeafWarning, match="values of 'id' are too rare"):
        streamed().fit(table, codes > 1000)


def test_copies_do_not_make_a_category_an_identifier():
    table = TABLE[:300].take(np.arange(300).repeat(100))
    assert "colour" in ej.export_text(model := streamed().fit(table, "label"))
    assert not model.model_.features[2].pooled


def test_parts_that_disagree_on_a_type():
    Path("folder").mkdir()
    day = dt.datetime(2027, 1, 1)
    parts = [
        {"x": pa.nulls(2), "t": pa.array([day] * 2, "timestamp[s]"), "y": [0, 1]},
        {"x": [1, 2], "t": pa.array([day] * 2, "timestamp[ns]"), "y": [0, None]},
        {"x": [0.5, 3.5], "t": pa.nulls(2, "double"), "y": [0.0, 1.0]},
    ]
    for index, part in enumerate(parts):
        pq.write_table(pa.table(part), f"folder/{index}.parquet")
    with pytest.warns(UserWarning, match="Left out 1 row"):
        models = [exact_tree(memory_limit=limit).fit("folder", "y") for limit in (None, LIMIT)]
    assert_identical(*models)
    pq.write_table(pa.table(parts[2] | {"x": ["a", "b"]}), "folder/3.parquet")
    with pytest.raises(ej.InputError, match="'x' is of different types"):
        streamed().fit("folder", "y")


def test_csv_cells_are_typed_by_all_files_together():
    Path("folder").mkdir()
    for index, rows in enumerate(["1,7\n2,8\n" * 50, "NA,7\n", "a,other\nb,7\n" * 50]):
        Path(f"folder/{index}.csv").write_text("x,y\n" + rows)
    model = exact_tree(memory_limit=LIMIT).fit("folder", "y")
    assert ej.export_text(model) == ej.export_text(exact_tree().fit("folder", "y"))
    Path("0.csv").write_text("x,y\n2027-01-01,0\n")
    Path("1.csv").write_text("x,y\n2027-01-01 10:00:00,1\n")
    assert ej.export_text(model.fit("*.csv", "y")).startswith("x <= 2027-01-01 05:00:00")
    Path("folder/2.csv").write_text("x,y\nunknown,7\n")
    with pytest.raises(ej.InputError, match=r"'x' holds numbers.*'unknown'"):
        clone(model).fit("folder", "y")


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="reads Linux's /proc")
def test_the_temporary_files_have_no_name_and_are_closed_after_an_error(monkeypatch):
    Path("temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(Path("temporary").resolve()))

    def open_files():
        links = (os.path.realpath(path) for path in Path("/proc/self/fd").iterdir())
        return [link for link in links if link.startswith(tempfile.tempdir)]

    def interrupt(*_):
        assert open_files() != os.listdir("temporary") == []
        raise KeyboardInterrupt

    monkeypatch.setattr("entropyjit.out_of_core.fit_tree.assembled", interrupt)
    with pytest.raises(KeyboardInterrupt):
        streamed().fit(TABLE, "label")
    assert open_files() == []


def test_a_column_named_scheduler_sets_no_limit(monkeypatch):
    monkeypatch.setattr("entropyjit.estimators.fitting.USUAL_LIMIT", LIMIT)
    frame = TABLE.to_pandas().rename(columns={"age": "scheduler"})
    assert_identical(ej.C45Classifier().fit(frame, "label"), ej.C45Classifier().fit(TABLE, "label"))


def test_limits_are_read_as_people_write_them():
    assert [limit_bytes(size) for size in ("1GB", "1.5 gb", "512MiB", "2G", 5000)] == [
        10**9,
        15 * 10**8,
        2**29,
        2 * 10**9,
        5000,
    ]
    for size, cause in [("lots", "such as '1GB'"), ("1kB", "at least 1MB")]:
        with pytest.raises(ej.InputError, match=cause):
            ej.EntropyTreeClassifier(memory_limit=size).fit(SMALL, "label")


def test_totals_are_exact():
    random = np.random.default_rng(0)
    weights = random.random(500) * 10.0 ** random.integers(-30, 12, 500)
    codes = random.integers(3, size=500)
    assert list(exact_totals(codes, weights, 4)) == [
        sum(map(Fraction, weights[codes == c])) for c in range(4)
    ]


@pytest.mark.parametrize("n_parts", [1, 3])
def test_a_table_that_gains_or_loses_parts_between_passes_is_refused(n_parts):
    parts = Streamed(lambda: [lambda: "rows"] * n_parts, None, Workers(1))
    with pytest.raises(ej.InputError, match="changed while"):
        list(parts.map(lambda part, place: part, [(0, 4), (4, 4)]).results(len))
