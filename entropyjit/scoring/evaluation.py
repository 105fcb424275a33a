"""Compare a tree's predictions with the labels."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from entropyjit.data.encoding import label_feature, label_positions, labels_like
from entropyjit.data.labels import split_off_weights
from entropyjit.data.sources import Source
from entropyjit.data.table import Table
from entropyjit.data.values import Column
from entropyjit.errors import InputError
from entropyjit.kernels.arrays import Ints
from entropyjit.locations import StrPath
from entropyjit.model.base import fitted_model
from entropyjit.model.tree import TreeModel
from entropyjit.scoring.predictor import Predictor, predictor_of
from entropyjit.scoring.runs import Progress, Run
from entropyjit.scoring.streams import Pass
from entropyjit.scoring.tables import score_input

# As in scikit-learn, so that one impossible row does not make the loss infinite.
_LEAST_PROBABILITY = float(np.finfo(np.float64).eps)


@dataclass(frozen=True)
class Evaluation:
    """What `evaluate_file` found.

    Attributes:
        classes: The model's.
        confusion: Rows by true class and predicted class. The last row is for other labels.
        log_loss: The mean of -ln(probability of the true class).
        n_unlabelled: Rows without a label, which count nowhere else.
        new_values: Per column, the rows whose category the model has never seen, if any.
    """

    classes: list[Any]
    confusion: Ints
    log_loss: float
    n_unlabelled: int
    new_values: dict[str, int]

    @property
    def n_rows(self) -> int:
        return int(self.confusion.sum())

    @property
    def accuracy(self) -> float:
        return int(self.confusion.trace()) / self.n_rows

    @property
    def baseline(self) -> float:
        """The accuracy of always predicting the model's class that is commonest here."""
        return int(self.confusion[:-1].sum(axis=1).max()) / self.n_rows

    def _hits_over(self, totals: Ints) -> list[float | None]:
        pairs = zip(self.confusion.diagonal().tolist(), totals.tolist(), strict=True)
        return [hits / total if total else None for hits, total in pairs]

    @property
    def precision(self) -> list[float | None]:
        """By class; None for one that is never predicted."""
        return self._hits_over(self.confusion.sum(axis=0))

    @property
    def recall(self) -> list[float | None]:
        """By class; None for one that has no rows."""
        return self._hits_over(self.confusion[:-1].sum(axis=1))


@dataclass(frozen=True)
class Validation:
    """Rows count by their own weight, and not by their class's."""

    accuracies: list[float]  # by fold
    baseline: float


def weigh_hits(
    model: TreeModel, table: Table, y: Any, sample_weight: Any, n_jobs: int | None
) -> tuple[float, float]:
    """The weight of the rows that are predicted rightly, and of all that have a label."""
    predictor, (table, given) = predictor_of(model), split_off_weights(table, sample_weight)
    truth, labelled = labels_like(table, y, model.classes)
    weights = labelled if given is None else labelled * np.asarray(given)
    hits = score_input(predictor, table, Predictor.labels, n_jobs) == truth
    return float(weights.sum(where=hits)), float(weights.sum())


def evaluate_file(
    model: Any,
    source: Source | StrPath,
    target: str | None = None,
    *,
    n_jobs: int | None = None,
    progress: Progress | None = None,
) -> Evaluation:
    """Measure a classifier on labelled Parquet or CSV files of any size.

    Args:
        model: A fitted classifier, or the path of a saved one.
        source: A file, folder or glob, or a `source`.
        target: The column that holds the labels; by default the one that it was trained on.
        n_jobs: Threads; by default the classifier's own setting.
        progress: Called after each batch with the rows done and, if known, their total.
    """
    run = Run(model, source, n_jobs)
    fitted = fitted_model(run.model, TreeModel)
    name = fitted.target if target is None else target
    if name is None:
        raise InputError("The model was not trained on a named column. Give target (--target).")
    predictor, labels = predictor_of(fitted), label_feature(name, fitted.classes)
    n_classes = len(fitted.classes)

    def locate(table: Table) -> list[int]:
        place = table.index(name, "the target")
        return [*predictor.locate(table.without(place)), place]

    def work(
        columns: list[Column], _: object, n_rows: int
    ) -> tuple[Ints, float, Mapping[str, int]]:
        scores = predictor.score_columns(columns[:-1], n_rows)
        truth, labelled = label_positions(columns[-1], labels)
        given = np.where(truth < 0, 0.0, predictor.probability_of(scores, truth))[labelled]
        loss = -np.log(given.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)).sum()
        # Other labels are at position -1, and so wrap around to the last row.
        cells = (truth * n_classes + predictor.labels(scores))[labelled]
        return cells, loss, scores.new_values

    job = Pass([*predictor.features, labels], locate, (), predictor.batch_rows, work)
    confusion, total_loss = np.zeros((n_classes + 1, n_classes), np.int64), 0.0
    new_values = Counter[str]()
    for cells, loss, new in run.results(job, progress):
        np.add.at(confusion.ravel(), cells, 1)
        new_values.update(new)
        total_loss += loss
    if not (n_rows := int(confusion.sum())):
        raise InputError(f"No row has a label in {name!r}, so there is nothing to evaluate.")
    classes = fitted.classes.to_pylist()
    return Evaluation(
        classes, confusion, float(total_loss / n_rows), run.n_rows - n_rows, dict(new_values)
    )
