"""Apply a model to a Dask DataFrame, lazily, a partition at a time."""

from functools import partial
from typing import Any

import numpy as np

from entropyjit.data.table import as_table
from entropyjit.inference.batches import OUTPUTS, score_input
from entropyjit.inference.predictor import predictor_of
from entropyjit.inference.transforming import to_pandas
from entropyjit.model.bins import BinsModel
from entropyjit.model.tree import TreeModel


def _scored(model: TreeModel, output: str, frame: Any) -> Any:
    import pandas as pd

    predictor = predictor_of(model)
    values = score_input(predictor, frame, OUTPUTS[output], 1)
    if values.ndim == 2:
        prefix = "log_" if output == "log_probabilities" else ""
        names = [prefix + name for name in model.output_names(proba=True)[1:]]
        return pd.DataFrame(values, frame.index, names)
    return pd.Series(values, frame.index, values.dtype, output)


def lazy_scores(model: TreeModel, output: str, frame: Any) -> Any:
    """Score a Dask frame lazily, on one thread per partition, since Dask has its own threads."""
    needed = predictor_of(model).locate(header := as_table(frame._meta))
    if model.schema.named and header.named and needed:  # Then Dask reads no other columns.
        frame = frame[list(frame.columns[needed])]
    work = partial(_scored, model, output)
    return frame.map_partitions(work, meta=work(frame._meta))


def _binned(model: BinsModel, encode: str, frame: Any) -> Any:
    binned = to_pandas(model, encode, frame, 1)
    # Every partition must have the same types, whether it has nulls or not.
    return binned.astype({f.name: np.float64 for f in model.binned if encode == "ordinal"})


def lazy_bins(model: BinsModel, encode: str, frame: Any) -> Any:
    work = partial(_binned, model, encode)
    return frame.map_partitions(work, meta=work(frame._meta))
