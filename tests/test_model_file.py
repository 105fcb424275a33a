import dataclasses
import json
import os
import pickle
import re

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import entropyjit as ej
from entropyjit.data.feature import Kind
from entropyjit.model import container
from entropyjit.model.file import read_model, to_bytes
from entropyjit.model.rule_set import RuleSet
from entropyjit.model.tree import CURVE, Tree
from tests.estimators import ESTIMATORS
from tests.released_models import FOLDER, results_of, text_of
from tests.trees import assert_identical, exact_tree, mixed_table

TABLE = mixed_table()
# Each is named after its kind and format version, and is never written again.
RELEASED = sorted(FOLDER.glob("*.model"))
OF_FORMAT_1, OF_FORMAT_2 = (sorted(FOLDER.glob(f"*-{version}.model")) for version in (1, 2))


@pytest.fixture
def model():
    return ej.C45Classifier(0.1, class_weight={"no": 2}, categorical=("colour",)).fit(
        TABLE, "label"
    )


@pytest.fixture
def path(model, tmp_path):
    model.save(tmp_path / "tree.model")
    return tmp_path / "tree.model"


def test_a_model_comes_back_whole(model, path):
    loaded = ej.load(path)
    assert_identical(loaded, model)
    assert type(loaded) is ej.C45Classifier
    assert loaded.get_params() == model.get_params() | {"categorical": ["colour"]}
    assert loaded.model_.features == model.model_.features
    np.testing.assert_array_equal(loaded.predict_proba(TABLE), model.predict_proba(TABLE))


def test_the_default_tree_keeps_its_smoothing_and_curve(tmp_path):
    model = ej.EntropyTreeClassifier().fit(TABLE, "label")
    model.save(tmp_path / "model")
    assert_identical(ej.load(tmp_path / "model"), model)
    assert ej.load(tmp_path / "model").pruning_curve_.equals(model.pruning_curve_)


def test_pyarrow_opens_the_file(model, path):
    row = pa.ipc.open_file(path.read_bytes()).read_all().to_pylist()[0]
    assert row["feature"] == list(model.tree_.feature)


