"""Define `Parts`, the operations on a table in parts that both the disk and Dask backends offer."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from entropyjit.workers import Workers

Part = TypeVar("Part")
Result = TypeVar("Result")

TABLE_CHANGED = "The table changed while it was being read. Fit on a copy that does not."

# This holds some of a part's rows, serialized as bytes.
Packed: TypeAlias = NDArray[np.uint8]
# This splits a part, yielding for each partition its key, its rows and a note about them.
Shuffling: TypeAlias = Callable[[Part], Iterable[tuple[int, Packed, Any]]]
# This records stored rows: their partition's key, their location, their size and the note.
Receipt: TypeAlias = tuple[int, Any, int, Any]


class Parts(ABC, Generic[Part]):
    """A lazy sequence of parts. Functions passed in must give one result on any run or host."""

    @abstractmethod
    def map(
        self, function: Callable[..., Result], extras: Sequence[Any] | None = None
    ) -> "Parts[Result]":
        """Apply a function to each part lazily. `extras` holds a second argument for each part."""

    @abstractmethod
    def results(self, function: Callable[[Part], Result]) -> Iterator[Result]:
        """Apply a function to each part in one pass, and yield the results in order."""

    @abstractmethod
    def whole(self, function: Callable[[list[Part], Workers], Result]) -> Callable[[], Result]:
        """Apply a function to all parts in one process. Call the return value to get the result."""

    @abstractmethod
    def _store(self, shuffling: Shuffling[Part]) -> Iterator[list[Receipt]]: ...

    @abstractmethod
    def _fetching(self, groups: list[list[Any]]) -> "Parts[list[Packed]]":
        """Return one part for each group of storage locations, which reads their rows back."""

    def shuffle(
        self,
        shuffling: Shuffling[Part],
        part_bytes: int,
        take_note: Callable[[int, Any], None] | None = None,
    ) -> dict[int, "Parts[list[Packed]]"]:
        """Regroup the rows into partitions in one pass, keeping their order within each."""
        groups: dict[int, list[list[Any]]] = defaultdict(list)
        room: dict[int, int] = defaultdict(int)
        for receipts in self._store(shuffling):
            for key, place, size, note in receipts:
                if size > room[key]:
                    groups[key].append([])
                    room[key] = part_bytes
                groups[key][-1].append(place)
                room[key] -= size
                if take_note:
                    take_note(key, note)
        return {key: self._fetching(groups[key]) for key in sorted(groups)}
