"""Arguments that several commands share."""

import functools
from collections.abc import Callable
from typing import Any

import click

DATA_HELP = "DATA is a Parquet, CSV, ARFF or C4.5 file, a folder, or a quoted glob; or its URL."


def _a_file(_: click.Context, __: click.Parameter, path: str | None) -> str | None:
    if path == "-":
        raise click.BadParameter("it takes a file's name, and - is not standard output here.")
    return path


model = click.argument("model")
ignore = click.option("--ignore", multiple=True, help="A column that is no feature. Repeatable.")
categorical = click.option(
    "--categorical", multiple=True, help="A column whose numbers are categories. Repeatable."
)
weight = click.option("--weight", help="A column that holds each row's weight.")
event = click.option("--event", help="The class of interest. By default the rarest.")
memory_limit = click.option("--memory-limit", help="Such as 1GB. Larger tables go in parts.")
scheduler = click.option("--scheduler", help="A Dask scheduler, whose workers do the work.")
target = functools.partial(click.option, "--target", help="The column that holds the class.")
output = functools.partial(click.option, "--output", "-o", callback=_a_file)
save = click.option("--save", callback=_a_file, help="Save the bins to this file.")

_READING = [
    click.argument("data"),
    click.option("--jobs", type=int, help="Threads. By default, all cores."),
    click.option("--separator", help="CSV: by default taken from the header."),
    click.option("--decimal", help="CSV: the decimal mark, where it is ambiguous."),
    click.option("--encoding", help="CSV: the text encoding, if not UTF-8."),
    click.option("--skip-rows", type=int, help="CSV: lines to leave out at the top."),
    click.option("--header/--no-header", default=None, help="CSV: whether it starts with names."),
    click.option("--quoting/--no-quoting", default=None, help="CSV: whether quotes enclose cells."),
    click.option(
        "--null", "null_markers", multiple=True, help="CSV: a cell that means missing. Repeatable."
    ),
    click.option("--date-format", help="CSV: such as %d/%m/%Y, where dates are ambiguous."),
]
_OF_SOURCE = (
    "ignore",
    "scheduler",
    "separator",
    "decimal",
    "encoding",
    "skip_rows",
    "null_markers",
    "date_format",
)


def target_in(data: Any, target: str | None) -> str:
    """Return the target that was named, or else the one that the file's format implies."""
    from entropyjit.data.file_table import target_of

    if (name := target_of(data, target)) is None:
        raise click.UsageError("Missing option '--target': name the column that holds the class.")
    return str(name)


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Keep only the options that the user set."""
    return {
        name: value
        for name, value in options.items()
        if value not in (None, (), "") and value is not False
    }


def reads_data(command: Callable[..., None]) -> Callable[..., None]:
    """Add DATA and its reading options to a command, which receives them as one `data` source.

    An output path that would replace or join the input is refused.
    """

    @functools.wraps(command)
    def run(data: str, **options: Any) -> None:
        from entropyjit.io.overwriting import check_output
        from entropyjit.io.sources import source

        reading = given({name: options.pop(name, None) for name in _OF_SOURCE})
        flags = {name: options.pop(name) for name in ("header", "quoting")}
        table = source(data, **reading, **flags)
        for path in filter(None, map(options.get, ("output", "save"))):
            check_output(path, table)
        command(data=table, **options)

    decorated: Callable[..., None] = run
    for add in reversed(_READING):
        decorated = add(decorated)
    return decorated
