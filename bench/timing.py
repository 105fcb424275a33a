"""How a call is timed, and what is reported."""

import contextlib
import ctypes
import itertools
import logging
import math
import statistics
import time
from dataclasses import dataclass, replace
from logging.handlers import BufferingHandler
from pathlib import Path

import pyarrow as pa

from entropyjit.workers import thread_count

THREADS = thread_count(None)
OURS = "entropyjit"

_SLOW_SECONDS = 3.0
_RUNS = (3, 200)
# Some peers' threads spin for a while after a call, and would slow down whoever comes next.
_SETTLE_SECONDS = 0.1


@dataclass(frozen=True)
class Repeats:
    """Warm runs go on until they have taken `enough` seconds, and none starts after `most`."""

    enough: float
    most: float


FULL, BRIEF = Repeats(0.4, math.inf), Repeats(0.15, 0.8)


@dataclass
class Result:
    tool: str
    seconds: float  # the median of the warm runs
    fastest: float
    slowest: float
    first: float | None = None  # the run before those
    peak_bytes: int | None = None
    accuracy: float | None = None
    leaves: int | None = None
    note: str = ""


def _status_bytes(key):
    with contextlib.suppress(OSError):
        lines = Path("/proc/self/status").read_text().splitlines()
        return 1024 * next(int(line.split()[1]) for line in lines if line.startswith(key))
    return 0


def peak_bytes():
    """Resident, on Linux; elsewhere 0."""
    return _status_bytes("VmHWM")


def reset_peak():
    """Returns the bytes in use, once the allocators have given back what they only keep."""
    pa.default_memory_pool().release_unused()
    with contextlib.suppress(OSError, AttributeError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
    return _status_bytes("VmRSS")


def summarise(tool, times):
    return Result(tool, statistics.median(times), min(times), max(times))


def _run(call):
    start = time.perf_counter()
    value = call()
    return time.perf_counter() - start, value


def timed_once(tool, call):
    before = reset_peak()
    seconds, value = _run(call)
    return replace(summarise(tool, [seconds]), peak_bytes=peak_bytes() - before), value


@contextlib.contextmanager
def _compiling():
    """Yields a list that gets an item for each kernel of ours that is compiled."""
    log, handler = logging.getLogger("entropyjit.kernels.runtime.cache"), BufferingHandler(math.inf)
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    yield handler.buffer
    log.removeHandler(handler)


def timed(tool, call, *others, repeats=FULL):
    """The result and the call's value. Warm runs take turns among the `others`, if there are any.

    A peer's slow call runs once.
    """
    time.sleep(_SETTLE_SECONDS)
    with _compiling() as notices:
        first, value = timed_once(tool, call)
    if notices:
        first, value = timed_once(tool, call)
    if first.seconds > _SLOW_SECONDS and not tool.startswith(OURS):
        return first, value
    for other in others:  # Else the first tool would pay for what tables set up on first use.
        other()
    times, turns = [], itertools.cycle(others or [call])
    while len(times) < _RUNS[0] or (sum(times) < repeats.enough and len(times) < _RUNS[1]):
        times.append(_run(next(turns))[0])
        if sum(times) > repeats.most:
            break
    return replace(summarise(tool, times), first=first.seconds, peak_bytes=first.peak_bytes), value
