"""Grow a tree on threads: across the columns of large nodes, then across subtrees.

Each node's sums are made by one thread in one order, so the tree is the same for any thread count.
"""

import copy
import itertools
import threading
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from entropyjit.data.labels import Labels
from entropyjit.kernels.arrays import NEEDED, USED, Ints, Records, enlarged
from entropyjit.kernels.nodes import MEMBER, ClassCounts
from entropyjit.kernels.split.column_sampling import new_draw_space
from entropyjit.kernels.split.grouping import new_group_space
from entropyjit.kernels.split.grow import ALL_STAGES, PARTITION, SEARCH, SPLIT, Workspace, grow
from entropyjit.kernels.split.histogram import new_bins
from entropyjit.kernels.split.look_ahead import new_probe_space
from entropyjit.kernels.split.partition import new_partition_space
from entropyjit.kernels.split.search import new_search_space
from entropyjit.kernels.split.state import (
    CANDIDATE,
    CHILD,
    LAST_SPLIT,
    PENDING,
    USAGE,
    Columns,
    GrowContext,
    Growth,
    SampleBuffers,
    SplitParams,
    SplitSpace,
)
from entropyjit.learn.growing_tree import GrowingTree, class_counts_of, single_leaf
from entropyjit.learn.presort import Shape
from entropyjit.memory import require_memory
from entropyjit.workers import Task, Workers, spans

_SUBTREES_PER_THREAD = 6
_BACKLOG_PER_THREAD = 2
# These count rows times columns. Smaller nodes are not worth sharing among threads, and a kernel
# returns once its budget is spent, so that Ctrl-C need not wait.
_LEAST_SHARED_NODE = 200_000
_KERNEL_BUDGET = 4_000_000
_INITIAL_ROOM = 256


def _new_growth(pending: Records, nodes: Records, class_counts: ClassCounts) -> Growth:
    """Allocate growth buffers whose roots are `nodes`, with `pending` as their work stack."""
    n_roots, n_counts = len(pending), len(class_counts.weights)
    room = n_roots + _INITIAL_ROOM
    growth = Growth(
        nodes=enlarged(nodes, room, n_roots),
        class_counts=_more_class_counts(class_counts, n_counts + 4 * _INITIAL_ROOM, n_counts),
        members=np.empty(_INITIAL_ROOM, MEMBER),
        stack=enlarged(pending, room, n_roots),
        usage=np.array([(n_roots, n_counts, 0, n_roots, 0), (0, 0, 0, 0, 0)], USAGE),
    )
    growth.stack["node"][:n_roots] = np.arange(n_roots)
    return growth


def _more_class_counts(class_counts: ClassCounts, needed: int, used: int) -> ClassCounts:
    return ClassCounts(*(enlarged(part, needed, used) for part in class_counts))


def _copy_of(samples: SampleBuffers, start: int, stop: int, capacity: int) -> SampleBuffers:
    new = SampleBuffers(*(np.empty((*part.shape[:-1], capacity), part.dtype) for part in samples))
    for source, target in zip(samples, new, strict=True):
        target[..., : stop - start] = source[..., start:stop]
    return new


