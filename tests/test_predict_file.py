import csv
import datetime as dt

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import entropyjit as ej
from tests.trees import exact_tree, mixed_table


@pytest.fixture(scope="module")
def model():
    return ej.C45Classifier().fit(mixed_table(), "label")


@pytest.fixture
def output(tmp_path):
    return tmp_path / "scored.parquet"


def saved(table, path):
    pq.write_table(table, path)
    return path


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_rows_come_out_in_input_order(model, tmp_path, output, n_jobs):
    table = mixed_table(900_000, 1).append_column("id", [np.arange(900_000)])
    for part in (0, 1):
        saved(table[850_000 * part :][:850_000], tmp_path / f"part-{part}.parquet")
    report = ej.predict_file(
        model, tmp_path / "part-*", output, keep=["id"], proba=True, n_jobs=n_jobs
    )
    probabilities = model.predict_proba(table)
    expected = {"id": table["id"], "prediction": model.predict(table)}
    expected |= {"proba_no": probabilities[:, 0], "proba_yes": probabilities[:, 1]}
    assert pq.read_table(output).equals(pa.table(expected))
    assert (report.n_rows, report.new_values) == (900_000, {})


@pytest.mark.parametrize(
    "labels", [["a", "b"], [3, -4], [True, False], [dt.date(2027, 1, 2), dt.date(2026, 1, 1)]]
)
def test_other_tools_read_the_labels_in_their_own_type(tmp_path, output, labels):
    table = pa.table({"x": [0, 1]})
    ej.predict_file(exact_tree().fit(table, labels), saved(table, tmp_path / "in.parquet"), output)
    assert pq.read_table(output)["prediction"].equals(pa.chunked_array([labels]))
    assert pl.read_parquet(output)["prediction"].to_list() == labels
    assert duckdb.read_parquet(str(output)).fetchall() == [(label,) for label in labels]


def test_kept_columns_are_unchanged(model, tmp_path, output):
    extra = {
        "when": pa.array([1, None], pa.timestamp("ns", "Europe/Paris")),
        "tags": pa.array([["a"], []]),
        "grade": pa.array(["b", "a"]).dictionary_encode(),
        "note": pa.array(["=1+1", ""], pa.large_string()),
    }
    table = pa.table(
        dict(zip(mixed_table(2).column_names, mixed_table(2).columns, strict=True)) | extra
    )
    path, keep = saved(table, tmp_path / "in.parquet"), [*extra, "colour"]
    ej.predict_file(model, path, output, keep)
    assert pq.read_table(output).select(keep).equals(pq.read_table(path).select(keep))


def test_csv_keeps_cells_as_typed_and_formulas_inert(tmp_path):
    model = exact_tree().fit(pa.table({"x": [0, 1]}), ["=A1", "b"])
    (tmp_path / "in.csv").write_text('x,@note\n0.0,"-2,5"\n1,+cmd()\n,"two\nlines"\n')
    ej.predict_file(model, tmp_path / "in.csv", tmp_path / "out.csv", keep=["x", "@note"])
    with (tmp_path / "out.csv").open(newline="") as file:
        assert list(csv.reader(file)) == [
            ["x", "'@note", "prediction"],
            ["0.0", "-2,5", "'=A1"],
            ["1", "'+cmd()", "b"],
            ["", "two\nlines", "'=A1"],
        ]


def test_no_rows_give_an_empty_file_with_the_schema(model, tmp_path, output):
    ej.predict_file(model, saved(mixed_table()[:0], tmp_path / "in.parquet"), output, "age")
    assert pq.read_table(output).equals(
        pa.schema({"age": "int64", "prediction": "string"}).empty_table()
    )


@pytest.mark.parametrize("name", ["in.parquet", "in.csv"])
def test_a_single_leaf_needs_no_columns(tmp_path, output, name):
    frame = pl.DataFrame({"other": [1, 2, 3]})
    (frame.write_csv if name.endswith("csv") else frame.write_parquet)(tmp_path / name)
    ej.predict_file(exact_tree().fit({"x": [1]}, ["only"]), tmp_path / name, output)
    assert pq.read_table(output)["prediction"].to_pylist() == ["only"] * 3


def test_a_failure_leaves_the_earlier_file(model, tmp_path, output):
    table = mixed_table()
    saved(table, tmp_path / "in-1.parquet")
    saved(table.set_column(1, "age", table["colour"]), tmp_path / "in-2.parquet")
    output.write_text("earlier")
    with pytest.raises(ej.InputError, match="'age'"):
        ej.predict_file(model, tmp_path / "in-*", output)
    assert output.read_text() == "earlier"
    assert len(list(tmp_path.iterdir())) == 3


def test_an_input_is_never_overwritten(model, tmp_path):
    path = saved(mixed_table(), tmp_path / "in.parquet")
    (tmp_path / "link.parquet").symlink_to(path)
    for source, destination in [(path, path), (tmp_path, path), (path, tmp_path / "link.parquet")]:
        with pytest.raises(ej.InputError, match="also an input"):
            ej.predict_file(model, source, destination)


def test_kept_categories_of_many_files_stay_whole(tmp_path):
    (folder := tmp_path / "months").mkdir()
    kept = [pd.Categorical([f"{month}-{day}" for day in range(100)]) for month in range(3)]
    for month, column in enumerate(kept):
        pd.DataFrame({"x": 0.0, "k": column}).to_parquet(folder / f"{month}.parquet")
    model = ej.C45Classifier().fit({"x": [0.0, 0, 1, 1]}, [0, 0, 1, 1])
    ej.predict_file(model, folder, tmp_path / "out.parquet", keep="k")
    assert pq.read_table(tmp_path / "out.parquet")["k"].to_pylist() == list(np.concatenate(kept))


def test_small_batches_share_a_row_group_while_their_dictionaries_are_equal(
    model, tmp_path, output
):
    rows = mixed_table(60_000)
    for part, order in enumerate(["ab", "ba"]):
        kept = pa.DictionaryArray.from_arrays(np.int8([0, 1] * 30_000), list(order), ordered=True)
        saved(rows.append_column("kept", kept), tmp_path / f"part-{part}.parquet")
    ej.predict_file(model, tmp_path / "part-*", output, keep="kept", reasons=1)
    assert pq.ParquetFile(output).num_row_groups == 2
    assert pq.read_table(output)["kept"].to_pylist() == list("ab" * 30_000 + "ba" * 30_000)
