"""Implement `Parts` on one machine, streaming the input and spilling to temporary files."""

import contextlib
import itertools
import os
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from entropyjit.errors import InputError
from entropyjit.out_of_core.parts import (
    TABLE_CHANGED,
    Packed,
    Part,
    Parts,
    Receipt,
    Result,
    Shuffling,
)
from entropyjit.workers import Workers

_ALIGNMENT = 64


class _File:
    """A temporary file without a name, so it is private and vanishes even if the process dies."""

    def __init__(self, stack: contextlib.ExitStack) -> None:
        self._file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._lock = threading.Lock()

    def append(self, packed: Packed) -> int:
        with self._lock:
            offset = self._file.seek(0, os.SEEK_END)
            self._file.write(packed.data)
            self._file.flush()
        return offset

    def read(self, offset: int, piece: Packed) -> None:
        with self._lock:
            self._file.seek(offset)
            self._file.readinto(piece.data)


Place: TypeAlias = tuple[_File, int, int]  # a file, an offset and a size


class Scratch:
    """Spill storage with a file per thread, since the system serializes writes to any one file."""

    def __init__(self, stack: contextlib.ExitStack) -> None:
        self._stack, self._own = stack, threading.local()

    def put(self, packed: Packed) -> Place:
        try:
            if not hasattr(self._own, "file"):
                self._own.file = _File(self._stack)
            return self._own.file, self._own.file.append(packed), len(packed)
        except OSError as error:
            cause = f"{error.strerror}; make room for a copy of the table, or set TMPDIR"
            raise OSError(error.errno, cause, tempfile.gettempdir()) from error

    def get(self, places: list[Place]) -> list[Packed]:
        starts = [0, *itertools.accumulate(size + -size % _ALIGNMENT for *_, size in places)]
        memory, pieces = np.empty(starts[-1], np.uint8), []
        for start, (file, offset, size) in zip(starts, places, strict=False):
            pieces.append(memory[start : start + size])
            file.read(offset, pieces[-1])
        return pieces


class Streamed(Parts[Part]):
    """Parts that are loaded anew on each pass. Each call of `loaders` yields a loader per part."""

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
        def mapped(load: Callable[[], Part], *extra: Any) -> Result:
            return function(load(), *extra)

        def loaders() -> Iterator[Callable[[], Result]]:
            if extras is None:
                yield from (partial(mapped, load) for load in self._loaders())
                return
            for load, extra in itertools.zip_longest(self._loaders(), extras):
                if load is None or extra is None:
                    raise InputError(TABLE_CHANGED)
                yield partial(mapped, load, extra)

        return Streamed(loaders, self._scratch, self._workers)

    def results(self, function: Callable[[Part], Result]) -> Iterator[Result]:
        return self._workers.in_order(lambda load: function(load()), self._loaders())

    def whole(self, function: Callable[[list[Part], Workers], Result]) -> Callable[[], Result]:
        return lambda: function(list(self.results(lambda part: part)), self._workers)

    def _store(self, shuffling: Shuffling[Part]) -> Iterator[list[Receipt]]:
        return self.results(
            lambda part: [
                (key, self._scratch.put(rows), len(rows), note)
                for key, rows, note in shuffling(part)
            ]
        )

    def _fetching(self, groups: list[list[Any]]) -> Parts[list[Packed]]:
        loaders = [partial(self._scratch.get, places) for places in groups]
        return Streamed(lambda: loaders, self._scratch, self._workers)
