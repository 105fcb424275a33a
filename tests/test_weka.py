"""C45Classifier against what Weka 3.9.7's J48 gave."""

import json

import numpy as np
import pyarrow.parquet as pq
import pytest

import entropyjit as ej
from tests.trees import assert_nodes

TABLES = """
    anneal anneal-orig audiology autos balance-scale breast-cancer breast-w colic contact-lenses
    credit-a credit-g diabetes heart-c heart-h heart-statlog hepatitis hypothyroid ionosphere iris
    kr-vs-kp labor letter lymph mushroom primary-tumor segment sick sonar soybean splice vehicle
    vote vowel waveform weather-nominal weather-numeric zoo
""".split()  # noqa: SIM905


def test_every_reference_tree_is_listed(shared):
    assert sorted(TABLES) == sorted(path.stem for path in (shared / "expected/j48").iterdir())


@pytest.mark.parametrize("name", TABLES)
def test_trees_and_probabilities_equal_j48(shared, name):
    expected = json.loads((shared / f"expected/j48/{name}.json").read_text())
    path = shared / f"data/uci/{name}.parquet"
    assert_nodes(ej.C45Classifier(prune=False).fit(path, "class").tree_, expected["unpruned"])
    model = ej.C45Classifier().fit(path, "class")
    assert_nodes(model.tree_, expected["pruned"])
    assert list(model.classes_) == expected["classes"]
    probabilities = model.predict_proba(path)[expected["rows"]]
    np.testing.assert_allclose(probabilities, expected["proba"], atol=1e-7)


def test_adult_error_is_near_j48(shared):
    table = pq.read_table(shared / "data/uci/adult.parquet")
    train, test = table[:32561].drop_null(), table[32561:].drop_null()
    error = 1 - ej.C45Classifier().fit(train, "class").score(test, "class")
    assert error == pytest.approx(0.1469, abs=0.001)
