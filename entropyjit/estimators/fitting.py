"""Fit a model on any input, in memory or in parts. It imports no scikit-learn."""

import warnings
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import Any

from entropyjit.data.file_table import load_table, target_of
from entropyjit.data.training_set import read_training_set
from entropyjit.errors import SingleLeafWarning
from entropyjit.estimators.parameters import Parameters
from entropyjit.export.reports import NO_RULES, why_one_leaf
from entropyjit.learn.boosting import learn_boosted
from entropyjit.learn.discretization import BinSettings, learn_bins
from entropyjit.learn.forest import learn_forest
from entropyjit.learn.rule_learner import learn_rules
from entropyjit.learn.scorecard import ScorecardSettings, learn_scorecard
from entropyjit.learn.settings import BoostSettings, ForestSettings, RuleSettings, Settings
from entropyjit.learn.tree_learner import learn_tree
from entropyjit.model.outcomes import ClassifierModel
from entropyjit.model.tree import TreeModel
from entropyjit.out_of_core.budget import USUAL_LIMIT, limit_bytes
from entropyjit.out_of_core.fit_bins import learn_bins_in_parts
from entropyjit.out_of_core.fit_tree import learn_if_it_fits, learn_tree_in_parts
from entropyjit.out_of_core.inputs import Input, has_scheduler, open_input
from entropyjit.workers import Progress, Workers

# For each kind of settings: how to learn from a table in memory, and from one in parts.
_LEARNERS: dict[type, tuple[Any, Any]] = {
    Settings: (learn_tree, learn_tree_in_parts),
    RuleSettings: (learn_rules, partial(learn_if_it_fits, learn_rules, "A rule set")),
    ForestSettings: (learn_forest, partial(learn_if_it_fits, learn_forest, "A forest")),
    BoostSettings: (learn_boosted, partial(learn_if_it_fits, learn_boosted, "Boosting")),
    BinSettings: (learn_bins, partial(learn_bins_in_parts, learn_bins)),
    ScorecardSettings: (learn_scorecard, partial(learn_bins_in_parts, learn_scorecard)),
}


def in_parts(
    parameters: Parameters, X: Any, y: Any, sample_weight: Any
) -> AbstractContextManager[Input] | None:
    """Open the input as parts, or return None if it is to be held whole."""
    if parameters.memory_limit is None and not has_scheduler(X):
        return None
    limit = USUAL_LIMIT if parameters.memory_limit is None else parameters.memory_limit
    return open_input(X, y, sample_weight, limit_bytes(limit), parameters.n_jobs)


def _warn_of_one_leaf(model: TreeModel, settings: Settings) -> None:
    may_test = settings.params.max_depth > 0 and settings.max_leaves != 1
    if model.tree.node_count == 1 and may_test and settings.tuning_seed is not None:
        warnings.warn(
            why_one_leaf(model, settings.params.min_leaf), SingleLeafWarning, stacklevel=4
        )


def fit_model(
    parameters: Parameters,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    progress: Progress | None = None,
) -> Any:
    """Check the parameters before any data is read, and return the fitted model."""
    reading, settings = parameters._plan()
    reading = replace(reading, sample_weight=sample_weight)
    y = target_of(X, y)
    learn, learn_in_parts = _LEARNERS[type(settings)]
    if opening := in_parts(parameters, X, y, sample_weight):
        with opening as source:
            model = learn_in_parts(source, reading, settings)
    else:
        # Rule sets and ensembles go over the values again and again.
        may_store = not isinstance(settings, RuleSettings | ForestSettings | BoostSettings)
        table = load_table(X, y, parameters.n_jobs, may_store)
        n_trees = settings.n_trees if isinstance(settings, ForestSettings) else 1
        with Workers(parameters.n_jobs, table.n_rows * len(table.names) * n_trees) as workers:
            workers.report = progress or workers.report
            model = learn(read_training_set(table, y, reading, workers), settings, workers)
    if isinstance(model, TreeModel) and isinstance(settings, Settings):
        _warn_of_one_leaf(model, settings)
    elif isinstance(settings, RuleSettings) and settings.max_rules and not model.rules.n_rules:
        warnings.warn(NO_RULES, SingleLeafWarning, stacklevel=3)
    return model.without_unused_values() if isinstance(model, ClassifierModel) else model
