"""Run a query on an Arrow table, in a real engine."""

import contextlib
import os
import sqlite3

import duckdb
import psycopg
import pyarrow as pa
import pytest

DIALECTS = ["duckdb", "sqlite", "postgresql"]
_POSTGRESQL_TYPES = {
    "halffloat": "real",
    "float": "real",
    "double": "float8",
    "uint64": "numeric",
    "decimal": "numeric",
    "bool": "boolean",
    "binary": "bytea",
    "string": "text",
    "date": "date",
    "timestamp": "timestamp",
    "time": "time",
    "duration": "interval",
    "int": "bigint",
    "uint": "bigint",
}


def _quoted(name):
    return '"' + name.replace('"', '""') + '"'


def _result(cursor):
    rows, names = cursor.fetchall(), [column[0] for column in cursor.description]
    return {name: [row[index] for row in rows] for index, name in enumerate(names)}


def _duckdb(table, name, query):
    widened = (f.with_type(pa.float32()) if f.type == pa.float16() else f for f in table.schema)
    with duckdb.connect() as connection:
        connection.register("arrow", table.cast(pa.schema(widened)))
        connection.execute(f"CREATE TABLE {_quoted(name)} AS FROM arrow")
        return connection.sql(query).to_arrow_table()


def _for_sqlite(column):
    if getattr(column.type, "tz", None):
        return pa.array([time and time.isoformat() for time in column.to_pylist()], pa.string())
    if column.type == pa.float16():
        return column.cast(pa.float32())
    if pa.types.is_duration(column.type):
        return column.cast(pa.int64())
    if pa.types.is_decimal(column.type):
        return column.cast(pa.string()).cast(pa.float64())
    return column.cast(pa.string()) if pa.types.is_temporal(column.type) else column


def _sqlite(table, name, query):
    with contextlib.closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(
            f"CREATE TABLE {_quoted(name)} ({', '.join(map(_quoted, table.column_names))})"
        )
        rows = zip(*(_for_sqlite(column).to_pylist() for column in table.columns), strict=True)
        connection.executemany(
            f"INSERT INTO {_quoted(name)} VALUES ({', '.join('?' * table.num_columns)})", rows
        )
        # As a view, so that the query is shown to leave the parser room for its callers.
        connection.execute(f"CREATE VIEW scored AS SELECT * FROM ({query})")
        return pa.table(_result(connection.execute("SELECT * FROM scored")))


def _postgresql_type(kind):
    name = str(kind.value_type if pa.types.is_dictionary(kind) else kind).removeprefix("large_")
    found = next(own for start, own in _POSTGRESQL_TYPES.items() if name.startswith(start))
    return found + "tz" * bool(getattr(kind, "tz", None))


def _postgresql(table, name, query):
    if not (address := os.environ.get("ENTROPYJIT_POSTGRESQL")):
        pytest.skip("ENTROPYJIT_POSTGRESQL does not name a server")
    columns = ", ".join(f"{_quoted(f.name)} {_postgresql_type(f.type)}" for f in table.schema)
    with (
        psycopg.connect(address) as connection,
        connection.cursor() as cursor,
    ):
        cursor.execute(f"CREATE TEMPORARY TABLE {_quoted(name)} ({columns})")
        with cursor.copy(f"COPY {_quoted(name)} FROM STDIN") as copy:
            for row in zip(*(column.to_pylist() for column in table.columns), strict=True):
                copy.write_row(row)
        return pa.table(_result(cursor.execute(query, binary=True)))


def run_query(dialect, table, query, name="data"):
    return {"duckdb": _duckdb, "sqlite": _sqlite, "postgresql": _postgresql}[dialect](
        table, name, query
    )
