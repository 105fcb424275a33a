"""Rows that are copies but for a key, and tables in which such a column is the signal."""

import re

import numpy as np
import pandas as pd
import pytest

import entropyjit as ej
from entropyjit.data.table import as_table
from entropyjit.data.training_set import read_training_set
from entropyjit.data.typed_columns import Reading
from entropyjit.learn import copies, equal_rows
from entropyjit.workers import Workers
from tests.commands import run

KEYS = {
    "id": np.arange,
    "time": lambda n: pd.to_datetime(np.random.default_rng(1).integers(10**6, size=n), unit="s"),
    "text": lambda n: [f"key {i}" for i in range(n)],
}


def noise(n_rows=1000, levels=None):
    random = np.random.default_rng(0)
    X = random.integers(levels, size=(n_rows, 6)) if levels else random.random((n_rows, 6))
    return pd.DataFrame(X, columns=[*"abcdef"]).assign(y=random.integers(2, size=n_rows))


def with_keys(frame, *keys):
    return frame.assign(**{key: KEYS[key](len(frame)) for key in keys})


def training_set(frame):
    return read_training_set(as_table(frame), "y", Reading(), Workers(1))


def n_originals(frame):
    return len(copies.find_originals(training_set(frame), Workers(1))[0])


@pytest.mark.parametrize("limit", [None, "200kB"])
@pytest.mark.parametrize("keys", [["id"], ["time"], ["text"], ["id", "time", "text"]])
def test_noise_that_a_join_repeated_gives_one_leaf(keys, limit):
    frame = with_keys(pd.concat([noise()] * 5), *keys)
    assert ej.EntropyTreeClassifier(memory_limit=limit).fit(frame, "y").get_n_leaves() == 1


@pytest.mark.usefixtures("in_scratch_folder")
@pytest.mark.parametrize("levels", [None, 3])
def test_every_estimate_is_at_chance(levels):
    frame = with_keys(pd.concat([noise(levels=levels)] * 5), "id")
    assert (
        max(
            ej.EntropyTreeClassifier()
            .fit(frame, "y")
            .pruning_curve_["held_out_accuracy"]
            .to_pylist()
        )
        < 0.56
    )
    assert ej.EntropyForestClassifier(20).fit(frame, "y").oob_score_ < 0.56
    frame.to_parquet("t.parquet", index=False)
    summary = run("train t.parquet --target y --algorithm c45 --cv 3 -o m")
    assert float(re.search(r"Cross-validated.*?([\d.]+)%", summary, re.DOTALL)[1]) < 56


def test_uneven_copies_and_those_of_a_rare_class_are_found():
    frame = noise(4000)
    counts = np.random.default_rng(2).integers(1, 6, len(frame))
    assert n_originals(with_keys(frame.loc[frame.index.repeat(counts)], "time")) == 4000
    frame["y"] = frame.index < 40
    assert n_originals(with_keys(pd.concat([frame, *[frame[:40]] * 3]), "id")) == 4000


def test_a_key_keeps_its_signal_among_copies():
    frame = noise()
    frame = with_keys(frame.loc[frame.index.repeat(5)], "id")
    frame["y"] = frame["id"] > 3002
    assert n_originals(frame) == 1004
    model = ej.EntropyTreeClassifier().fit(frame, "y")
    assert (model.get_n_leaves(), model.score(frame, "y")) == (2, 1)


@pytest.mark.parametrize("levels", [2, 4, 6])
@pytest.mark.parametrize("cut", [0.5, 0.98])
def test_a_measurement_beside_coarse_columns_loses_no_rows(levels, cut):
    frame = noise(5000, levels).assign(size=np.random.default_rng(3).random(5000))
    assert n_originals(frame.assign(y=frame["size"] > cut)) == 5000
    assert n_originals(frame.assign(y=(frame["size"] > cut) & (frame["a"] == 0))) == 5000


@pytest.mark.parametrize("cut", [2500, 4000, 4900])
def test_a_class_that_changes_along_time_loses_no_rows(cut):
    frame = with_keys(pd.concat([noise(500)] * 10), "id")
    assert n_originals(frame.assign(y=frame["id"] >= cut)) == 5000


def test_the_order_of_the_rows_does_not_choose_the_originals():
    frame = with_keys(pd.concat([noise()] * 3), "id")
    kept = [
        set(own["id"].iloc[copies.find_originals(training_set(own), Workers(1))[0]])
        for own in (frame, frame[::-1])
    ]
    assert kept[0] == kept[1]
    assert np.mean(list(kept[0])) == pytest.approx(1500, abs=100)


def test_a_table_of_measurements_is_hardly_read(monkeypatch):
    data, read = training_set(noise(20_000)), []
    mix = equal_rows.mix_into_hashes
    monkeypatch.setattr(
        equal_rows, "mix_into_hashes", lambda v, h: (read.append(len(v)), mix(v, h))
    )
    copies.find_originals(data, Workers(1))
    assert read.count(20_000) == 5
