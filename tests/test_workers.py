"""The pool's tasks run once each, however they nest, and errors reach the caller."""

import sys
import threading
from functools import partial

import pytest

from entropyjit.workers import Workers


@pytest.mark.parametrize("n_jobs", [1, 2, 9])
def test_tasks_that_start_and_await_others_run_once_each(n_jobs):
    visited = []

    def count(first, last):
        if last - first == 1:
            return sum(workers.map(lambda _: visited.append(first) or 1, range(2)))
        task = workers.start(partial(count, first, (first + last) // 2))
        return count((first + last) // 2, last) + workers.help_with(task)

    with Workers(n_jobs) as workers:
        assert count(0, 200) == 400
    assert sorted(visited) == sorted([*range(200)] * 2)


def test_a_waiting_thread_takes_the_work_that_the_awaited_task_offers():
    has_started, is_done = threading.Event(), threading.Event()

    def offer():
        has_started.set()
        workers.start(is_done.set)
        return is_done.wait(60)

    with Workers(2) as workers:
        task = workers.start(offer)
        has_started.wait()
        assert workers.help_with(task)


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_the_first_error_in_order_is_raised_and_no_thread_is_left(n_jobs):
    before = threading.active_count()
    with pytest.raises(KeyError, match="b"), Workers(n_jobs) as workers:
        workers.map({"a": 1}.__getitem__, "abcd")
    assert threading.active_count() == before


def test_an_exit_in_a_thread_of_the_pool_reaches_the_caller():
    with pytest.raises(SystemExit), Workers(2) as workers:
        task = workers.start(sys.exit)
        workers.wait_until(task.done)
        task.result()
