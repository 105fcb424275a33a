"""The benchmarks run, with any peers that are installed, and the docs' tables are their results."""

import json
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bench.encoding import Encoder
from bench.grid_tables import IN_MEMORY
from tests.commands import python
from tests.trees import mixed_table

ROOT = Path(__file__).parent.parent


def test_on_a_users_own_file(tmp_path):
    pq.write_table(mixed_table(), tmp_path / "t.parquet")
    options = [
        "--file",
        tmp_path / "t.parquet",
        "--target",
        "label",
        "--json",
        tmp_path / "out.json",
    ]
    result = python("-m", "bench", *options, "--only", "Depth", cwd=ROOT)
    assert result.returncode == 0, result.stderr
    (cell,) = json.loads((tmp_path / "out.json").read_text())["jobs"]["own"]
    accuracies = {row["tool"]: row["accuracy"] for row in cell["results"]}
    assert min(accuracies["entropyjit"], accuracies["scikit-learn"]) > 0.7


def test_the_docs_hold_the_recorded_results(tmp_path):
    docs = shutil.copytree(ROOT / "docs", tmp_path / "docs")
    assert (
        python("-m", "bench", "--json", "bench/results.json", "--docs", docs, cwd=ROOT).returncode
        == 0
    )
    for page in docs.glob("*.md"):
        assert page.read_text("utf-8") == (ROOT / "docs" / page.name).read_text("utf-8")


def test_a_run_is_merged_into_earlier_results(tmp_path):
    path = tmp_path / "out.json"
    jobs = {"fit": ["kept"], "retired": ["dropped"]}
    path.write_text(json.dumps({"machine": {}, "rows": 1000, "jobs": jobs}))
    command = ["-m", "bench", "grid", "--rows", "1000", "--json", path]
    command += ["--only", "Fit depth-10 tree, MplsStops"]
    assert "--merge" in python(*command, cwd=ROOT).stderr
    assert json.loads(path.read_text())["jobs"] == jobs
    result = python(*command, "--merge", cwd=ROOT)
    assert result.returncode == 0, result.stderr
    merged = json.loads(path.read_text())["jobs"]
    assert list(merged) == ["fit", "grid"]
    assert merged["fit"] == ["kept"]
    (cell,) = merged["grid"]
    assert min(row["accuracy"] for row in cell["results"]) > 0.6


@pytest.mark.parametrize("interface", ["Arrow", "pandas str", "pandas categories", "Polars"])
def test_peers_get_the_same_codes_from_every_interface(interface):
    days = pa.array([1, None, 3], pa.date32())
    table, encoder = pa.table({"text": ["b", None, "a"], "day": days}), Encoder()
    fitted = encoder.fit_transform(IN_MEMORY[interface](table))
    assert np.isnan(fitted).tolist() == [[False, False], [True, True], [False, False]]
    assert encoder.category_places == [0]
    np.testing.assert_array_equal(encoder.transform(IN_MEMORY[interface](table[1:])), fitted[1:])
