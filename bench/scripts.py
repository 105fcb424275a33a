"""What someone would write instead of our command line. Each imports only what it needs.

Usage: python scripts.py NAME DATA MODEL [OUTPUT]
"""

import sys
from pathlib import Path


def _read(data):
    if data.endswith(".csv"):
        from pyarrow.csv import read_csv as read
    else:
        from pyarrow.parquet import read_table as read
    return read(data)


def lightgbm_train(data, model):
    import lightgbm

    table = _read(data)
    settings = {"objective": "binary", "max_depth": 10, "num_leaves": 1024, "min_data_in_leaf": 1}
    rows = lightgbm.Dataset(table.drop_columns("class"), table["class"])
    lightgbm.train(settings | {"verbose": -1}, rows, 1).save_model(model)


def onnx_predict(data, model, output):
    import numpy as np
    import onnxruntime
    import pyarrow as pa
    import pyarrow.parquet as pq

    columns = [column.to_numpy() for column in _read(data).drop_columns("class").columns]
    session = onnxruntime.InferenceSession(model)
    labels = session.run(["label"], {"X": np.stack(columns, axis=1, dtype=np.float32)})[0]
    pq.write_table(pa.table({"prediction": labels}), output)


def duckdb_predict(data, model, output):
    import duckdb

    duckdb.register(
        "data", (duckdb.read_csv if data.endswith(".csv") else duckdb.read_parquet)(data)
    )
    duckdb.sql(f"SELECT prediction FROM ({Path(model).read_text()})").write_parquet(output)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
