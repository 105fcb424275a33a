"""Run work on thread pools that last for one call, so that no thread is alive across a fork."""

import collections
import itertools
import numbers
import os
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace
from typing import Any, Generic, Self, TypeVar

from entropyjit.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")
# This takes the rows or trees that are done and, if known, their total.
Progress = Callable[[int, int | None], None]

# Below this many table elements, starting a thread costs more than it saves.
_LEAST_SHARED_ELEMENTS = 50_000
# On shorter columns, threads would spend more time in passing the GIL than NumPy does without it.
_LEAST_SHARED_ROWS = 30_000


def usable_cores() -> int:
    """Count the cores that affinity, a container's quota and `OMP_NUM_THREADS` leave to us."""
    import joblib  # It is slow to import, and a small job starts no threads.

    # joblib sets this variable in its workers, to share the cores among them.
    allowed = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    cores = int(joblib.cpu_count())
    return min(cores, int(allowed) or cores) if allowed.isdecimal() else cores


def thread_count(n_jobs: int | None, is_worth_sharing: bool = True) -> int:
    """Resolve `n_jobs`. None and -1 are every core, and -2 is all but one."""
    n_jobs = -1 if n_jobs is None else n_jobs
    if not isinstance(n_jobs, numbers.Integral) or n_jobs == 0:
        raise InputError(
            f"n_jobs must be a number of threads, or -1 for all cores, not {n_jobs!r}."
        )
    if not is_worth_sharing:
        return 1
    return int(n_jobs if n_jobs > 0 else max(1, usable_cores() + 1 + n_jobs))


def spans(first: int, last: int, count: int) -> list[tuple[int, int]]:
    """Divide a range into at most `count` even parts."""
    edges = sorted({first + (last - first) * i // count for i in range(count + 1)})
    return list(itertools.pairwise(edges))


class Task(Generic[Result]):
    """Work that is done once, by whichever thread first calls `run`."""

    def __init__(self, work: Callable[[], Result], workers: "Workers") -> None:
        self._unclaimed, self._workers = [work], workers
        self._results: list[Result] = []
        self.error: BaseException | None = None

    def run(self) -> None:
        try:
            work = self._unclaimed.pop()  # Its inputs are freed as soon as it ends.
        except IndexError:
            return
        try:
            self._results.append(work())
        except BaseException as error:
            self.error = error
            if not isinstance(error, Exception):  # Ctrl-C must not wait until the result is wanted.
                raise
        finally:
            self._workers.wake()

    def is_waiting(self) -> bool:
        return bool(self._unclaimed)

    def done(self) -> bool:
        return bool(self._results) or self.error is not None

    def result(self) -> Result:
        self.run()
        self._workers.wait_until(self.done)
        if self.error is not None:
            raise self.error
        return self._results[0]


def in_order(tasks: Iterable[Any], most_waiting: int) -> Iterator[Any]:
    """Yield the results of lazily started tasks or futures in order, with a bounded look-ahead."""
    waiting: collections.deque[Any] = collections.deque()
    for task in tasks:
        waiting.append(task)
        while waiting and (waiting[0].done() or len(waiting) > most_waiting):
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()


class Workers:
    """A thread pool in which the calling thread also works, and counts as one of `n_jobs`."""

    def __init__(self, n_jobs: int | None, n_elements: int = _LEAST_SHARED_ELEMENTS) -> None:
        self.count = thread_count(n_jobs, n_elements >= _LEAST_SHARED_ELEMENTS)
        self._stop = SimpleNamespace(is_set=False)
        self.report: Progress = lambda done, total: None
        self._sources: list[Generator[Any]] = []
        self._offered: collections.deque[Task[Any]] = collections.deque()
        # The lock is entered directly, as Ctrl-C in a condition's own `__enter__` would leak it.
        self._lock = threading.RLock()
        self._changed = threading.Condition(self._lock)
        self._name = f"entropyjit-{id(self):x}-"
        self._pool = ThreadPoolExecutor(self.count - 1, self._name) if self.count > 1 else None

    @classmethod
    def for_waiting_caller(cls, n_threads: int) -> Self:
        """Make a pool that does not count the caller, for `in_order` on items cheap to produce."""
        return cls(n_threads + (n_threads > 1))

    def checkpoint(self) -> None:
        """Raise if the pool is closing. Long tasks call this often, to stop on Ctrl-C or errors."""
        if self._stop.is_set:
            raise CancelledError

    def alone(self) -> "Workers":
        """Return single-threaded workers for use inside a task, which stop when these do."""
        single = Workers(1)
        single._stop = self._stop
        return single

    def for_columns(self, n_rows: int) -> "Workers":
        """Return the workers for a light task on each column of so many rows."""
        return self if n_rows >= _LEAST_SHARED_ROWS else self.alone()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        self._stop.is_set = True
        self._offered.clear()
        self.wake()
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
            # The pool loses track of a thread if Ctrl-C comes while it is starting that one.
            for thread in threading.enumerate():
                if thread.name.startswith(self._name) and thread.is_alive():
                    thread.join()
        # A traceback would keep these generators alive, with their own threads and open files.
        for source in self._sources:
            source.close()

    def wake(self) -> None:
        with self._lock:
            self._changed.notify_all()

    def wait_until(self, is_over: Callable[[], bool]) -> None:
        """Sleep until a task has been offered or has ended that makes this true."""
        with self._lock:
            while not is_over():
                self.checkpoint()
                self._changed.wait()

    def _run_oldest(self) -> None:
        try:
            task = self._offered.popleft()
        except IndexError:
            return
        task.run()

    def start(self, work: Callable[[], Result]) -> Task[Result]:
        task = Task(work, self)
        if self._pool:
            self.checkpoint()
            self._offered.append(task)
            self._pool.submit(self._run_oldest)
            self.wake()
        return task

    def is_busy(self) -> bool:
        """Return whether work that was offered has yet to find a thread."""
        return bool(self._offered)

    def help_with(self, task: Task[Result]) -> Result:
        """Return a task's result, and do any other offered work while it runs elsewhere.

        The caller must not be using its thread's working memory, since that work may.
        """
        task.run()
        while not task.done():
            self._run_oldest()
            self.wait_until(lambda: task.done() or bool(self._offered))
        return task.result()

    def in_order(
        self, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        source = iter(items)
        if isinstance(source, Generator):
            self._sources.append(source)
        return in_order((self.start(partial(function, item)) for item in source), self.count)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        items = list(items)
        self.checkpoint()
        if self._pool is None or len(items) == 1:
            return [function(item) for item in items]
        tasks = [self.start(partial(function, item)) for item in items]
        for task in tasks:
            task.run()
            if task.error is not None:
                break
        return [task.result() for task in tasks]
