"""The commands that train, apply and show a model."""

import enum
import time
from pathlib import Path
from typing import Annotated

import typer

import entropyjit as ej
from entropyjit.cli import options
from entropyjit.cli.terminal import say, working
from entropyjit.errors import InputError
from entropyjit.files import refuse_overwriting, replacing


class Algorithm(enum.StrEnum):
    TREE = "tree"
    C45 = "c45"
    ID3 = "id3"


_ESTIMATORS = {"tree": "EntropyTreeClassifier", "c45": "C45Classifier", "id3": "ID3Classifier"}


class Format(enum.StrEnum):
    TEXT = "text"


def train(
    context: typer.Context,
    data: options.Data,
    target: options.Target,
    output: Annotated[Path, options.output("The model file to write.")],
    algorithm: Annotated[
        Algorithm, typer.Option(help="The general tree, C4.5 or ID3.")
    ] = Algorithm.TREE,
    ignore: options.Ignore = None,
    categorical: options.Categorical = None,
    max_depth: Annotated[int | None, typer.Option(help="The most tests on a path.")] = None,
    max_leaf_nodes: Annotated[int | None, typer.Option(help="Prune to this many leaves.")] = None,
    min_samples_leaf: Annotated[int | None, typer.Option(help="The fewest rows in a leaf.")] = None,
    jobs: options.Jobs = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = "utf-8",
    skip_rows: options.SkipRows = 0,
    null_markers: options.Nulls = None,
    date_format: options.DateFormat = None,
) -> None:
    """Learn a tree from a table, and save it."""
    started = time.perf_counter()
    with working("Training"):
        source = options.source_of(context, [output])
        estimator = getattr(ej, _ESTIMATORS[algorithm])
        model = estimator(categorical=categorical or None, n_jobs=jobs)
        for name in ("max_depth", "max_leaf_nodes", "min_samples_leaf"):
            if context.params[name] is None:
                continue
            if name not in model.get_params():
                raise InputError(f"--{name.replace('_', '-')} does not apply to {algorithm}.")
            model.set_params(**{name: context.params[name]})
        model.fit(source, target).save(output)
    say(
        f"Wrote {output}: {model.get_n_leaves():,} leaves, depth {model.get_depth()}, from "
        f"{model.tree_.weight[0]:,.0f} rows of {model.n_features_in_:,} columns, "
        f"in {time.perf_counter() - started:.1f} s."
    )


def predict(
    context: typer.Context,
    model: options.Model,
    data: options.Data,
    output: Annotated[Path, options.output("The Parquet or CSV file to write.")],
    keep: Annotated[list[str] | None, typer.Option(help="A column to copy. Repeatable.")] = None,
    proba: Annotated[bool, typer.Option("--proba", help="Write each class's probability.")] = False,
    jobs: options.Jobs = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = "utf-8",
    skip_rows: options.SkipRows = 0,
    null_markers: options.Nulls = None,
    date_format: options.DateFormat = None,
) -> None:
    """Score a table of any size with a saved model."""
    started = time.perf_counter()
    with working("Scoring") as progress:
        source = options.source_of(context, [output])
        report = ej.predict_file(
            model, source, output, keep or (), proba, n_jobs=jobs, progress=progress
        )
    for name, count in report.new_values.items():
        say(f"Column {name!r} has values that training never saw, in {count:,} row(s).")
    say(f"Wrote {output}: {report.n_rows:,} rows, in {time.perf_counter() - started:.1f} s.")


def show(
    model: options.Model,
    format: Annotated[Format, typer.Option(help="What to write.")] = Format.TEXT,
    max_depth: Annotated[int | None, typer.Option(help="Show only this many levels.")] = None,
    output: Annotated[Path | None, options.output("A file to write instead of printing.")] = None,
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
