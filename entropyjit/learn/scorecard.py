"""Learn a scorecard's bins: monotone ones for numbers, and groups for categories."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from entropyjit.data.feature import Feature, Kind
from entropyjit.data.labels import Labels
from entropyjit.data.training_set import TrainingSet
from entropyjit.data.typed_columns import TrainingColumn
from entropyjit.errors import no_such_column
from entropyjit.learn.copies import is_table_of_counts, merge_copies
from entropyjit.learn.scorecard_categories import bin_categories
from entropyjit.learn.scorecard_numbers import bin_numbers
from entropyjit.learn.scorecard_search import BinSearch, ColumnSettings
from entropyjit.learn.sorted_values import least_bin_weight
from entropyjit.model.bins import BinsModel, ColumnBins, require_two_classes
from entropyjit.model.costs import event_among
from entropyjit.workers import Workers


@dataclass(frozen=True)
class ScorecardSettings:
    merges_copies: ClassVar[bool] = True

    event: Any
    trends: str | Mapping[str, str]  # for all columns, or by name
    max_bins: int
    min_size: float  # a weight, or below 1 a share of the table
    special_codes: Sequence[Any] | Mapping[str, Sequence[Any]]
    cuts: Mapping[str, Sequence[Any]]


def _refuse_unknown_columns(settings: ScorecardSettings, names: list[str]) -> None:
    by_parameter = {
        "monotonic": settings.trends,
        "special_codes": settings.special_codes,
        "cuts": settings.cuts,
    }
    for parameter, setting in by_parameter.items():
        for name in setting if isinstance(setting, Mapping) else ():
            if name not in names:
                raise no_such_column(str(name), f"named in {parameter}", names, "")


def _of_column(settings: ScorecardSettings, name: str) -> ColumnSettings:
    def own(setting: Any, default: Any) -> Any:
        return setting.get(name, default) if isinstance(setting, Mapping) else setting

    return ColumnSettings(
        own(settings.trends, "auto"), own(settings.special_codes, ()), settings.cuts.get(name)
    )


def _design_effect(labels: Labels) -> float:
    """Return how many times the weights raise the variance of an event rate, as Kish reckons it."""
    if labels.weights is None:
        return 1.0
    squared_errors = (1 - labels.class_weights / labels.total_weight) ** 2
    squares = np.bincount(labels.codes, labels.weights**2, 2)
    return float(squared_errors @ squares / (squared_errors @ labels.class_weights))


def learn_scorecard(
    data: TrainingSet,
    settings: ScorecardSettings,
    workers: Workers,
    others: Sequence[TrainingColumn] = (),
) -> BinsModel:
    """Learn the bins of every column that was read.

    `others` stand in for any columns that are not in memory, to tell which rows are copies.
    """
    labels = data.labels
    require_two_classes(labels.classes.filter(labels.class_weights > 0))
    require_two_classes(labels.classes)
    _refuse_unknown_columns(settings, [feature.name for feature in data.features])
    read = [own for own in data.columns if own.feature.kind is not Kind.PASSED]
    rows = replace(data, columns=[*read, *others])
    is_counts = is_table_of_counts(rows)
    class_rows = labels.class_weights if is_counts else np.bincount(labels.codes)
    event = event_among(labels.classes, class_rows, settings.event)
    rows = rows if is_counts else merge_copies(rows, workers)[0]
    search = BinSearch(
        rows.labels,
        event,
        settings.max_bins,
        least_bin_weight(settings.min_size, rows.labels),
        1.0 if is_counts else _design_effect(rows.labels),
    )

    def binned(column: TrainingColumn) -> tuple[Feature, ColumnBins]:
        find = bin_numbers if column.feature.kind is Kind.NUMBER else bin_categories
        return find(search, column, _of_column(settings, column.feature.name))

    found = workers.map(binned, rows.columns[: len(read)])
    return BinsModel.of(data.schema, found, event, is_scorecard=True)
