"""A fit that leaves the columns of numbers in their Parquet files gives the model of any other."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import entropyjit as ej
from entropyjit.data import stored_columns
from entropyjit.data.file_table import load_table
from entropyjit.learn import tree_learner
from tests.trees import mixed_table

MAKERS = [
    ej.EntropyTreeClassifier,
    partial(ej.EntropyTreeClassifier, max_leaf_nodes=3),
    partial(ej.EntropyTreeClassifier, categorical="age"),
    ej.C45Classifier,
    ej.ID3Classifier,
    ej.MDLPDiscretizer,
    ej.WoEDiscretizer,
]


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.setattr(stored_columns, "_LEAST_BYTES", 0)
    monkeypatch.setattr(stored_columns, "_LEAST_ROWS_PER_FILE", 0)
    random, table = np.random.default_rng(0), mixed_table(3000)
    lean = random.normal(size=len(table)) + (table["label"].to_numpy() == "yes")
    more = {
        "single": lean.astype(np.float32),
        "wide": 2**60 + (lean * 100).astype(np.int64),
        "small": pa.array((lean * 3).astype(np.int32), mask=lean > 2),
        "weight": random.integers(3, size=len(table)) / 2,
    }
    for name, values in more.items():
        table = table.append_column(name, pa.array(values))
    pq.write_table(table[:1000], tmp_path / "a.parquet", row_group_size=300)
    pq.write_table(table[1000:], tmp_path / "b.parquet")
    return table


@pytest.mark.parametrize("make", MAKERS)
@pytest.mark.parametrize("weights", [None, "weight"])
def test_the_model_is_that_of_the_table_in_memory(table, tmp_path, make, weights):
    stored = load_table(tmp_path, "label", None, may_store=True).stored
    assert set(stored) == {"size", "age", "single", "wide", "small", "weight"}
    from_files, in_memory = (make().fit(own, "label", weights) for own in (tmp_path, table))
    assert ej.export_text(from_files) == ej.export_text(in_memory)


def test_a_file_that_changes_during_the_fit_is_an_error(table, tmp_path, monkeypatch):
    presort = tree_learner.presort

    def presort_and_overwrite(*arguments):
        presorted = presort(*arguments)
        pq.write_table(table[:2000], tmp_path / "b.parquet", compression="none")
        return presorted

    monkeypatch.setattr(tree_learner, "presort", presort_and_overwrite)
    with pytest.raises(ej.InputError, match=r"b\.parquet' changed while"):
        ej.C45Classifier().fit(tmp_path, "label")
