"""A naive twin of the engine: recursive, and rescoring every cut from the rows.

A table is a list of columns. A numeric column is a float array with NaN for null, and a
categorical one an integer array of codes with -1 for null.
"""

import itertools
import math
from dataclasses import dataclass, field
from statistics import NormalDist

import numpy as np

EPS, GAIN_EPS = 1e-6, 1e-10


def f(x):
    return x * math.log2(x) if x >= EPS else 0.0


def info(weights):
    return f(sum(weights)) - sum(map(f, weights))


def at_least(a, b):
    return b - a < EPS


def errors(weights):
    return sum(weights) - max(weights)


def estimate(weights, confidence):
    n, e = sum(weights), errors(weights)
    z = NormalDist().inv_cdf(float(np.float32(1) - np.float32(confidence)))

    def added(e):
        if e < 1:
            base = n * (1 - float(np.float32(confidence)) ** (1 / n))
            return base + e * (added(1) - base)
        if e + 0.5 >= n:
            return max(n - e, 0)
        p = (e + 0.5) / n
        root = math.sqrt(p * (1 - p) / n + z * z / (4 * n * n))
        return n * (p + z * z / (2 * n) + z * root) / (1 + z * z / n) - e

    return e + added(e) if n >= EPS else 0.0


@dataclass
class Test:
    feature: int
    threshold: float | None = None
    groups: list | None = None  # of codes; -1 is null
    null_branch: int | None = None
    gain: float = 0.0
    ratio: float = 0.0


@dataclass
class Node:
    rows: np.ndarray
    weights: np.ndarray
    counts: np.ndarray
    test: Test | None = None
    children: list = field(default_factory=list)


