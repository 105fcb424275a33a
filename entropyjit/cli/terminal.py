"""Progress and messages, all on standard error."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator

from entropyjit.errors import printable

Report = Callable[[int, int | None], None]


def say(message: str) -> None:
    """Always one line."""
    print(printable(" ".join(message.splitlines())), file=sys.stderr)


@functools.cache
def _announce_compiling() -> None:
    say("Compiling kernels for this machine. This happens once, and takes some seconds.")


@contextlib.contextmanager
def _progress_bar(description: str) -> Iterator[Report]:
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}"),
        progress.BarColumn(),
        progress.TextColumn("{task.fields[rows]}"),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(description, total=None, rows="")
        yield lambda done, total: bar.update(
            task, completed=done, total=total, rows=f"{done:,} rows"
        )


@contextlib.contextmanager
def working(description: str) -> Iterator[Report]:
    """Shows progress on a terminal. Yields a function that takes the rows done and their total."""
    with _progress_bar(description) as report:
        from entropyjit.kernels.jit import on_compile

        with on_compile(_announce_compiling):
            yield report
