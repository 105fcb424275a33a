"""Define the settings of the tree learner. Each classifier is one choice of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from entropyjit.kernels.split.state import SplitParams


@dataclass(frozen=True)
class Settings:
    params: SplitParams
    costs: Mapping[Any, float] = field(default_factory=dict)
    collapse: bool = False
    confidence: float | None = None  # the level of pessimistic pruning; None turns it off
    raise_subtrees: bool = False  # during pessimistic pruning
    tuning_seed: int | None = None  # seeds the folds that choose the pruning; None turns tuning off
    for_probabilities: bool = False  # whether those folds judge probabilities too
    pool_rare_values: bool = False
    relocate: bool = False  # thresholds are training values, not midpoints
    max_leaves: int | None = None
    all_categories: bool = False  # ID3: numbers are binned first, and null is a category
    exact: str | None = None  # the algorithm, if any, whose tree must be reproduced exactly


@dataclass(frozen=True)
class RuleSettings(Settings):
    """The settings of the trees that a rule set starts from, and its own limit."""

    max_rules: int = 2**31


@dataclass(frozen=True)
class ForestSettings(Settings):
    n_trees: int = 100
    max_features: Any = "sqrt"
    bootstrap: bool = True


@dataclass(frozen=True)
class BoostSettings(Settings):
    n_trees: int | None = None  # None lets held-out rows choose
    learning_rate: float = 0.1
    max_depth: int | None = None
