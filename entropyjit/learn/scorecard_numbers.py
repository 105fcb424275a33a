"""Cut a numeric column into a scorecard's bins, whose event rates follow a trend."""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from entropyjit.data.cut_lookup import find_buckets
from entropyjit.data.feature import Feature, Kind
from entropyjit.data.float_widths import float_type
from entropyjit.data.typed_columns import TrainingColumn
from entropyjit.errors import InputError
from entropyjit.io.arrow_types import count_type, is_number, time_scale
from entropyjit.kernels.arrays import Floats, Ints
from entropyjit.kernels.split.entries import NEW_VALUE
from entropyjit.learn.scorecard_search import BIN_BITS, BinSearch, ColumnSettings, candidate_cuts
from entropyjit.learn.sorted_values import SortedValues
from entropyjit.model.bins import ColumnBins
from entropyjit.model.information import information_gain

# The first cut is the best of many, so a column must save this many more bits to be cut at all.
_COLUMN_BITS = 3.0


def _special_numbers(feature: Feature, codes: Sequence[Any]) -> tuple[float, ...]:
    """Return those of the special codes that a numeric column can hold, as it holds them."""
    held = set()
    for code in () if time_scale(feature.type) else codes:
        with contextlib.suppress(TypeError, ValueError):
            held.add(float(float_type(feature.type)(code)) + 0.0)
    return tuple(sorted(own for own in held if own == own))


def _roundest(lower: float, upper: float, feature: Feature) -> float:
    """Return the number of fewest digits that is at least `lower` and below `upper`."""
    narrowed, middle = float_type(feature.type), lower / 2 + upper / 2
    spellings = (f"{own:.{digits}g}" for digits in range(1, 17) for own in (lower, middle))
    cuts = (float(narrowed(spelling)) for spelling in ("0", *spellings))
    with np.errstate(over="ignore"):
        return next((cut for cut in cuts if lower <= cut < upper), lower)


def _given_cuts(feature: Feature, cuts: Sequence[Any]) -> list[int | float]:
    try:
        if time_scale(feature.type):
            if is_number((given := pa.array(cuts)).type):
                raise TypeError
            found = given.cast(feature.type).view(count_type(feature.type)).to_pylist()
        else:
            narrowed = float_type(feature.type)
            found = [cut if feature.wide else narrowed(cut) for cut in cuts]
        if all(map(math.isfinite, found)):
            return sorted({math.floor(cut) if feature.wide else float(cut) for cut in found})
    except (pa.ArrowException, TypeError, ValueError):
        pass
    raise InputError(f"cuts of {feature.name!r} must be finite values of {feature.type}: {cuts!r}.")


def _prebin_cuts(values: SortedValues, weights: Floats | None) -> Ints:
    n_known = values.n_known
    cuts = np.flatnonzero(values.column.entries[:n_known] & NEW_VALUE != 0)[1:]
    if weights is None or not len(cuts):
        return cuts[candidate_cuts(cuts, n_known)]
    running = weights[values.rows_at(slice(n_known))].cumsum()
    return cuts[candidate_cuts(running[cuts - 1], running[-1])]


def _best_cuts(
    search: BinSearch, column: TrainingColumn, values: SortedValues, trend: str
) -> tuple[list[Any], Floats]:
    """Return the cuts, and the class weights of each bin and of the nulls."""
    positions = _prebin_cuts(values, search.labels.weights)
    prebins = values.class_weights(positions)
    edges = search.edges(prebins[:-1], trend)
    least_gain = search.design_effect * (_COLUMN_BITS + BIN_BITS * len(edges))
    if len(edges) and information_gain(np.add.reduceat(prebins[:-1], [0, *edges])) < least_gain:
        edges = edges[:0]
    lower, upper = values.around(positions[edges - 1])
    if column.integers is not None:
        cuts = column.integers[lower.astype(np.int64)].tolist()
    elif time_scale(column.feature.type):
        cuts = lower.tolist()
    else:
        pairs = zip(lower.tolist(), upper.tolist(), strict=True)
        cuts = [_roundest(low, high, column.feature) for low, high in pairs]
    return cuts, np.add.reduceat(prebins, [0, *edges, len(prebins) - 1])


def bin_numbers(
    search: BinSearch, column: TrainingColumn, settings: ColumnSettings
) -> tuple[Feature, ColumnBins]:
    feature, values, integers = column.feature, column.floats(), column.integers
    specials = _special_numbers(feature, settings.special_codes)
    exact = values if integers is None else np.append(integers, np.nan)[column.values]
    # Special codes count as nulls while the cuts are found, and are then counted apart.
    numbers = np.zeros(len(values) * bool(specials), np.intp)
    for number, code in enumerate(specials, 1):
        numbers[exact == code] = number
        values = np.where(numbers == number, np.nan, values)
    if settings.cuts is None:
        cuts, weights = _best_cuts(search, column, search.sort(values), settings.trend)
    else:
        cuts = _given_cuts(feature, settings.cuts)
        limits = cuts if integers is None else integers.searchsorted(cuts, "right") - 0.5
        bins, _ = find_buckets(values, np.array(limits, float))
        weights = search.class_weights(bins, len(cuts) + 2)
    if specials:
        numbers[np.isnan(exact)] = len(specials) + 1
        weights = np.vstack([weights[:-1], search.class_weights(numbers, len(specials) + 2)[1:]])
    return replace(feature, kind=Kind.BINNED, cuts=tuple(cuts)), ColumnBins(weights, specials)
