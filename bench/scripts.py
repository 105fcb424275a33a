"""What someone would write instead of our command line. Each imports only what it needs.

Usage: python -m bench.scripts NAME DATA MODEL [OUTPUT]
"""

import pickle
import sys
from pathlib import Path


def lightgbm_train(data, model):
    import lightgbm

    from bench.encoding import Encoder, read

    table, encoder = read(data), Encoder()
    matrix = encoder.fit_transform(table.drop_columns("class"))
    rows = lightgbm.Dataset(
        matrix, table["class"].to_numpy() > 0, categorical_feature=encoder.category_places
    )
    settings = {"objective": "binary", "max_depth": 10, "num_leaves": 1024, "min_data_in_leaf": 1}
    booster = lightgbm.train(settings | {"learning_rate": 1, "verbose": -1}, rows, 1)
    Path(model).write_bytes(pickle.dumps((encoder, booster)))


def onnx_predict(data, model, output):
    import onnxruntime
    import pyarrow as pa
    import pyarrow.parquet as pq

    from bench.encoding import read

    encoder, graph = pickle.loads(Path(model).read_bytes())
    matrix = encoder.transform(read(data)).copy("C")
    labels = onnxruntime.InferenceSession(graph).run(["label"], {"X": matrix})[0]
    pq.write_table(pa.table({"prediction": labels}), output)


def duckdb_table(connection, data):
    """DuckDB would read a CSV file's YES and NO as booleans, which the model does not know."""
    if data.endswith(".csv"):
        types = ["BIGINT", "DOUBLE", "DATE", "TIMESTAMP", "TIMESTAMPTZ", "VARCHAR"]
        return connection.read_csv(data, auto_type_candidates=types)
    return connection.read_parquet(data)


def duckdb_predict(data, model, output):
    import duckdb

    duckdb.register("data", duckdb_table(duckdb, data))
    duckdb.sql(f"SELECT prediction FROM ({Path(model).read_text()})").write_parquet(output)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
