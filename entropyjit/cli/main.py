"""The `entropyjit` command."""

import atexit
import gc
import os
import sys
import warnings
from typing import Annotated

import typer

import entropyjit as ej
from entropyjit.cli import columns, trees, views
from entropyjit.cli.terminal import say
from entropyjit.errors import InputError

_OBJECTS_PER_COLLECTION = 200_000

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
for _command in (
    trees.train,
    trees.predict,
    trees.evaluate,
    views.show,
    columns.discretize,
    columns.rank,
):
    app.command()(_command)


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Exact, fast entropy decision trees and minimal-entropy discretization."""
    if version or context.invoked_subcommand is None:
        typer.echo(ej.__version__ if version else context.get_help())
        raise typer.Exit


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{os.fsdecode(error.filename)!r}: {error.strerror}."
    if isinstance(error, MemoryError) and not isinstance(error, InputError):
        return "Out of memory. Use fewer rows or columns."
    return error.format_message() if hasattr(error, "format_message") else str(error)


class _WithoutPandas:
    """pyarrow imports pandas where it can, for a tenth of a second, though no command uses it."""

    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def main() -> None:
    # Imports make many objects and no garbage, and a collector that keeps walking them, to the very
    # end of the process, takes a third of a short command's time.
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)
    if not any(argument.startswith("--scheduler") for argument in sys.argv):
        sys.meta_path.insert(0, _WithoutPandas())
    warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
    try:
        sys.exit(app(prog_name="entropyjit", standalone_mode=False))
    except (InputError, OSError, MemoryError, typer.TyperException) as error:
        say(f"error: {_explain(error)}")
        sys.exit(getattr(error, "exit_code", 1))
