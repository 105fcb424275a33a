"""Turn each column, once per fit, into histogram codes or presorted entries for growth."""

import itertools
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from entropyjit.data.labels import Labels
from entropyjit.data.training_set import TrainingSet
from entropyjit.data.typed_columns import TrainingColumn
from entropyjit.kernels.arrays import Floats, Ints, Records, read_only
from entropyjit.kernels.entropy import WEIGHT_TOLERANCE
from entropyjit.kernels.split import partition, sorting
from entropyjit.kernels.split.column_sampling import rank_rows
from entropyjit.kernels.split.entries import LABEL_SHIFT, NULL
from entropyjit.kernels.split.state import COLUMN, Columns, SampleBuffers
from entropyjit.workers import Workers, spans

# A histogram pays while it fits the cache and has fewer bins than the table has rows.
_MOST_BINS = 8192
_LEAST_ROWS_PER_BIN = 4
# C4.5 leaves a column with this many values per row out of its mean gain.
_MANY_VALUES_PER_ROW = 0.3


@dataclass(frozen=True)
class EntryFormat:
    dtype: np.dtype
    slot_shift: int
    labels: Ints  # bytes where they fit, to keep the sort's random reads in the cache

    @classmethod
    def of(cls, labels: Labels) -> Self:
        label_bits = (len(labels.classes) - 1).bit_length()
        slot_shift = LABEL_SHIFT + label_bits
        dtype = np.dtype(np.uint32 if len(labels.codes) << slot_shift <= 1 << 32 else np.int64)
        codes: Ints = labels.codes.astype(np.uint8 if label_bits <= 8 else np.uint16)
        present = labels.class_weights > 0
        # A fold may lack a class, and entries number only those that their node has.
        return cls(
            dtype,
            slot_shift,
            codes if present.all() else (present.cumsum() - 1).astype(codes.dtype)[codes],
        )


@dataclass(frozen=True)
class _HistogramColumn:
    codes: Ints  # positions among the values, and one more for null
    values: Floats  # sorted and distinct
    has_nulls: bool


@dataclass(frozen=True)
class _PresortedColumn:
    place: int
    has_nulls: bool


@dataclass(frozen=True)
class Shape:
    """These sizes and types determine how much working memory growth needs."""

    n_rows: int
    n_classes: int  # only those that have rows
    most_children: int
    entry_type: np.dtype
    has_nulls: bool


@dataclass(frozen=True)
class Presorted:
    shape: Shape
    columns: Columns
    entries: Ints  # by presorted column
    code_values: dict[int, Floats]  # by feature, for histogram columns


def _keep_codes(codes: Ints, n_values: int) -> _HistogramColumn:
    # A missing code wraps around to the highest number, and so becomes the last code.
    narrow = np.minimum(codes.astype(np.uint16), n_values)
    return _HistogramColumn(narrow, np.arange(n_values, dtype=np.float64), narrow.max() == n_values)


def _find_codes(values: Floats, most_codes: int) -> _HistogramColumn | None:
    table = np.zeros((4 << most_codes.bit_length(), 2), np.int64)
    distinct, codes = np.empty(most_codes), np.empty(len(values), np.uint16)
    count = sorting.number_values(values, table, distinct, codes)
    if count == 0:
        return None
    order = np.argsort(distinct[:count])
    ranks = np.empty(count, np.uint16)
    ranks[order] = np.arange(count)
    sorting.renumber(codes, ranks)
    ordered = distinct[order]
    return _HistogramColumn(codes, ordered[~np.isnan(ordered)], np.isnan(ordered[-1]))


