"""Define what the reader of any file format offers."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import pyarrow as pa

from entropyjit.io.column_names import Wanted


class Reader(Protocol):
    """One file of a table. `data/open_files.py` chooses the class by the file's suffix."""

    names: list[str]
    schema: pa.Schema
    hidden: frozenset[str]  # columns that are no features, such as a stored index
    n_rows: int | None  # where that is known without reading
    # If so, columns are typed as CSV fields are, and names match in any letter case.
    holds_text: bool

    def is_all_null(self, name: str) -> bool:
        """Return whether the column is known, without reading it, to have no value."""

    def least_bytes(self, names: Sequence[str]) -> int:
        """Estimate the memory that reading these columns would take."""

    def read(self, wanted: Wanted) -> pa.Table:
        """Read the whole file."""

    def batches(self, wanted: Wanted, size: int) -> Iterator[pa.Table]:
        """Stream the file, in about `size` rows at a time where the format allows."""

    def pieces(self) -> Sequence[tuple[int, Any]]:
        """List the pieces that can be read apart: each one's first row, and a key to it."""

    def read_piece(self, wanted: Wanted, piece: object) -> pa.Table:
        """Read the piece that has this key."""
