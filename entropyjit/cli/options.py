"""Arguments that several commands share."""

from typing import Annotated, Any

import typer

from entropyjit.files import refuse_overwriting


def _csv_option(*names: str, help: str) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="CSV input", show_default=False)


Data = Annotated[
    str, typer.Argument(help="A Parquet or CSV file, a folder, or a quoted glob; or its URL.")
]
Model = Annotated[str, typer.Argument(help="A file that train or discretize --save wrote.")]
Target = Annotated[str, typer.Option(help="The column that holds the class.")]
Ignore = Annotated[list[str] | None, typer.Option(help="A column that is no feature. Repeatable.")]
Categorical = Annotated[
    list[str] | None, typer.Option(help="A column whose numbers are categories. Repeatable.")
]
Jobs = Annotated[int | None, typer.Option(help="Threads.", show_default="all cores")]
Weight = Annotated[str | None, typer.Option(help="A column that holds each row's weight.")]
MemoryLimit = Annotated[str | None, typer.Option(help="Such as 1GB. Larger tables go in parts.")]
Scheduler = Annotated[str | None, typer.Option(help="A Dask scheduler, whose workers do the work.")]

Separator = Annotated[str | None, _csv_option(help="By default taken from the header.")]
Decimal = Annotated[str | None, _csv_option(help="The decimal mark, if not a point.")]
Encoding = Annotated[str, _csv_option(help="The text encoding, if not UTF-8.")]
SkipRows = Annotated[int, _csv_option(help="Lines above the header.")]
Nulls = Annotated[
    list[str] | None, _csv_option("--null", help="A cell that means missing. Repeatable.")
]
DateFormat = Annotated[str | None, _csv_option(help="Such as %d/%m/%Y, for dates not in ISO 8601.")]

_READING = (
    "ignore",
    "separator",
    "decimal",
    "encoding",
    "skip_rows",
    "null_markers",
    "date_format",
    "scheduler",
)


def output(help: str) -> Any:
    return typer.Option("--output", "-o", help=help)


def source_of(context: typer.Context, outputs: list[str | None]) -> Any:
    """The command's data, with its reading options, once it is sure that no output replaces it."""
    from entropyjit.data.listing import list_files
    from entropyjit.data.sources import source

    options = {name: context.params[name] for name in _READING if context.params.get(name)}
    data = source(context.params["data"], **options)
    for path in filter(None, outputs):
        refuse_overwriting(path, [file.location for file in list_files(data)])
    return data
