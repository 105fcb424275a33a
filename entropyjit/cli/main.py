"""The `entropyjit` command."""

import enum
import os
import sys
import time
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

import entropyjit as ej
from entropyjit.cli import options
from entropyjit.cli.terminal import say, working
from entropyjit.errors import InputError
from entropyjit.files import refuse_overwriting, replacing

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


class Algorithm(enum.StrEnum):
    TREE = "tree"
    C45 = "c45"


class Format(enum.StrEnum):
    TEXT = "text"


def _output(help: str) -> Any:
    return typer.Option("--output", "-o", help=help)


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Exact, fast entropy decision trees."""
    if version or context.invoked_subcommand is None:
        typer.echo(ej.__version__ if version else context.get_help())
        raise typer.Exit


@app.command()
def train(
    context: typer.Context,
    data: options.Data,
    target: options.Target,
    output: Annotated[Path, _output("The model file to write.")],
    algorithm: Annotated[
        Algorithm, typer.Option(help="The general tree, or C4.5.")
    ] = Algorithm.TREE,
    ignore: options.Ignore = None,
    categorical: options.Categorical = None,
    max_depth: Annotated[int | None, typer.Option(help="The most tests on a path.")] = None,
    max_leaf_nodes: Annotated[int | None, typer.Option(help="Prune to this many leaves.")] = None,
    min_samples_leaf: Annotated[int | None, typer.Option(help="The fewest rows in a leaf.")] = None,
    jobs: options.Jobs = None,
    separator: options.Separator = None,
    decimal: options.Decimal = ".",
    encoding: options.Encoding = "utf-8",
    skip_rows: options.SkipRows = 0,
    null_markers: options.Nulls = None,
    date_format: options.DateFormat = None,
) -> None:
    """Learn a tree from a table, and save it."""
    started = time.perf_counter()
    if max_leaf_nodes is not None and algorithm is not Algorithm.TREE:
        raise InputError("--max-leaf-nodes needs --algorithm tree.")
    with working("Training"):
        from entropyjit.data.sources import list_files

        source = options.source_of(context)
        refuse_overwriting(output, [file.path for file in list_files(source)])
        limits = {
            "max_depth": max_depth,
            "max_leaf_nodes": max_leaf_nodes,
            "min_samples_leaf": min_samples_leaf,
        }
        estimator: Any = (
            ej.C45Classifier if algorithm is Algorithm.C45 else ej.EntropyTreeClassifier
        )
        model = estimator(categorical=categorical or None, n_jobs=jobs)
        model.set_params(**{name: value for name, value in limits.items() if value is not None})
        model.fit(source, target).save(output)
    say(
        f"Wrote {output}: {model.get_n_leaves():,} leaves, depth {model.get_depth()}, from "
        f"{model.tree_.weight[0]:,.0f} rows of {model.n_features_in_:,} columns, "
        f"in {time.perf_counter() - started:.1f} s."
    )


@app.command()
def predict(
    context: typer.Context,
    model: options.Model,
    data: options.Data,
    output: Annotated[Path, _output("The Parquet or CSV file to write.")],
    keep: Annotated[list[str] | None, typer.Option(help="A column to copy. Repeatable.")] = None,
    proba: Annotated[bool, typer.Option("--proba", help="Write each class's probability.")] = False,
    jobs: options.Jobs = None,
    separator: options.Separator = None,
    decimal: options.Decimal = ".",
    encoding: options.Encoding = "utf-8",
    skip_rows: options.SkipRows = 0,
    null_markers: options.Nulls = None,
    date_format: options.DateFormat = None,
) -> None:
    """Score a table of any size with a saved model."""
    started = time.perf_counter()
    with working("Scoring") as progress:
        source = options.source_of(context)
        report = ej.predict_file(
            model, source, output, keep or (), proba, n_jobs=jobs, progress=progress
        )
    for name, count in report.new_values.items():
        say(f"Column {name!r} has values that training never saw, in {count:,} row(s).")
    say(f"Wrote {output}: {report.n_rows:,} rows, in {time.perf_counter() - started:.1f} s.")


@app.command()
def show(
    model: options.Model,
    format: Annotated[Format, typer.Option(help="What to write.")] = Format.TEXT,
    max_depth: Annotated[int | None, typer.Option(help="Show only this many levels.")] = None,
    output: Annotated[Path | None, _output("A file to write instead of printing.")] = None,
) -> None:
    """Print a saved model."""
    from entropyjit.model.file import read_model

    text = ej.export_text(read_model(model).model, max_depth)
    if output is None:
        typer.echo(text, nl=False)
        return
    refuse_overwriting(output, [model])
    with replacing(output) as temporary:
        temporary.write_text(text, encoding="utf-8")


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{os.fsdecode(error.filename)!r}: {error.strerror}."
    if isinstance(error, MemoryError):
        return "Out of memory. Use fewer rows or columns."
    return error.format_message() if hasattr(error, "format_message") else str(error)


def main() -> None:
    warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
    try:
        sys.exit(app(prog_name="entropyjit", standalone_mode=False))
    except (InputError, OSError, MemoryError, typer.TyperException) as error:
        say(f"error: {_explain(error)}")
        sys.exit(getattr(error, "exit_code", 1))
