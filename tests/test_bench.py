"""The benchmarks run, with any peers that are installed, and the docs' tables are their results."""

import json
import shutil
from pathlib import Path

import pyarrow.parquet as pq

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
