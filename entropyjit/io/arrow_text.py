"""Make Arrow columns of text, in the large type, since their total size has no bound."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc


def as_text(values: pa.ChunkedArray) -> pa.ChunkedArray:
    try:
        return values.cast(pa.large_string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        texts = [None if value is None else str(value) for value in values.to_pylist()]
        return pa.chunked_array([texts], pa.large_string())


def joined_text(*parts: Any) -> pa.Array:
    """Join arrays and strings row by row. A null in any part makes its row null."""
    texts = (
        pa.scalar(own, pa.large_string()) if isinstance(own, str) else own.cast(pa.large_string())
        for own in (*parts, "")
    )
    return pc.binary_join_element_wise(*texts)
