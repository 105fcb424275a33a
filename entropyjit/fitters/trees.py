"""The trees: settings of one engine."""

import numbers
import warnings
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

from entropyjit.data.training import Reading
from entropyjit.errors import InputError, SingleLeafWarning
from entropyjit.fitters.base import Fitter, Plan
from entropyjit.fitters.parameters import choice, leaf_weight, limit, seed
from entropyjit.kernels.entropy import WEIGHT_TOLERANCE
from entropyjit.kernels.state import DAMPED_RATIO, GAIN, GAIN_RATIO, Rules
from entropyjit.learn.binning import FEW_VALUES
from entropyjit.learn.tree import Settings, learn_tree
from entropyjit.model.costs import checked_costs
from entropyjit.model.tree import TreeModel
from entropyjit.scaling.tree import learn_tree_in_parts
from entropyjit.views.reports import why_one_leaf

_USUAL_CONFIDENCE = 0.25
_CRITERIA = {"damped_ratio": DAMPED_RATIO, "gain": GAIN, "gain_ratio": GAIN_RATIO}


class TreeFitter(Fitter[TreeModel]):
    class_weight: Mapping[Any, float] | str | None
    costs: Mapping[tuple[Any, Any], float] | None
    categorical: Any

    @abstractmethod
    def _settings(self) -> Settings: ...

    def _plan(self, sample_weight: Any) -> Plan[TreeModel]:
        settings = replace(self._settings(), costs=checked_costs(self.costs))
        few_values = FEW_VALUES if settings.all_categories else 0
        reading = Reading(sample_weight, self.class_weight, self.categorical, few_values)
        return Plan(reading, settings, learn_tree, learn_tree_in_parts)


class C45Fitter(TreeFitter):
    """C4.5 Release 8, with the same trees as Weka's J48.

    Args:
        confidence: Of the pessimistic error estimate. Lower values prune more.
        min_samples_leaf: The least weight that two branches of a test must each have.
        prune: Whether to prune. Subtrees that lower no training errors are removed in any case.
        subtree_raising: Whether pruning may put a node's largest branch in its place.
        max_depth: The most tests on a path, or None for no limit.
        class_weight: A factor for each class's rows, or "balanced".
        costs: The cost of each (true class, predicted class), such as `{("bad", "good"): 5}`.
            Other errors cost 1. `predict` then gives the class of least expected cost.
        categorical: Names or positions of columns that hold categories although they are numbers.
        n_jobs: Threads; by default every core that the process may use.
        memory_limit: Such as "1GB". A table that needs more is refused.
    """

    estimator_name = "C45Classifier"

    def __init__(
        self,
        confidence: float = _USUAL_CONFIDENCE,
        min_samples_leaf: float = 2,
        prune: bool = True,
        subtree_raising: bool = True,
        *,
        max_depth: int | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
        costs: Mapping[tuple[Any, Any], float] | None = None,
        categorical: Any = None,
        n_jobs: int | None = None,
        memory_limit: str | int | None = None,
    ) -> None:
        self.confidence = confidence
        self.min_samples_leaf = min_samples_leaf
        self.prune = prune
        self.subtree_raising = subtree_raising
        self.max_depth = max_depth
        self.class_weight = class_weight
        self.costs = costs
        self.categorical = categorical
        self.n_jobs = n_jobs
        self.memory_limit = memory_limit

    def _settings(self) -> Settings:
        if not isinstance(self.confidence, numbers.Real) or not 0 < self.confidence < 1:
            raise InputError(f"confidence must lie between 0 and 1, not {self.confidence!r}.")
        prune = choice("prune", self.prune, (True, False))
        if prune and self.confidence > 0.5:
            warnings.warn("A confidence above 0.5 prunes by training errors alone.", stacklevel=5)
        rules = Rules(
            criterion=GAIN_RATIO,
            fractional=True,
            strict_leaves=False,
            min_leaf=leaf_weight(self.min_samples_leaf),
            max_depth=limit("max_depth", self.max_depth, 0),
        )
        return Settings(
            rules,
            collapse=True,
            confidence=float(self.confidence) if prune else None,
            raise_subtrees=choice("subtree_raising", self.subtree_raising, (True, False)),
            relocate=True,
            exact="C4.5",
        )


class ID3Fitter(TreeFitter):
    """Quinlan's ID3: a branch per value of the column with the highest gain, and no pruning.

    Numeric columns of more than ten values are first cut by MDLP. Null is one more value.

    Args:
        max_depth: The most tests on a path, or None for no limit.
        class_weight: A factor for each class's rows, or "balanced".
        costs: The cost of each (true class, predicted class), such as `{("bad", "good"): 5}`.
            Other errors cost 1. `predict` then gives the class of least expected cost.
        categorical: Names or positions of columns that hold categories although they are numbers.
        n_jobs: Threads; by default every core that the process may use.
        memory_limit: Such as "1GB". A table that needs more is refused.
    """

    estimator_name = "ID3Classifier"

    def __init__(
        self,
        *,
        max_depth: int | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
        costs: Mapping[tuple[Any, Any], float] | None = None,
        categorical: Any = None,
        n_jobs: int | None = None,
        memory_limit: str | int | None = None,
    ) -> None:
        self.max_depth = max_depth
        self.class_weight = class_weight
        self.costs = costs
        self.categorical = categorical
        self.n_jobs = n_jobs
        self.memory_limit = memory_limit

    def _settings(self) -> Settings:
        rules = Rules(
            criterion=GAIN,
            fractional=False,
            strict_leaves=True,
            min_leaf=2 * WEIGHT_TOLERANCE,  # any weight that is not taken for zero
            max_depth=limit("max_depth", self.max_depth, 0),
        )
        return Settings(rules, all_categories=True, exact="ID3")


