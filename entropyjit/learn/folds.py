"""Choose the rows that are held out, and how much each of them counts as evidence."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from entropyjit.data.labels import Labels
from entropyjit.kernels.arrays import Floats, Ints, groups_of

# With fewer rows than this, none can be spared.
LEAST_ROWS = 30

_MOST_ROWS_FOR_TEN_FOLDS = 5000
# A row says less by being right or wrong than by its probability.
_ENOUGH_ROWS_FOR_ERRORS, _ENOUGH_ROWS_FOR_PROBABILITIES = 100_000, 50_000
# A held-out row counts no more than this quantile of its class's weights, or so many medians.
_HEAVIEST_QUANTILE, _MOST_MEDIANS = 0.99, 10


def stratified_folds(codes: Ints, n_folds: int, seed: int) -> Iterator[Ints]:
    """The held-out rows of each fold, with the classes in proportion."""
    shuffled = np.random.default_rng(seed).permutation(len(codes))
    by_class = shuffled[np.argsort(codes[shuffled].astype(np.uint16), kind="stable")]
    return (np.sort(by_class[fold::n_folds]) for fold in range(n_folds))


def tuning_folds(codes: Ints, seed: int, for_probabilities: bool) -> list[Ints]:
    """The folds that are tried. A large table needs only some of them."""
    n_folds = 10 if len(codes) < _MOST_ROWS_FOR_TEN_FOLDS else 5
    enough = _ENOUGH_ROWS_FOR_PROBABILITIES if for_probabilities else _ENOUGH_ROWS_FOR_ERRORS
    n_tried = math.ceil(enough * n_folds / len(codes))
    return list(itertools.islice(stratified_folds(codes, n_folds, seed), n_tried))


def usual_weight(labels: Labels) -> float:
    """The weight that counts as one row of evidence, so that the weights' scale does not matter."""
    return 1.0 if labels.weights is None else max(1.0, float(np.median(labels.weights)))


def evidence_weights(labels: Labels) -> Floats:
    """Cap the heaviest weights of each class, so that no few held-out rows decide the pruning."""
    if labels.weights is None:
        return np.ones(len(labels.codes))
    caps = np.zeros(len(labels.classes))
    for label, rows in groups_of(labels.codes).items():
        median, high = np.quantile(labels.weights[rows], [0.5, _HEAVIEST_QUANTILE], method="lower")
        caps[label] = min(high, _MOST_MEDIANS * max(median, 1))
    return np.minimum(labels.weights, caps[labels.codes])
