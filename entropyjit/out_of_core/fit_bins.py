"""Learn a discretizer's exact cuts from a table in parts, one column at a time."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pyarrow as pa

from entropyjit.data.feature import LARGEST_EXACT_INTEGER, Feature, Kind
from entropyjit.data.typed_columns import Reading, TrainingColumn
from entropyjit.errors import TooLargeError
from entropyjit.model.bins import BinsModel
from entropyjit.out_of_core import blocks
from entropyjit.out_of_core.blocks import Block
from entropyjit.out_of_core.budget import show_bytes
from entropyjit.out_of_core.inputs import Input
from entropyjit.out_of_core.parts import Packed
from entropyjit.out_of_core.pooling import pool_scanned_values
from entropyjit.out_of_core.scan import SchemaScan, scan_schema
from entropyjit.workers import Workers

Learner = Callable[..., BinsModel]

# This covers values, labels, sort keys and entries. Weights or large integers double it.
_BYTES_PER_ROW = 40
# This much is allowed under any limit, as it is small beside the interpreter and its libraries.
_ALWAYS_ALLOWED = 256 * 10**6
_PART_BYTES = 1 << 24
_HASH_SHIFTS = (0, 6, 12)


def _by_column(binned: list[int], block: Block | None) -> Iterator[tuple[int, Packed, None]]:
    if block is not None:
        shared = [
            name
            for name in (blocks.LABEL, blocks.WEIGHT, blocks.HASH)
            if name in block.column_names
        ]
        yield from (
            (index, blocks.packed(block.select([str(index), *shared])), None) for index in binned
        )


def _learn(
    learn: Learner, scan: SchemaScan, settings: Any, parts: list[Block | None], workers: Workers
) -> BinsModel:
    data = blocks.training_set(scan, block := blocks.joined(parts))
    if blocks.HASH not in block.column_names:
        return learn(data, settings, workers)
    # Pieces of each row's hash stand in for the table's other columns.
    hashes, piece = block[blocks.HASH].to_numpy(), Feature("", Kind.NUMBER, pa.int64())
    shifts = _HASH_SHIFTS[: len(data.columns) - 1]
    others = [
        TrainingColumn(piece, hashes >> shift & LARGEST_EXACT_INTEGER - 1) for shift in shifts
    ]
    return learn(data, settings, workers, others)


def _refuse_long_columns(n_rows: int, heavy: bool, n_bytes: int) -> None:
    if (needed := n_rows * _BYTES_PER_ROW * (1 + heavy)) > max(n_bytes, _ALWAYS_ALLOWED):
        raise TooLargeError(
            f"Exact cuts need one whole column of {n_rows:,} rows in memory. Raise memory_limit "
            f"(--memory-limit) to {show_bytes(needed)}, or fit on a sample."
        )


def learn_bins_in_parts(
    learn: Learner, source: Input, reading: Reading, settings: Any
) -> BinsModel:
    _refuse_long_columns(source.n_rows or 0, False, source.budget.n_bytes)
    scan = pool_scanned_values(source, scan_schema(source, reading), pools_rare_values=False)
    rows, n_rows = blocks.blocks_of(source, scan), scan.n_rows
    if n_rows <= source.budget.rows:
        return rows.whole(partial(_learn, learn, scan, settings))()
    heavy = scan.scaling is not None or any(feature.wide for feature in scan.schema.features)
    _refuse_long_columns(n_rows, heavy or settings.merges_copies, source.budget.n_bytes)
    binned = [
        index
        for index, feature in enumerate(scan.schema.features)
        if feature.kind is not Kind.PASSED
    ]
    rows = rows.map(partial(blocks.with_hashes, scan)) if settings.merges_copies else rows
    partitions = rows.shuffle(partial(_by_column, binned), _PART_BYTES)
    started = [
        partition.map(blocks.unpacked).whole(partial(_learn, learn, scan, settings))
        for partition in partitions.values()
    ]
    models = [result() for result in started] or [BinsModel(scan.schema, {})]
    found = [(feature, own.bins[feature.name]) for own in models for feature in own.binned]
    return BinsModel.of(scan.schema, found, models[-1].event, models[-1].is_scorecard)
