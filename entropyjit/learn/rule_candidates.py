"""Draw candidate rules from the paths of trees, and widen them by dropping conditions."""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from entropyjit.data.training_set import TrainingSet
from entropyjit.inference.rule_matching import Matcher
from entropyjit.kernels.arrays import Floats, Ints, groups_of
from entropyjit.kernels.rules import coverage
from entropyjit.kernels.rules.coverage import Rules
from entropyjit.kernels.rules.matching import WORD_ROWS
from entropyjit.learn.row_routing import RowRouter, thresholds_for
from entropyjit.model.rule_set import RuleSet
from entropyjit.model.tree import Tree
from entropyjit.workers import Workers, spans

# A confidence is smoothed by this many rows, so that a wider rule of the same rate is better.
_PRIOR_ROWS = 3.0
# A condition counts this much more for each further category that it lists.
_SIZE_PER_CATEGORY = 0.05
# The rules whose widths are within a factor of two may together cover the table this many times.
_MOST_TABLES_PER_OCTAVE = 50
_TASKS_PER_THREAD = 16
_STEPS_IN_LEAST_WEIGHT, _MOST_DIGITS = 2, 12


class Test(NamedTuple):
    """One condition, with the fields that a `RuleSet` has for it."""

    feature: int
    is_upper: bool
    threshold: float | None
    exact_threshold: int
    takes_null: bool
    codes: tuple[int, ...]


def as_rule_set(rules: list[list[Test]], n_classes: int) -> RuleSet:
    """Make a rule set, with a default rule and as yet no training rows."""
    tests, none = list(itertools.chain(*rules)), np.zeros((len(rules) + 1, n_classes))

    def column(name: str, dtype: type) -> Ints:
        return np.array([getattr(test, name) for test in tests], dtype)

    return RuleSet(
        rule_start=np.cumsum([0, *map(len, rules), 0], dtype=np.int32),
        feature=column("feature", np.int32),
        threshold=column("threshold", np.float64),
        exact_threshold=column("exact_threshold", np.int64),
        is_upper=column("is_upper", np.bool_),
        takes_null=column("takes_null", np.bool_),
        category_start=np.cumsum([0, *(len(test.codes) for test in tests)], dtype=np.int32),
        category_code=np.array([code for test in tests for code in test.codes], np.int32),
        class_weights=none,
        matched_weights=none,
    )


def matcher_for(rules: RuleSet, data: TrainingSet) -> Matcher:
    return Matcher(rules, data.features, thresholds_for(rules, data), rules.tested_features)


def _branch_tests(tree: Tree, node: int) -> list[Test]:
    own, threshold = slice(*tree.category_start[node : node + 2]), float(tree.threshold[node])
    has_codes = np.isnan(threshold)
    return [
        Test(
            int(tree.feature[node]),
            side == 1 and not has_codes,
            None if has_codes else threshold,
            int(tree.exact_threshold[node]),
            bool(tree.nulls_seen[node] and tree.null_child[node] == side),
            tuple(tree.category_code[own][tree.category_child[own] == side].tolist()),
        )
        for side in range(2)
    ]


def _paths(tree: Tree, numbers: dict[Test, int]) -> list[list[int]]:
    """Number the conditions that lead to each node but the root, less those that others imply."""
    paths: list[dict[tuple[int, bool], int]] = [{}]
    for node in np.flatnonzero(tree.n_children).tolist():
        for test in _branch_tests(tree, node):
            paths.append(paths[node] | {test[:2]: numbers.setdefault(test, len(numbers))})
    return [list(path.values()) for path in paths[1:]]


def _telling_classes(tree: Tree) -> Ints:
    """Return the class that each node but the root says most about, which may be a rare one."""
    rates = tree.probabilities
    return (rates[1:] * np.log((rates[1:] + 1e-12) / (rates[0] + 1e-12))).argmax(axis=1)


def _flattened(rules: list[list[int]]) -> tuple[Ints, Ints]:
    starts = np.cumsum([0, *map(len, rules)])
    return starts, np.fromiter(itertools.chain(*rules), np.int64, starts[-1])


def new_row_buffer(rules: Rules) -> Ints:
    return np.empty(len(rules.labels), np.uint32)


def _in_leaf_order(tree: Tree, data: TrainingSet, workers: Workers) -> Ints:
    """Sort the rows so that those of each subtree are neighbours."""
    ends = RowRouter(data).ends(tree, slice(0, len(data.labels.codes)), workers)
    starts = np.zeros(tree.node_count)
    for level in tree.levels[1:]:
        starts[level] = starts[tree.parent[level]]
        starts[level][1::2] += tree.weight[level][::2]
    return starts[ends].argsort(kind="stable")


