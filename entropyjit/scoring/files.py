"""Apply a model to files, and write one file."""

import json
import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from entropyjit.data.reading import open_files
from entropyjit.data.sources import Source, as_names, as_source
from entropyjit.data.values import Column
from entropyjit.data.writing import table_writer
from entropyjit.errors import InputError, listed
from entropyjit.files import StrPath, refuse_overwriting
from entropyjit.model.base import fitted_model
from entropyjit.model.bins import BinsModel
from entropyjit.model.file import read_model
from entropyjit.model.tree import TreeModel
from entropyjit.scoring.binner import Binner
from entropyjit.scoring.predictor import predictor_of
from entropyjit.scoring.streams import Pass, kept_fields, run_pass
from entropyjit.workers import Workers

Progress = Callable[[int, int | None], None]
# A batch of output, and the count of each column's values that the model has never seen.
Written = tuple[list[Any], Counter[str]]


@dataclass(frozen=True)
class ScoringReport:
    """What `predict_file` or `transform_file` did.

    Attributes:
        n_rows: The rows written.
        new_values: Per column, the rows whose category the model has never seen, if any.
    """

    n_rows: int
    new_values: dict[str, int]


class _Run:
    """A model and its input files, checked before anything is written."""

    def __init__(
        self, model: Any, source: Source | StrPath, destination: StrPath, n_jobs: int | None
    ) -> None:
        self._n_jobs = getattr(model, "n_jobs", None) if n_jobs is None else n_jobs
        self.files, self._destination = open_files(as_source(source), self._n_jobs), destination
        is_saved = isinstance(model, str | os.PathLike)
        refuse_overwriting(destination, [file.path for file in self.files] + [model] * is_saved)
        saved = read_model(model) if is_saved else None
        self.model = saved.model if saved else model
        self.encode = saved.parameters.get("encode") if saved else getattr(model, "encode", None)

    def write(
        self, job: Pass[Written], schema: pa.Schema, coded: Sequence[str], progress: Progress | None
    ) -> ScoringReport:
        counts = [file.n_rows for file in self.files if file.n_rows is not None]
        n_rows, new_values = 0, Counter[str]()
        with (
            table_writer(self._destination, schema, coded) as write,
            Workers(self._n_jobs) as workers,
        ):
            for columns, new in run_pass(job, self.files, workers):
                write(pa.table(columns, names=schema.names))
                n_rows, new_values = n_rows + len(columns[0]), new_values + new
                if progress:
                    progress(n_rows, sum(counts) if counts else None)
        return ScoringReport(n_rows, dict(new_values))


def predict_file(
    model: Any,
    source: Source | StrPath,
    destination: StrPath,
    keep: str | Iterable[str] = (),
    proba: bool = False,
    *,
    n_jobs: int | None = None,
    progress: Progress | None = None,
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
    run, keep = _Run(model, source, destination, n_jobs), tuple(dict.fromkeys(as_names(keep)))
    fitted = fitted_model(run.model, TreeModel)
    predictor, fields = predictor_of(fitted), [pa.field("prediction", fitted.classes.type)]
    if proba:
        fields += [pa.field(f"proba_{label}", pa.float64()) for label in fitted.classes.to_pylist()]
    if clashing := [field.name for field in fields if field.name in keep]:
        raise InputError(
            f"Cannot keep {listed(clashing)}: the output has such a column. Rename it."
        )

    def work(columns: list[Column], kept: list[pa.ChunkedArray], n_rows: int) -> Written:
        scores = predictor.score_columns(columns, n_rows)
        labels = predictor.labels(scores).astype(np.int32)
        prediction = pa.DictionaryArray.from_arrays(labels, fitted.classes, safe=False)
        probabilities = predictor.probabilities(scores).T if proba else ()
        return [*kept, prediction, *probabilities], scores.new_values

    job = Pass(predictor.features, predictor.locate, keep, predictor.batch_rows, work)
    return run.write(
        job, pa.schema(kept_fields(run.files, keep) + fields), ["prediction"], progress
    )


def transform_file(
    model: Any,
    source: Source | StrPath,
    destination: StrPath,
    encode: Literal["ordinal", "interval"] | None = None,
    *,
    n_jobs: int | None = None,
    progress: Progress | None = None,
) -> ScoringReport:
    """Copy files of any size into one, with bins in place of the columns that a discretizer cuts.

    Args:
        model: A fitted discretizer, or the path of a saved one.
        source: A file, folder or glob, or a `source`.
        destination: A CSV file if its name says so, and otherwise Parquet; replaced atomically.
        encode: How bins are written; by default as the discretizer does.
        n_jobs: Threads; by default the discretizer's own setting.
        progress: Called after each batch with the rows done and, if known, their total.
    """
    run = _Run(model, source, destination, n_jobs)
    binner = Binner(fitted_model(run.model, BinsModel), encode or run.encode or "ordinal")
    header = run.files[0].header
    binned = [header.names[index] for index in binner.locate(header)]
    # A column that only later files have is listed too, so that it is refused and not dropped.
    later = (name for file in run.files for name in file.header.names if header.find(name) is None)
    names = [*header.names, *dict.fromkeys(later)]
    keep = [name for name in names if name not in binned]
    places = {name: place for place, name in enumerate([*binned, *keep])}
    order = [places[name] for name in names]

    def work(columns: list[Column], kept: list[pa.ChunkedArray], _: int) -> Written:
        arrays = [*(binner.to_arrow(*item) for item in enumerate(columns)), *kept]
        return [arrays[index] for index in order], Counter()

    fields = [
        *(pa.field(name, binner.arrow_type) for name in binned),
        *kept_fields(run.files, keep),
    ]
    job = Pass(binner.features, binner.locate, keep, binner.batch_rows, work)
    schema = pa.schema(fields[index] for index in order)
    if described := run.files[0].pandas_metadata:
        # An index must stay known as one, or it would become a feature of the next fit.
        stored = [name for name in described["index_columns"] if isinstance(name, str)]
        columns = [column for column in described["columns"] if column["field_name"] not in binned]
        described |= {"index_columns": stored, "columns": columns}
        schema = schema.with_metadata({"pandas": json.dumps(described)})
    return run.write(job, schema, (), progress)
