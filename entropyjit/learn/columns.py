"""Sort or code each column, once, into the form that the growth kernels work on."""

import itertools
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from entropyjit.data.labels import Labels
from entropyjit.data.training import TrainingColumn, TrainingSet
from entropyjit.data.values import MISSING_CODE
from entropyjit.kernels import ordering
from entropyjit.kernels.arrays import Floats, Ints, Records, read_only
from entropyjit.kernels.entries import LABEL_SHIFT, NULL
from entropyjit.kernels.entropy import WEIGHT_TOLERANCE
from entropyjit.kernels.state import COLUMN, Columns, Store
from entropyjit.workers import Workers

# A histogram pays while it fits the cache and has fewer cells than the table has rows.
_MOST_CELLS = 8192
_LEAST_ROWS_PER_CELL = 4
# Fewer numbers are sorted in the time that looking for repeats would take.
_LEAST_NUMBERED_ROWS = 128
# C4.5 leaves a column with this many values per row out of its mean gain.
_MANY_VALUES_PER_ROW = 0.3
_FEW_CATEGORIES = 10


@dataclass(frozen=True)
class EntryFormat:
    dtype: np.dtype
    slot_shift: int
    labels: Ints  # as bytes where they fit, to keep the sort's random reads in the cache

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
class _Coded:
    codes: Ints  # positions among the values, and one more for null
    values: Floats  # sorted and distinct
    has_nulls: bool


@dataclass(frozen=True)
class _Listed:
    place: int
    has_nulls: bool


@dataclass(frozen=True)
class Shape:
    """What working memory is sized by."""

    n_rows: int
    n_classes: int
    most_children: int
    entry_type: np.dtype
    has_nulls: bool


@dataclass(frozen=True)
class Prepared:
    shape: Shape
    columns: Columns
    store: Store
    code_values: dict[int, Floats]  # by feature, for the coded ones


def _keep_codes(codes: Ints, n_values: int) -> _Coded:
    # A missing code wraps around to the highest number, and so becomes the last code.
    narrow = np.minimum(codes.astype(np.uint16), n_values)
    return _Coded(narrow, np.arange(n_values, dtype=np.float64), narrow.max() == n_values)


def _find_codes(values: Floats, most_codes: int) -> _Coded | None:
    table = np.zeros((4 << most_codes.bit_length(), 2), np.int64)
    distinct, codes = np.empty(most_codes), np.empty(len(values), np.uint16)
    count = ordering.number_values(values, table, distinct, codes)
    if count == 0:
        return None
    order = np.argsort(distinct[:count])
    ranks = np.empty(count, np.uint16)
    ranks[order] = np.arange(count)
    ordering.renumber(codes, ranks)
    ordered = distinct[order]
    return _Coded(codes, ordered[~np.isnan(ordered)], np.isnan(ordered[-1]))


def sort_into_entries(values: Floats, layout: EntryFormat, entries: Ints) -> None:
    row_bits = (len(values) - 1).bit_length()
    keys = np.empty(len(values), np.int64)
    ordering.pack_keys(values, row_bits, keys)
    keys.sort()
    long_runs = np.empty((len(values) // ordering.LONGEST_INSERTION_SORT, 2), np.int64)
    for run in range(ordering.settle_ties(values, row_bits, keys, long_runs)):
        keys[slice(*long_runs[run])].sort()
    ordering.write_entries(values, keys, row_bits, layout.labels, layout.slot_shift, entries)


def by_rows(columns: list[Ints], n_rows: int, dtype: DTypeLike, workers: Workers) -> Ints:
    """Columns side by side, so that one row is one read."""
    matrix = np.empty((n_rows, len(columns)), dtype)
    step = max(1024, (1 << 18) // max(1, len(columns)))

    def fill(start: int) -> None:
        block = np.stack([column[start : start + step] for column in columns], dtype=dtype)
        ordering.transpose(block, matrix[start : start + step])

    if columns:
        workers.map(fill, range(0, n_rows, step))
    return matrix


def _is_identifier(column: TrainingColumn, data: TrainingSet) -> bool:
    """Names, ticket numbers and the like: a value has under two rows on average."""
    if (n_values := column.n_codes or 0) <= _FEW_CATEGORIES:
        return False
    known, weights = column.values != MISSING_CODE, data.labels.weights
    weight = np.count_nonzero(known) if weights is None else weights.sum(where=known)
    return bool(2 * n_values * data.share > weight)


def _traits(data: TrainingSet) -> Records:
    """By feature. A trial goes by its whole table, so that it may test what the final tree may."""
    traits, whole = np.zeros(len(data.columns), COLUMN), data.whole or data
    traits["feature"], traits["categorical"][-1] = np.arange(len(traits)), data.is_forest
    for feature, column in enumerate(whole.columns):
        if column.feature.multiway:
            most_values = _MANY_VALUES_PER_ROW * whole.labels.total_weight
            has_many = most_values - (column.n_codes or 0) * whole.share <= WEIGHT_TOLERANCE
            traits[feature] = feature, True, has_many, _is_identifier(column, whole)
    if traits["many_valued"][: len(whole.columns)].all():
        traits["many_valued"] = False
    return traits


def prepare(data: TrainingSet, workers: Workers) -> Prepared:
    n_rows, n_features = len(data.labels.codes), len(data.columns)
    layout = EntryFormat.of(data.labels)
    label_bits = layout.slot_shift - LABEL_SHIFT
    most_codes = (min(_MOST_CELLS, n_rows // _LEAST_ROWS_PER_CELL) >> label_bits) - 1
    # Rows that no column takes are never touched, so they take no memory.
    entries, places = np.empty((n_features, n_rows), layout.dtype), itertools.count()

    def hold(column: TrainingColumn) -> _Coded | _Listed:
        if column.n_codes is not None and column.n_codes <= most_codes:
            return _keep_codes(column.values, column.n_codes)
        values = read_only(column.floats())
        coded = (
            _find_codes(values, most_codes)
            if most_codes > 1 and n_rows >= _LEAST_NUMBERED_ROWS
            else None
        )
        if coded:
            return coded
        place = next(places)
        sort_into_entries(values, layout, entries[place])
        return _Listed(place, bool(entries[place, -1] & NULL))

    held = workers.map(hold, data.columns)
    coded = {feature: form for feature, form in enumerate(held) if isinstance(form, _Coded)}
    listed = {feature: form for feature, form in enumerate(held) if isinstance(form, _Listed)}
    coded = dict(sorted(coded.items(), key=lambda item: len(item[1].values)))
    order = [*coded, *sorted(listed, key=lambda feature: listed[feature].place)]

    weights = np.ones(n_rows) if data.labels.weights is None else data.labels.weights.copy()
    columns = Columns(
        traits=_traits(data).take(order),
        codes=by_rows([form.codes for form in coded.values()], n_rows, np.uint16, workers),
        code_offsets=np.array(
            [0, *itertools.accumulate(len(f.values) + 1 for f in coded.values())]
        ),
        slot_shift=layout.slot_shift,
    )
    store = Store(
        entries[: len(listed)],
        np.arange(n_rows, dtype=np.uint32),
        layout.labels.astype(np.uint32),
        weights,
    )
    shape = Shape(
        n_rows=n_rows,
        n_classes=len(data.labels.classes),
        most_children=max(column.n_codes or 1 for column in data.columns) + 1,
        entry_type=entries.dtype,
        has_nulls=any(form.has_nulls for form in held),
    )
    return Prepared(
        shape, columns, store, {feature: form.values for feature, form in coded.items()}
    )
