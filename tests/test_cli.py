import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import entropyjit as ej
from tests.commands import entropyjit, python
from tests.trees import MODELS, assert_identical, mixed_table, tricky_rows

TABLE = mixed_table()


@pytest.fixture
def folder(tmp_path):
    pq.write_table(TABLE, tmp_path / "t.parquet")
    ej.C45Classifier().fit(TABLE, "label").save(tmp_path / "m")
    return tmp_path


@pytest.mark.parametrize(
    ("options", "model"),
    [
        ("", ej.EntropyTreeClassifier()),
        ("--algorithm id3", ej.ID3Classifier()),
        ("--algorithm c45 --max-depth 3", ej.C45Classifier(max_depth=3)),
    ],
)
def test_train_show_and_predict_equal_the_library(folder, options, model):
    model.fit(TABLE.drop_columns("age"), "label")
    trained = entropyjit(f"train t.parquet --target label -o m --ignore age {options}", folder)
    assert f"{model.get_n_leaves()} leaves" in trained.stderr
    assert_identical(ej.load(folder / "m"), model)
    assert entropyjit("show m", folder).stdout == ej.export_text(model)
    assert entropyjit("predict m t.parquet -o s.parquet --keep age --proba", folder).returncode == 0
    scored = pq.read_table(folder / "s.parquet")
    assert scored.column_names == ["age", "prediction", "proba_no", "proba_yes"]
    assert scored["prediction"].to_pylist() == list(model.predict(TABLE))


def test_new_values_are_counted(folder):
    pq.write_table(
        TABLE[:3].set_column(2, "colour", pa.array(["pink", "red", "pink"])), folder / "t.parquet"
    )
    result = entropyjit("predict m t.parquet -o s.csv", folder)
    assert "'colour' has values that training never saw, in 2 row" in result.stderr


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train t.parquet --target lable -o m", "Did you mean 'label'"),
        ("train t.parquet --target label -o t.parquet", "also an input"),
        ("train t.parquet -o m", "--target"),
        ("predict m nothing.csv -o s.csv", "nothing.csv"),
        ("predict m t.parquet -o m", "also an input"),
        ("predict m t.parquet -o no/s.csv", "No such folder"),
        ("predict m t.parquet -o -", "--output"),
        ("discretize t.parquet --target label --save -", "--save"),
        ("predict m t.parquet -o s.csv --jobs 0", "n_jobs"),
        ("discretize t.parquet --target label --bins 5", "mean --max-bins 5"),
        ("train t.parquet --target label -o m --ignore age,size", "repeat the option"),
        ("show m -o m.xlsx", "Cannot write"),
        ("show t.parquet", "not an entropyjit model"),
    ],
)
def test_errors_are_one_line(folder, line, cause):
    result = entropyjit(line, folder)
    assert result.returncode == (2 if cause.startswith("--") else 1)
    assert result.stderr.startswith("error: ")
    assert result.stderr.count("\n") == 1
    assert cause in result.stderr


@pytest.mark.parametrize(
    ("line", "unwanted"),
    [
        ("--help", "numba"),
        ("show m", "numba"),
        ("predict m t.parquet -o s.csv", "sklearn"),
        ("train t.parquet --target label -o m", "sklearn"),
    ],
)
def test_commands_import_only_what_they_need(folder, line, unwanted):
    result = python("-X", "importtime", "-m", "entropyjit", *line.split(), cwd=folder)
    assert result.returncode == 0
    assert f" {unwanted}\n" not in result.stderr


@pytest.mark.parametrize("name", ["default", "unpruned"])
def test_a_small_file_is_scored_without_numba_and_as_with_it(folder, name):
    model = MODELS[name]().fit(TABLE, "label")
    model.save(folder / "m")
    pq.write_table(tricky_rows(model), folder / "t.parquet")
    line = "-X importtime -m entropyjit predict m t.parquet -o s.parquet --proba"
    assert " numba\n" not in python(*line.split(), cwd=folder).stderr
    ej.predict_file(model, folder / "t.parquet", folder / "here.parquet", proba=True)
    assert pq.read_table(folder / "s.parquet") == pq.read_table(folder / "here.parquet")


def test_compiling_is_announced_once_and_a_damaged_cache_is_replaced(folder):
    def compiles():
        result = entropyjit(
            "predict m t.parquet -o s.csv", folder, NUMBA_CACHE_DIR=str(folder / "cache")
        )
        assert result.returncode == 0
        return result.stderr.count("Compiling")

    assert (compiles(), compiles()) == (1, 0)
    for path in (folder / "cache").rglob("*.nbc"):
        path.write_bytes(path.read_bytes()[:-9])
    assert (compiles(), compiles()) == (1, 0)


def test_bins_are_printed_saved_and_applied(folder):
    model = ej.MDLPDiscretizer("rmep", max_bins=2, encode="interval").fit(TABLE, "label")
    options = "--method rmep --max-bins 2 --encode interval --save bins -o first.csv"
    printed = entropyjit(f"discretize t.parquet --target label {options}", folder).stdout
    assert printed == ej.export_text(model) == entropyjit("show bins", folder).stdout
    assert entropyjit("discretize t.parquet --bins bins -o again.csv", folder).returncode == 0
    written = (folder / "first.csv").read_text()
    assert written == (folder / "again.csv").read_text()
    assert model.transform(TABLE)[0, 1] in written.splitlines()[1]


def test_the_baseline_takes_no_class_weights(folder):
    pq.write_table(pa.table({"x": range(40), "y": [0] * 30 + [1] * 10}), folder / "t.parquet")
    line = "train t.parquet --target y -o m --class-weight balanced --cv 2 --scheduler="
    printed = entropyjit(line, folder).stdout
    assert "Classes, by weight: 0 50.0%" in printed
    assert "majority baseline 75.00%" in printed


def test_rank(folder):
    lines = entropyjit("rank t.parquet --target label", folder).stdout.splitlines()
    best = ej.rank_features(TABLE, "label").to_pylist()[0]
    assert lines[0].split() == ["feature", "gain", "gain_ratio", "values"]
    assert lines[1].split()[:2] == [best["feature"], f"{best['gain']:.4f}"]
