"""Prove that a model from a file is safe for kernels, which check no bounds."""

import numpy as np
import pyarrow.compute as pc

from entropyjit.data.feature import Kind, is_number, time_scale
from entropyjit.model.tree import TreeModel


def _require(condition: object, fault: str) -> None:
    if not np.all(np.asarray(condition)):
        raise ValueError(fault)


def _check_schema(model: TreeModel) -> None:
    names = [feature.name for feature in model.features]
    _require([isinstance(name, str) for name in names], "a feature has no name")
    _require(0 < len(set(names)) == len(names), "its features are not distinct")
    for feature in model.features:
        _require(
            (feature.categories is None) == (feature.kind is Kind.NUMBER), "a feature is of no kind"
        )
        if feature.categories is None:
            _require(
                is_number(feature.type) or time_scale(feature.type) is not None,
                "a feature is of no kind",
            )
    for values in [model.classes, *(feature.categories for feature in model.features)]:
        if values is not None:
            _require(
                pc.count_distinct(values).as_py() == len(values), "its values are not distinct"
            )


def check_model(model: TreeModel) -> None:
    """Raises a ValueError that names the first fault."""
    _check_schema(model)
    tree, n_nodes = model.tree, model.tree.node_count
    per_node = (
        tree.threshold,
        tree.exact_threshold,
        tree.first_child,
        tree.n_children,
        tree.null_child,
    )
    _require(
        n_nodes > 0
        and all(len(array) == n_nodes for array in (*per_node, tree.nulls_seen, tree.class_weights))
        and len(tree.category_start) == n_nodes + 1
        and len(tree.category_code) == len(tree.category_child),
        "its arrays differ in length",
    )
    _require(
        (tree.feature >= -1) & (tree.feature < len(model.features)), "a feature is out of range"
    )
    inner = tree.feature >= 0
    _require(
        np.where(inner, tree.n_children >= 2, tree.n_children == 0), "a node has too few children"
    )
    # In breadth-first order every node but the root has exactly one parent, and it comes earlier.
    expected = 1 + np.cumsum(tree.n_children, dtype=np.int64) - tree.n_children
    _require(tree.n_children.sum(dtype=np.int64) == n_nodes - 1, "a child is out of range")
    _require(
        tree.first_child == np.where(inner, expected, 0), "a child is out of range or forms a cycle"
    )
    _require(expected[inner] > np.flatnonzero(inner), "its nodes form a cycle")
    _require(
        (tree.null_child >= -1) & (tree.null_child < tree.n_children),
        "a null branch is out of range",
    )
    _require(tree.class_weights >= 0, "a weight is negative")
    _require(np.isfinite(tree.weight) & (tree.weight > 0), "a node has no weight")

    multiway = inner & np.array([f.kind is Kind.CATEGORY for f in model.features])[tree.feature]
    _require(np.isnan(tree.threshold) == (multiway | ~inner), "a test does not fit its feature")
    _require(tree.n_children[inner & ~multiway] == 2, "a threshold has more than two sides")
    counts = np.subtract(tree.category_start[1:], tree.category_start[:-1], dtype=np.int64)
    _require(np.where(multiway, counts > 0, counts == 0), "a test does not fit its feature")
    _require(
        tree.category_start[[0, -1]] == [0, len(tree.category_code)], "a category is out of range"
    )
    owner = np.repeat(np.arange(n_nodes), counts)
    n_categories = np.array([len(f.categories or ()) for f in model.features])[tree.feature]
    code, child = tree.category_code, tree.category_child
    _require((code >= 0) & (code < n_categories[owner]), "a category is out of range")
    _require((np.diff(code) > 0) | (np.diff(owner) > 0), "a node's categories are out of order")
    _require((child >= 0) & (child < tree.n_children[owner]), "a child is out of range")
    ordered = inner & np.array([f.kind is Kind.ORDERED for f in model.features])[tree.feature]
    cut = tree.threshold[ordered]
    _require(
        (cut >= 0) & ((cut < n_categories[ordered]) | (cut == np.inf)),
        "a threshold is out of range",
    )
