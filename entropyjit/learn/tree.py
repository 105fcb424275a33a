"""The one way from a training set to a tree; the classifiers only choose its settings."""

from dataclasses import dataclass

import numpy as np

from entropyjit.data.training import TrainingSet
from entropyjit.kernels.arrays import Floats
from entropyjit.kernels.state import NO_CHILD, Rules
from entropyjit.learn import pruning
from entropyjit.learn.binning import as_categories
from entropyjit.learn.columns import prepare
from entropyjit.learn.draft import Draft, compact, to_tree
from entropyjit.learn.growth import Grower
from entropyjit.learn.raising import prune_and_raise
from entropyjit.learn.thresholds import name_tests
from entropyjit.model.tree import TreeModel
from entropyjit.workers import Workers


@dataclass(frozen=True)
class Settings:
    rules: Rules
    collapse: bool = False
    confidence: float | None = None  # of pessimistic pruning; None for no pruning
    raise_subtrees: bool = False  # needs `relocate`, fractional nulls and a branch per value
    relocate: bool = False  # thresholds are training values, not midpoints
    max_leaves: int | None = None
    all_categories: bool = False  # ID3: numbers are binned first, and null is a value like any


def _grow(data: TrainingSet, rules: Rules, workers: Workers) -> tuple[Draft, dict[int, Floats]]:
    """Apart, so that the sorted columns are freed before pruning takes its memory."""
    prepared = prepare(data, workers)
    grower = Grower(prepared.columns, rules, prepared.shape, workers)
    return grower.grow(prepared.store, data.labels.weights is None), prepared.code_values


def learn_tree(data: TrainingSet, settings: Settings, workers: Workers) -> TreeModel:
    if settings.all_categories:
        data = as_categories(data, workers)
    draft, code_values = _grow(data, settings.rules, workers)
    confidence = None if settings.confidence is None else pruning.confidence_of(settings.confidence)
    if settings.collapse:
        pruning.collapse(draft)
    if confidence and not settings.raise_subtrees:
        pruning.prune_pessimistically(draft, confidence)
    draft = compact(draft)
    if (
        settings.max_leaves
        and np.count_nonzero(draft.nodes["n_children"] == 0) > settings.max_leaves
    ):
        pruning.limit_leaves(draft, settings.max_leaves)
        draft = compact(draft)
    tested = name_tests(draft, data.columns, code_values, settings.relocate, workers)
    if confidence and settings.raise_subtrees and tested:
        draft = compact(prune_and_raise(draft, tested, data.labels, confidence, workers))
    if settings.all_categories:
        draft.nodes["null_child"][~draft.nodes["nulls_seen"]] = NO_CHILD
    features = tuple(column.feature for column in data.columns)
    return TreeModel(features, data.labels.classes, data.labels.target, data.named, to_tree(draft))
