"""Encode the parts of a table as blocks, the form in which rows are sampled, shuffled and stored.

A block is an Arrow table. It has a column for each feature, named by its index, with numbers or
category codes; then each row's class, its row number and, if there are any, its weight.
In a table with duplicate rows it also has a hash of each row's features.
"""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from entropyjit.data import labels
from entropyjit.data.column_types import typed_like
from entropyjit.data.encoding import category_positions, is_all_null, labels_like, locate
from entropyjit.data.feature import Feature, Kind
from entropyjit.data.training_set import TrainingSet
from entropyjit.data.typed_columns import TrainingColumn, if_few_values, numeric_column
from entropyjit.data.values import MISSING_CODE, Column, to_arrow, to_floats, value_type
from entropyjit.errors import InputError
from entropyjit.io.arrow_types import is_number
from entropyjit.kernels.arrays import Floats, Ints
from entropyjit.kernels.split.branching import LIGHTEST_FRAGMENT
from entropyjit.learn.equal_rows import add_to_hashes
from entropyjit.out_of_core.inputs import Input, LabelledPart
from entropyjit.out_of_core.parts import TABLE_CHANGED, Packed, Parts
from entropyjit.out_of_core.scan import SchemaScan

Block: TypeAlias = pa.Table
LABEL, ROW, WEIGHT, HASH = "label", "row", "weight", "hash"

_GOLDEN_RATIO, _MIXERS = 0x9E3779B97F4A7C15, ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))


def _encoded(column: Column, feature: Feature) -> Column:
    if feature.categories is not None:
        if feature.n_categories == 0:
            return np.full(len(column), MISSING_CODE, np.int32)
        positions, is_null, indices = category_positions(column, feature)
        if feature.pooled:
            positions = np.where((positions < 0) & ~is_null, feature.pool, positions)
        return positions.astype(np.int32)[indices]
    kind = feature.type
    if is_number(kind) and not (pa.types.is_floating(kind) or pa.types.is_integer(kind)):
        kind = pa.float64()
    if value_type(column) == kind:
        return column
    if is_all_null(column):
        return pa.nulls(len(column), kind)
    return to_floats(column) if kind == pa.float64() else to_arrow(column).cast(kind)


def _block_of(scan: SchemaScan, part: LabelledPart, place: tuple[int, int]) -> Block | None:
    start, n_rows = place
    if part.table.n_rows != n_rows:
        raise InputError(TABLE_CHANGED)
    if n_rows == 0:
        return None
    table, given = labels.split_off_weights(part.table, part.weights)
    codes, _ = labels_like(table, part.y, scan.schema)
    if scan.schema.target is not None:
        table = table.without(table.index(scan.schema.target, "the target"))
    read = [i for i, feature in enumerate(scan.schema.features) if feature.kind is not Kind.PASSED]
    columns = {
        str(index): _encoded(
            typed_like(table.fetch(own), scan.schema.features[index]), scan.schema.features[index]
        )
        for index, own in zip(
            read, locate(scan.schema.features, read, scan.schema.named, table), strict=True
        )
    }
    columns |= {LABEL: codes.astype(np.uint16), ROW: np.arange(start, start + n_rows)}
    kept = codes != MISSING_CODE
    if scan.scaling is not None:
        columns[WEIGHT] = scan.scaling.apply(labels.row_weights(codes, given), codes)
        kept = columns[WEIGHT] > 0
    return pa.table(columns) if kept.all() else pa.table(columns).filter(kept)


def blocks_of(source: Input, scan: SchemaScan) -> Parts[Block | None]:
    starts = itertools.accumulate(scan.part_rows, initial=0)
    return source.parts.map(
        partial(_block_of, scan), list(zip(starts, scan.part_rows, strict=False))
    )


def packed(block: Block) -> Packed:
    def write(sink: pa.NativeFile) -> pa.NativeFile:
        with pa.ipc.new_stream(sink, block.schema) as writer:
            writer.write_table(block)
        return sink

    memory = pa.allocate_buffer(write(pa.MockOutputStream()).size())
    write(pa.FixedSizeBufferWriter(memory))
    return np.frombuffer(memory, np.uint8)


def unpacked(pieces: list[Packed]) -> Block:
    return joined([pa.ipc.open_stream(pa.py_buffer(piece)).read_all() for piece in pieces])


def all_unpacked(parts: list[list[Packed]]) -> Block:
    return unpacked([piece for pieces in parts for piece in pieces])


def joined(blocks: list[Block | None]) -> Block:
    return pa.concat_tables(block for block in blocks if block is not None)


def with_hashes(scan: SchemaScan, block: Block | None, ignored: Sequence[int] = ()) -> Block | None:
    if block is None:
        return None
    hashes = np.zeros(len(block), np.int64)
    columns = [own for i, own in enumerate(training_set(scan, block).columns) if i not in ignored]
    add_to_hashes([own for own in columns if own.feature.kind is not Kind.PASSED], hashes)
    return block.append_column(HASH, pa.array(hashes))


def draws(block: Block, seed: int, key: str = ROW) -> Floats:
    """Return a draw in [0, 1) per row, which depends only on its key and the seed (SplitMix64)."""
    bits = block[key].to_numpy().view(np.uint64) + np.uint64(hash((seed,)) % 2**63)
    bits *= np.uint64(_GOLDEN_RATIO)
    for shift, factor in _MIXERS:
        bits = (bits ^ bits >> np.uint64(shift)) * np.uint64(factor)
    return (bits >> np.uint64(11)) * 2.0**-53


def codes_of(block: Block) -> Ints:
    return block[LABEL].to_numpy().astype(np.int32)


def weights_of(block: Block) -> Floats | None:
    return block[WEIGHT].to_numpy() if WEIGHT in block.column_names else None


def with_weights(block: Block, factors: Floats) -> Block:
    if (weights := weights_of(block)) is not None:
        block, factors = block.drop_columns(WEIGHT), weights * factors
    return block.append_column(WEIGHT, pa.array(np.maximum(factors, LIGHTEST_FRAGMENT)))


def training_set(scan: SchemaScan, block: Block, few_values: int = 0) -> TrainingSet:
    """Convert a block to a `TrainingSet`. A feature that the block lacks becomes `Kind.PASSED`."""
    present = set(block.column_names)

    def column(index: int, feature: Feature) -> TrainingColumn:
        if str(index) not in present:
            kind = feature.type if feature.kind is Kind.PASSED else pa.null()
            return TrainingColumn(
                Feature(feature.name, Kind.PASSED, kind, notation=feature.notation), np.empty(0)
            )
        values = block[str(index)]
        if feature.categories is not None:
            return TrainingColumn(feature, values.to_numpy())
        if few := if_few_values(feature.name, values, few_values):
            return replace(few, feature=replace(few.feature, notation=feature.notation))
        return numeric_column(feature, values)

    weights = weights_of(block)
    weights = None if weights is None or np.all(weights == 1) else np.array(weights)
    share = len(block) / scan.n_rows
    own = labels.Labels(scan.schema.classes, codes_of(block), weights)
    return TrainingSet(
        list(itertools.starmap(column, enumerate(scan.schema.features))),
        own,
        scan.schema.target,
        scan.schema.named,
        share,
    )
