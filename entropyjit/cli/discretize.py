"""The commands that discretize and rank columns."""

import os
from typing import Any

import click

import entropyjit as ej
from entropyjit.cli import options
from entropyjit.cli.terminal import say, working
from entropyjit.errors import InputError
from entropyjit.io.locations import location_of, shown


def _special_code(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _parameters(**given: Any) -> Any:
    from entropyjit.estimators.parameters import MDLPParameters, WoEParameters

    if given.get("method") != "woe":
        if name := min(given.keys() & {"monotonic", "special_codes", "categorical"}, default=None):
            raise InputError(f"--{name.replace('_codes', '-code')} needs --method woe.")
        return MDLPParameters(**given)
    del given["method"]
    codes = [_special_code(text) for text in given.pop("special_codes", ())]
    return WoEParameters(**given, special_codes=codes or None)


@click.command(epilog=options.DATA_HELP)
@options.target()
@options.output(help="Write the binned table to this file.")
@options.save
@click.option("--bins", help="Apply saved bins instead of fitting.")
@click.option(
    "--method",
    type=click.Choice(["fayyad-irani", "rmep", "woe"]),
    help="By default the first. The last makes the bins of a scorecard.",
)
@options.event
@click.option(
    "--monotonic",
    type=click.Choice(["auto", "rising", "falling", "peak", "valley", "none"]),
    help="woe: the trend of the event rate.",
)
@click.option(
    "--special-code",
    "special_codes",
    multiple=True,
    help="woe: a value with a bin of its own. Repeatable.",
)
@options.categorical
@click.option("--max-bins", type=int, help="The most bins per column.")
@click.option("--min-bin-size", type=float, help="In rows, or below 1 as a share.")
@click.option("--column", "columns", multiple=True, help="A column to cut. Repeatable.")
@click.option(
    "--encode",
    type=click.Choice(["ordinal", "interval", "woe"]),
    help="How bins are written. By default the first, or under --method woe the last.",
)
@options.ignore
@options.weight
@options.memory_limit
@options.scheduler
@options.reads_data
def discretize(
    data: Any,
    output: str | None,
    save: str | None,
    bins: str | None,
    jobs: int | None,
    **fitting: Any,
) -> None:
    """Cut columns into bins by minimal entropy."""
    target, weight, encode, limit = map(fitting.pop, ("target", "weight", "encode", "memory_limit"))
    fitting = options.given(fitting)
    if bins is not None and bins.isdigit() and not os.path.exists(bins):
        raise InputError(f"--bins names a file of saved bins. Did you mean --max-bins {bins}?")
    from entropyjit.data.file_table import target_of

    if bins is None and (target := target_of(data, target)) is None:
        raise InputError("Give --target to find bins, or --bins to apply saved ones.")
    if bins is not None and (output is None or target or save or weight or fitting):
        raise InputError("--bins applies saved bins: give -o, and no option that finds bins.")
    if output and save and str(location_of(output).resolved()) == str(location_of(save).resolved()):
        raise InputError("-o and --save name the same file. Give each its own.")
    model: Any = bins
    if bins is None:
        with working("Finding bins"):
            from entropyjit.estimators.fitting import fit_model
            from entropyjit.estimators.saving import save_model

            parameters = _parameters(
                **fitting, **options.given({"encode": encode}), n_jobs=jobs, memory_limit=limit
            )
            model = fit_model(parameters, data, target, weight)
        if save:
            save_model(parameters, model, save)
    if output:
        with working("Binning") as progress:
            encode = encode if bins else parameters.encode
            report = ej.transform_file(model, data, output, encode, n_jobs=jobs, progress=progress)
        say(f"Wrote {shown(output)}: {report.n_rows:,} rows.")
    if bins is None:
        click.echo(ej.export_text(model), nl=False)


@click.command(epilog=options.DATA_HELP)
@options.target()
@options.ignore
@options.categorical
@options.reads_data
def rank(data: Any, target: str | None, categorical: tuple[str, ...], jobs: int | None) -> None:
    """List the columns by what they tell about the class, in bits."""
    from entropyjit.export.text_table import show_table

    with working("Ranking"):
        ranking = ej.rank_features(
            data, options.target_in(data, target), categorical=categorical, n_jobs=jobs
        )
    click.echo(show_table(ranking), nl=False)
