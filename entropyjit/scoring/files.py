"""Score files into a file."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from entropyjit.data.reading import OpenFile, open_files
from entropyjit.data.sources import Source, as_names, as_source
from entropyjit.data.writing import table_writer
from entropyjit.errors import InputError, listed
from entropyjit.files import StrPath, refuse_overwriting
from entropyjit.model.file import read_model
from entropyjit.model.tree import TreeModel, fitted_model
from entropyjit.scoring.predictor import Scores, predictor_of
from entropyjit.scoring.streams import kept_names, score_files
from entropyjit.workers import Workers


@dataclass(frozen=True)
class ScoringReport:
    """What `predict_file` did.

    Attributes:
        n_rows: The rows written.
        new_values: Per column, the rows whose category the model has never seen, if any.
    """

    n_rows: int
    new_values: dict[str, int]


def _kept_fields(files: list[OpenFile], keep: Sequence[str]) -> list[pa.Field]:
    schemas = [
        pa.schema(
            [
                (name, file.schema.field(own).type)
                for name, own in zip(keep, kept_names(file, keep), strict=True)
            ]
        )
        for file in files
    ]
    try:
        return list(pa.unify_schemas(schemas, promote_options="permissive"))
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        raise InputError(
            f"The files disagree on a kept column ({error}). Score them apart."
        ) from error


def _output_schema(
    model: TreeModel, files: list[OpenFile], keep: Sequence[str], proba: bool
) -> pa.Schema:
    fields = [pa.field("prediction", model.classes.type)]
    if proba:
        fields += [pa.field(f"proba_{label}", pa.float64()) for label in model.classes.to_pylist()]
    if clashing := [field.name for field in fields if field.name in keep]:
        raise InputError(
            f"Cannot keep {listed(clashing)}: the output has such a column. Rename it."
        )
    return pa.schema(_kept_fields(files, keep) + fields)


def predict_file(
    model: Any,
    source: Source | StrPath,
    destination: StrPath,
    keep: str | Iterable[str] = (),
    proba: bool = False,
    *,
    n_jobs: int | None = None,
    progress: Callable[[int, int | None], None] | None = None,
) -> ScoringReport:
    """Score Parquet or CSV files of any size, reading only the columns that are needed.

    Args:
        model: A fitted classifier, or the path of a saved one.
        source: A file, folder or glob, or a `source`.
        destination: A CSV file if its name says so, and otherwise Parquet. It is replaced
            atomically, and holds the kept columns, `prediction` and any `proba_<class>`.
        keep: Input columns to copy to the output.
        proba: Whether to write each class's probability.
        n_jobs: Threads; by default the classifier's own setting.
        progress: Called after each batch with the rows done and, if known, their total.
    """
    n_jobs = getattr(model, "n_jobs", None) if n_jobs is None else n_jobs
    files, keep = open_files(as_source(source), n_jobs), tuple(dict.fromkeys(as_names(keep)))
    is_saved = isinstance(model, str | os.PathLike)
    refuse_overwriting(destination, [file.path for file in files] + [model] * is_saved)
    fitted = read_model(model).model if is_saved else fitted_model(model)
    predictor, schema = predictor_of(fitted), _output_schema(fitted, files, keep, proba)

    def finish(kept: list[pa.ChunkedArray], scores: Scores) -> tuple[pa.Table, Counter[str]]:
        labels = predictor.labels(scores).astype(np.int32)
        columns = [*kept, pa.DictionaryArray.from_arrays(labels, fitted.classes, safe=False)]
        if proba:
            columns += list(predictor.probabilities(scores).T)
        return pa.table(columns, names=schema.names), scores.new_values

    counts = [file.n_rows for file in files if file.n_rows is not None]
    n_rows, new_values = 0, Counter[str]()
    with (
        table_writer(destination, schema, coded=["prediction"]) as write,
        Workers(n_jobs) as workers,
    ):
        for rows, new in score_files(predictor, files, keep, finish, workers):
            write(rows)
            n_rows, new_values = n_rows + len(rows), new_values + new
            if progress:
                progress(n_rows, sum(counts) if counts else None)
    return ScoringReport(n_rows, dict(new_values))
