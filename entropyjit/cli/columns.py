"""The commands that look at one column at a time."""

import enum
import os
from typing import Annotated, Any

import typer

import entropyjit as ej
from entropyjit.cli import options
from entropyjit.cli.terminal import say, working
from entropyjit.errors import InputError
from entropyjit.locations import shown


class Method(enum.StrEnum):
    FAYYAD_IRANI = "fayyad-irani"
    RMEP = "rmep"


class Encode(enum.StrEnum):
    ORDINAL = "ordinal"
    INTERVAL = "interval"


_FITTING = ("method", "max_bins", "min_bin_size", "columns")


@options.reads_data
def discretize(
    context: typer.Context,
    data: options.Data,
    target: Annotated[str | None, typer.Option(help="The column that holds the class.")] = None,
    output: Annotated[str | None, options.output("Write the binned table to this file.")] = None,
    save: Annotated[str | None, typer.Option(help="Save the bins to this file.")] = None,
    bins: Annotated[str | None, typer.Option(help="Apply saved bins instead of fitting.")] = None,
    method: Annotated[Method | None, typer.Option(show_default="fayyad-irani")] = None,
    max_bins: Annotated[int | None, typer.Option(help="The most bins per column.")] = None,
    min_bin_size: Annotated[
        float | None, typer.Option(help="In rows, or below 1 as a share.")
    ] = None,
    columns: Annotated[
        list[str] | None, typer.Option("--column", help="A column to cut. Repeatable.")
    ] = None,
    encode: Annotated[
        Encode | None, typer.Option(help="How bins are written.", show_default="ordinal")
    ] = None,
    ignore: options.Ignore = None,
    weight: options.Weight = None,
    memory_limit: options.MemoryLimit = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Cut numeric columns into bins by minimal entropy, and print the bins."""
    fitting = {
        name: context.params[name] for name in _FITTING if context.params[name] not in (None, ())
    }
    if bins is None and target is None:
        raise InputError("Give --target to find bins, or --bins to apply saved ones.")
    if bins is not None and (output is None or target or save or weight or fitting):
        raise InputError("--bins applies saved bins: give -o, and no option that finds bins.")
    if output and save and os.path.realpath(output) == os.path.realpath(save):
        raise InputError("-o and --save name the same file. Give each its own.")
    encoded: Any = encode and encode.value
    model: Any = bins
    with working("Finding bins"):
        source = options.source_of(context, [output, save])
        if bins is None:
            from entropyjit.fitters.bins import BinFitter

            model = BinFitter(
                **fitting, encode=encoded or "ordinal", n_jobs=jobs, memory_limit=memory_limit
            )
            model.fit(source, target, weight)
    if save:
        model.save(save)
    if output:
        with working("Binning") as progress:
            report = ej.transform_file(
                model, source, output, encoded, n_jobs=jobs, progress=progress
            )
        say(f"Wrote {shown(output)}: {report.n_rows:,} rows.")
    if bins is None:
        typer.echo(ej.export_text(model), nl=False)


@options.reads_data
def rank(
    context: typer.Context,
    data: options.Data,
    target: options.Target,
    ignore: options.Ignore = None,
    categorical: options.Categorical = None,
    jobs: options.Jobs = None,
) -> None:
    """List the columns by what they tell about the class, in bits."""
    from entropyjit.views.columns import show_table

    with working("Ranking"):
        source = options.source_of(context, [])
        ranking = ej.rank_features(source, target, categorical=categorical, n_jobs=jobs)
    typer.echo(show_table(ranking), nl=False)
