"""Parts on one machine: read as a stream, and put away in a temporary file."""

import contextlib
import itertools
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from entropyjit.scaling.parts import Dealing, Packed, Part, Parts, Receipt, Result
from entropyjit.workers import Workers

_ALIGNMENT = 64


class Scratch:
    """The file has no name, so it is private, and it goes even if the process is killed."""

    def __init__(self, stack: contextlib.ExitStack) -> None:
        self._stack, self._lock = stack, threading.Lock()
        self._file: Any = None
        self._end = 0

    def put(self, packed: Packed) -> tuple[int, int]:
        with self._lock:
            try:
                self._file = self._file or self._stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
                self._file.seek(self._end)
                self._file.write(packed)
                self._file.flush()
            except OSError as error:
                cause = f"{error.strerror}; make room for a copy of the table, or set TMPDIR"
                raise OSError(error.errno, cause, tempfile.gettempdir()) from error
            self._end += len(packed)
            return self._end - len(packed), len(packed)

    def get(self, places: list[tuple[int, int]]) -> list[Packed]:
        starts = [0, *itertools.accumulate(size + -size % _ALIGNMENT for _, size in places)]
        memory = np.empty(starts[-1], np.uint8)
        pieces = [
            memory[start : start + size] for start, (_, size) in zip(starts, places, strict=False)
        ]
        with self._lock:
            for (offset, _), piece in zip(places, pieces, strict=True):
                self._file.seek(offset)
                self._file.readinto(piece)
        return pieces


class Streamed(Parts[Part]):
    """`loaders` gives, each time it is called, a function that loads each part."""

    def __init__(
        self,
        loaders: Callable[[], Iterable[Callable[[], Part]]],
        scratch: Scratch,
        workers: Workers,
    ) -> None:
        self._loaders, self._scratch, self._workers = loaders, scratch, workers

    def map(
        self, function: Callable[..., Result], extras: Sequence[Any] | None = None
    ) -> Parts[Result]:
        def mapped(index: int, load: Callable[[], Part]) -> Result:
            # A part more than there were extras gets the last, for `function` to object to.
            return (
                function(load())
                if extras is None
                else function(load(), extras[min(index, len(extras) - 1)])
            )

        def loaders() -> Iterator[Callable[[], Result]]:
            return (partial(mapped, *item) for item in enumerate(self._loaders()))

        return Streamed(loaders, self._scratch, self._workers)

    def results(self, function: Callable[[Part], Result]) -> Iterator[Result]:
        return self._workers.in_order(lambda load: function(load()), self._loaders())

    def whole(self, function: Callable[[list[Part], Workers], Result]) -> Callable[[], Result]:
        return lambda: function(list(self.results(lambda part: part)), self._workers)

    def _put_away(self, dealing: Dealing[Part]) -> Iterator[list[Receipt]]:
        return self.results(
            lambda part: [
                (key, self._scratch.put(rows), len(rows), note) for key, rows, note in dealing(part)
            ]
        )

    def _fetching(self, groups: list[list[Any]]) -> Parts[list[Packed]]:
        loaders = [partial(self._scratch.get, places) for places in groups]
        return Streamed(lambda: loaders, self._scratch, self._workers)