@pytest.mark.parametrize("depth", [0, 2500])
def test_trees_of_any_depth(depth, tmp_path):
    X, y = np.arange(depth + 1)[:, None], np.arange(depth + 1) % 2
    model = exact_tree().fit(X, y)
    model.save(tmp_path / "model")
    for copy in (ej.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert copy.get_depth() == depth
        np.testing.assert_array_equal(copy.predict(X), y)
        assert len(ej.export_text(copy).splitlines()) == max(1, 2 * depth)


@pytest.mark.parametrize(
    ("array", "index", "value"),
    [
        ("first_child", 0, 0),
        ("first_child", 0, 10**6),
        ("n_children", 0, 99),
        ("feature", 0, 3),
        ("null_child", 0, 9),
        ("threshold", -1, 0.0),
        ("class_weights", 1, np.nan),
        ("category_code", 0, 4),
        ("category_child", 0, -1),
        ("category_start", -1, 10**6),
    ],
)
def test_an_unsound_tree_is_refused_despite_its_checksum(model, path, array, index, value):
    changed = getattr(model.tree_, array).copy()
    changed[index] = value
    model.model_ = dataclasses.replace(
        model.model_, tree=dataclasses.replace(model.tree_, **{array: changed})
    )
    model.save(path)
    with pytest.raises(ej.ModelFileError, match="damaged or altered"):
        ej.load(path)


def test_a_later_version_asks_for_an_upgrade(model, path, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(container, "FORMAT_VERSION", 99)
        model.save(path)
    with pytest.raises(ej.ModelFileError, match=r"version 99.*Upgrade"):
        ej.load(path)


def test_a_pickle_is_not_a_model(model, path):
    path.write_bytes(pickle.dumps(model))
    with pytest.raises(ej.ModelFileError, match="not an entropyjit model"):
        ej.load(path)


@pytest.mark.parametrize("saved", OF_FORMAT_1, ids=lambda saved: saved.stem)
def test_files_of_format_1_always_load(saved):
    model, rows = ej.load(saved), pq.read_table(saved.with_name("rows.parquet"))
    # That release showed half an integer as a threshold, and two columns fewer of bins.
    lines = saved.with_suffix(".txt").read_text().replace("36.5", "36").splitlines()
    shown = ej.export_text(model).splitlines()
    if saved.stem.startswith("bins"):
        shown = [line.rsplit(maxsplit=2)[0] for line in shown]
    assert shown == lines
    if isinstance(model, ej.MDLPDiscretizer):
        assert model.transform_table(rows)["at"].to_pylist() == rows[saved.stem].to_pylist()
    else:
        np.testing.assert_allclose(model.predict_proba(rows)[:, 1], rows[saved.stem], rtol=1e-12)


@pytest.mark.filterwarnings("ignore::entropyjit.NewValuesWarning")
@pytest.mark.parametrize("saved", OF_FORMAT_2, ids=lambda saved: saved.stem)
def test_files_of_format_2_always_load(saved):
    model, expected = ej.load(saved), json.loads(saved.with_suffix(".json").read_text("utf-8"))
    found = results_of(model, 2)
    assert text_of(model) == saved.with_suffix(".txt").read_text("utf-8")
    # A later release may add parameters.
    assert found["parameters"].items() >= expected["parameters"].items()
    assert found["exact"] == expected["exact"]
    assert found["close"].keys() == expected["close"].keys()
    for name, values in expected["close"].items():
        np.testing.assert_allclose(found["close"][name], values, rtol=1e-12, atol=1e-15)


@pytest.mark.parametrize("saved", OF_FORMAT_2, ids=lambda saved: saved.stem)
def test_loading_and_saving_again_loses_no_field(saved):
    _, arrays, description = container.unseal(saved.read_bytes())
    _, again, described_again = container.unseal(to_bytes(read_model(saved)))
    assert described_again == description
    assert {n: own.type for n, own in again.items()} == {n: own.type for n, own in arrays.items()}
    np.testing.assert_equal(
        *({n: a.to_pylist() for n, a in own.items()} for own in (again, arrays))
    )


def test_the_files_of_format_2_use_every_estimator_and_field():
    versions, arrays, descriptions = zip(
        *(container.unseal(saved.read_bytes()) for saved in OF_FORMAT_2), strict=True
    )
    assert set(versions) == {2}
    assert {own["estimator"] for own in descriptions} == {make.__name__ for make in ESTIMATORS}
    filled = {
        re.sub(r"_\d+$", "_<i>", name)
        for own in arrays
        for name, values in own.items()
        if any(values.to_pylist())
    }
    assert filled == {
        *("classes", "values_<i>", "cuts_<i>", "class_weights_<i>", "specials_<i>", "groups_<i>"),
        *("tree_nodes", "totals", "gains", "held_out_accuracy"),
        *("cost_true", "cost_predicted", "cost_extra"),
        *(f"curve_{name}" for name in CURVE.names),
        *{field.name for kind in (Tree, RuleSet) for field in dataclasses.fields(kind)} - {"costs"},
    }
    features = [feature for own in descriptions for feature in own["features"]]
    assert {feature["kind"] for feature in features} == set(Kind)
    for records in (features, descriptions):
        for key in {key for record in records for key in record}:
            assert len({repr(record[key]) for record in records if key in record}) > 1, key


def test_an_unknown_kind_of_model_is_refused(path):
    _, arrays, description = container.unseal(path.read_bytes())
    path.write_bytes(container.seal(arrays, description | {"model": "network"}))
    with pytest.raises(ej.ModelFileError, match="kind of model is unknown"):
        ej.load(path)


def mutated(content, random):
    start = random.integers(len(content))
    stop = start + random.choice([1, 1, 4, 8, 500])
    middle = [
        b"",
        random.bytes(stop - start),
        b"\xff" * (stop - start),
        bytes(stop - start),
        2 * content[start:stop],
    ]
    return content[:start] + middle[random.integers(5)] + content[stop:] * (random.random() < 0.9)


@pytest.mark.parametrize("saved", RELEASED, ids=lambda saved: saved.stem)
def test_a_damaged_file_gives_an_error_or_the_original(saved, tmp_path):
    content, random = saved.read_bytes(), np.random.default_rng(0)
    for _ in range(int(os.environ.get("ENTROPYJIT_MUTATIONS", "250"))):
        (tmp_path / "model").write_bytes(damaged := mutated(content, random))
        if damaged != content:
            with pytest.raises(ej.ModelFileError):
                ej.load(tmp_path / "model")
