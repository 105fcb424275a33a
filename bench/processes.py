"""Measurements that need a process of their own: cold starts, whole commands and peak memory."""

import compileall
import functools
import multiprocessing
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest import mock

import entropyjit as ej
from bench.learners import gain_tree
from bench.shapes import SHAPES
from bench.tables import TARGET, Unavailable, synthetic_rows
from bench.timing import peak_bytes, reset_peak


def run_python(*arguments, cache=None):
    """The seconds that one process takes, from start to exit."""
    environment = os.environ | ({"NUMBA_CACHE_DIR": str(cache)} if cache else {})
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, *map(str, arguments)], check=True, capture_output=True, env=environment
    )
    return time.perf_counter() - start


@functools.cache
def _compile_bytecode():
    """As installing did for the peers. An editable install has none, and may write none."""
    compileall.compile_dir(Path(ej.__file__).parent, quiet=1)


def run_command(*arguments, cache=None):
    _compile_bytecode()
    return run_python("-m", "entropyjit", *arguments, cache=cache)


def _peak_above_now(call):
    before = reset_peak()
    call()
    return peak_bytes() - before


def model_named(algorithm):
    """By name, or by the depth limit of a plain tree."""
    named = {"c45": ej.C45Classifier, "default": ej.EntropyTreeClassifier}
    return named[algorithm]() if algorithm in named else gain_tree(max_depth=algorithm)


def fit_memory(n_rows, algorithm):
    """As a share of the input's size."""
    model = model_named(algorithm)
    model.fit(*synthetic_rows(20_000))
    X, labels = synthetic_rows(n_rows)
    return _peak_above_now(lambda: model.fit(X, labels)) / X.nbytes


def file_fit_memory(sample, path, algorithm):
    """Return the peak bytes of a fit from a file. A fit of its `sample` loads the kernels first."""
    model_named(algorithm).fit(sample, TARGET)
    return _peak_above_now(lambda: model_named(algorithm).fit(path, TARGET))


def fit_shape(name, scale, algorithm):
    """The seconds, and the peak bytes above the input."""
    model, (X, labels) = model_named(algorithm), SHAPES[name](scale)
    model.fit(X, labels)  # Fewer rows might not compile every kernel that these need.
    start = time.perf_counter()
    peak = _peak_above_now(lambda: model.fit(X, labels))
    return time.perf_counter() - start, peak


def scoring_memory(model_path, source, destination):
    model = ej.load(model_path)
    model.predict(synthetic_rows(1000)[0])
    return _peak_above_now(lambda: ej.predict_file(model, source, destination))


def in_new_process(function, *arguments, environment=()):
    if not Path("/proc/self/clear_refs").exists():
        raise Unavailable("peak memory is read from Linux's /proc")
    context = multiprocessing.get_context("spawn")
    with mock.patch.dict(os.environ, environment), ProcessPoolExecutor(1, context) as pool:
        return pool.submit(function, *arguments).result()
