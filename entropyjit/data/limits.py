"""Refuse a table that has too many rows or columns, or that cannot be fitted in memory."""

from entropyjit.errors import TooLargeError
from entropyjit.memory import require_memory

MOST_ROWS = 2**31 - 1
MOST_COLUMNS = 100_000
MOST_CLASSES = 10_000

# These are lower bounds on the memory that growing a tree takes, beyond the table itself.
_BYTES_PER_ELEMENT = 4
_BYTES_PER_ROW = 40
_REMEDY = "Set memory_limit (--memory-limit), such as '1GB', to work through it in parts."


def check_size(
    n_rows: int,
    n_columns: int,
    unread_bytes: int = 0,
    grows_tree: bool = False,
    name: str = "this table",
) -> None:
    """Raise if a table is too large to fit. `unread_bytes` is what reading it will yet take."""
    if n_rows > MOST_ROWS:
        raise TooLargeError(f"A fit takes at most {MOST_ROWS:,} rows in memory. {_REMEDY}")
    if n_columns > MOST_COLUMNS:
        raise TooLargeError(f"A fit takes at most {MOST_COLUMNS:,} columns. Leave some out.")
    working = n_rows * (_BYTES_PER_ROW + _BYTES_PER_ELEMENT * n_columns * grows_tree)
    require_memory(unread_bytes + working, f"Fitting {name}", _REMEDY)
