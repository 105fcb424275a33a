"""The grid's real tables, and the forms in which users hold them."""

import functools

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from bench.encoding import Encoder
from bench.tables import TARGET, from_package, module, real_path, shuffled_split


def _with_class(table, source, labels=None):
    """The class takes the place of its source column, and rows without one are left out."""
    labels = table[source] if labels is None else labels
    return table.drop_columns(source).append_column(TARGET, labels).filter(labels.is_valid())


def _replaced(table, name, column):
    return table.set_column(table.column_names.index(name), name, column)


def _loans():
    """The class is whether a loan is behind. What was paid after its issue would give that away."""
    paid = ["balance", "paid_total", "paid_principal", "paid_interest", "paid_late_fees"]
    table = from_package("openintro", "loans_full_schema", paid)
    months = pa.array(module("pandas").to_datetime(table["issue_month"].to_numpy(), format="%b-%Y"))
    table = _replaced(table, "issue_month", months.cast(pa.date32()))
    is_sound = pc.is_in(table["loan_status"], pa.array(["Current", "Fully Paid"]))
    return _with_class(table, "loan_status", pc.invert(is_sound))


def _police_stops():
    table = from_package("carData", "MplsStops", ["idNum"])
    table = _replaced(table, "date", table["date"].cast(pa.timestamp("us", "UTC")))
    return _with_class(table, "problem")


def _wages():
    return _with_class(from_package("stevedata", "gss_wages"), "maritalcat")


def _bribes():
    """The class is whether a bribe is ever justifiable. `s003` is the country again, as a code."""
    table = from_package("stevedata", "wvs_justifbribe", ["uid", "s003"])
    return _with_class(table, "f117", pc.greater(table["f117"], 1))


TABLES = {
    "loans": _loans,
    "MplsStops": _police_stops,
    "gss_wages": _wages,
    "wvs": _bribes,
    "kddcup99": lambda: pq.read_table(real_path("kddcup99")),
}


@functools.lru_cache(1)
def load(name, most_rows=None):
    """Return the standard split in Arrow, cut down to about `most_rows` rows."""
    split = shuffled_split(TABLES[name]())
    if most_rows:
        n_train, n_test = most_rows * 4 // 5, most_rows // 5
        split.train, split.labels = split.train[:n_train], split.labels[:n_train]
        split.test, split.test_labels = split.test[:n_test], split.test_labels[:n_test]
    return split


IN_MEMORY = {
    "Arrow": lambda table: table,
    "NumPy": lambda table: Encoder().fit_transform(table).astype(float, order="C"),
    "pandas str": lambda table: table.to_pandas(date_as_object=False),
    "pandas categories": lambda table: table.to_pandas(
        date_as_object=False, strings_to_categorical=True
    ),
    "Polars": lambda table: module("polars").from_arrow(table),
}
FILES = {"Parquet": pq.write_table, "CSV": pyarrow.csv.write_csv}
