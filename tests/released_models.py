"""The model files in `tests/models`, and what each gave when it was written.

`python -m tests.released_models` adds those of a new format version. It replaces no file.
"""

import datetime as dt
import json
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import entropyjit as ej
from entropyjit.model.container import FORMAT_VERSION

FOLDER = Path(__file__).with_name("models")
MEASUREMENTS = ["size", "narrow", "age"]
CSV_COLUMNS = ["size", "age", "colour", "day", "label"]


def generated_table(n_rows, seed):
    """Columns of every kind, with nulls. The class depends on all but `note`."""
    random = np.random.default_rng(seed)
    levels = random.integers(4, size=(9, n_rows))
    size, narrow, age, colour, grade, shop, day, at, serial = levels
    score = (levels > 1).sum(axis=0) + random.normal(size=n_rows) / 4

    def with_nulls(values, kind=None):
        return pa.array(values, kind, mask=random.random(n_rows) < 0.06)

    digits = random.integers(10, size=n_rows)
    shops = [f"shop {seed}-{row}" if own < 2 else f"chain {own}" for row, own in enumerate(shop)]
    grades = with_nulls(grade.astype(np.int8)), ["low", "fair", "good", "best"]
    return pa.table(
        {
            "size": with_nulls((size + random.random(n_rows)).round(2)),
            "narrow": with_nulls((narrow + random.random(n_rows)).round(1), pa.float32()),
            "age": np.where(random.random(n_rows) < 0.05, -999, 20 + 10 * age + digits),
            "colour": with_nulls(np.array(["red", "blue", "grün", "white"])[colour]),
            "grade": pa.DictionaryArray.from_arrays(*grades, ordered=True),
            "shop": with_nulls(shops),
            "day": with_nulls([dt.date(2026, 1 + 3 * own, 1 + own) for own in day]),
            "at": with_nulls(1000 * (1_800_000_000 + 3600 * at), pa.timestamp("ms", "UTC")),
            "serial": with_nulls(serial.astype(np.uint64) + np.uint64(2**63 + 1)),
            "note": random.choice(["a", "b"], n_rows),
            "label": np.where(score > 4.9, "yes", "no"),
        }
    )


def as_csv(table):
    """Spell some columns so that they can be read only with the options of training."""

    def field(value):
        if isinstance(value, dt.date):
            return f"{value:%d/%m/%Y}"
        return "none" if value is None else str(value).replace(".", ",")

    rows = [CSV_COLUMNS, *(row.values() for row in table.select(CSV_COLUMNS).to_pylist())]
    return "".join(";".join(map(field, row)) + "\n" for row in rows)


def as_matrix(table):
    return np.column_stack([table[name].to_numpy() for name in MEASUREMENTS]).astype(np.float32)


def fitted_estimators(scratch):
    table, costs = generated_table(800, 0), {("yes", "no"): 3}
    weights = 1 + np.arange(len(table)) % 3 / 2
    (scratch / "t.csv").write_text(as_csv(table), "utf-8")
    options = {"decimal": ",", "null_markers": ["none", "-999"], "date_format": "%d/%m/%Y"}
    text = ej.source(scratch / "t.csv", **options)
    is_yes = np.array(table["label"].to_pylist()) == "yes"
    three = is_yes + (table["age"].to_numpy() > 40).astype(np.int64)
    return {
        "tree": ej.EntropyTreeClassifier(costs=costs, max_depth=6).fit(table, "label", weights),
        "c45": ej.C45Classifier(0.1, 10, class_weight="balanced").fit(text, "label"),
        "id3": ej.ID3Classifier(max_depth=2, class_weight={b"yes": 2}).fit(
            table.select(["size", "colour", "note"]), table["label"].cast(pa.binary())
        ),
        "rules": ej.RuleSetClassifier(12, costs=costs).fit(table, "label", weights),
        "forest": ej.EntropyForestClassifier(3, 2, max_depth=3).fit(as_matrix(table), three),
        "boost": ej.BoostedTreesClassifier(
            n_estimators=6, max_depth=3, learning_rate=0.5, costs={(False, True): 2}
        ).fit(table.drop_columns("label"), is_yes),
        "mdlp": ej.MDLPDiscretizer("rmep", max_bins=3, encode="interval", event="no").fit(
            table, "label"
        ),
        "woe": ej.WoEDiscretizer(
            "yes",
            {"size": "rising"},
            special_codes={"age": [-999]},
            cuts={"narrow": [0.7, 2.1], "colour": [["red", "blue"], ["white"]]},
        ).fit(table, "label", weights),
    }


def rows_for(model, version):
    if not model.model_.schema.named:
        return as_matrix(pq.read_table(FOLDER / f"rows-{version}.parquet"))
    is_from_text = any(feature.notation.date_format for feature in model.model_.features)
    return FOLDER / f"rows-{version}.{'csv' if is_from_text else 'parquet'}"


def text_of(model):
    trees = range(len(getattr(model.model_, "trees", ())))
    return "\n".join(ej.export_text(model, tree=tree) for tree in [None, *trees])


def results_of(model, version):
    """Return what JSON can hold: `exact` results, and `close` ones that rounding may change."""
    rows = rows_for(model, version)
    exact = {"estimator": type(model).__name__, "classes": repr(model.classes_.tolist())}
    if hasattr(model, "predict"):
        exact["predictions"] = repr(model.predict(rows).tolist())
        close = {"probabilities": model.predict_proba(rows), "shares": model.feature_importances_}
    else:
        binned, close = model.transform_table(rows), {}
        for name in model.model_.bins:
            (close if model.encode == "woe" else exact)[name] = binned[name].to_pylist()
    return {
        "parameters": {name: repr(value) for name, value in model.get_params().items()},
        "exact": exact,
        "close": {name: np.ravel(values).tolist() for name, values in close.items()},
    }


def write_new(name, content):
    with (FOLDER / name).open("xb") as file:
        file.write(content.encode() if isinstance(content, str) else content)


def main():
    rows, sink = generated_table(40, 1), pa.BufferOutputStream()
    colours = pa.array(["pink", *rows["colour"].to_pylist()[1:]])  # Training never sees the first.
    rows = rows.set_column(rows.schema.get_field_index("colour"), "colour", colours)
    pq.write_table(rows, sink)
    write_new(f"rows-{FORMAT_VERSION}.parquet", sink.getvalue())
    write_new(f"rows-{FORMAT_VERSION}.csv", as_csv(rows))
    with tempfile.TemporaryDirectory() as folder:
        for name, model in fitted_estimators(Path(folder)).items():
            model.save(saved := Path(folder, "model"))
            stem, results = f"{name}-{FORMAT_VERSION}", results_of(model, FORMAT_VERSION)
            write_new(f"{stem}.model", saved.read_bytes())
            write_new(f"{stem}.txt", text_of(model))
            write_new(f"{stem}.json", json.dumps(results) + "\n")


if __name__ == "__main__":
    main()
