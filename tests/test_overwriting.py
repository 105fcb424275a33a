"""No command replaces one of its inputs, or adds a file to them."""

from pathlib import Path

import pyarrow.parquet as pq
import pytest

import entropyjit as ej
from tests.commands import run
from tests.trees import mixed_table

TABLE = mixed_table(100)
WRITERS = [
    "show model --format html --evaluate {} -o {}",
    "train {} --target label -o {}",
    "predict model {} -o {}",
    "discretize {} --target label -o {}",
    "discretize {} --target label --save {}",
    "discretize {} --bins bins -o {}",
]


@pytest.fixture(autouse=True)
def inputs(in_scratch_folder, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    Path("d/k=1").mkdir(parents=True)
    pq.write_table(TABLE, "d/k=1/part1.parquet")
    Path("link.parquet").symlink_to("d/k=1/part1.parquet")
    Path("hard.parquet").hardlink_to("d/k=1/part1.parquet")
    Path("linked").symlink_to("d")
    Path("t.names").write_text("no, yes.\nsize: continuous.\nage: continuous.\ncolour: red, blue.")
    Path("t.data").write_text("1,20,red,no\n2,30,blue,yes\n")
    ej.C45Classifier().fit(TABLE, "label").save("model")
    ej.MDLPDiscretizer().fit(TABLE, "label").save("bins")


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_refused(line, cause):
    before = contents()
    with pytest.raises(ej.InputError, match=cause):
        run(line)
    assert contents() == before


@pytest.mark.parametrize("line", WRITERS)
def test_no_file_of_the_table_is_replaced(line):
    for data in ("d", "d/*/*.parquet", "linked", "link.parquet"):
        for output in ("d/k=1/part1.parquet", "link.parquet", "hard.parquet", "~/link.parquet"):
            assert_refused(line.format(data, output), "also an input")
    assert_refused(line.format("t.data", "t.names"), "also an input")


@pytest.mark.parametrize("line", WRITERS)
def test_no_output_joins_the_table(line):
    for data in ("d", "linked", "d/**/*.parquet", "d/*/part?.parquet", "d/*/part[0-5].parquet"):
        assert_refused(line.format(data, "d/k=1/part2.parquet"), "part of the input")


def test_an_output_that_would_not_be_read_may_stand_beside_the_table():
    run("show model --evaluate d -o d/report.html")
    run("predict model d/*/part[!6-9].parquet -o d/k=1/part7.parquet")
    assert "On held-out rows" in Path("d/report.html").read_text("utf-8")
    assert len(pq.read_table("d/k=1/part7.parquet")) == len(TABLE)


@pytest.mark.parametrize(
    ("line", "saved"),
    [("show model", "model"), ("predict model d", "model"), ("discretize d --bins bins", "bins")],
)
def test_the_model_is_not_replaced(line, saved):
    Path("alias").symlink_to(saved)
    for output in (saved, "alias", f"~/{saved}"):
        assert_refused(f"{line} -o {output}", "also an input")


def test_the_binned_table_does_not_replace_the_saved_bins():
    for output in ("new", "~/new", Path("new").absolute().as_uri()):
        assert_refused(f"discretize d --target label --save new -o {output}", "the same file")
