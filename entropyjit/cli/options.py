"""Arguments that several commands share."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, cast

import typer

from entropyjit.files import refuse_overwriting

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

# Those that follow a command's own: the type, default and help of each.
_CSV_OPTIONS: dict[str, tuple[Any, Any, str]] = {
    "separator": (str | None, None, "By default taken from the header."),
    "decimal": (str | None, None, "The decimal mark, if not a point."),
    "encoding": (str, "utf-8", "The text encoding, if not UTF-8."),
    "skip_rows": (int, 0, "Lines above the header."),
    "null_markers": (list[str] | None, None, "A cell that means missing. Repeatable."),
    "date_format": (str | None, None, "Such as %d/%m/%Y, for dates not in ISO 8601."),
}
_READING = ("ignore", "scheduler", *_CSV_OPTIONS)


def reads_data(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the CSV options, which `source_of` takes from its context."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        command(**{name: value for name, value in arguments.items() if name not in _CSV_OPTIONS})

    parameters = list(inspect.signature(command).parameters.values())
    for name, (kind, default, help) in _CSV_OPTIONS.items():
        flag = "--null" if name == "null_markers" else f"--{name.replace('_', '-')}"
        option = typer.Option(flag, help=help, rich_help_panel="CSV input", show_default=False)
        annotation = cast(Any, Annotated)[kind, option]
        parameters.append(
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
            )
        )
    run.__dict__["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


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
