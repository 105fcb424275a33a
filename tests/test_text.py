import datetime as dt

import numpy as np
import pyarrow as pa
import pytest

import entropyjit as ej
from tests.trees import exact_tree


def test_the_textbook_tree(shared):
    model = ej.C45Classifier().fit(shared / "data/uci/weather-numeric.parquet", "class")
    assert ej.export_text(model, max_depth=1).splitlines() == [
        "outlook = overcast: yes (4)",
        "outlook = rainy: yes (5/2) ...",
        "outlook = sunny: no (5/2) ...",
    ]
    assert "|   humidity <= 75: yes (2)\n" in ej.export_text(model)


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        ([0.1, 0.2], "0.15"),
        ([1.0, np.nextafter(1, 2)], "1"),
        ([2**60, 2**60 + 3], str(2**60 + 1)),
        ([dt.date(2027, 1, 1), dt.date(2027, 1, 4)], "2027-01-02"),
        (np.array([0.25, 0.5], np.float32), "0.375"),
    ],
)
def test_thresholds_are_shown_in_the_columns_type(values, shown):
    assert ej.export_text(exact_tree().fit({"x": values}, [0, 1])).startswith(f"x <= {shown}: 0")


def test_rare_values_share_a_branch_and_nulls_are_shown_where_seen():
    table = {"x": ["a", "a", "b", "c", None, None]}
    model = exact_tree(categorical_splits="multiway", min_samples_leaf=2).fit(
        table, [0, 0, 1, 1, 2, 2]
    )
    assert ej.export_text(model) == "x = a: 0 (2)\nx in {b, c}: 1 (2)\nx is null: 2 (2)\n"


def test_text_cannot_act_on_a_terminal():
    table = pa.table({"a\nb": ["\x1b[2J", "🙂"]})
    text = ej.export_text(exact_tree().fit(table, ["", "\x9bx"]))
    assert text == '"a\\nb" = "\\u001b[2J": "" (1)\n"a\\nb" = 🙂: "\\x9bx" (1)\n'
