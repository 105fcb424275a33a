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

from bench.encoding import counted, is_text
from bench.tables import TARGET, Unavailable, as_arrow
from bench.timing import summarise


def _labelled(split):
    """The training and the test table."""
    parts = [(split.train, split.labels), (split.test, split.test_labels)]
    return [as_arrow(X).append_column(TARGET, pa.array(labels.astype(str))) for X, labels in parts]


# This runs `c50.R`, and then prints the seconds of the whole fit and of predicting all rows.
_WHOLE_CALLS = (
    "C5.0 <- function(...) { fit <<- system.time(own <- C50::C5.0(...)); own };"
    "source(commandArgs(TRUE)[5]);"
    "cat(fit[3], system.time(predict(model, rows[features]))[3])"
)


def _c50(split, kind, whole_calls=False):
    """Return its own clock's seconds, its leaves or rules, its accuracy and its conditions."""
    probe = ["Rscript", "-e", "library(C50)"]
    if not shutil.which("Rscript") or subprocess.run(probe, capture_output=True).returncode:
        raise Unavailable("R with the C50 package is not on the PATH")
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, "train.csv"), Path(folder, "test.csv")]
        for path, table in zip(paths, _labelled(split), strict=True):
            pyarrow.csv.write_csv(table, path)
        kinds = ["character" if is_text(field.type) else "numeric" for field in table.schema]
        script, arguments = Path(__file__).with_name("c50.R"), [*paths, ",".join(kinds), kind]
        command = ["Rscript", script, *arguments]
        if whole_calls:
            command = ["Rscript", "-e", _WHOLE_CALLS, *arguments, script]
        output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return map(float, output.split())


def fit_c50_rules(split):
    seconds, _, accuracy, conditions = _c50(split, "rules")
    return accuracy, conditions, seconds


def fit_c50_boosted(split):
    seconds, _, accuracy, _ = _c50(split, "boost")
    return accuracy, seconds


def fit_c50(split):
    """By its own clock, which leaves out R's conversion of the table."""
    seconds, leaves, accuracy, _ = _c50(split, "tree")
    return replace(summarise("C5.0", [seconds]), accuracy=accuracy, leaves=int(leaves))


def _plain(split):
    """Dates become numbers and categories get plain names, since C5.0 fails on some free text."""

    def plain(column):
        if not is_text(column.type):
            return counted(column)
        codes = pc.dictionary_encode(column.combine_chunks()).indices.cast(pa.string())
        return pc.binary_join_element_wise("c", codes, "")

    whole = pa.concat_tables([split.train, split.test])
    whole = pa.table(list(map(plain, whole.columns)), whole.column_names)
    return replace(split, train=whole[: len(split.train)], test=whole[len(split.train) :])


def c50_calls(split, kind):
    """Return the results of R's whole calls to fit, and to predict all rows."""
    own_clock, leaves, accuracy, conditions, *calls = _c50(_plain(split), kind, whole_calls=True)
    size = int(conditions if kind == "rules" else leaves)
    fit, predict = (
        replace(summarise("C5.0", [seconds]), accuracy=accuracy, leaves=size) for seconds in calls
    )
    return replace(fit, note=f"{own_clock:.1f} s by its own clock"), predict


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


def _weka(split, classifier, timeout=None):
    """Return its output, its own clock's seconds and its accuracy."""
    if not shutil.which("java") or "WEKA_JAR" not in os.environ:
        raise Unavailable("Weka needs Java, and WEKA_JAR to name weka.jar")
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
        command += [f"weka.classifiers.{classifier}", "-t", train, "-T", test, "-v"]
        done = subprocess.run(command, check=True, capture_output=True, text=True, timeout=timeout)
    n_right = int(re.search(r"Correctly Classified Instances +(\d+)", done.stdout)[1])
    seconds = float(re.search(r"build model: ([\d.]+)", done.stdout)[1])
    return done.stdout, seconds, n_right / len(split.test)


def fit_jrip(split, timeout):
    """Return the accuracy, conditions and seconds of Weka's RIPPER, or None if it is too slow."""
    try:
        output, seconds, accuracy = _weka(split, "rules.JRip", timeout)
    except subprocess.TimeoutExpired:
        return None
    return accuracy, len(re.findall(r"\(a\d+ ", output)), seconds


def fit_j48(split):
    """By its own clock."""
    output, seconds, accuracy = _weka(split, "trees.J48")
    result = replace(summarise("J48", [seconds]), accuracy=accuracy)
    result.leaves = sum(float(weight) > 0 for weight in re.findall(r": \d+ \(([\d.]+)", output))
    return result
