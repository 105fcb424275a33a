"""Compare a classifier's predictions with the labels."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from entropyjit.data.encoding import labels_like
from entropyjit.data.file_table import load_table
from entropyjit.data.labels import split_off_weights
from entropyjit.data.table import Table
from entropyjit.errors import InputError
from entropyjit.inference.batches import score_batches, score_input
from entropyjit.inference.predictor import Predictor, predictor_of
from entropyjit.inference.ranking import Ranking
from entropyjit.inference.traversal import Scores
from entropyjit.kernels.arrays import Floats, Ints
from entropyjit.kernels.predict.transitions import TIE
from entropyjit.model.costs import choose_classes
from entropyjit.model.outcomes import ClassifierModel, Outcomes

# As in scikit-learn, so that one impossible row does not make the loss infinite.
_LEAST_PROBABILITY = float(np.finfo(np.float64).eps)


@dataclass(frozen=True)
class Evaluation:
    """How a classifier did on labelled rows.

    Attributes:
        classes: The model's classes, in the order of all figures by class.
        event: The class of `bands`, and with two classes that of `auc` and `average_precision`.
        n_rows: The rows that have a label.
        confusion: Rows by true class and predicted class. The last row is for unknown labels.
        log_loss: The mean of -ln(probability of the true class).
        brier: The mean squared error of the probabilities: of one class if there are two, and
            otherwise summed over the classes.
        expected_cost: The mean cost per row, which is the error rate if the model has no `costs`.
        class_auc: Each class's one-vs-rest ROC AUC; None where either side has no rows.
        class_average_precision: Each class's average precision; None if it has no rows.
        bands: A row for each tenth of the rows, by falling probability of `event`: its `lowest`
            and `highest` probability, `rows`, the mean `predicted` and the `observed` rate, `lift`,
            and the share of all events `captured` so far.
        roc: The `false_positive_rate` and `true_positive_rate` of `event`, at some hundred points.
        n_unlabelled: Rows without a label, which count nowhere else.
        new_values: Per column, the rows whose category the model has never seen, if any.
        new_labels: The rows of each label that the model has never seen, up to some dozens.
    """

    classes: list[Any]
    event: Any
    n_rows: int
    confusion: Ints | Floats
    log_loss: float
    brier: float
    expected_cost: float
    class_auc: list[float | None]
    class_average_precision: list[float | None]
    bands: pa.Table
    roc: pa.Table
    n_unlabelled: int
    new_values: dict[str, int]
    new_labels: dict[Any, int] = field(default_factory=dict)

    @property
    def accuracy(self) -> float:
        return float(self.confusion.trace() / self.confusion.sum())

    @property
    def baseline(self) -> float:
        """The accuracy of always predicting the model's class that is commonest here."""
        return float(self.confusion[:-1].sum(axis=1).max() / self.confusion.sum())

    @property
    def kappa(self) -> float | None:
        """Cohen's kappa, or None if agreement by chance is already certain."""
        shares = self.confusion / self.confusion.sum()
        chance = float(shares[:-1].sum(axis=1) @ shares.sum(axis=0))
        return (self.accuracy - chance) / (1 - chance) if chance < 1 else None

    def _overall(self, by_class: list[float | None]) -> float | None:
        if len(self.classes) == 2:
            return by_class[self.classes.index(self.event)]
        known = [figure for figure in by_class if figure is not None]
        return fmean(known) if known else None

    @property
    def auc(self) -> float | None:
        """The area under the ROC curve of `event`, or with more classes the mean over them."""
        return self._overall(self.class_auc)

    @property
    def average_precision(self) -> float | None:
        """The average precision of `event`, or with more than two classes the mean over them."""
        return self._overall(self.class_average_precision)

    def _hits_over(self, totals: Ints | Floats) -> list[float | None]:
        pairs = zip(self.confusion.diagonal().tolist(), totals.tolist(), strict=True)
        return [hits / total if total else None for hits, total in pairs]

    @property
    def precision(self) -> list[float | None]:
        """Each class's precision; None for one that is never predicted."""
        return self._hits_over(self.confusion.sum(axis=0))

    @property
    def recall(self) -> list[float | None]:
        """Each class's recall; None for one that has no rows."""
        return self._hits_over(self.confusion[:-1].sum(axis=1))


@dataclass(frozen=True)
class LabelledBatch:
    """A summary of scored rows that is small to send. Unknown labels count as one more class."""

    places: Ints  # node * n_labels + true label, for the rows that end at a single node
    weights: Floats  # the total weight at each of those places
    blends: Floats  # the probabilities of the other rows
    blend_labels: Ints
    blend_weights: Floats
    n_rows: int
    new_values: Counter[str]


def labelled_batch(scores: Scores, truth: Ints, weights: Floats) -> LabelledBatch:
    """Summarize a scored batch. `truth` is -1 for unknown labels; rows of weight 0 are skipped."""
    n_labels, blended = scores.blends.shape[1] + 1, scores.blended_rows
    truth, is_counted = truth % n_labels, weights > 0
    is_whole = is_counted.copy()
    is_whole[blended] = False
    coded = pa.array((scores.nodes * n_labels + truth)[is_whole]).dictionary_encode()
    kept = is_counted[blended]
    return LabelledBatch(
        coded.dictionary.to_numpy(),
        np.bincount(coded.indices.to_numpy(), weights[is_whole]).astype(np.float64),
        scores.blends[kept],
        truth[blended[kept]],
        weights[blended[kept]],
        int(np.count_nonzero(is_counted)),
        Counter(scores.new_values),
    )


