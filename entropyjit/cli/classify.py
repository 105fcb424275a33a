"""The commands that train, apply and evaluate a classifier."""

import json
import time
from typing import Any

import click

import entropyjit as ej
from entropyjit.cli import options
from entropyjit.cli.terminal import say, working
from entropyjit.errors import InputError, describe_new_values, listed
from entropyjit.io.locations import shown

# These name classes in `estimators.parameters`, which is too slow to import for `--help`.
_ALGORITHMS = {
    "tree": "EntropyTreeParameters",
    "c45": "C45Parameters",
    "id3": "ID3Parameters",
    "rules": "RuleSetParameters",
    "forest": "EntropyForestParameters",
    "boost": "BoostedTreesParameters",
}


def _report_new_values(new_values: dict[str, int]) -> None:
    for sentence in describe_new_values(new_values):
        say(sentence)


@click.command(epilog=options.DATA_HELP)
@options.target()
@options.output(required=True, help="The model file to write.")
@click.option(
    "--algorithm",
    type=click.Choice(list(_ALGORITHMS)),
    default="tree",
    help="The general tree, C4.5, ID3, a rule set, a forest or boosted trees.",
    show_default=True,
)
@options.ignore
@options.categorical
@click.option(
    "--pruning",
    type=click.Choice(["auto", "accuracy", "pessimistic", "none"]),
    help="By default auto, for probabilities and decisions. accuracy gives a smaller tree.",
)
@click.option(
    "--criterion",
    type=click.Choice(["damped_ratio", "gain", "gain_ratio"]),
    help="How tests are chosen. By default the first.",
)
@click.option(
    "--cost",
    type=(str, str, float),
    multiple=True,
    metavar="TRUE PREDICTED COST",
    help="What one kind of error costs, where others cost 1. Repeatable.",
)
@click.option("--max-depth", type=int, help="The most tests on a path.")
@click.option("--max-leaf-nodes", type=int, help="The most leaves.")
@click.option("--max-rules", type=int, help="The most rules of a rule set.")
@click.option("--n-estimators", type=int, help="The trees of an ensemble.")
@click.option("--min-samples-leaf", type=int, help="The fewest rows in a leaf.")
@click.option("--cv", type=click.IntRange(2), help="Cross-validate in this many folds, in memory.")
@click.option(
    "--class-weight", type=click.Choice(["balanced"]), help="Give every class the same weight."
)
@options.event
@options.weight
@options.memory_limit
@options.scheduler
@options.reads_data
def train(
    data: Any,
    target: str | None,
    output: str,
    algorithm: str,
    cv: int | None,
    cost: tuple[tuple[str, str, float], ...],
    event: str | None,
    weight: str | None,
    jobs: int | None,
    **settings: Any,
) -> None:
    """Learn a model from a table, and save it."""
    if cv and (settings["memory_limit"] or data.scheduler):
        raise InputError("--cv needs the table in memory. Use evaluate on a held-out file instead.")
    if event is not None and not cv:
        raise InputError("--event names the class that --cv reports on. Give --cv too.")
    started, target = time.perf_counter(), options.target_in(data, target)
    with working("Training", "trees") as progress:
        from entropyjit.data.file_table import load_table
        from entropyjit.data.open_files import open_files
        from entropyjit.estimators import parameters as kinds
        from entropyjit.estimators.cross_validation import cross_validate
        from entropyjit.estimators.fitting import fit_model
        from entropyjit.estimators.saving import save_model
        from entropyjit.export.phrases import show_size
        from entropyjit.export.reports import training_summary

        costs = {(true, predicted): amount for true, predicted, amount in cost} or None
        parameters = getattr(kinds, _ALGORITHMS[algorithm])(costs=costs, n_jobs=jobs)
        for name, value in options.given(settings).items():
            if not hasattr(parameters, name):
                raise InputError(f"--{name.replace('_', '-')} does not apply to {algorithm}.")
            setattr(parameters, name, None if (name, value) == ("pruning", "none") else value)
        table = load_table(data, target, jobs) if cv else data
        model = fit_model(parameters, table, target, weight, progress)
        seconds = time.perf_counter() - started
        validation = (
            cross_validate(parameters, model, table, target, weight, cv, event) if cv else None
        )
        save_model(parameters, model, output)
    click.echo(
        training_summary(model, open_files(data, 1)[0].layout, seconds, validation), nl=False
    )
    say(f"Wrote {shown(output)}: {show_size(model).partition(', ')[0]}.")


@click.command(epilog=options.DATA_HELP)
@options.model
@options.output(required=True, help="The Parquet or CSV file to write.")
@click.option("--keep", multiple=True, help="A column to copy. Repeatable.")
@click.option("--proba", is_flag=True, help="Write each class's probability.")
@click.option("--explain", is_flag=True, help="Write each row's conditions.")
@click.option("--reasons", type=int, default=0, help="Write each row's top so many reasons.")
@click.option("--event", help="The class to give reasons for. By default the predicted one.")
@options.scheduler
@options.reads_data
def predict(model: str, data: Any, output: str, jobs: int | None, **columns: Any) -> None:
    """Score a table of any size with a saved MODEL."""
    started = time.perf_counter()
    with working("Scoring") as progress:
        report = ej.predict_file(model, data, output, **columns, n_jobs=jobs, progress=progress)
    _report_new_values(report.new_values)
    say(f"Wrote {shown(output)}: {report.n_rows:,} rows, in {time.perf_counter() - started:.1f} s.")


@click.command(epilog=options.DATA_HELP)
@options.model
@options.target(help="The labels. By default, as in training.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@options.event
@options.scheduler
@options.reads_data
def evaluate(
    model: str, data: Any, target: str | None, as_json: bool, event: str | None, jobs: int | None
) -> None:
    """Measure a saved MODEL on a labelled table of any size."""
    with working("Evaluating") as progress:
        from entropyjit.export.evaluation_report import evaluation_record, evaluation_summary

        found = ej.evaluate_file(model, data, target, event=event, n_jobs=jobs, progress=progress)
    _report_new_values(found.new_values)
    if found.n_unlabelled:
        say(f"Left out {found.n_unlabelled:,} row(s) whose label is missing.")
    if n_other := int(found.confusion[-1].sum()):
        say(
            f"{n_other:,} row(s) have a label that training never saw, and count as errors: "
            f"{listed(found.new_labels)}. The classes are {listed(found.classes)}."
        )
    click.echo(
        json.dumps(evaluation_record(found)) if as_json else evaluation_summary(found).rstrip()
    )
