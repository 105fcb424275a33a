"""Write trees and rules as the binary tests of one ONNX operator, which finds where rows end.

The operator sums in single precision, so it only gives each end's number. Runtimes let several
tests share their true child, but never a false one.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from entropyjit.errors import InputError, TooLargeError
from entropyjit.export.onnx.builder import ML, Graph, tensor
from entropyjit.export.onnx.columns import limits_of
from entropyjit.kernels.arrays import Floats
from entropyjit.kernels.predict.transitions import FIRST_CATEGORY, NEW_CATEGORY, NULL_CATEGORY
from entropyjit.model.outcomes import ClassifierModel, Outcomes
from entropyjit.model.rule_set import RuleModel
from entropyjit.model.tree import Tree

# An ONNX file holds at most 2 GB, and single precision counts up to 2**24.
_MOST_NODES = 10_000_000


class _Node(NamedTuple):
    mode: str
    column: int = 0
    value: float = 0.0  # the threshold or category, or at a leaf the number of the end
    if_true: int = 0
    if_false: int = 0
    null_is_true: bool = False


def _leaf(end: int) -> _Node:
    return _Node("LEAF", value=end)


def _appended(nodes: list[_Node], node: _Node) -> int:
    nodes.append(node)
    return len(nodes) - 1


def _after_matches(
    nodes: list[_Node], column: int, cases: Iterable[tuple[int, int]], last: _Node
) -> _Node:
    """Return the first of a chain of tests that send each encoded category to its node."""
    for code, child in cases:
        last = _Node("BRANCH_EQ", column, code, child, _appended(nodes, last))
    return last


def _thresholds(model: ClassifierModel, member: Outcomes) -> list[float]:
    thresholds = member.threshold.copy()
    for index in member.tested_features:
        own, feature = member.feature == index, model.features[index]
        is_number = feature.n_categories is None
        thresholds[own] = (
            limits_of(feature, thresholds[own]) if is_number else thresholds[own] + FIRST_CATEGORY
        )
    return thresholds.tolist()


def _of_tree(model: ClassifierModel, tree: Tree) -> list[_Node]:
    if tree.divides_nulls:
        raise InputError(
            "ONNX trees send a row down one branch, but this tree divides nulls among all. Fit "
            'EntropyTreeClassifier with missing="branch", or use export_sql.'
        )
    nodes, thresholds = list(map(_leaf, range(tree.node_count))), _thresholds(model, tree)
    columns = np.searchsorted(model.tested_features, tree.feature).tolist()
    firsts, null_children = tree.first_child.tolist(), tree.null_child.tolist()
    features, starts = tree.feature.tolist(), tree.category_start.tolist()
    for node in np.flatnonzero(tree.n_children).tolist():
        feature, first, null_child = (
            model.features[features[node]],
            firsts[node],
            null_children[node],
        )
        test = _Node(
            "BRANCH_LEQ", columns[node], thresholds[node], first, first + 1, null_child == 0
        )
        if feature.n_categories is not None:
            own = slice(starts[node], starts[node + 1])
            codes, children = (
                FIRST_CATEGORY + tree.category_code[own],
                first + tree.category_child[own],
            )
            cases = list(zip(codes.tolist(), children.tolist(), strict=True))
            if not feature.multiway:
                cases = [(NEW_CATEGORY, _appended(nodes, _leaf(node)))]
            cases += [(NULL_CATEGORY, first + null_child)] * (null_child >= 0)
            test = _after_matches(
                nodes, columns[node], cases, _leaf(node) if feature.multiway else test
            )
        nodes[node] = test
    return nodes


def _of_rules(model: RuleModel) -> list[list[_Node]]:
    """Make each rule a tree that gives its number if a row matches, and else the default's."""
    rules, thresholds, trees = model.rules, _thresholds(model, model.rules), []
    for rule in range(rules.n_rules + 1):
        nodes, fails = [_leaf(rule)], _leaf(rules.n_rules)
        for index in reversed(range(*rules.rule_start[rule : rule + 2])):
            feature, onward = model.features[rules.feature[index]], _appended(nodes, nodes[0])
            column, takes_null = (
                model.tested_features.index(rules.feature[index]),
                bool(rules.takes_null[index]),
            )
            if feature.n_categories is None:
                mode = "BRANCH_GT" if rules.is_upper[index] else "BRANCH_LEQ"
                nodes[0] = _Node(
                    mode, column, thresholds[index], onward, _appended(nodes, fails), takes_null
                )
                continue
            codes = FIRST_CATEGORY + np.arange(feature.n_categories)
            passes = (
                rules.codes_of(index)
                if feature.multiway
                else (codes > thresholds[index]) == rules.is_upper[index]
            )
            cases = [
                (code, onward) for code in codes[passes].tolist() + [NULL_CATEGORY] * takes_null
            ]
            nodes[0] = _after_matches(nodes, column, cases, fails)
        trees.append(nodes)
    return trees


def add_ends(graph: Graph, model: ClassifierModel, columns: str) -> str:
    """Add the operator, which gives each row's node in each tree, or its first matching rule."""
    is_rules = isinstance(model, RuleModel)
    members = [own for own in model.members if isinstance(own, Tree)]
    if (size := sum(tree.node_count + len(tree.category_code) for tree in members)) > _MOST_NODES:
        raise TooLargeError(
            f"An ONNX file takes {_MOST_NODES:,} tests, and this model needs {size:,}. Lower "
            "n_estimators, or set max_depth or min_samples_leaf."
        )
    trees = (
        _of_rules(model)
        if isinstance(model, RuleModel)
        else [_of_tree(model, own) for own in members]
    )
    modes, tested, values, if_true, if_false, null_is_true = zip(
        *(n for own in trees for n in own), strict=True
    )
    owners = np.arange(len(trees)).repeat(list(map(len, trees)))
    numbers, is_leaf = (
        np.concatenate([np.arange(len(own)) for own in trees]),
        np.array(modes) == "LEAF",
    )
    figures: Floats = np.array(values, np.float64)
    attributes: dict[str, Any] = {
        "aggregate_function": "MIN" if is_rules else "SUM",
        "n_targets": 1 if is_rules else len(trees),
        "nodes_treeids": owners.tolist(),
        "nodes_nodeids": numbers.tolist(),
        "nodes_modes": modes,
        "nodes_featureids": tested,
        "nodes_values_as_tensor": tensor(figures),
        "nodes_truenodeids": if_true,
        "nodes_falsenodeids": if_false,
        "nodes_missing_value_tracks_true": list(map(int, null_is_true)),
        "target_treeids": owners[is_leaf].tolist(),
        "target_nodeids": numbers[is_leaf].tolist(),
        "target_ids": (owners[is_leaf] * (not is_rules)).tolist(),
        "target_weights_as_tensor": tensor(figures[is_leaf]),
    }
    return graph.add("TreeEnsembleRegressor", columns, domain=ML, **attributes)
