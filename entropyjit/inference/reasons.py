"""Rank the columns that pushed each row towards a class."""

from typing import Any

import numpy as np
import pyarrow as pa

from entropyjit.data.values import to_arrow
from entropyjit.errors import InputError
from entropyjit.inference.attribution import Attributor
from entropyjit.inference.predictor import predictor_of
from entropyjit.inference.traversal import Scores
from entropyjit.io.arrow_text import as_text
from entropyjit.model.outcomes import ClassifierModel
from entropyjit.workers import Workers

_MOST_REASONS = 100
_TASKS_PER_BATCH = 8
# A smaller amount is what rounding leaves of zero.
_LEAST_AMOUNT = 1e-12


class Reasons:
    """Turns traced scores into a name, a value and an amount for each of a row's top reasons."""

    def __init__(self, model: ClassifierModel, count: int, event: Any) -> None:
        if not isinstance(count, int | np.integer) or not 1 <= count <= _MOST_REASONS:
            raise InputError(f"reasons must be from 0 to {_MOST_REASONS}, not {count!r}.")
        self._attributor, self._predictor = Attributor(model), predictor_of(model)
        self._count = count
        self._event = None if event is None else model.event_position(event)
        self._names = pa.array([own.name for own in self._predictor.features], pa.large_string())
        # A row takes long, so batches are small. The writer joins them into large row groups.
        self.batch_rows = _TASKS_PER_BATCH * self._attributor.task_rows
        kinds = {"": pa.large_string(), "_value": pa.large_string(), "_amount": pa.float64()}
        self.fields = [
            pa.field(f"reason_{rank}{suffix}", kind)
            for rank in range(1, count + 1)
            for suffix, kind in kinds.items()
        ]

    def columns(self, scores: Scores) -> list[Any]:
        n_rows, n_columns = len(scores.nodes), len(self._names)
        labels = (
            self._predictor.labels(scores) if self._event is None else np.full(n_rows, self._event)
        )
        amounts = np.zeros((n_rows, max(n_columns, self._count)))
        for rows in self._attributor.tasks(scores):
            values = self._attributor.values(scores, rows, Workers(1))
            amounts[rows, :n_columns] = values[np.arange(len(values)), :, labels[rows]]
        order, found = np.argsort(-amounts, kind="stable")[:, : self._count], []
        for places in order.T:
            amount = amounts[np.arange(n_rows), places]
            places = np.where(amount > _LEAST_AMOUNT, places, n_columns)
            # Only the values that are named are turned into text.
            by_column = places.argsort(kind="stable")
            *named, unnamed = np.split(
                by_column, places[by_column].searchsorted(np.arange(1, n_columns + 1))
            )
            texts = [
                as_text(to_arrow(own.take(rows)))
                for own, rows in zip(scores.columns, named, strict=True)
            ]
            chunks = [chunk for text in texts for chunk in text.chunks]
            values = pa.chunked_array([*chunks, pa.nulls(len(unnamed), pa.large_string())])
            found += [
                self._names.take(pa.array(places, mask=places == n_columns)),
                values.take(by_column.argsort()),
                pa.array(amount, mask=places == n_columns),
            ]
        return found