class EntropyTreeFitter(TreeFitter):
    """The general entropy tree. Its defaults tune themselves on held-out rows.

    Args:
        criterion: "gain" is plain information gain. "gain_ratio" is C4.5's selection, with its
            charge for numeric cuts. "damped_ratio" divides that charged gain by the split
            information to the power of 3/4.
        categorical_splits: "grouped" makes two branches, each for a group of values. "multiway"
            makes a branch per value; values too rare for a leaf of their own share one.
        missing: "branch" sends nulls where they gain most, and can test "is null". "fractional"
            sends them down every branch in proportion, as C4.5 does.
        pruning: "auto" keeps the tests that make held-out probabilities or decisions better, and
            learns how far to shrink each node towards its ancestors. "accuracy" gives the smallest
            tree whose decisions are about as good as any. "pessimistic" is C4.5's estimate. None
            keeps the whole tree.
        min_samples_leaf: The least weight of a leaf.
        max_depth: The most tests on a path, or None for no limit.
        max_leaf_nodes: Prunes to the tree of at most this size with the least training loss.
        class_weight: A factor for each class's rows, or "balanced".
        costs: The cost of each (true class, predicted class), such as `{("bad", "good"): 5}`.
            Other errors cost 1. `predict` then gives the class of least expected cost.
        categorical: Names or positions of columns that hold categories although they are numbers.
        n_jobs: Threads; by default every core that the process may use.
        memory_limit: Such as "1GB". A table that needs more is worked through in parts, and the
            tests above the nodes that fit are chosen on samples.
        random_state: Seeds the folds of `pruning="auto"` and `"accuracy"`.
    """

    estimator_name = "EntropyTreeClassifier"

    def __init__(
        self,
        *,
        criterion: Literal["damped_ratio", "gain", "gain_ratio"] = "damped_ratio",
        categorical_splits: Literal["grouped", "multiway"] = "grouped",
        missing: Literal["branch", "fractional"] = "branch",
        pruning: Literal["auto", "accuracy", "pessimistic"] | None = "auto",
        min_samples_leaf: float = 1,
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
        costs: Mapping[tuple[Any, Any], float] | None = None,
        categorical: Any = None,
        n_jobs: int | None = None,
        memory_limit: str | int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.criterion = criterion
        self.categorical_splits = categorical_splits
        self.missing = missing
        self.pruning = pruning
        self.min_samples_leaf = min_samples_leaf
        self.max_depth = max_depth
        self.max_leaf_nodes = max_leaf_nodes
        self.class_weight = class_weight
        self.costs = costs
        self.categorical = categorical
        self.n_jobs = n_jobs
        self.memory_limit = memory_limit
        self.random_state = random_state

    def _review(self, model: TreeModel) -> None:
        wants_tests = self.max_depth != 0 and self.max_leaf_nodes != 1
        if model.tree.node_count == 1 and wants_tests and self.pruning in ("auto", "accuracy"):
            message = why_one_leaf(model, self.pruning == "accuracy", self.min_samples_leaf)
            warnings.warn(message, SingleLeafWarning, stacklevel=4)

    def _settings(self) -> Settings:
        if isinstance(self.criterion, str) and self.criterion in ("entropy", "log_loss"):
            raise InputError(f"criterion {self.criterion!r} of scikit-learn is 'gain' here.")
        pruning = choice("pruning", self.pruning, ("auto", "accuracy", "pessimistic", None))
        splits = choice("categorical_splits", self.categorical_splits, ("grouped", "multiway"))
        rules = Rules(
            criterion=_CRITERIA[choice("criterion", self.criterion, tuple(_CRITERIA))],
            fractional=choice("missing", self.missing, ("branch", "fractional")) == "fractional",
            strict_leaves=True,
            min_leaf=leaf_weight(self.min_samples_leaf),
            max_depth=limit("max_depth", self.max_depth, 0),
            grouped=splits == "grouped",
        )
        is_tuned = pruning in ("auto", "accuracy")
        # Plain gain and C4.5's multiway tests are defined on the values as they are.
        is_classic = rules.criterion == GAIN or (
            rules.criterion == GAIN_RATIO and not rules.grouped
        )
        return Settings(
            rules,
            collapse=pruning is not None,
            confidence=None if pruning is None else _USUAL_CONFIDENCE,
            tuning_seed=seed(self.random_state) if is_tuned else None,
            for_probabilities=pruning == "auto",
            pool_rare_values=is_tuned or not is_classic,
            max_leaves=limit("max_leaf_nodes", self.max_leaf_nodes, 1),
        )
