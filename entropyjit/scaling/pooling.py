"""Pool the rare values of a table in parts."""

import warnings
from dataclasses import replace
from functools import partial

import numpy as np

from entropyjit.data.pooling import (
    LEAST_RECURRING_ROWS,
    least_frequent_rows,
    pooled_feature,
    rare_values,
)
from entropyjit.kernels.arrays import Ints
from entropyjit.scaling import blocks
from entropyjit.scaling.blocks import Block
from entropyjit.scaling.inputs import Input
from entropyjit.scaling.survey import Survey


def _count_values(survey: Survey, block: Block | None) -> list[Ints]:
    """Count the rows of each listed value, in the columns that list only some."""

    def count(index: int) -> Ints:
        codes = np.empty(0, np.int32) if block is None else block[str(index)].to_numpy()
        return np.bincount(codes + 1, minlength=survey.features[index].pool + 2)[1:-1]

    return [count(index) for index in survey.overflowing]


def _with_frequent_values(source: Input, survey: Survey) -> Survey:
    """Count again the values that the survey kept of an overflowing column, and pool the rest.

    It is sure to have kept those above a certain count, however the table was divided.
    """
    features, most_values = list(survey.features), source.budget.rows
    enough = least_frequent_rows(survey.n_rows)
    least_rows = max(enough, survey.n_rows // most_values + 1)
    totals: list[Ints] = [np.zeros(features[index].pool, np.int64) for index in survey.overflowing]
    for counts in blocks.blocks_of(source, survey).results(partial(_count_values, survey)):
        totals = list(map(np.add, totals, counts))
    for index, rows in zip(survey.overflowing, totals, strict=True):
        features[index] = pooled_feature(features[index], rows < least_rows)
        most_pooled = rows.max(initial=survey.overflowing[index], where=rows < least_rows)
        if most_pooled >= LEAST_RECURRING_ROWS:
            warnings.warn(
                f"Column {features[index].name!r} has over {most_values:,} distinct values, more "
                f"than memory_limit holds, so those with under {least_rows:,} rows count as one. "
                "Raise the limit to tell them apart.",
                stacklevel=2,
            )
    return replace(survey, features=tuple(features))


def pool_surveyed_values(source: Input, survey: Survey, pools_rare_values: bool) -> Survey:
    """A column with more values than memory holds is pooled in any case."""
    features = list(survey.features)
    for index, rows in survey.value_rows.items() if pools_rare_values else ():
        if (
            index not in survey.overflowing
            and (is_rare := rare_values(rows, survey.n_rows)) is not None
        ):
            features[index] = pooled_feature(features[index], is_rare)
    survey = replace(survey, features=tuple(features), value_rows={})
    return _with_frequent_values(source, survey) if survey.overflowing else survey
