"""Grow a tree on threads: across the columns of large nodes, then across subtrees.

Each node's sums are made by one thread in one order, so the tree is the same for any thread count.
"""

import threading
from functools import partial

import numpy as np

from entropyjit.data.labels import Labels
from entropyjit.kernels.arrays import Ints, Records, enlarged
from entropyjit.kernels.grouping import new_group_space
from entropyjit.kernels.grow import ALL_STAGES, PARTITION, SEARCH, SPLIT, Workspace, grow
from entropyjit.kernels.histogram import new_cells
from entropyjit.kernels.look_ahead import new_probe_space
from entropyjit.kernels.partition import new_partition_space
from entropyjit.kernels.search import new_search_space
from entropyjit.kernels.state import (
    CANDIDATE,
    CHILD,
    LAST_SPLIT,
    MEMBER,
    NEEDED,
    PENDING,
    USAGE,
    USED,
    Columns,
    Growth,
    Job,
    Rules,
    SplitSpace,
    Store,
    Tallies,
)
from entropyjit.learn.columns import Shape
from entropyjit.learn.draft import Draft, new_leaves, tallies_of, weighed
from entropyjit.memory import require_memory
from entropyjit.workers import Task, Workers, spans

_SUBTREES_PER_THREAD = 6
_BACKLOG_PER_THREAD = 2
# In cells: smaller nodes are not worth sharing, larger ones would keep Ctrl-C waiting, and for the
# same reason a kernel returns after this much work.
_LEAST_SHARED_NODE = 200_000
_LARGEST_SUBTREE = 30_000_000
_KERNEL_BUDGET = 4_000_000
_INITIAL_ROOM = 256


def _new_growth(pending: Records, nodes: Records, tallies: Tallies) -> Growth:
    """With a root for each of the pending nodes, which `nodes` describes."""
    n_roots, n_tallies = len(pending), len(tallies.weights)
    room = n_roots + _INITIAL_ROOM
    growth = Growth(
        nodes=enlarged(nodes, room, n_roots),
        tallies=_more_tallies(tallies, n_tallies + 4 * _INITIAL_ROOM, n_tallies),
        members=np.empty(_INITIAL_ROOM, MEMBER),
        stack=enlarged(pending, room, n_roots),
        usage=np.array([(n_roots, n_tallies, 0, n_roots, 0), (0, 0, 0, 0, 0)], USAGE),
    )
    growth.stack["node"][:n_roots] = np.arange(n_roots)
    return growth


def _more_tallies(tallies: Tallies, needed: int, used: int) -> Tallies:
    return Tallies(*(enlarged(part, needed, used) for part in tallies))


def _copy_of(store: Store, start: int, stop: int, capacity: int) -> Store:
    copy = Store(*(np.empty((*part.shape[:-1], capacity), part.dtype) for part in store))
    for source, target in zip(store, copy, strict=True):
        target[..., : stop - start] = source[..., start:stop]
    return copy


