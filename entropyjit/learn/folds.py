"""Choose the rows that are held out, and how much each of them counts as evidence."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from entropyjit.data.labels import Labels
from entropyjit.kernels.arrays import Floats, Ints, groups_of

# With fewer rows than this, none can be held out.
LEAST_ROWS = 30

_MOST_ROWS_FOR_TEN_FOLDS = 5000
# An error rate needs more held-out rows than a log loss does, since each row tells less.
_ENOUGH_ROWS_FOR_ERRORS, _ENOUGH_ROWS_FOR_PROBABILITIES = 100_000, 50_000
# A held-out row counts no more than this quantile of its class's weights, or this many medians.
_HEAVIEST_QUANTILE, _MOST_MEDIANS = 0.99, 10


def stratified_folds(codes: Ints, n_folds: int, seed: int) -> Iterator[Ints]:
    """Return the held-out rows of each fold, with the classes in proportion."""
    shuffled = np.random.default_rng(seed).permutation(len(codes))
    by_class = shuffled[np.argsort(codes[shuffled].astype(np.uint16), kind="stable")]
    return (np.sort(by_class[fold::n_folds]) for fold in range(n_folds))


def tuning_folds(codes: Ints, seed: int, for_probabilities: bool) -> list[Ints]:
    """Return the held-out rows of the folds to try. A large table needs only some folds."""
    n_folds = 10 if len(codes) < _MOST_ROWS_FOR_TEN_FOLDS else 5
    enough = _ENOUGH_ROWS_FOR_PROBABILITIES if for_probabilities else _ENOUGH_ROWS_FOR_ERRORS
    n_tried = math.ceil(enough * n_folds / len(codes))
    return list(itertools.islice(stratified_folds(codes, n_folds, seed), n_tried))


def usual_weight(labels: Labels) -> float:
    """Return the weight that counts as one row of evidence: the median, but at least 1.

    Measuring in this unit keeps large weights from passing for more evidence.
    """
    return 1.0 if labels.weights is None else max(1.0, float(np.median(labels.weights)))


def evidence_weights(labels: Labels) -> Floats:
    """Cap each class's heaviest weights, so that a few held-out rows cannot decide the pruning."""
    if labels.weights is None:
        return np.ones(len(labels.codes))
    caps = np.zeros(len(labels.classes))
    for label, rows in groups_of(labels.codes).items():
        median, high = np.quantile(labels.weights[rows], [0.5, _HEAVIEST_QUANTILE], method="lower")
        caps[label] = min(high, _MOST_MEDIANS * max(median, 1))
    return np.minimum(labels.weights, caps[labels.codes])
