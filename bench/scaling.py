"""A table larger than the memory limit. Each fit has a process of its own, whose peak is whole."""

import os
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import entropyjit as ej
from bench.learners import XGBoost, gain_tree
from bench.processes import in_new_process
from bench.tables import TARGET, as_arrow, module, synthetic_rows
from bench.timing import OURS, THREADS, peak_bytes, summarise
from bench.workloads import DEPTH

_PARTS, _LIMIT = 20, "1GB"


def _rows(n_rows, seed):
    X, labels = synthetic_rows(n_rows, seed=seed)
    return np.hstack([X, np.random.default_rng([seed, 1]).standard_normal((n_rows, 5))]), labels


def _write(path, part_rows):
    parts = (_rows(part_rows, seed) for seed in range(1, _PARTS + 1))
    tables = (as_arrow(X).append_column(TARGET, pa.array(labels)) for X, labels in parts)
    first = next(tables)
    with pq.ParquetWriter(path, first.schema, use_dictionary=False) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def _bytes_moved():
    counts = dict(line.split(": ") for line in Path("/proc/self/io").read_text().splitlines())
    return np.array([int(counts["rchar"]), int(counts["wchar"])])


def _measured(tool, fit):
    start, before = time.perf_counter(), _bytes_moved()
    fit()
    result = summarise(tool, [time.perf_counter() - start])
    ((read, written)) = (_bytes_moved() - before) / 1e9
    return replace(
        result, peak_bytes=peak_bytes(), note=f"reads {read:.1f} GB, writes {written:.1f} GB"
    )


def _with_scores(result, model):
    if isinstance(model, ej.MDLPDiscretizer):
        return replace(
            result, note=f"{result.note}; {sum(map(len, model.cut_points_.values()))} cuts"
        )
    return replace(result, accuracy=model.score(*_rows(1_000_000, 0)), leaves=model.get_n_leaves())


def _fit_ours(model, limit, path):
    for warming in ("2MB", None):
        model.set_params(memory_limit=warming).fit(*_rows(20_000, 0))
    model.set_params(memory_limit=limit)
    tool = f"{OURS}, {limit}" if limit else f"{OURS}, in memory"
    return _with_scores(_measured(tool, partial(model.fit, path, TARGET)), model)


def _fit_on_cluster(model, path):
    distributed = module("distributed")
    settings = {"n_workers": THREADS, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(host="127.0.0.1", **settings) as cluster:
        source = ej.source(path, scheduler=cluster.scheduler_address)
        model.set_params(memory_limit=_LIMIT)
        result = _measured(f"{OURS}, {THREADS} Dask workers", partial(model.fit, source, TARGET))
    return _with_scores(replace(result, note="the peak is that of the client and scheduler"), model)


def _fit_xgboost(path):
    xgboost, file, booster = (
        module("xgboost"),
        pq.ParquetFile(path),
        XGBoost(THREADS, DEPTH).expect(_rows(10, 0)[0]),
    )

    class RowGroups(xgboost.DataIter):
        place = 0

        def next(self, take):
            if self.place < file.num_row_groups:
                table = file.read_row_group(self.place)
                take(data=table.drop_columns(TARGET), label=table[TARGET].to_numpy())
            self.place += 1
            return self.place <= file.num_row_groups

        def reset(self):
            self.place = 0

    def fit():
        rows = RowGroups(cache_prefix=str(path.with_name("cache")))
        booster.model = xgboost.train(
            booster.settings(), xgboost.ExtMemQuantileDMatrix(rows, nthread=THREADS), 1
        )

    result, (X, labels) = _measured("XGBoost, external memory", fit), _rows(1_000_000, 0)
    booster.classes = np.arange(2)
    accuracy = float(np.mean(booster.predict(as_arrow(X)) == labels))
    return replace(result, accuracy=accuracy, leaves=booster.leaves())


def _thrice(measure):
    results = [measure() for _ in range(3)]
    spread = summarise(results[0].tool, [result.seconds for result in results])
    return replace(
        results[0], seconds=spread.seconds, fastest=spread.fastest, slowest=spread.slowest
    )


def larger_than_memory(options):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.parquet")
        _write(path, options.rows)
        os.sync()  # or the first fit would share the disk with this file

        def both(model):
            return [
                partial(in_new_process, _fit_ours, model, limit, path) for limit in (_LIMIT, None)
            ]

        limited, whole = both(gain_tree(max_depth=DEPTH))
        peer = partial(in_new_process, _fit_xgboost, path)
        yield "Depth 10", [partial(_thrice, measure) for measure in (limited, whole, peer)]
        default = ej.EntropyTreeClassifier()
        yield (
            "Default tree",
            [*both(default), partial(in_new_process, _fit_on_cluster, default, path)],
        )
        yield "MDLP cuts", both(ej.MDLPDiscretizer())
