"""Print a model's table of rules, or write it to a file."""

from typing import Any

from entropyjit.export.bin_table import bin_table
from entropyjit.export.rule_table import export_rules
from entropyjit.export.text_table import show_table
from entropyjit.io.locations import StrPath, location_of
from entropyjit.io.sources import is_csv
from entropyjit.io.writing import write_batches
from entropyjit.model.base import Model
from entropyjit.model.bins import BinsModel


def show_rules(model: Model, event: Any) -> str:
    rules = export_rules(model, event=event)
    figures = rules.column_names[rules.column_names.index("class") :]
    return show_table(rules.select([*figures, "rule"]))


def write_rules(model: Model, event: Any, destination: StrPath) -> None:
    """Write Parquet or CSV. A scorecard has no rules, and gives its bins."""
    is_scorecard = isinstance(model, BinsModel) and model.is_scorecard
    table = (bin_table if is_scorecard else export_rules)(model, event=event)
    if is_csv(location_of(destination).path):  # CSV cannot hold lists.
        table = table.select([name for name in table.column_names if name != "conditions"])
    write_batches([table], table.schema, destination)