@dataclass
class Reference:
    columns: list
    labels: np.ndarray
    sample_weight: np.ndarray
    c45: bool = True
    gain_ratio: bool = True
    fractional: bool = True
    min_leaf: float = 2
    max_depth: float = math.inf
    confidence: float | None = 0.25
    raising: bool = True

    def fit(self):
        self.n_classes = self.labels.max() + 1
        root = self.grow(np.arange(len(self.labels)), self.sample_weight, 0)
        if self.c45 or self.confidence:
            self.collapse(root)
        if self.confidence:
            self.prune(root)
        self.root = root
        return self

    def count(self, rows, weights):
        return np.bincount(self.labels[rows], weights, self.n_classes).astype(float)

    def is_categorical(self, feature):
        return self.columns[feature].dtype.kind == "i"

    def branches(self, test, values):
        """-1 where the value is null and has no branch; -2 where a category has none."""
        if test.groups is None:
            null = np.isnan(values)
            branch = (values > test.threshold).astype(int)
        else:
            null = values == -1
            of_code = {code: i for i, group in enumerate(test.groups) for code in group}
            branch = np.array([of_code.get(value, -2) for value in values], int)
        return np.where(null, -1 if test.null_branch is None else test.null_branch, branch)

    def route(self, test, rows, weights):
        branch = self.branches(test, self.columns[test.feature][rows])
        for b in range(2 if test.groups is None else len(test.groups)):
            share = weights[branch == b].sum() / weights[branch >= 0].sum()
            taken = (branch == b) | ((branch == -1) & (share > 0))
            yield rows[taken], np.where(branch == -1, share * weights, weights)[taken]

    def score(self, test, node):
        """Sets gain and ratio, and returns the weight of each branch's own rows."""
        branch = self.branches(test, self.columns[test.feature][node.rows])
        n_branches = 2 if test.groups is None else len(test.groups)
        table = [
            self.count(node.rows[branch == b], node.weights[branch == b]) for b in range(n_branches)
        ]
        sizes, total = [sum(counts) for counts in table], sum(node.counts)
        test.gain = (info(sum(table)) - sum(map(info, table))) / total
        test.split = (f(total) - sum(map(f, sizes)) - f(total - sum(sizes))) / total
        return sizes

    def numeric_test(self, feature, node):
        values = self.columns[feature][node.rows]
        known = ~np.isnan(values)
        distinct = np.unique(values[known])
        cuts = [a / 2 + b / 2 for a, b in zip(distinct, distinct[1:], strict=False)]  # noqa: RUF007
        if self.fractional or known.all():
            sides = [[Test(feature, cut) for cut in cuts]]
        else:
            right = [Test(feature, cut, null_branch=1) for cut in [*cuts, math.inf]]
            sides = [right, [Test(feature, cut, null_branch=0) for cut in cuts]]
        least = 0.1 * node.weights[known | (not self.fractional)].sum() / self.n_classes
        if not self.gain_ratio or at_least(self.min_leaf, least):
            least = self.min_leaf
        else:
            least = min(least, 25) if self.c45 else max(min(least, 25), self.min_leaf)
        sides = [[t for t in side if at_least(min(self.score(t, node)), least)] for side in sides]
        best = None
        for side in filter(None, sides):
            highest = max(test.gain for test in side)
            first = next(test for test in side if test.gain >= highest - GAIN_EPS)
            best = first if best is None or first.gain > best.gain + GAIN_EPS else best
        if best and self.gain_ratio:
            best.gain -= math.log2(sum(map(len, sides))) / sum(node.counts)
            return best if best.gain >= GAIN_EPS else None
        return best

    def multiway_test(self, feature, node):
        values = self.columns[feature][node.rows]
        codes = list(range(self.columns[feature].max() + 1)) + [-1] * (not self.fractional)
        groups = [[code] for code in codes]
        if not self.c45:
            size = {code: node.weights[values == code].sum() for code in codes}
            heavy = [code for code in codes if at_least(size[code], self.min_leaf)]
            pool = [code for code in codes if size[code] > 0 and code not in heavy]
            if pool and heavy and not at_least(sum(map(size.get, pool)), self.min_leaf):
                lightest = min(map(size.get, heavy))
                pool.append(next(code for code in heavy if at_least(lightest, size[code])))
            groups = [[code] for code in heavy if code not in pool] + [pool] * bool(pool)
            groups.sort(key=lambda group: min(map(codes.index, group)))
        if len(groups) < 2:
            return None
        null_branch = next((i for i, group in enumerate(groups) if -1 in group), None)
        test = Test(feature, groups=groups, null_branch=null_branch)
        sizes = self.score(test, node)
        return test if sum(at_least(size, self.min_leaf) for size in sizes) >= 2 else None

    def choose(self, node):
        features = range(len(self.columns))
        tests = [
            (self.multiway_test if self.is_categorical(j) else self.numeric_test)(j, node)
            for j in features
        ]
        tests = [test for test in tests if test]
        if not self.gain_ratio:
            highest = max((test.gain for test in tests), default=0)
            return next((test for test in tests if test.gain >= highest - GAIN_EPS), None)
        many = [
            self.is_categorical(j)
            and self.columns[j].max() + 1 >= 0.3 * self.sample_weight.sum() - EPS
            for j in features
        ]
        gains = [test.gain for test in tests if all(many) or not many[test.feature]]
        best, highest = None, 0
        for test in tests if gains else []:
            ratio = test.gain / test.split
            if test.gain >= np.mean(gains) - 1e-3 and ratio - highest > GAIN_EPS:
                best, highest = test, ratio
        return best

    def grow(self, rows, weights, depth):
        node = Node(rows, weights, self.count(rows, weights))
        large = at_least(sum(node.counts), 2 * self.min_leaf)
        if large and errors(node.counts) >= EPS and depth < self.max_depth:
            node.test = self.choose(node)
        if node.test:
            if self.c45 and node.test.groups is None:
                column = self.columns[node.test.feature]
                node.test.threshold = column[column <= node.test.threshold].max()
            parts = self.route(node.test, rows, weights)
            node.children = [self.grow(*part, depth + 1) for part in parts]
        return node

    def leaves(self, node):
        return [leaf for child in node.children for leaf in self.leaves(child)] or [node]

    def collapse(self, node):
        if sum(errors(leaf.counts) for leaf in self.leaves(node)) >= errors(node.counts) - 1e-3:
            node.test, node.children = None, []
        for child in node.children:
            self.collapse(child)

    def rerouted(self, node, rows, weights):
        parts = self.route(node.test, rows, weights) if node.test else []
        children = [self.rerouted(c, *part) for c, part in zip(node.children, parts, strict=True)]
        return Node(rows, weights, self.count(rows, weights), node.test, children)

    def estimate(self, node):
        return sum(estimate(leaf.counts, self.confidence) for leaf in self.leaves(node))

    def prune(self, node):
        if not node.children:
            return
        largest = node.children[0]
        for child in node.children:
            self.prune(child)
            largest = child if at_least(sum(child.counts), sum(largest.counts)) else largest
        as_leaf, as_tree = estimate(node.counts, self.confidence), self.estimate(node)
        raised = self.rerouted(largest, node.rows, node.weights) if self.raising else None
        as_branch = self.estimate(raised) if raised else math.inf
        if at_least(min(as_tree, as_branch) + 0.1, as_leaf):
            node.test, node.children = None, []
        elif at_least(as_tree + 0.1, as_branch):
            node.test, node.children = raised.test, raised.children
            self.prune(node)

    def preorder(self, node=None, depth=0):
        node = node or self.root
        test = node.test or Test(-1)
        nodes = [(depth, test.feature, test.threshold, node.counts)]
        for child in node.children:
            nodes += self.preorder(child, depth + 1) if sum(child.counts) >= EPS else []
        return nodes

    def probabilities(self, row, node=None):
        node = node or self.root
        total = sum(node.counts)
        if node.test:
            branch = self.branches(node.test, np.array([row[node.test.feature]]))[0]
            sizes = np.array([sum(child.counts) for child in node.children])
            if branch == -1 and self.fractional:
                parts = zip(node.children, sizes, strict=True)
                return sum(
                    size / total * self.probabilities(row, c) for c, size in parts if size >= EPS
                )
            if branch == -1:
                branch = np.argmax(sizes >= sizes.max() - 1e-9)
            if branch >= 0 and sizes[branch] >= EPS:
                return self.probabilities(row, node.children[branch])
        return node.counts / total


def all_prunings(tree, node=0):
    """The (leaves, errors) of every way to prune a subtree."""
    ways = {(1, round(tree.weight[node] - tree.class_weights[node].max(), 6))}
    children = range(tree.first_child[node], tree.first_child[node] + tree.n_children[node])
    if children:
        for parts in itertools.product(*(all_prunings(tree, child) for child in children)):
            ways.add((sum(leaves for leaves, _ in parts), round(sum(e for _, e in parts), 6)))
    return ways
