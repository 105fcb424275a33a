"""Name the columns to read from a file, refuse repeated names, and recognize a row index."""

import collections
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa

from entropyjit.errors import InputError, listed

LAYOUT_REMEDY = (
    "Set header=False (--no-header) if the file has no names, skip_rows (--skip-rows) if lines "
    "above them were misread, or separator (--separator) if the columns were not told apart."
)
# pandas and R write their row index as a first column with no name, which pandas reads as this.
UNNAMED_INDEX, INDEX_NAME = ("", "Unnamed: 0"), "__index_level_0__"


class Wanted(NamedTuple):
    """The columns to read from a file."""

    names: Sequence[str]
    verbatim: Sequence[str] = ()  # these keep their stored type, without dictionary encoding
    doubles: Sequence[str] = ()  # a text file may give these as float64, where that is plain


def positional_names(count: int) -> list[str]:
    return [f"x{i}" for i in range(count)]


def refuse_repeats(names: Sequence[str]) -> None:
    repeated = [name for name, count in collections.Counter(names).items() if count > 1]
    if repeated:
        raise InputError(f"More than one column is named {listed(repeated)}. Rename or drop them.")


def pandas_index(schema: pa.Schema) -> frozenset[str]:
    """Return the columns that store a pandas index. On sorted data they would leak the label."""
    described = (schema.pandas_metadata or {}).get("index_columns", [])
    unnamed = [name for name in schema.names if name.startswith("__index_level_")]
    return frozenset(name for name in [*described, *unnamed] if isinstance(name, str))
