"""Tables and values in every form that users bring."""

import decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

import entropyjit as ej
from tests.trees import mixed_table

MAX = np.finfo(float).max
NEIGHBOURS = [
    pa.array([0, 1e-9]),
    pa.array([1.0, np.nextafter(1, 2)]),
    pa.array([np.nextafter(MAX, 0), MAX]),
    pa.array([-MAX, MAX]),
    pa.array([-np.inf, np.inf]),
    pa.array([MAX, np.inf]),
    pa.array([0.0, 5e-324]),
    pa.array([20180130, 20180131]),
    pa.array([2**53, 2**53 + 1]),
    pa.array([-(2**63), -(2**63) + 1]),
    pa.array([-(2**63), 2**63 - 1]),
    pa.array([2**64 - 2, 2**64 - 1], pa.uint64()),
    pa.array([254, 255], pa.uint8()),
    pa.array([1_800_000_000_000_000_000, 1_800_000_000_000_000_001], pa.timestamp("ns", "UTC")),
    pa.array([20_000, 20_001], pa.date32()),
    pa.array([59, 60], pa.time32("s")),
    pa.array([-1, 0], pa.duration("us")),
    pa.array([decimal.Decimal("1.10"), decimal.Decimal("1.11")]),
    pa.array(np.array([1, 1.001], np.float16)),
    pa.array([False, True]),
    pa.array([b"\xfe", b"\xff"]),
    pa.array(["", " "], pa.string_view()),
]
ROWS = [(f"{i}.5", "Köln" if i % 2 else "NA", f"2027-01-{i % 28 + 1:02}") for i in range(40)]
CLEAN = "price,city,day,label\n" + "".join(
    f"{price},{city},{day},{'yes' if (i > 9) != (i % 2 == 0) or i % 28 > 24 else 'no'}\n"
    for i, (price, city, day) in enumerate(ROWS)
)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
TABLE = mixed_table()


def written(table, path, write=pq.write_table):
    path.parent.mkdir(parents=True, exist_ok=True)
    write(table, path)
    return path


def in_parts(folder):
    written(TABLE[:200], folder / "a.parquet")
    written(TABLE[200:].select(TABLE.column_names[::-1]), folder / "b.parquet")
    (folder / "_SUCCESS").touch()
    return folder


KINDS = {
    "batch": lambda _: TABLE.to_batches()[0],
    "stream": lambda _: TABLE.to_reader(),
    "dict": lambda _: TABLE.to_pydict(),
    "pandas": lambda _: TABLE.to_pandas(),
    "pandas categories": lambda _: TABLE.to_pandas(strings_to_categorical=True),
    "pandas nullable": lambda _: TABLE.to_pandas().convert_dtypes(),
    "pandas objects": lambda _: TABLE.to_pandas().astype(object),
    "pandas arrow": lambda _: TABLE.to_pandas(types_mapper=pd.ArrowDtype),
    "polars": lambda _: pl.from_arrow(TABLE),
    "polars categories": lambda _: pl.from_arrow(TABLE).cast({"colour": pl.Categorical}),
    "duckdb": lambda _: duckdb.from_arrow(TABLE),
    "parquet": lambda folder: str(written(TABLE, folder / "t.parquet")),
    "csv": lambda folder: written(TABLE, folder / "t.csv", pyarrow.csv.write_csv),
    "folder": in_parts,
    "glob": lambda folder: in_parts(folder) / "*.parquet",
    "source": lambda folder: ej.source(
        written(TABLE.append_column("leak", TABLE["label"]), folder / "t.parquet"), ignore="leak"
    ),
}