def sort_into_entries(values: Floats, layout: EntryFormat, entries: Ints) -> None:
    row_bits = (len(values) - 1).bit_length()
    keys = np.empty(len(values), np.int64)
    sorting.pack_keys(values, row_bits, keys)
    keys.sort()
    long_runs = np.empty((len(values) // sorting.LONGEST_INSERTION_SORT, 2), np.int64)
    for run in range(sorting.settle_ties(values, row_bits, keys, long_runs)):
        keys[slice(*long_runs[run])].sort()
    sorting.write_entries(values, keys, row_bits, layout.labels, layout.slot_shift, entries)


def by_rows(columns: list[Ints], n_rows: int, dtype: DTypeLike, workers: Workers) -> Ints:
    """Stack columns into a row-major matrix, so that a row's values are adjacent in memory."""
    matrix = np.empty((n_rows, len(columns)), dtype)
    step = max(1024, (1 << 18) // max(1, len(columns)))

    def fill(start: int) -> None:
        block = np.stack([column[start : start + step] for column in columns], dtype=dtype)
        sorting.transpose(block, matrix[start : start + step])

    if columns:
        workers.map(fill, range(0, n_rows, step))
    return matrix


def _traits(data: TrainingSet) -> Records:
    """Describe each feature for the split search."""
    traits = np.zeros(len(data.columns), COLUMN)
    traits["feature"] = np.arange(len(traits))
    for feature, column in enumerate(data.columns):
        if column.feature.multiway:
            most_values = _MANY_VALUES_PER_ROW * data.labels.total_weight
            has_many = most_values - (column.n_codes or 0) * data.share <= WEIGHT_TOLERANCE
            traits[feature] = feature, True, has_many
    if traits["many_valued"].all():
        traits["many_valued"] = False
    return traits


def samples_of(entries: Ints, rows: Ints, labels: Labels) -> SampleBuffers:
    weights = np.ones(len(rows)) if labels.weights is None else labels.weights.copy()
    codes = EntryFormat.of(labels).labels.astype(np.uint32)
    return SampleBuffers(entries, rows.astype(np.uint32), codes, weights)


def select_rows(
    presorted: Presorted, rows: Ints, labels: Labels, workers: Workers
) -> SampleBuffers:
    """Copy some rows, with their `labels`, from presorted columns that growth has not yet used."""
    whole, shift = presorted.entries, presorted.columns.slot_shift
    samples = samples_of(np.empty((len(whole), len(rows)), whole.dtype), rows, labels)
    if whole.size:
        new_entries = np.full(presorted.shape.n_rows, partition.LEFT_OUT, whole.dtype)
        slots = np.arange(len(rows), dtype=whole.dtype)
        new_entries[rows] = slots << shift | samples.labels << LABEL_SHIFT

        def select(span: tuple[int, int]) -> None:
            own, chunk = slice(*span), partition.new_chunk(whole.dtype)
            partition.select_entries(whole[own], new_entries, shift, chunk, samples.entries[own])

        workers.map(select, spans(0, len(whole), workers.count))
    return samples


def with_ranks(presorted: Presorted, workers: Workers) -> Presorted:
    """Replace the presorted columns' entries by the ranks that let a node sort its own rows."""
    n_rows, columns = presorted.shape.n_rows, presorted.columns

    def rank(entries: Ints) -> Ints:
        rank_rows(entries, columns.slot_shift, ranks := np.empty(n_rows, np.uint32))
        return ranks

    by_column = workers.map(rank, presorted.entries)
    columns = columns._replace(ranks=by_rows(by_column, n_rows, np.uint32, workers))
    return replace(presorted, columns=columns, entries=presorted.entries[:, :0].copy())


def presort(data: TrainingSet, workers: Workers) -> Presorted:
    n_rows, n_features = len(data.labels.codes), len(data.columns)
    layout = EntryFormat.of(data.labels)
    label_bits = layout.slot_shift - LABEL_SHIFT
    most_codes = (min(_MOST_BINS, n_rows // _LEAST_ROWS_PER_BIN) >> label_bits) - 1
    # Histogram columns leave rows of `entries` untouched, and those take no memory.
    entries, places = np.empty((n_features, n_rows), layout.dtype), itertools.count()

    def hold(column: TrainingColumn) -> _HistogramColumn | _PresortedColumn:
        if column.n_codes is not None and column.n_codes <= most_codes:
            return _keep_codes(column.values, column.n_codes)
        values = read_only(column.floats())
        by_histogram = _find_codes(values, most_codes) if most_codes > 1 else None
        if by_histogram:
            return by_histogram
        place = next(places)
        sort_into_entries(values, layout, entries[place])
        return _PresortedColumn(place, bool(entries[place, -1] & NULL))

    held = workers.map(hold, data.columns)
    by_histogram = {
        feature: form for feature, form in enumerate(held) if isinstance(form, _HistogramColumn)
    }
    presorted = {
        feature: form for feature, form in enumerate(held) if isinstance(form, _PresortedColumn)
    }
    by_histogram = dict(sorted(by_histogram.items(), key=lambda item: len(item[1].values)))
    order = [*by_histogram, *sorted(presorted, key=lambda feature: presorted[feature].place)]

    columns = Columns(
        traits=_traits(data).take(order),
        codes=by_rows([form.codes for form in by_histogram.values()], n_rows, np.uint16, workers),
        code_offsets=np.array(
            [0, *itertools.accumulate(len(f.values) + 1 for f in by_histogram.values())]
        ),
        slot_shift=layout.slot_shift,
        ranks=np.empty((0, 0), np.uint32),
    )
    shape = Shape(
        n_rows=n_rows,
        n_classes=int(np.count_nonzero(data.labels.class_weights)),
        most_children=max(column.n_codes or 1 for column in data.columns) + 1,
        entry_type=entries.dtype,
        has_nulls=any(form.has_nulls for form in held),
    )
    return Presorted(
        shape,
        columns,
        entries[: len(presorted)],
        {feature: form.values for feature, form in by_histogram.items()},
    )
