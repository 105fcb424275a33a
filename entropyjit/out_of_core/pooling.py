"""Pool the rare values of a table in parts."""

import warnings
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from entropyjit.data.pooling import least_frequent_rows, pooled_feature, rare_values
from entropyjit.kernels.arrays import Ints
from entropyjit.out_of_core import blocks
from entropyjit.out_of_core.blocks import Block
from entropyjit.out_of_core.inputs import Input
from entropyjit.out_of_core.scan import SchemaScan

# Pooling a value that has this many rows loses enough information to merit a warning.
_LEAST_ROWS_TO_WARN = 3


def _with_pools(scan: SchemaScan, is_rare: dict[int, NDArray[np.bool_]]) -> SchemaScan:
    """Pool the marked values of the features at these indices."""
    features = list(scan.schema.features)
    for index, marks in is_rare.items():
        features[index] = pooled_feature(features[index], marks)
    return replace(scan, schema=replace(scan.schema, features=tuple(features)))


def _count_values(scan: SchemaScan, block: Block | None) -> list[Ints]:
    """Count a block's rows for each category that the scan kept of an overflowing column."""

    def count(index: int) -> Ints:
        codes = np.empty(0, np.int32) if block is None else block[str(index)].to_numpy()
        return np.bincount(codes + 1, minlength=scan.schema.features[index].pool + 2)[1:-1]

    return [count(index) for index in scan.overflowing]


def _with_frequent_values(source: Input, scan: SchemaScan) -> SchemaScan:
    """Recount the values that the scan kept of each overflowing column, and pool the rare ones.

    The scan keeps every value above a certain count, however the table was divided into parts.
    """
    features, enough = scan.schema.features, least_frequent_rows(scan.n_rows)
    totals: list[Ints] = [np.zeros(features[index].pool, np.int64) for index in scan.overflowing]
    for counts in blocks.blocks_of(source, scan).results(partial(_count_values, scan)):
        totals = list(map(np.add, totals, counts))
    is_rare = {}
    for index, rows in zip(scan.overflowing, totals, strict=True):
        most_values, most_dropped = scan.overflowing[index]
        least_rows = max(enough, scan.n_rows // most_values + 1)
        is_rare[index] = rows < least_rows
        most_pooled = rows.max(initial=most_dropped, where=is_rare[index])
        if most_pooled >= _LEAST_ROWS_TO_WARN:
            warnings.warn(
                f"Column {features[index].name!r} has over {most_values:,} distinct values, more "
                f"than memory_limit holds, so those with under {least_rows:,} rows count as one. "
                "Raise the limit to tell them apart.",
                stacklevel=2,
            )
    return _with_pools(scan, is_rare)


def pool_scanned_values(source: Input, scan: SchemaScan, pools_rare_values: bool) -> SchemaScan:
    """Pool rare values if asked to, and always where a column has more values than memory holds."""
    is_rare = {}
    for index, rows in scan.value_rows.items() if pools_rare_values else ():
        if index not in scan.overflowing and (marks := rare_values(rows, scan.n_rows)) is not None:
            is_rare[index] = marks
    scan = replace(_with_pools(scan, is_rare), value_rows={})
    return _with_frequent_values(source, scan) if scan.overflowing else scan


def pool_identifiers(scan: SchemaScan, identifiers: list[int]) -> SchemaScan:
    """Pool all values of some features, which recur only because their rows are duplicated."""
    features = scan.schema.features
    pooled = [i for i in identifiers if features[i].categories is not None]
    return _with_pools(
        scan, {i: np.ones(len(features[i].categories or ()), np.bool_) for i in pooled}
    )
