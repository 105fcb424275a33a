"""The command that shows a model."""

import enum
from pathlib import Path
from typing import Annotated, Any

import typer

import entropyjit as ej
from entropyjit.cli import options
from entropyjit.errors import InputError
from entropyjit.files import refuse_overwriting, replacing
from entropyjit.locations import location_of, shown


class Format(enum.StrEnum):
    TEXT = "text"
    RULES = "rules"
    SQL = "sql"
    DOT = "dot"
    HTML = "html"


class Dialect(enum.StrEnum):
    DUCKDB = "duckdb"
    SQLITE = "sqlite"
    POSTGRESQL = "postgresql"


_BY_SUFFIX = {".sql": "sql", ".dot": "dot", ".gv": "dot", ".html": "html", ".htm": "html"}
_BY_SUFFIX |= dict.fromkeys((".csv", ".tsv", ".parquet"), "rules")
_APPLIES_TO: dict[str, tuple[str, ...]] = {"max_depth": ("text", "dot")}
_APPLIES_TO |= dict.fromkeys(("table", "schema", "dialect", "proba", "prefix", "keep"), ("sql",))


def _sql_option(*names: str, help: str, default: str | bool = False) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="SQL", show_default=default)


def _format_of(output: str) -> str:
    from entropyjit.data.sources import format_suffix

    suffix = format_suffix(Path(shown(output)))
    if suffix in (".png", ".svg", ".pdf", ".jpg"):
        raise InputError(f"Cannot write {suffix} files. Write .dot for Graphviz to draw, or .html.")
    return _BY_SUFFIX.get(suffix, "text")


def _rules(model: Any, output: str | None) -> str | None:
    """As text, unless the output's name asks for a table, which is then written."""
    from entropyjit.data.sources import is_csv
    from entropyjit.data.writing import table_writer
    from entropyjit.views.columns import show_table

    rules = ej.export_rules(model)
    if output is None or _format_of(output) != Format.RULES:
        return show_table(rules.select(["class", "rows", "support", "confidence", "lift", "rule"]))
    rules = rules.drop_columns("conditions") if is_csv(location_of(output).path) else rules
    with table_writer(output, rules.schema, ()) as write:
        write(rules)
    return None


def show(
    context: typer.Context,
    model: options.Model,
    format: Annotated[
        Format | None, typer.Option(show_default="text, or as the output's name says")
    ] = None,
    max_depth: Annotated[int | None, typer.Option(help="Show only this many levels.")] = None,
    output: Annotated[str | None, options.output("A file to write instead of printing.")] = None,
    table: Annotated[str | None, _sql_option(help="The table to score.", default="data")] = None,
    schema: Annotated[str | None, _sql_option(help="The table's schema.")] = None,
    dialect: Annotated[Dialect | None, _sql_option(help="The database.", default="duckdb")] = None,
    proba: Annotated[bool, _sql_option("--proba", help="Add each class's probability.")] = False,
    prefix: Annotated[str | None, _sql_option(help="For the added columns' names.")] = None,
    keep: Annotated[
        list[str] | None, _sql_option(help="For bins, a further column. Repeatable.")
    ] = None,
) -> None:
    """Print a saved tree or saved bins as text, rules, SQL, a Graphviz drawing or a web page."""
    from entropyjit.model.file import read_model

    chosen = format or _format_of(output or "")
    for name, formats in _APPLIES_TO.items():
        if str(context.params[name]) not in ("None", "False", "()") and chosen not in formats:
            raise InputError(f"--{name.replace('_', '-')} needs --format {' or '.join(formats)}.")
    if output:
        refuse_overwriting(output, [model])
    saved = read_model(model)

    def sql() -> str:
        source = [*filter(None, [schema]), table or "data"]
        database = (dialect or Dialect.DUCKDB).value
        encode = saved.parameters.get("encode")
        return (
            ej.export_sql(
                saved.model,
                source,
                database,
                proba,
                prefix=prefix or "",
                keep=keep or (),
                encode=encode,
            )
            + "\n"
        )

    text = {
        "text": lambda: ej.export_text(saved.model, max_depth),
        "rules": lambda: _rules(saved.model, output),
        "sql": sql,
        "dot": lambda: ej.export_graphviz(saved.model, max_depth),
        "html": lambda: ej.export_html(saved.model),
    }[chosen]()
    if text is not None and output is None:
        # Without `color`, escape sequences would be cut out of a query's strings.
        typer.echo(text, nl=False, color=True)
    elif text is not None and output is not None:
        with replacing(output) as temporary:
            temporary.write_bytes(text.encode())