def _with_room(context: GrowContext) -> GrowContext:
    growth, samples = context.growth, context.samples
    used, needed = growth.usage[USED], growth.usage[NEEDED]
    if needed["samples"] > len(samples.rows):
        in_use = growth.stack[used["stack"] - 1]["stop"]
        samples = _copy_of(samples, 0, in_use, needed["samples"] * 3 // 2)
    if needed["class_counts"] > len(growth.class_counts.weights):
        require_memory(8 * needed["class_counts"], "Growing this tree", "Raise min_samples_leaf.")
    growth = growth._replace(
        nodes=enlarged(growth.nodes, needed["nodes"], used["nodes"]),
        class_counts=_more_class_counts(
            growth.class_counts, needed["class_counts"], used["class_counts"]
        ),
        members=enlarged(growth.members, needed["members"], used["members"]),
        stack=enlarged(growth.stack, needed["stack"], used["stack"]),
    )
    return context._replace(growth=growth, samples=samples)


def _growing_tree_of(growth: Growth, n_classes: int) -> GrowingTree:
    n_nodes, n_counts, n_members, *_ = growth.usage[USED].item()
    class_counts = ClassCounts(*(part[:n_counts] for part in growth.class_counts))
    return GrowingTree(growth.nodes[:n_nodes], class_counts, growth.members[:n_members], n_classes)


class _Branch(NamedTuple):
    """Pending nodes that were handed to another task, which grows their subtrees."""

    roots: Ints  # among the nodes of the growth that they came from
    task: Task[tuple[Growth, list["_Branch"]]]


def _size(pending: Any) -> Any:
    return pending["stop"] - pending["start"]


def _batches(pending: Records, most_rows: int) -> list[Records]:
    """Divide a stack into its large nodes, and runs of small ones with about `most_rows` rows."""
    starts, n_rows = list[int](), most_rows
    for index, size in enumerate(_size(pending).tolist()):
        if (n_rows := n_rows + size) > most_rows:
            starts.append(index)
            n_rows = size
    return [pending[start:stop] for start, stop in itertools.pairwise([*starts, len(pending)])]


class Grower:
    def __init__(self, columns: Columns, params: SplitParams, shape: Shape) -> None:
        self._columns, self._params, self._shape = columns, params, shape
        self._n_columns = len(columns.traits)
        self._spreads_nulls = params.fractional and shape.has_nulls
        self._local = threading.local()

    def with_seed(self, seed: int) -> "Grower":
        """Return a grower that draws other columns, and shares this one's working memory."""
        twin = copy.copy(self)
        twin._params = self._params._replace(seed=seed)
        return twin

    def _spaces(self) -> threading.local:
        """Return this thread's working memory. Pages that it never touches cost nothing."""
        local, shape = self._local, self._shape
        if not hasattr(local, "own"):
            n_rows, n_classes, most_children = shape.n_rows, shape.n_classes, shape.most_children
            groups = new_group_space(n_rows, n_classes, most_children, shape.entry_type)
            search = new_search_space(self._columns, n_rows, n_classes, groups)
            most_codes = len(search.histograms.row_bins)
            local.own = Workspace(
                search,
                new_partition_space(n_rows, n_classes, most_children, shape.entry_type),
                new_probe_space(n_rows, self._n_columns, most_codes),
                new_draw_space(n_rows, self._n_columns),
            )
            local.bins = new_bins(self._columns, shape.entry_type)
            local.split = SplitSpace(
                candidates=np.empty(self._n_columns, CANDIDATE),
                children=np.empty(most_children, CHILD),
                open_children=np.empty(most_children, np.int64),
                last_split=np.zeros(1, LAST_SPLIT),
                branches=np.empty(n_rows, np.int32),
                branch_of_code=np.empty(most_codes, np.int32),
                moved=np.empty(n_rows, shape.entry_type),
                in_child=np.empty((2, n_rows), shape.entry_type),
            )
        return local

    def _context(self, samples: SampleBuffers, growth: Growth) -> GrowContext:
        spaces = self._spaces()
        return GrowContext(self._columns, self._params, samples, growth, spaces.bins, spaces.split)

    def _grow_alone(self, samples: SampleBuffers, growth: Growth, workers: Workers) -> Growth:
        context, span = self._context(samples, growth), (0, self._n_columns)
        budget = max(1, _KERNEL_BUDGET // (self._n_columns + self._shape.n_classes // 8))
        while context.growth.usage[USED]["stack"]:
            workers.checkpoint()
            if not grow(context, self._spaces().own, ALL_STAGES, span, budget):
                context = _with_room(context)
        return context.growth

    def _split_together(self, context: GrowContext, n_rows: int, workers: Workers) -> GrowContext:
        def run(stage: int, span: tuple[int, int]) -> bool:
            return grow(context, self._spaces().own, stage, span, 0)

        n_spans = min(workers.count, 1 + n_rows * self._n_columns // _LEAST_SHARED_NODE)
        # One call draws and searches all of a node's random columns.
        if n_spans == 1 or len(self._columns.ranks):
            while not run(ALL_STAGES, (0, self._n_columns)):
                context = _with_room(context)
            return context
        n_histograms = self._columns.codes.shape[1]
        presorted = spans(n_histograms, self._n_columns, n_spans)
        workers.map(partial(run, SEARCH), spans(0, n_histograms, n_spans) + presorted)
        while not run(SPLIT, (0, 0)):
            context = _with_room(context)
        workers.map(partial(run, PARTITION), presorted)
        return context

    def _hand_off(
        self, context: GrowContext, pending: Records, most_rows: int, workers: Workers
    ) -> _Branch:
        samples = context.samples
        if self._spreads_nulls:
            # Their children would spread into their neighbours' ranges.
            start, stop = pending[0]["start"], pending[-1]["stop"]
            samples = _copy_of(samples, start, stop, 2 * (stop - start))
            pending["start"] -= start
            pending["stop"] -= start
        roots = context.growth.nodes[pending["node"]]
        growth = _new_growth(pending, roots, class_counts_of(roots, context.growth.class_counts))
        task = workers.start(partial(self._grow_shared, samples, growth, most_rows, workers))
        return _Branch(pending["node"], task)

    def _grow_shared(
        self, samples: SampleBuffers, growth: Growth, most_rows: int, workers: Workers
    ) -> tuple[Growth, list[_Branch]]:
        """Follow the largest child down while it is large, and hand off its siblings."""
        if _size(growth.stack[0]) <= most_rows:
            return self._grow_alone(samples, growth, workers), []
        context, branches = self._context(samples, growth), list[_Branch]()
        backlog: list[Task[Any]] = []
        while n_pending := context.growth.usage[USED]["stack"]:
            workers.checkpoint()
            context = self._split_together(
                context, _size(context.growth.stack[n_pending - 1]), workers
            )
            stack, used = context.growth.stack, context.growth.usage[USED]
            # A node that has more children to fill stays, below those that it has.
            first = n_pending - (
                used["stack"] < n_pending or stack[n_pending - 1]["next_branch"] == 0
            )
            batches, used["stack"] = _batches(stack[first : used["stack"]].copy(), most_rows), first
            largest = max(batches, key=lambda batch: _size(batch[0]), default=None)
            for batch in batches:
                # Copies of large nodes that share their nulls would take many times the table.
                if _size(batch[0]) > most_rows and (batch is largest or self._spreads_nulls):
                    stack[used["stack"]] = batch[0]
                    used["stack"] += 1
                    continue
                branches.append(self._hand_off(context, batch, most_rows, workers))
                backlog = [task for task in [*backlog, branches[-1].task] if task.is_waiting()]
                if len(backlog) > _BACKLOG_PER_THREAD * (workers.count - 1):
                    backlog[-1].run()
        return context.growth, branches

    def grow(
        self, samples: SampleBuffers, labels: Labels, workers: Workers
    ) -> tuple[GrowingTree, list[tuple[GrowingTree, Ints]]]:
        """Grow a tree from `samples`, which it overwrites, as a top tree and its subtrees.

        The caller grafts them together once it has freed the sample buffers.
        """
        n_rows, n_classes = len(labels.codes), len(labels.classes)
        root = np.array([(0, 0, n_rows, 0, 0, labels.weights is None)], PENDING)
        start = single_leaf(labels.class_weights)
        most_rows = n_rows
        if workers.count > 1:
            most_rows = n_rows // (_SUBTREES_PER_THREAD * workers.count)
            most_rows = max(most_rows, _LEAST_SHARED_NODE // self._n_columns, 1)
        growth, branches = self._grow_shared(
            samples, _new_growth(root, start.nodes, start.class_counts), most_rows, workers
        )
        top_tree, subtrees = _growing_tree_of(growth, n_classes), []
        n_nodes = len(top_tree.nodes)
        for roots, task in branches:
            growth, own = workers.help_with(task)
            subtrees.append((_growing_tree_of(growth, n_classes), roots))
            offset = n_nodes - len(roots)
            branches += [branch._replace(roots=branch.roots + offset) for branch in own]
            n_nodes = offset + len(subtrees[-1][0].nodes)
        return top_tree, subtrees
