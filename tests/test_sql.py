"""The exported query against `predict`, in DuckDB, SQLite and PostgreSQL."""

import contextlib
import datetime as dt
import sqlite3

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import entropyjit as ej
from entropyjit.export.sql.dialects import dialect_named
from tests.databases import DIALECTS, run_query
from tests.inputs import NEIGHBOURS
from tests.trees import MODELS, deep_tree, exact_tree, hostile_table, mixed_table, tricky_rows

every_dialect = pytest.mark.parametrize("dialect", DIALECTS)
START = 1_800_000_000
MORE_NEIGHBOURS = [
    pa.array([0.1, np.nextafter(np.float32(0.1), np.float32(1))], pa.float32()),
    pa.array([START * 10**6 - 1, START * 10**6], pa.timestamp("us")),
    pa.array([START * 10**9 + 999_999_998, START * 10**9 + 999_999_999], pa.timestamp("ns")),
    pa.array([-1, 0], pa.timestamp("ms", "+05:30")),
    pa.array([START, START + 1], pa.timestamp("s", "UTC")),
    pa.array([43_200_123_456, 43_200_123_457], pa.time64("us")),
    pa.array([dt.date(1900, 1, 1), dt.date(1900, 1, 2)], pa.date64()),
]


def assert_equals_predict(model, table, dialect, name="data"):
    for proba in (False, True):
        result = run_query(dialect, table, ej.export_sql(model, name, dialect, proba), name)
        added = ["prediction", *(f"proba_{label}" for label in model.classes_ if proba)]
        assert result.column_names == table.column_names + added
        assert result["prediction"].to_pylist() == model.predict(table).tolist()
    probabilities = np.column_stack(result.columns[table.num_columns + 1 :])
    np.testing.assert_allclose(probabilities, model.predict_proba(table), atol=1e-12)


def can_hold(dialect, pair):
    if getattr(pair.type, "unit", "") == "ns":
        return dialect == "sqlite" or (dialect == "duckdb" and not pair.type.tz)
    return (dialect, pair.type) != ("sqlite", pa.uint64())


@every_dialect
@pytest.mark.parametrize("name", MODELS)
def test_nulls_nan_new_categories_and_values_on_thresholds(dialect, name):
    model = MODELS[name]().fit(mixed_table(), "label")
    assert_equals_predict(model, tricky_rows(model), dialect)


@pytest.mark.parametrize(
    ("dialect", "pair"),
    [(d, pair) for d in DIALECTS for pair in NEIGHBOURS + MORE_NEIGHBOURS if can_hold(d, pair)],
    ids=lambda item: str(getattr(item, "type", item)),
)
def test_neighbouring_values(dialect, pair):
    table = pa.table({"x": pa.concat_arrays([pair] * 20)})
    scored = pa.table({"x": pa.concat_arrays([pair, pa.nulls(1, pair.type)])})
    for model in (exact_tree(), ej.C45Classifier(), ej.ID3Classifier()):
        assert_equals_predict(model.fit(table, [0, 1] * 20), scored, dialect)
    for method in ("fayyad-irani", "rmep"):
        bins = ej.MDLPDiscretizer(method).fit(table, [0, 1] * 20)
        if bins.cut_points_:
            result = run_query(dialect, scored, ej.export_sql(bins, dialect=dialect))
            assert result["x"].to_pylist() == [0, 1, None]


@every_dialect
def test_numbers_of_every_magnitude_are_parsed_exactly(dialect):
    random = np.random.default_rng(0)
    scaled = random.normal(size=10_000) * 10.0 ** random.integers(-323, 308, 10_000)
    numbers = np.concatenate(
        [scaled, random.normal(size=10_000), random.normal(size=10_000).round(7)]
    ).tolist()
    rows = ", ".join(
        f"(CAST({n} AS DOUBLE PRECISION))" for n in map(dialect_named(dialect).number, numbers)
    )
    query = f"WITH numbers(x) AS (VALUES {rows}) SELECT x FROM numbers"
    assert run_query(dialect, pa.table({"x": [0]}), query)["x"].to_pylist() == numbers


