"""Write the results of a pass over files to one file."""

import contextlib
from collections import Counter
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from entropyjit.inference.runs import Run
from entropyjit.io.locations import StrPath
from entropyjit.io.overwriting import check_output
from entropyjit.io.writing import write_batches

# This pairs a batch of output columns with the count of each column's unseen categories.
Written = tuple[list[Any], Mapping[str, int]]


@dataclass(frozen=True)
class ScoringReport:
    """What `predict_file` or `transform_file` did.

    Attributes:
        n_rows: The rows written.
        new_values: Per column, the rows whose category the model has never seen, if any.
    """

    n_rows: int
    new_values: dict[str, int]


def write_results(
    run: Run,
    results: Generator[Written],
    destination: StrPath,
    schema: pa.Schema,
    coded: Sequence[str],
) -> ScoringReport:
    check_output(destination, run.source, run.model_files)
    new_values = Counter[str]()

    def batches() -> Iterator[pa.Table]:
        for columns, new in results:
            new_values.update(new)
            yield pa.table(columns, names=schema.names)

    with contextlib.closing(results):
        write_batches(batches(), schema, destination, coded, run.files[0].n_threads)
    return ScoringReport(run.n_rows, dict(new_values))
