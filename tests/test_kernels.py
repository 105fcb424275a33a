"""Single kernels against naive twins."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from entropyjit.data.text_dictionary import text_dictionary
from entropyjit.data.values import dictionary_of, to_floats
from entropyjit.kernels.arrays import read_only
from entropyjit.kernels.entropy import apply_xlogx
from entropyjit.kernels.predict.binning import find_buckets
from entropyjit.kernels.split import sorting
from entropyjit.kernels.split.entries import LABEL_SHIFT, NEW_VALUE, NULL
from entropyjit.learn.presort import EntryFormat, sort_into_entries
from tests.reference import all_prunings
from tests.trees import exact_tree, mixed_table

# Neighbouring doubles share all the bits that the packed sort looks at.
near_one = st.integers(0, 200).map(lambda steps: 1 + steps * 2.0**-52)
columns = arrays(
    np.float64, st.integers(1, 300), elements=st.floats() | near_one, fill=st.nothing()
)


def test_xlogx_is_as_precise_as_numpy():
    x = np.append(np.geomspace(1e-6, 1e15, 50_000), np.arange(1.0, 5000))
    result = x.copy()
    apply_xlogx(result)
    np.testing.assert_allclose(result, x * np.log2(x), rtol=2e-15, atol=1e-17)


@given(columns | arrays(np.float64, 200, elements=near_one, fill=st.nothing()))
def test_entries_are_a_stable_argsort(values):
    labels, entries = np.arange(len(values), dtype=np.uint8) % 2, np.empty(len(values), np.uint32)
    sort_into_entries(read_only(values), EntryFormat(np.uint32, LABEL_SHIFT + 1, labels), entries)
    order = np.argsort(values, kind="stable")
    ranks = np.unique(values, return_inverse=True)[1][order]
    np.testing.assert_array_equal(entries >> LABEL_SHIFT + 1, order)
    np.testing.assert_array_equal(entries >> LABEL_SHIFT & 1, labels[order])
    np.testing.assert_array_equal(entries & NEW_VALUE, np.diff(ranks, prepend=-1))
    np.testing.assert_array_equal(entries & NULL > 0, np.isnan(values[order]))


@given(columns, st.integers(1, 40))
def test_values_are_numbered_unless_too_many(values, room):
    distinct, codes = np.empty(room), np.empty(len(values), np.uint16)
    count = sorting.number_values(read_only(values), np.zeros((64, 2), np.int64), distinct, codes)
    n_distinct = len(np.unique(values))
    assert count == (n_distinct if n_distinct <= room else 0)
    if count:
        np.testing.assert_array_equal(distinct[codes], values)


@given(columns, st.lists(st.floats(allow_nan=False) | near_one), st.integers(1, 50))
def test_buckets_are_a_binary_search(values, limits, n_cells):
    limits, buckets = np.unique(limits), np.empty(len(values), np.uint16)
    maxima = np.full(len(limits) + 2, -np.inf)
    find_buckets(read_only(values), limits, np.zeros(n_cells, np.uint32), buckets, maxima)
    expected = np.where(np.isnan(values), len(limits) + 1, np.searchsorted(limits, values))
    np.testing.assert_array_equal(buckets, expected)
    assert list(maxima[:-1]) == [
        values[expected == b].max(initial=-np.inf) for b in range(len(limits) + 1)
    ]


def information(counts):
    def xlogx(x):
        return x * np.log2(np.maximum(x, 1e-300))

    return xlogx(counts.sum(axis=-1)) - xlogx(counts).sum(axis=-1)


@pytest.mark.parametrize("n_rows", [3000, 150_000])
@pytest.mark.parametrize("n_classes", [2, 3, 20])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("signal", "digits"), [(0, 9), (0.3, 9), (0.3, 3), (5, 1)])
def test_block_skipping_finds_the_cut_of_a_full_scan(n_rows, n_classes, weighted, signal, digits):
    random = np.random.default_rng([n_rows, n_classes, digits])
    x = np.sort(random.normal(size=n_rows).round(digits))
    y = (signal * np.sin(2 * x) + random.uniform(0, n_classes, n_rows)).astype(int) % n_classes
    weights = random.uniform(1, 9, n_rows) if weighted else np.ones(n_rows)
    left = np.cumsum(np.eye(n_classes)[y] * weights[:, None], axis=0)
    costs = information(left[:-1]) + information(left[-1] - left[:-1])
    costs[x[1:] == x[:-1]] = np.inf
    best = np.argmax(costs <= costs.min() + 1e-10 * weights.sum())
    shuffle = random.permutation(n_rows)
    model = exact_tree(max_depth=1).fit(x[shuffle, None], y[shuffle], weights[shuffle])
    threshold, (low, high) = model.tree_.threshold[0], x[best : best + 2]
    assert low <= threshold < high
    assert abs(threshold - (low / 2 + high / 2)) <= np.spacing(max(abs(low), abs(high)))


@given(st.integers(0, 1000), st.integers(1, 14))
def test_max_leaf_nodes_gives_the_best_pruning(seed, most):
    table = mixed_table(80, seed)
    grown = exact_tree(max_depth=4).fit(table, "label").tree_
    ways, most = all_prunings(grown), min(most, grown.n_leaves - 1)
    errors, leaves = min((errors, leaves) for leaves, errors in ways if leaves <= most)
    tree = exact_tree(max_depth=4, max_leaf_nodes=most).fit(table, "label").tree_
    assert tree.n_leaves == leaves
    assert (tree.weight - tree.class_weights.max(axis=1))[tree.feature < 0].sum() == pytest.approx(
        errors
    )


# Values that differ in one place only, at every length around the words of a key.
near_twins = st.builds(
    lambda before, letter, after: "a" * before + letter + "a" * after,
    st.integers(0, 20),
    st.sampled_from(["", "b", "\0", "é"]),
    st.integers(0, 20),
)


@given(st.lists(st.none() | near_twins | st.text(), min_size=1), st.integers(0, 9))
@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.string_view()])
def test_text_is_numbered_by_first_appearance(kind, values, skipped):
    rows = values * (1100 // len(values) + 1)
    column = pa.chunked_array([pa.array(rows, kind)[skipped:], pa.array(rows[::-1], kind)])
    dictionary, codes = text_dictionary(column)
    dictionary.validate(full=True)
    assert dictionary.to_pylist() == list(dict.fromkeys(column.to_pylist()))
    assert dictionary.take(codes).to_pylist() == column.to_pylist()


@pytest.mark.parametrize("n_values, length", [(20_000, 1), (1000, 2000)])
def test_text_that_outgrows_the_dictionary_is_left_to_arrow(n_values, length):
    column = pa.chunked_array([[f"{value:0{length}}" for value in range(n_values)]])
    assert text_dictionary(column) is None
    dictionary, indices = dictionary_of(column)
    assert dictionary.take(indices).to_pylist() == column.to_pylist()


@given(st.lists(st.none() | st.integers(0, 100), max_size=40), st.integers(0, 12))
@pytest.mark.parametrize("kind", [pa.int8(), pa.uint64(), pa.float32(), pa.float64()])
def test_nulls_are_found_at_any_offset(kind, values, skipped):
    chunks, rows = (
        [pa.array(values, kind)[skipped:], pa.array(values, kind)],
        values[skipped:] + values,
    )
    np.testing.assert_array_equal(to_floats(pa.chunked_array(chunks)), np.array(rows, float))
    coded = pa.chunked_array(
        [chunks[1].dictionary_encode()[skipped:], chunks[1].dictionary_encode()]
    )
    dictionary, indices = dictionary_of(coded)
    assert [[*dictionary.to_pylist(), None][index] for index in indices] == rows
