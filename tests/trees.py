"""Ways to compare trees."""

import dataclasses
import math

import numpy as np
import pyarrow as pa

import entropyjit as ej


def preorder(tree):
    """Each node as (depth, feature, threshold or None, class weights)."""
    nodes, stack = [], [(0, 0)]
    while stack:
        node, depth = stack.pop()
        threshold = None if math.isnan(tree.threshold[node]) else tree.threshold[node]
        nodes.append((depth, tree.feature[node], threshold, tree.class_weights[node]))
        first = tree.first_child[node]
        stack += [(child, depth + 1) for child in range(first, first + tree.n_children[node])][::-1]
    return nodes


def assert_nodes(tree, expected):
    actual = preorder(tree)
    assert [tuple(node[:3]) for node in actual] == [tuple(node[:3]) for node in expected]
    weights = [[node[3] for node in nodes] for nodes in (actual, expected)]
    np.testing.assert_allclose(*weights, rtol=1e-9, atol=1e-7)


def assert_identical(first, second):
    np.testing.assert_equal(dataclasses.asdict(first.tree_), dataclasses.asdict(second.tree_))


def exact_tree(**settings):
    """A tree that splits until its leaves are pure."""
    plain = {
        "criterion": "gain",
        "pruning": None,
        "min_samples_leaf": 1,
        "categorical_splits": "multiway",
    }
    return ej.EntropyTreeClassifier(**plain | settings)


def mixed_table(n_rows=600, seed=0):
    """Numbers, ties, categories and nulls, and a class that depends on them all."""
    random = np.random.default_rng(seed)
    size, age = random.normal(size=n_rows), random.integers(18, 60, n_rows)
    colour = random.integers(4, size=n_rows)
    score = (
        size + (age - 40) / 12 + np.array([-1, 0, 1, 0.5])[colour] + random.normal(size=n_rows) / 2
    )
    names = np.array(["blue", "green", "red", "white"])
    return pa.table(
        {
            "size": pa.array(size, mask=random.random(n_rows) < 0.1),
            "age": age,
            "colour": pa.array(names[colour], mask=random.random(n_rows) < 0.1),
            "label": np.where(score > 0, "yes", "no"),
        }
    )
