"""The peers that are other programs: C5.0 in R, and J48 in Java."""

import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bench.tables import TARGET, Unavailable, as_arrow, is_text
from bench.timing import summarise


def _labelled(split):
    """The training and the test table."""
    parts = [(split.train, split.labels), (split.test, split.test_labels)]
    return [as_arrow(X).append_column(TARGET, pa.array(labels.astype(str))) for X, labels in parts]


def fit_c50(split):
    """By its own clock, which leaves out R's conversion of the table."""
    probe = ["Rscript", "-e", "library(C50)"]
    if not shutil.which("Rscript") or subprocess.run(probe, capture_output=True).returncode:
        raise Unavailable("R with the C50 package is not on the PATH")
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, "train.csv"), Path(folder, "test.csv")]
        for path, table in zip(paths, _labelled(split), strict=True):
            pyarrow.csv.write_csv(table, path)
        kinds = ["character" if is_text(field.type) else "numeric" for field in table.schema]
        command = [
            "Rscript",
            Path(__file__).with_name("c50.R"),
            *paths,
            ",".join(kinds),
        ]
        output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    seconds, leaves, accuracy = map(float, output.split())
    return replace(summarise("C5.0", [seconds]), accuracy=accuracy, leaves=int(leaves))


def _write_arff(path, table, categories):
    lines = ["@relation table"]
    columns = []
    for index, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
        kind = "numeric"
        if name in categories:
            column = pc.index_in(column, value_set=categories[name])
            kind = "{" + ",".join(map(str, range(len(categories[name])))) + "}"
        lines.append(f"@attribute a{index} {kind}")
        columns.append(column.cast(pa.string()).fill_null("?"))
    rows = pc.binary_join_element_wise(*columns, ",").to_pylist()
    path.write_text("\n".join([*lines, "@data", *rows]))


def fit_j48(split):
    """By its own clock."""
    if not shutil.which("java") or "WEKA_JAR" not in os.environ:
        raise Unavailable("J48 needs Java, and WEKA_JAR to name weka.jar")
    both = _labelled(split)
    whole = pa.concat_tables(both)
    text = [field.name for field in whole.schema if is_text(field.type)]
    categories = {name: pc.unique(whole[name]).drop_null().sort() for name in text}
    with tempfile.TemporaryDirectory() as folder:
        train, test = Path(folder, "train.arff"), Path(folder, "test.arff")
        _write_arff(train, both[0], categories)
        _write_arff(test, both[1], categories)
        command = [
            "java",
            "--add-opens",
            "java.base/java.lang=ALL-UNNAMED",
            "-cp",
            os.environ["WEKA_JAR"],
        ]
        command += ["weka.classifiers.trees.J48", "-t", train, "-T", test, "-v"]
        output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    result = summarise("J48", [float(re.search(r"build model: ([\d.]+)", output)[1])])
    result.accuracy = int(re.search(r"Correctly Classified Instances +(\d+)", output)[1]) / len(
        split.test
    )
    result.leaves = sum(float(weight) > 0 for weight in re.findall(r": \d+ \(([\d.]+)", output))
    return result
