"""Ways to compare trees."""

import dataclasses
import math

import numpy as np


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
