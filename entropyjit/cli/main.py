"""The `entropyjit` command."""

import atexit
import gc
import os
import signal
import sys
import warnings

import click

import entropyjit as ej
from entropyjit.cli import columns, trees, views
from entropyjit.cli.terminal import announce_compiling, say
from entropyjit.errors import InputError

_OBJECTS_PER_COLLECTION = 200_000


@click.group(
    commands=[
        trees.train,
        trees.predict,
        trees.evaluate,
        views.show,
        columns.discretize,
        columns.rank,
    ],
    invoke_without_command=True,
    context_settings={"max_content_width": 100},
)
@click.version_option(ej.__version__, message="%(version)s")
@click.pass_context
def app(context: click.Context) -> None:
    """Exact, fast entropy decision trees and minimal-entropy discretization."""
    if context.invoked_subcommand is None:
        click.echo(context.get_help())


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
    announce_compiling()
    try:
        sys.exit(app(prog_name="entropyjit", standalone_mode=False, windows_expand_args=False))
    except click.Abort:
        sys.exit(128 + signal.SIGINT)
    except (InputError, OSError, MemoryError, click.ClickException) as error:
        say(f"error: {_explain(error)}")
        sys.exit(getattr(error, "exit_code", 1))
