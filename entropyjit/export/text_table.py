"""Format a small Arrow table as aligned text."""

import pyarrow as pa

from entropyjit.errors import printable
from entropyjit.io.arrow_types import is_text


def _show_entry(value: object, digits: int) -> str:
    if value is None:
        return "-"
    return f"{value:.{digits}f}" if isinstance(value, float) else printable(str(value))


def show_table(table: pa.Table) -> str:
    columns: list[list[str]] = []
    for field, values in zip(table.schema, table.columns, strict=True):
        items = values.to_pylist()
        digits = (
            0 if field.name in ("rows", "weight") and all(item % 1 == 0 for item in items) else 4
        )
        entries = [_show_entry(value, digits) for value in [field.name, *items]]
        # A last column of text, which may hold long rules, needs no padding.
        width = (
            0
            if is_text(field.type) and len(columns) == table.num_columns - 1
            else max(map(len, entries))
        )
        columns.append([c.ljust(width) if is_text(field.type) else c.rjust(width) for c in entries])
    return "".join("  ".join(row).rstrip() + "\n" for row in zip(*columns, strict=True))
