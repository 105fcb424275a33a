"""The commands that train, apply and evaluate a tree."""

import enum
import json
import time
from typing import Annotated

import typer

import entropyjit as ej
from entropyjit.cli import options
from entropyjit.cli.terminal import say, working
from entropyjit.errors import InputError
from entropyjit.locations import shown


class Algorithm(enum.StrEnum):
    TREE = "tree"
    C45 = "c45"
    ID3 = "id3"


class ClassWeight(enum.StrEnum):
    BALANCED = "balanced"


_FITTERS = {"tree": "EntropyTreeFitter", "c45": "C45Fitter", "id3": "ID3Fitter"}


def _report_new_values(new_values: dict[str, int]) -> None:
    for name, count in new_values.items():
        say(f"Column {name!r} has values that training never saw, in {count:,} row(s).")


@options.reads_data
def train(
    context: typer.Context,
    data: options.Data,
    target: options.Target,
    output: Annotated[str, options.output("The model file to write.")],
    algorithm: Annotated[
        Algorithm, typer.Option(help="The general tree, C4.5 or ID3.")
    ] = Algorithm.TREE,
    ignore: options.Ignore = None,
    categorical: options.Categorical = None,
    max_depth: Annotated[int | None, typer.Option(help="The most tests on a path.")] = None,
    max_leaf_nodes: Annotated[int | None, typer.Option(help="Prune to this many leaves.")] = None,
    min_samples_leaf: Annotated[int | None, typer.Option(help="The fewest rows in a leaf.")] = None,
    cv: Annotated[
        int | None, typer.Option(min=2, help="Cross-validate in this many folds, in memory.")
    ] = None,
    class_weight: Annotated[
        ClassWeight | None, typer.Option(help="Give every class the same weight.")
    ] = None,
    weight: options.Weight = None,
    memory_limit: options.MemoryLimit = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Learn a tree from a table, and save it."""
    if cv and (memory_limit or scheduler):
        raise InputError("--cv needs the table in memory. Use evaluate on a held-out file instead.")
    started = time.perf_counter()
    with working("Training"):
        from entropyjit.data.file_table import load_table
        from entropyjit.fitters import trees
        from entropyjit.fitters.validation import fold_accuracies
        from entropyjit.views.outline import show_leaves
        from entropyjit.views.reports import training_summary

        source = options.source_of(context, [output])
        fitter = getattr(trees, _FITTERS[algorithm])
        model = fitter(categorical=categorical or None, n_jobs=jobs, memory_limit=memory_limit)
        for name in ("class_weight", "max_depth", "max_leaf_nodes", "min_samples_leaf"):
            if context.params[name] is None:
                continue
            if not hasattr(model, name):
                raise InputError(f"--{name.replace('_', '-')} does not apply to {algorithm}.")
            setattr(model, name, context.params[name])
        table = load_table(source, target, jobs, to_fit=True) if cv else source
        model.fit(table, target, weight)
        seconds = time.perf_counter() - started
        accuracies = fold_accuracies(model, table, target, weight, cv) if cv else []
        model.save(output)
    typer.echo(training_summary(model.model_, seconds, accuracies), nl=False)
    say(f"Wrote {shown(output)}: {show_leaves(model.model_.tree.n_leaves)}.")


@options.reads_data
def predict(
    context: typer.Context,
    model: options.Model,
    data: options.Data,
    output: Annotated[str, options.output("The Parquet or CSV file to write.")],
    keep: Annotated[list[str] | None, typer.Option(help="A column to copy. Repeatable.")] = None,
    proba: Annotated[bool, typer.Option("--proba", help="Write each class's probability.")] = False,
    explain: Annotated[
        bool, typer.Option("--explain", help="Write each row's conditions.")
    ] = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Score a table of any size with a saved model."""
    started = time.perf_counter()
    with working("Scoring") as progress:
        source = options.source_of(context, [output])
        report = ej.predict_file(
            model,
            source,
            output,
            keep or (),
            proba,
            explain=explain,
            n_jobs=jobs,
            progress=progress,
        )
    _report_new_values(report.new_values)
    say(f"Wrote {shown(output)}: {report.n_rows:,} rows, in {time.perf_counter() - started:.1f} s.")


@options.reads_data
def evaluate(
    context: typer.Context,
    model: options.Model,
    data: options.Data,
    target: Annotated[
        str | None, typer.Option(help="The labels.", show_default="as in training")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Measure a saved model on a labelled table of any size."""
    with working("Evaluating") as progress:
        from entropyjit.views.reports import evaluation_record, evaluation_summary

        source = options.source_of(context, [])
        found = ej.evaluate_file(model, source, target, n_jobs=jobs, progress=progress)
    _report_new_values(found.new_values)
    if found.n_unlabelled:
        say(f"Left out {found.n_unlabelled:,} row(s) whose label is missing.")
    if n_other := int(found.confusion[-1].sum()):
        say(f"{n_other:,} row(s) have a label that training never saw, and count as errors.")
    typer.echo(
        json.dumps(evaluation_record(found)) if as_json else evaluation_summary(found).rstrip()
    )
