"""Open a model and the files that it is applied to, and report progress through them."""

import contextlib
import os
from collections.abc import Generator
from typing import Any, TypeVar

from entropyjit.data.open_files import open_files, total_rows
from entropyjit.inference.streams import Pass, run_pass
from entropyjit.io.locations import StrPath
from entropyjit.io.sources import Source, as_source
from entropyjit.model.file import read_model
from entropyjit.workers import Progress

Result = TypeVar("Result")


class Run:
    """One application of a model, given as an estimator or a saved file's path, to input files."""

    def __init__(self, model: Any, source: Source | StrPath, n_jobs: int | None) -> None:
        n_jobs = getattr(model, "n_jobs", None) if n_jobs is None else n_jobs
        is_saved = isinstance(model, str | os.PathLike)
        saved = read_model(model) if is_saved else None
        self.source = as_source(source)
        self.files = open_files(self.source, n_jobs)
        self.model_files = [model] * is_saved
        self.model = saved.model if saved else model
        self.encode = saved.parameters.get("encode") if saved else getattr(model, "encode", None)
        self.n_rows = 0  # done so far

    def results(self, job: Pass[Result], progress: Progress | None = None) -> Generator[Result]:
        total = total_rows(self.files)
        with contextlib.closing(run_pass(job, self.files, self.source.scheduler)) as batches:
            for n_rows, result in batches:
                yield result
                self.n_rows += n_rows
                if progress:
                    progress(self.n_rows, total)
