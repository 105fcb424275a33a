"""How a call is timed, and what is reported."""

import statistics
import time
from dataclasses import dataclass

from entropyjit.workers import thread_count

THREADS = thread_count(None)

_LEAST_SECONDS = 3.0
_SLOW_SECONDS = 10.0
_RUNS = (3, 25)
# Some peers' threads spin for a while after a call, and would slow down whoever comes next.
_SETTLE_SECONDS = 0.5


@dataclass
class Result:
    tool: str
    seconds: float  # the median
    fastest: float
    slowest: float
    accuracy: float | None = None
    leaves: int | None = None
    note: str = ""


def summarise(tool, times):
    return Result(tool, statistics.median(times), min(times), max(times))


def once(tool, call):
    start = time.perf_counter()
    value = call()
    return summarise(tool, [time.perf_counter() - start]), value


def timed(tool, call, compiles=False):
    """The result and the call's last value. The first run warms up, but a slow call runs once."""
    time.sleep(_SETTLE_SECONDS)
    times = []
    while len(times) <= _RUNS[0] or (sum(times[1:]) < _LEAST_SECONDS and len(times) <= _RUNS[1]):
        start = time.perf_counter()
        value = call()
        times.append(time.perf_counter() - start)
        if times[-1] > _SLOW_SECONDS and (len(times) > 1 or not compiles):
            return summarise(tool, times[-1:]), value
    return summarise(tool, times[1:]), value