def _with_room(job: Job) -> Job:
    growth, store = job.growth, job.store
    used, needed = growth.usage[USED], growth.usage[NEEDED]
    if needed["store"] > len(store.rows):
        in_use = growth.stack[used["stack"] - 1]["stop"]
        store = _copy_of(store, 0, in_use, needed["store"] * 3 // 2)
    if needed["tallies"] > len(growth.tallies.weights):
        require_memory(8 * needed["tallies"], "Growing this tree", "Raise min_samples_leaf.")
    growth = growth._replace(
        nodes=enlarged(growth.nodes, needed["nodes"], used["nodes"]),
        tallies=_more_tallies(growth.tallies, needed["tallies"], used["tallies"]),
        members=enlarged(growth.members, needed["members"], used["members"]),
        stack=enlarged(growth.stack, needed["stack"], used["stack"]),
    )
    return job._replace(growth=growth, store=store)


def _draft_of(growth: Growth, n_classes: int) -> Draft:
    n_nodes, n_tallies, n_members, *_ = growth.usage[USED].item()
    tallies = Tallies(*(part[:n_tallies] for part in growth.tallies))
    return Draft(growth.nodes[:n_nodes], tallies, growth.members[:n_members], n_classes)


class Grower:
    def __init__(self, columns: Columns, rules: Rules, shape: Shape) -> None:
        self._columns, self._rules, self._shape = columns, rules, shape
        self._n_columns = len(columns.traits)
        self._local = threading.local()

    def _spaces(self) -> threading.local:
        """This thread's working memory. Only the pages that it touches count."""
        local, shape = self._local, self._shape
        if not hasattr(local, "own"):
            n_rows, n_classes, most_children = shape.n_rows, shape.n_classes, shape.most_children
            groups = new_group_space(n_rows, n_classes, most_children, shape.entry_type)
            search = new_search_space(self._columns, n_rows, n_classes, groups)
            most_codes = len(search.histograms.row_cells)
            local.own = Workspace(
                search,
                new_partition_space(n_rows, n_classes, most_children, shape.entry_type),
                new_probe_space(n_rows, self._n_columns, most_codes),
            )
            local.cells = new_cells(self._columns, shape.entry_type)
            local.split = SplitSpace(
                candidates=np.empty(self._n_columns, CANDIDATE),
                children=np.empty(most_children, CHILD),
                open_children=np.empty(most_children, np.int64),
                last_split=np.zeros(1, LAST_SPLIT),
                branches=np.empty(n_rows, np.int32),
                branch_of_code=np.empty(most_codes, np.int32),
                moved=np.empty(n_rows, shape.entry_type),
            )
        return local

    def _job(self, store: Store, growth: Growth) -> Job:
        spaces = self._spaces()
        return Job(self._columns, self._rules, store, growth, spaces.cells, spaces.split)

    def _grow_alone(self, store: Store, growth: Growth, workers: Workers) -> Growth:
        job, span = self._job(store, growth), (0, self._n_columns)
        budget = max(1, _KERNEL_BUDGET // (self._n_columns + self._shape.n_classes // 8))
        while job.growth.usage[USED]["stack"]:
            workers.checkpoint()
            if not grow(job, self._spaces().own, ALL_STAGES, span, budget):
                job = _with_room(job)
        return job.growth

    def _split_together(self, job: Job, workers: Workers) -> Job:
        def run(stage: int, span: tuple[int, int]) -> bool:
            return grow(job, self._spaces().own, stage, span, 0)

        n_coded = self._columns.codes.shape[1]
        listed = spans(n_coded, self._n_columns, workers.count)
        workers.map(partial(run, SEARCH), spans(0, n_coded, workers.count) + listed)
        while not run(SPLIT, (0, 0)):
            job = _with_room(job)
        workers.map(partial(run, PARTITION), listed)
        return job

    def _hand_off(self, job: Job, most_rows: int, workers: Workers) -> tuple[Task[Growth], Ints]:
        """Take small nodes off the stack, as many as fit in `most_rows`, for another thread."""
        used = job.growth.usage[USED]
        stack = job.growth.stack[: used["stack"]]
        stop = stack[-1]["stop"]
        used["stack"] = np.searchsorted(stack["start"], stop - most_rows)
        pending, store = stack[used["stack"] :].copy(), job.store
        if self._rules.fractional and self._shape.has_nulls:
            # Their children would spread into their neighbours' ranges.
            start = pending[0]["start"]
            store = _copy_of(store, start, stop, 2 * (stop - start))
            pending["start"] -= start
            pending["stop"] -= start
        roots = job.growth.nodes[pending["node"]]
        growth = _new_growth(pending, roots, tallies_of(roots, job.growth.tallies))
        return workers.start(partial(self._grow_alone, store, growth, workers)), pending["node"]

    def grow(
        self, store: Store, labels: Labels, workers: Workers
    ) -> tuple[Draft, list[tuple[Draft, Ints]]]:
        """A trunk and its branches, to be grafted once the store's memory is free."""
        n_rows, n_classes = len(labels.codes), len(labels.classes)
        root = np.array([(0, 0, n_rows, 0, 0, labels.weights is None)], PENDING)
        start = weighed(new_leaves(1), labels.class_weights[np.newaxis], np.empty(0, MEMBER))
        job = self._job(store, _new_growth(root, start.nodes, start.tallies))
        most_rows = min(
            n_rows // (_SUBTREES_PER_THREAD * workers.count) if workers.count > 1 else n_rows,
            _LARGEST_SUBTREE // self._n_columns,
        )
        most_rows = max(most_rows, _LEAST_SHARED_NODE // self._n_columns, 1)
        if n_rows <= most_rows:
            return _draft_of(self._grow_alone(job.store, job.growth, workers), n_classes), []

        tasks, roots = [], []
        backlog: list[Task[Growth]] = []
        while n_pending := job.growth.usage[USED]["stack"]:
            top = job.growth.stack[n_pending - 1]
            if top["stop"] - top["start"] > most_rows:
                job = self._split_together(job, workers)
                continue
            task, nodes = self._hand_off(job, most_rows, workers)
            tasks.append(task)
            roots.append(nodes)
            backlog = [waiting for waiting in [*backlog, task] if not waiting.done()]
            if len(backlog) > _BACKLOG_PER_THREAD * workers.count:
                task.take_back()
        branches = (_draft_of(growth, n_classes) for growth in workers.finish(tasks))
        return _draft_of(job.growth, n_classes), list(zip(branches, roots, strict=True))