@every_dialect
@pytest.mark.parametrize("kind", [pa.date32(), pa.timestamp("s")])
def test_times_in_a_finer_unit_than_in_training(dialect, kind):
    times = pa.array([0, 1] * 2, kind)
    model, step = exact_tree().fit({"x": times}, [0, 1] * 2), times.cast("timestamp[ms]")[1].value
    assert_equals_predict(
        model, pa.table({"x": pa.array(np.arange(5) * step // 4, "timestamp[ms]")}), dialect
    )


def test_sqlite_takes_numbers_that_were_imported_as_text():
    query = ej.export_sql(exact_tree().fit({"x": [2, 8, None]}, [0, 1, 0]), dialect="sqlite")
    assert run_query("sqlite", pa.table({"x": ["2", "10", ""]}), query)[
        "prediction"
    ].to_pylist() == [0, 1, 0]


def test_sqlite_takes_times_in_any_iso_spelling_or_as_counts():
    noon = dt.datetime(2027, 1, 2, 12, tzinfo=dt.UTC)
    model = ej.C45Classifier().fit(
        {"x": [noon, noon + dt.timedelta(microseconds=1)] * 2}, [0, 1] * 2
    )
    query, count = ej.export_sql(model, dialect="sqlite"), int(noon.timestamp()) * 10**6
    spelled = ["2027-01-02", "2027-01-02T12:00:00.000Z", "2027-01-02 13:00:00+01:00"]
    spelled += ["2027-01-03", "2027-01-02T12:00:00.000001Z", "2027-01-02 07:00:00.000001-05:00"]
    for values in (spelled, [count] * 3 + [count + 1] * 3):
        assert (
            run_query("sqlite", pa.table({"x": values}), query)["prediction"].to_pylist()
            == [0] * 3 + [1] * 3
        )


@every_dialect
@pytest.mark.parametrize("missing", ["branch", "fractional"])
@pytest.mark.parametrize("depth", [0, 2100])
def test_any_depth(dialect, missing, depth):
    model, _ = deep_tree(depth, missing=missing)
    assert_equals_predict(model, pa.table({"x": [0.0, 1.0, 1050.0, 2099.0, 2100.0, None]}), dialect)


@every_dialect
def test_a_full_tree_of_times_which_nests_most(dialect):
    bits = np.arange(2**10)[:, None] >> np.arange(10) & 1
    table = pa.table({f"b{i}": pa.array(b, pa.timestamp("ms")) for i, b in enumerate(bits.T)})
    model = exact_tree().fit(table, bits.sum(axis=1) % 2)
    assert model.get_n_leaves() == 2**10
    assert_equals_predict(model, table[::7], dialect)


@pytest.mark.parametrize("missing", ["branch", "fractional"])
def test_the_size_is_linear_in_the_tree(missing):
    small, large = (
        len(ej.export_sql(deep_tree(depth, missing=missing)[0], proba=True))
        for depth in (200, 2000)
    )
    assert large < 12 * small


@every_dialect
def test_ordered_categories_and_many_classes(dialect):
    order = [*"qwertyuiopas"]
    table = pa.table(pd.DataFrame({"x": pd.Categorical(order * 3, order, ordered=True)}))
    scored = pa.table({"x": [*order, "new", None]})
    for model in (exact_tree(), ej.C45Classifier()):
        assert_equals_predict(model.fit(table, list(range(12)) * 3), scored, dialect)


@every_dialect
@pytest.mark.parametrize("missing", ["branch", "fractional"])
def test_text_stays_text(dialect, missing):
    table = hostile_table()
    model = exact_tree(missing=missing).fit(table, table.column_names[1])
    assert_equals_predict(model, table, dialect, name='t"; DROP TABLE t; --')


def test_names_that_a_database_cannot_take():
    model = exact_tree().fit({"prediction": ["a\0b", "a"]}, [0, 1])
    with pytest.raises(ej.InputError, match="prefix"):
        ej.export_sql(model)
    with pytest.raises(ej.InputError, match="dialect must be"):
        ej.export_sql(model, dialect="oracle")
    for dialect in ("duckdb", "sqlite"):
        query = ej.export_sql(model, ("main", "data"), dialect, prefix="new_")
        result = run_query(dialect, pa.table({"prediction": ["a\0b", "a"]}), query)
        assert result["new_prediction"].to_pylist() == [0, 1]


@every_dialect
@pytest.mark.parametrize("method", ["fayyad-irani", "rmep"])
@pytest.mark.parametrize("encode", ["ordinal", "interval"])
def test_bins(dialect, method, encode):
    model = ej.MDLPDiscretizer(method, encode=encode).fit(mixed_table(), "label")
    table = tricky_rows(model)
    result = run_query(dialect, table, ej.export_sql(model, dialect=dialect, keep="label"))
    assert result.column_names == ["label", "size", "age", "colour"]
    assert result.drop_columns("label").to_pylist() == model.transform_table(table).to_pylist()


@every_dialect
@pytest.mark.parametrize(
    "name", ["anneal-orig", "autos", "labor", "primary-tumor", "soybean", "vote"]
)
def test_real_tables_with_nulls(shared, dialect, name):
    table = pq.read_table(shared / f"data/uci/{name}.parquet")
    for model in (ej.C45Classifier(), ej.EntropyTreeClassifier(), ej.ID3Classifier()):
        assert_equals_predict(model.fit(table[::2], "class"), table, dialect)


@every_dialect
@pytest.mark.parametrize("name", MODELS)
def test_spaces_that_a_csv_file_had_count_nowhere(tmp_path, dialect, name):
    table = mixed_table()
    padded = pa.array([f"{colour or ''} " for colour in table["colour"].to_pylist()])
    pyarrow.csv.write_csv(spaced := table.set_column(2, "colour", padded), tmp_path / "t.csv")
    MODELS[name]().fit(tmp_path / "t.csv", "label").save(tmp_path / "m")
    model = ej.load(tmp_path / "m")
    for data in (spaced, table):
        np.testing.assert_array_equal(model.apply(data), model.apply(tmp_path / "t.csv"))
    assert_equals_predict(model, spaced, dialect)


@pytest.mark.parametrize("n_rows", [40_000, 80_000])
def test_sqlite_looks_up_the_nodes_of_a_large_tree(n_rows):
    x, labels = np.arange(float(n_rows)), np.random.default_rng(0).integers(40, size=n_rows)
    model = exact_tree(missing="fractional").fit({"x": x}, labels)
    query, steps_per_leaf = ej.export_sql(model, dialect="sqlite"), []
    with contextlib.closing(sqlite3.connect(":memory:")) as connection:
        pd.DataFrame({"x": x[:300]}).to_sql("data", connection)
        connection.set_progress_handler(lambda: steps_per_leaf.append(1), model.get_n_leaves())
        assert [row[-1] for row in connection.execute(query)] == list(labels[:300])
    assert len(steps_per_leaf) < 300  # A scan would take more than one for each row.


@every_dialect
@pytest.mark.parametrize("name", ["default", "c45"])
def test_a_classifier_returns_only_the_kept_columns(dialect, name):
    model, table = MODELS[name]().fit(mixed_table(), "label"), mixed_table(seed=1)
    result = run_query(dialect, table, ej.export_sql(model, dialect=dialect, keep=["label", "age"]))
    assert result.column_names == ["label", "age", "prediction"]
    assert result["age"].to_pylist() == table["age"].to_pylist()
    assert result["prediction"].to_pylist() == model.predict(table).tolist()


@pytest.mark.parametrize("dialect", DIALECTS)
def test_tabs_line_ends_and_unbreakable_spaces_around_text_are_ignored(dialect):
    model = exact_tree().fit({"city": ["New York", "Bern", "Bern", None]}, ["a", "b", "b", "c"])
    table = pa.table({"city": ["New York\t", "\xa0new york\r\n", "\t", "Bern"]})
    result = run_query(dialect, table, ej.export_sql(model, dialect=dialect))
    assert list(model.predict(table)) == ["a", "a", "c", "b"]
    assert result["prediction"].to_pylist() == ["a", "a", "c", "b"]


@pytest.mark.parametrize("yes, no", [("YES", "NO"), ("t", "f"), ("True", "no")])
def test_text_that_duckdb_reads_from_csv_as_booleans(tmp_path, yes, no):
    model = exact_tree().fit({"x": [yes, no, "maybe", "maybe"]}, ["a", "b", "c", "c"])
    (path := tmp_path / "t.csv").write_text(f"x,row\n{yes},1\n{no},2\n")
    assert duckdb.read_csv(path).types[0] == "BOOLEAN"
    assert [row[-1] for row in duckdb.sql(ej.export_sql(model, str(path))).fetchall()] == ["a", "b"]
