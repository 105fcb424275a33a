"""A real cluster of worker processes, on loopback."""

import os
import signal
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from distributed import Client, LocalCluster
from sklearn.base import clone

import entropyjit as ej
from entropyjit.out_of_core import fit_tree
from tests.commands import run
from tests.larger import TABLE, WEIGHTS, streamed
from tests.trees import assert_identical

LIMIT = "3MB"


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as started:
        yield started


@pytest.fixture
def client(cluster):
    with Client(cluster) as connected:
        yield connected


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path, table = tmp_path_factory.mktemp("parts"), TABLE.append_column("w", pa.array(WEIGHTS))
    for part in range(4):
        pq.write_table(table.slice(10_000 * part, 10_000), path / f"{part}.parquet")
    return path


def model_of(**settings):
    return ej.EntropyTreeClassifier(memory_limit=LIMIT, **settings)


@pytest.mark.parametrize(
    "settings",
    [{}, {"missing": "fractional", "class_weight": "balanced"}, {"max_depth": 1}],
    ids=str,
)
def test_a_cluster_gives_the_model_of_one_machine(client, folder, settings):
    frame, expected = dd.read_parquet(folder), model_of(**settings).fit(folder, "label", "w")
    assert_identical(model_of(**settings).fit(frame, "label", "w"), expected)
    apart = (frame.drop(columns=["label", "w"]), frame["label"], frame["w"])
    assert_identical(model_of(**settings).fit(*apart), expected)


def test_without_a_client_the_partitions_are_streamed(folder):
    assert_identical(
        streamed().fit(dd.read_parquet(folder), "label"), streamed().fit(folder, "label")
    )


def test_the_client_reads_no_partition(client, folder):
    def elsewhere(frame, process=os.getpid()):  # noqa: B008
        assert os.getpid() != process
        return frame

    frame = dd.read_parquet(folder)
    frame = frame.map_partitions(elsewhere, meta=frame._meta)
    for model in (
        model_of(),
        ej.C45Classifier(),
        ej.ID3Classifier(),
        ej.MDLPDiscretizer(memory_limit=LIMIT),
        ej.WoEDiscretizer(memory_limit=LIMIT),
    ):
        assert ej.export_text(model.fit(frame, "label")) == ej.export_text(
            clone(model).fit(folder, "label")
        )
    with pytest.raises(ej.TooLargeError, match="EntropyTreeClassifier"):
        ej.C45Classifier(memory_limit=LIMIT).fit(frame, "label")


def test_a_killed_worker_changes_nothing(client, folder, monkeypatch):
    expected, grow_below = model_of().fit(folder, "label"), fit_tree._BelowTopTree

    def after_a_kill(*arguments):
        address = max(client.has_what().items(), key=lambda held: len(held[1]))[0]
        os.kill(client.run(os.getpid)[address], signal.SIGKILL)
        return grow_below(*arguments)

    monkeypatch.setattr(fit_tree, "_BelowTopTree", after_a_kill)
    assert_identical(model_of().fit(dd.read_parquet(folder), "label"), expected)


def test_predictions_and_bins_are_lazy_and_identical(client, folder):
    frame, model = dd.read_parquet(folder), ej.C45Classifier().fit(TABLE, "label")
    for method in (model.predict, model.predict_proba, model.apply):
        assert method(frame).npartitions == frame.npartitions
        np.testing.assert_array_equal(method(frame).compute().to_numpy(), method(TABLE))
    assert model.score(frame, "label") == model.score(TABLE, "label")
    for encode in ("ordinal", "interval"):
        bins = ej.MDLPDiscretizer(encode=encode)
        lazy = bins.fit_transform(frame, "label")
        expected = bins.set_output(transform="pandas").transform(frame.compute())
        pd.testing.assert_frame_equal(
            lazy.compute(), expected, check_dtype=False, check_categorical=False
        )


@pytest.mark.usefixtures("in_scratch_folder")
@pytest.mark.parametrize(
    "line",
    [
        f"train {{}} --target label --weight w --memory-limit {LIMIT} -o out",
        "predict model {} --proba --explain --keep age -o out.csv",
        f"discretize {{}} --target label --memory-limit {LIMIT} -o out.csv",
    ],
)
def test_commands_with_a_scheduler(cluster, folder, line):
    ej.C45Classifier().fit(TABLE, "label").save("model")
    written = []
    for option in ("", f" --scheduler {cluster.scheduler_address}"):
        run(line.format(os.path.relpath(folder)) + option)
        written.append(Path(line.split()[-1]).read_bytes())
    assert written[0] == written[1]


def test_errors_come_back_from_workers(client, folder):
    frame = dd.read_parquet(folder)
    with pytest.raises(ej.InputError, match="continuous"):
        model_of().fit(frame, "size")
    with pytest.raises(ej.InputError, match="Dask series"):
        model_of().fit(frame, np.zeros(len(TABLE)))


def test_a_cluster_pools_an_ordered_identifier(client):
    rows = np.arange(20_000)
    ids = pd.Categorical(np.where(rows < 5000, rows + 4, rows % 4).astype(str), ordered=True)
    frame = pd.DataFrame({"id": ids, "label": ids == "1"})
    (feature,) = model_of().fit(dd.from_pandas(frame, 3), "label").model_.features
    assert feature.pooled
    assert feature.categories.to_pylist() == ["0", "1", "2", "3"]
