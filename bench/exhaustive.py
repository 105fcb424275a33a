"""The search for a small tree against an exhaustive one, on tables small enough for that."""

import functools

import numpy as np

from entropyjit.data.table import as_table
from entropyjit.data.training_set import read_training_set
from entropyjit.data.typed_columns import Reading
from entropyjit.kernels.prune.loss import Loss
from entropyjit.kernels.refine.state import Objective
from entropyjit.learn.small_trees import searched_tree
from entropyjit.workers import Workers


def tiny_table(seed):
    """Sixty rows of four columns with five values each, and two or three noisy classes."""
    random = np.random.default_rng(seed)
    X = random.integers(5, size=(60, 4))
    score = np.sin(X @ random.normal(size=4)) + random.normal(size=60) / 3
    return X, np.digitize(score, [0] if seed % 2 else [-0.4, 0.4])


def fewest_errors(table, max_leaves, max_depth):
    """Try every tree. Sets of rows are the bits of an integer."""
    X, y = table

    def bits(marks):
        return sum(1 << int(row) for row in np.flatnonzero(marks))

    classes = [bits(y == label) for label in np.unique(y)]
    tests = [bits(column <= cut) for column in X.T for cut in np.unique(column)[:-1]]

    @functools.cache
    def best(rows, leaves, depth):
        errors = rows.bit_count() - max((rows & own).bit_count() for own in classes)
        for test in tests if errors and depth else ():
            for left in range(1, leaves if rows & test not in (0, rows) else 0):
                sides = (
                    best(rows & test, left, depth - 1),
                    best(rows & ~test, leaves - left, depth - 1),
                )
                errors = min(errors, sum(sides))
        return errors

    return best((1 << len(y)) - 1, max_leaves, max_depth)


def searched_errors(table, max_leaves, max_depth):
    """The search alone, with no penalty for a leaf or a test."""
    data = read_training_set(as_table(table[0]), table[1], Reading(), Workers(1))
    objective = Objective(Loss(entropy_factor=0.01), 0.0, 1.0, max_depth, max_leaves)
    nodes = searched_tree(data, objective, 0, Workers(1)).nodes
    return nodes["errors"][nodes["n_children"] == 0].sum()


def optimality():
    tables = list(map(tiny_table, range(100)))
    for limits in [(4, 2), (4, 3), (6, 5), (8, 3)]:
        gaps = np.array([searched_errors(t, *limits) - fewest_errors(t, *limits) for t in tables])
        yield {
            "Leaves": str(limits[0]),
            "Depth": str(limits[1]),
            "Optimal": f"{np.mean(gaps == 0):.0%}",
            "Most extra errors": f"{gaps.max():.0f}",
        }