class Evaluator:
    """Accumulates batches in bounded memory, from one tree or several with the same classes."""

    def __init__(self, model: ClassifierModel, event: int) -> None:
        self._model, self._event, n_classes = model, event, len(model.classes)
        self._confusion = np.zeros((n_classes + 1, n_classes))
        self._rankings = [Ranking(*np.empty((3, 0)))] * n_classes
        self._log_loss = self._squared_error = 0.0
        self._new_values = Counter[str]()
        self.n_rows = 0

    def _add_groups(self, probabilities: Floats, predicted: Ints, weights: Floats) -> None:
        """Add groups of rows, each with probabilities, a prediction and a weight per true label."""
        np.add.at(self._confusion.T, predicted, weights)
        hits, rows = weights[:, :-1], weights.sum(axis=1)
        losses = -np.log(probabilities.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))
        self._log_loss += (hits * losses).sum() - weights[:, -1].sum() * np.log(_LEAST_PROBABILITY)
        self._squared_error += float(rows @ (1 + (probabilities**2).sum(axis=1)))
        self._squared_error -= 2 * (hits * probabilities).sum()
        self._rankings = [
            ranking + Ranking(probabilities[:, label], hits[:, label], rows)
            for label, ranking in enumerate(self._rankings)
        ]

    def add(self, tree: Outcomes, batches: Iterable[LabelledBatch]) -> float:
        """Add all the batches that one tree scored, and return its accuracy on them."""
        n_labels, before = len(self._confusion), self._confusion.copy()
        at_nodes = np.zeros((len(tree.class_weights), n_labels))
        for batch in batches:
            at_nodes.ravel()[batch.places] += batch.weights
            self.n_rows += batch.n_rows
            self._new_values += batch.new_values
            if n_blends := len(batch.blends):
                weights = np.zeros((n_blends, n_labels))
                weights[np.arange(n_blends), batch.blend_labels] = batch.blend_weights
                self._add_groups(
                    batch.blends, choose_classes(batch.blends, tree.costs, TIE), weights
                )
        ends = at_nodes.any(axis=1)
        self._add_groups(tree.probabilities[ends], tree.label[ends], at_nodes[ends])
        added = self._confusion - before
        return float(added.trace() / (added.sum() or 1))

    def evaluation(self, n_unlabelled: int) -> Evaluation:
        """Return the figures for the rows added so far, of which there must be at least one."""
        confusion, costs, classes = self._confusion, self._model.costs, self._model.classes
        total, is_whole = confusion.sum(), (confusion % 1 == 0).all()
        extra = costs["extra"] @ confusion[costs["true"], costs["predicted"]]
        return Evaluation(
            classes=classes.to_pylist(),
            event=classes[self._event].as_py(),
            n_rows=self.n_rows,
            confusion=confusion.astype(np.int64) if is_whole else confusion,
            log_loss=float(self._log_loss / total),
            brier=max(0.0, float(self._squared_error / total / (2 if len(classes) == 2 else 1))),
            expected_cost=float((total - confusion.trace() + extra) / total),
            class_auc=[ranking.auc for ranking in self._rankings],
            class_average_precision=[ranking.average_precision for ranking in self._rankings],
            bands=self._rankings[self._event].bands(),
            roc=self._rankings[self._event].roc(),
            n_unlabelled=n_unlabelled,
            new_values=dict(self._new_values),
        )


@dataclass(frozen=True)
class Validation:
    """The result of cross-validation, in which sample weights count and class weights do not."""

    evaluation: Evaluation  # of all held-out rows together
    accuracies: list[float]  # by fold


def labelled_batches(
    model: ClassifierModel, table: Table, truth: Ints, weights: Floats, n_jobs: int | None
) -> Iterator[LabelledBatch]:
    start = 0
    for scores in score_batches(predictor_of(model), table, lambda scores: scores, n_jobs):
        rows = slice(start, start := start + len(scores.nodes))
        yield labelled_batch(scores._replace(new_values={}), truth[rows], weights[rows])


def labels_or_target(model: ClassifierModel, y: Any) -> Any:
    """Return the labels or the column's name that was given, or else the target of training."""
    if (y := model.schema.target if y is None else y) is None:
        raise InputError("The model was not trained on a named column. Give y, the labels.")
    return y


def labelled_table(model: ClassifierModel, X: Any, y: Any) -> tuple[Table, Ints, NDArray[np.bool_]]:
    """Load a table. Return it without its target, each row's class, and which rows have a label."""
    table = load_table(X, y := labels_or_target(model, y), None)
    truth, labelled = labels_like(table, y, model.schema)
    table = table.without(table.index(y, "the target")) if isinstance(y, str) else table
    return table, truth, labelled


def evaluate_table(model: ClassifierModel, X: Any, y: Any, event: Any) -> Evaluation:
    table, truth, labelled = labelled_table(model, X, y)
    if not labelled.any():
        raise InputError("No row has a label, so there is nothing to evaluate.")
    evaluator = Evaluator(model, model.event_position(event))
    evaluator.add(
        model.members[0], labelled_batches(model, table, truth, labelled.astype(float), None)
    )
    return evaluator.evaluation(int(np.count_nonzero(~labelled)))


def weigh_hits(
    model: ClassifierModel, table: Table, y: Any, sample_weight: Any, n_jobs: int | None
) -> tuple[float, float]:
    """Return the weight of the correctly predicted rows, and that of all labelled rows."""
    predictor, (table, given) = predictor_of(model), split_off_weights(table, sample_weight)
    truth, labelled = labels_like(table, y, model.schema)
    weights = labelled if given is None else labelled * np.asarray(given)
    hits = score_input(predictor, table, Predictor.labels, n_jobs) == truth
    return float(weights.sum(where=hits)), float(weights.sum())