@dataclass(frozen=True)
class Candidates:
    tests: list[Test]
    rules: Rules
    places: Ints  # of each row of the table, among those of `rules`
    class_weights: Floats  # of the rows that each rule covers
    sizes: Floats  # each rule's conditions, of which a long list counts for more than one

    def tests_of(self, rule: int) -> list[Test]:
        own = self.rules.conditions[slice(*self.rules.starts[rule : rule + 2])]
        # The two bounds of a column stand together, and columns in their order of importance.
        firsts = {
            self.tests[index].feature: place for place, index in reversed(list(enumerate(own)))
        }
        return sorted((self.tests[index] for index in own), key=lambda test: firsts[test.feature])


def _as_bits(marks: Ints) -> Ints:
    """Pack the last axis into words."""
    padding = np.zeros((*marks.shape[:-1], -marks.shape[-1] % WORD_ROWS), np.bool_)
    return np.packbits(np.append(marks, padding, -1), -1, "little").view("<i8").astype(np.int64)


def _digits(weights: Floats) -> tuple[Ints, Floats]:
    """Round the weights to a few binary digits. Return each digit's rows, and what it is worth."""
    step = max(weights[weights > 0].min() / _STEPS_IN_LEAST_WEIGHT, weights.max() / 2**_MOST_DIGITS)
    steps = np.round(weights / step).astype(np.int64)
    places = [place for place in range(_MOST_DIGITS + 1) if (steps >> place & 1).any()]
    return np.array([_as_bits(steps >> own & 1 > 0) for own in places]), step * 2.0 ** np.array(
        places
    )


def _affordable(shares: Floats, lengths: Ints) -> Ints:
    """Thin out the wide rules, which are much alike and take the most time. The shortest stay."""
    is_kept = np.ones(len(shares), np.bool_)
    for own in groups_of(np.log2(shares).astype(np.int64)).values():
        by_length = own[lengths[own].argsort(kind="stable")]
        is_kept[by_length] = shares[by_length].cumsum() <= _MOST_TABLES_PER_OCTAVE
    return is_kept


def _widened(paths: Rules, classes: Ints, priors: Floats, workers: Workers) -> list[list[int]]:
    covered = np.zeros(len(paths.conditions))
    longest, (digits, digit_weights) = np.diff(paths.starts).max(initial=0), _digits(paths.weights)
    class_bits = np.array([_as_bits(paths.labels == label) for label in range(len(priors))])

    def widen(span: tuple[int, int]) -> None:
        workers.checkpoint()
        words, sums = (
            np.empty((coverage.PASSING + longest, paths.bits.shape[1]), np.int64),
            np.empty((longest + 1, 2)),
        )
        space = coverage.WideningSpace(digits, digit_weights, class_bits, words, sums)
        coverage.widen(paths, span, classes, priors, space, covered)

    workers.map(widen, spans(0, len(classes), _TASKS_PER_THREAD * workers.count))
    ends, conditions = np.flatnonzero(covered), paths.conditions.tolist()
    starts = paths.starts[paths.starts.searchsorted(ends, "right") - 1]
    rules = [conditions[a : b + 1] for a, b in zip(starts.tolist(), ends.tolist(), strict=True)]
    own = np.array(list({frozenset(rule): i for i, rule in enumerate(rules)}.values()), np.int64)
    shares = covered[ends[own]] / paths.weights.sum()
    return [rules[index] for index in own[_affordable(shares, (ends - starts)[own])].tolist()]


def find_candidates(
    data: TrainingSet, trees: list[Tree], weights: Floats, unit: float, workers: Workers
) -> Candidates:
    """Make candidates of the trees' paths. Rows of weight 0 are covered but not counted."""
    numbers: dict[Test, int] = {}
    paths = [path for tree in trees for path in _paths(tree, numbers)]
    order, tests, n_classes = (
        _in_leaf_order(trees[0], data, workers),
        list(numbers),
        len(data.labels.classes),
    )
    labels, weights, pool = (
        data.labels.codes[order],
        weights[order],
        as_rule_set([tests], n_classes),
    )
    columns = RowRouter(data, order).columns(pool)
    bits = matcher_for(pool, data).passing_bits(columns, len(labels), workers)
    rules = Rules(*_flattened(paths), bits, _as_bits(bits != 0), labels.astype(np.int32), weights)
    priors = np.bincount(labels, weights, n_classes) * (_PRIOR_ROWS * unit / weights.sum())
    found = _widened(rules, np.concatenate(list(map(_telling_classes, trees))), priors, workers)

    rules, class_weights = Rules(*_flattened(found), *rules[2:]), np.zeros((len(found), n_classes))
    workers.map(
        lambda span: coverage.count_covered(rules, span, new_row_buffer(rules), class_weights),
        spans(0, len(found), _TASKS_PER_THREAD * workers.count),
    )
    sizes = [1 + _SIZE_PER_CATEGORY * max(len(test.codes) - 1, 0) for test in tests]
    return Candidates(
        tests,
        rules,
        order.argsort(),
        class_weights,
        np.array([sum(sizes[i] for i in rule) for rule in found]),
    )
