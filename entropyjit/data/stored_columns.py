"""Leave the large columns of numbers in their Parquet files, and read each when it is needed.

A tree grows on presorted columns, and needs the values only to sort them and to name thresholds.
Reading a column again takes less time than sorting it, and saves more memory than growth needs.
"""

import os
from collections.abc import Sequence
from functools import partial
from typing import Any

import pyarrow as pa

from entropyjit.data.open_files import OpenFile
from entropyjit.data.values import StoredColumn
from entropyjit.errors import InputError
from entropyjit.io.column_names import Wanted
from entropyjit.io.sources import Format, format_of

# Less than this is not worth saving, and in smaller files each read would mostly be overhead.
_LEAST_BYTES, _LEAST_ROWS_PER_FILE = 1 << 26, 100_000
_TYPES = (pa.float64(), pa.float32(), pa.int64(), pa.int32())


def _version(file: OpenFile) -> Any:
    status = os.stat(file.path.path)
    return status.st_ino, status.st_size, status.st_mtime_ns


def stored_columns(files: list[OpenFile], names: Sequence[str]) -> dict[str, StoredColumn]:
    """Choose which of these columns stay in their files. Remote files are read only once."""
    if any(file.path.system or format_of(file.path.path) is not Format.PARQUET for file in files):
        return {}
    types = {name: {file.schema.field(name).type for file in files} for name in names}
    chosen = {
        name: kind for name, (kind, *others) in types.items() if kind in _TYPES and not others
    }
    n_rows = sum(file.n_rows or 0 for file in files)
    n_bytes = n_rows * sum(kind.byte_width for kind in chosen.values())
    if n_bytes < _LEAST_BYTES or n_rows < _LEAST_ROWS_PER_FILE * len(files):
        return {}
    versions = list(map(_version, files))

    def read(name: str) -> pa.ChunkedArray:
        chunks = []
        for file, version in zip(files, versions, strict=True):
            try:
                chunks += file.read(Wanted([name])).column(0).chunks
            finally:  # A file that has changed may also fail to be read.
                if _version(file) != version:
                    raise InputError(
                        f"{str(file.path)!r} changed while a model was fitted on it. Fit again."
                    )
        return pa.chunked_array(chunks, chosen[name])

    return {name: StoredColumn(kind, partial(read, name)) for name, kind in chosen.items()}
