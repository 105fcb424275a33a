"""Ctrl-C, kills, full disks, caps on memory and unusual installs."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import entropyjit as ej
from tests.commands import entropyjit, python
from tests.trees import mixed_table

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals and limits")

LIMITED = """
import resource, signal, sys
from entropyjit.cli.main import main
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(getattr(resource, sys.argv.pop(1)), (int(sys.argv.pop(1)),) * 2)
main()
"""


@pytest.fixture
def folder(tmp_path):
    pq.write_table(mixed_table(20_000), tmp_path / "t.parquet")
    model = ej.C45Classifier().fit(tmp_path / "t.parquet", "label")
    model.predict(tmp_path / "t.parquet")
    model.save(tmp_path / "m")
    (tmp_path / "out").write_text("earlier")
    return tmp_path


@contextlib.contextmanager
def running(arguments, folder):
    with subprocess.Popen(
        [sys.executable, *arguments],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_scoring_run_leaves_the_earlier_file(folder, stop):
    for copy in range(3000):
        (folder / f"part-{copy}.parquet").symlink_to(folder / "t.parquet")
    with running(["-m", "entropyjit", "predict", "m", "part-*", "-o", "out"], folder) as process:
        while process.poll() is None and not any(
            p.stat().st_size for p in folder.glob(".*.partial")
        ):
            time.sleep(0.01)
        process.send_signal(stop)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == (130 if stop == signal.SIGINT else -stop)
    assert (folder / "out").read_text() == "earlier"
    assert stop == signal.SIGKILL or not list(folder.glob(".*.partial"))


@pytest.mark.parametrize("name", ["C45", "EntropyForest", "BoostedTrees"])
def test_ctrl_c_ends_a_fit_and_its_threads(folder, name):
    script = f"""
import threading, numpy as np, entropyjit as ej
X = np.random.default_rng(0).normal(size=(2_000_000, 20))
y = X.sum(axis=1) > 0
X[np.random.default_rng(1).random(X.shape) < 0.6] = np.nan
try:
    print(flush=True)
    ej.{name}Classifier(n_jobs=2).fit(X, y)
except KeyboardInterrupt:
    print("threads:", threading.active_count())
"""
    with running(["-c", script], folder) as process:
        process.stdout.readline()
        time.sleep(3)
        process.send_signal(signal.SIGINT)
        assert process.communicate()[0] == "threads: 1\n"


@pytest.mark.parametrize(
    "line",
    [
        "train t.parquet --target label --algorithm c45 -o out",
        "predict m t.parquet --proba -o out",
        "discretize t.parquet --target label -o out",
        "show m -o out",
    ],
)
def test_a_full_disk_leaves_the_earlier_file(folder, line):
    result = python("-c", LIMITED, "RLIMIT_FSIZE", 2000, *line.split(), cwd=folder)
    assert result.stderr.splitlines()[-1].startswith("error: ")
    assert "Traceback" not in result.stderr
    assert (folder / "out").read_text() == "earlier"
    assert not list(folder.glob(".*.partial"))


def test_a_file_that_cannot_fit_is_refused_unread(folder):
    zeros = pa.table({f"x{i}": np.zeros(1_000_000) for i in range(10)})
    pq.write_table(zeros, folder / "zeros.parquet")
    for copy in range(200):
        (folder / f"part-{copy}.parquet").symlink_to(folder / "zeros.parquet")
    line = "train part-* --target x0 -o out"
    result = python("-c", LIMITED, "RLIMIT_AS", 8 << 30, *line.split(), cwd=folder)
    assert result.stderr.startswith("error: Fitting 'part-*' needs at least 16.80 GB")


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        ((2**31, 1), "at most 2,147,483,647 rows"),
        ((1, 100_001), "at most 100,000 columns"),
        ((2**30, 9000), "GB"),
    ],
)
def test_tables_past_the_limits_are_refused(shape, cause):
    with pytest.raises(ej.TooLargeError, match=cause):
        ej.C45Classifier().fit(np.broadcast_to(0.0, shape), np.broadcast_to(0, shape[:1]))


@pytest.fixture
def package(folder):
    """A copy, whose files and cache the test may change."""
    return shutil.copytree(
        Path(ej.__file__).parent,
        folder / "entropyjit",
        ignore=shutil.ignore_patterns("__pycache__"),
    )


def score_with_copy(folder, output, **environment):
    """Returns whether kernels were compiled."""
    result = entropyjit(
        f"predict m t.parquet -o {output}", folder, NUMBA_CACHE_DIR="", **environment
    )
    expected = ej.load(folder / "m").predict(folder / "t.parquet")
    assert pq.read_table(folder / output)["prediction"].to_pylist() == list(expected)
    return "Compiling" in result.stderr


def test_two_cold_starts_and_then_an_upgrade(folder, package):
    with ThreadPoolExecutor(2) as pool:
        assert any(list(pool.map(lambda name: score_with_copy(folder, name), "ab")))
    assert not score_with_copy(folder, "c")
    with (package / "kernels/runtime/intrinsics.py").open("a") as callee:
        callee.write("# a later release\n")
    assert score_with_copy(folder, "d")


def test_an_install_with_nowhere_to_cache(folder, package):
    (package / "kernels/__pycache__").touch()  # A file in the way stops even root.
    nowhere = {"HOME": os.devnull, "XDG_CACHE_HOME": os.devnull}
    assert score_with_copy(folder, "a", **nowhere)
    assert score_with_copy(folder, "b", **nowhere)
