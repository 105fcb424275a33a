"""The command that shows a model."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

import entropyjit as ej
from entropyjit.cli import options
from entropyjit.errors import InputError
from entropyjit.io.atomic import replacing
from entropyjit.io.locations import shown

_BY_SUFFIX = {
    ".sql": "sql",
    ".dot": "dot",
    ".gv": "dot",
    ".html": "html",
    ".htm": "html",
    ".onnx": "onnx",
}
_BY_SUFFIX |= dict.fromkeys((".csv", ".tsv", ".parquet"), "rules")


def _format_of(output: str) -> str:
    from entropyjit.io.sources import format_suffix

    suffix = format_suffix(Path(shown(output)))
    if suffix in (".png", ".svg", ".pdf", ".jpg"):
        raise InputError(f"Cannot write {suffix} files. Write .dot for Graphviz to draw, or .html.")
    if suffix in (".json", ".xls", ".xlsx"):
        raise InputError(f"Cannot write {suffix} files. Write .csv for the rules as a table.")
    return _BY_SUFFIX.get(suffix, "text")


def _rules(model: Any, output: str | None, event: str | None) -> str | None:
    """Return the rules as text, or write them and return None if `output` names a table file."""
    from entropyjit.export.rule_files import show_rules, write_rules

    if output is None or _format_of(output) != "rules":
        return show_rules(model, event)
    write_rules(model, event, output)
    return None


def _sql(saved: Any, table: str = "data", schema: str = "", **settings: Any) -> str:
    source, encode = [*filter(None, [schema]), table], saved.parameters.get("encode")
    return ej.export_sql(saved.model, source, **settings, encode=encode) + "\n"


@click.command()
@options.model
@click.option(
    "--format",
    type=click.Choice(["text", "rules", "sql", "dot", "html", "onnx"]),
    help="By default text, or as the output's name says.",
)
@click.option("--max-depth", type=int, help="Show only this many levels.")
@click.option("--tree", type=int, help="Of an ensemble, the tree to show, from 0.")
@click.option("--evaluate", metavar="DATA", help="For the page: labelled, held-out rows.")
@options.event
@options.output(help="A file to write instead of printing.")
@click.option("--table", help="SQL: the table to score, if not data.")
@click.option("--schema", help="SQL: the table's schema.")
@click.option(
    "--dialect",
    type=click.Choice(["duckdb", "sqlite", "postgresql", "spark"]),
    help="SQL: the database. By default the first.",
)
@click.option("--proba", is_flag=True, help="SQL: add each class's probability.")
@click.option("--prefix", help="SQL: for the added columns' names.")
@click.option("--keep", multiple=True, help="SQL: a column to return. Repeatable.")
def show(
    model: str,
    format: str | None,
    max_depth: int | None,
    tree: int | None,
    evaluate: str | None,
    event: str | None,
    output: str | None,
    **for_sql: Any,
) -> None:
    """Print a saved MODEL as text, rules, SQL, a drawing, a page or ONNX."""
    from entropyjit.export.outline import chosen_tree
    from entropyjit.io.overwriting import check_output
    from entropyjit.model.file import read_model

    chosen, for_sql = format or _format_of(output or ""), options.given(for_sql)
    if max_depth is not None and chosen not in ("text", "dot"):
        raise InputError("--max-depth needs --format text or dot.")
    if for_sql and chosen != "sql":
        raise InputError(f"--{next(iter(for_sql))} needs --format sql.")
    if event is not None and chosen in ("sql", "onnx"):
        raise InputError("--event does not apply to SQL or ONNX, which can give every probability.")
    if evaluate and chosen != "html":
        raise InputError("--evaluate needs --format html.")
    if chosen == "onnx" and not output:
        raise InputError("ONNX is not text. Name a file with -o.")
    if output:
        check_output(output, ej.source(evaluate) if evaluate else None, [model])
    saved = read_model(model)
    if tree is not None and chosen != "html":
        saved = replace(saved, model=chosen_tree(saved.model, tree))
    text: Any = {
        "text": lambda: ej.export_text(saved.model, max_depth, event=event),
        "rules": lambda: _rules(saved.model, output, event),
        "sql": lambda: _sql(saved, **for_sql),
        "dot": lambda: ej.export_graphviz(saved.model, max_depth, event=event),
        "html": lambda: ej.export_html(saved.model, event=event, tree=tree, held_out=evaluate),
        "onnx": lambda: ej.export_onnx(saved.model),
    }[chosen]()
    if text is not None and output is None:
        # Without `color`, escape sequences would be cut out of a query's strings.
        click.echo(text, nl=False, color=True)
    elif text is not None and output is not None:
        with replacing(output) as temporary:
            temporary.write_bytes(text.encode() if isinstance(text, str) else text)
