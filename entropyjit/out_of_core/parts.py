"""A table in parts, and the few things that a fit does with them, on one machine or on Dask."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from entropyjit.workers import Workers

Part = TypeVar("Part")
Result = TypeVar("Result")

# Some of a part's rows, as bytes.
Packed: TypeAlias = NDArray[np.uint8]
# What a part is shuffled into: for each of some partitions, its key, its rows and a note about them.
Shuffling: TypeAlias = Callable[[Part], Iterable[tuple[int, Packed, Any]]]
# The same, once the rows are put away: the key, where they are, their size and the note.
Receipt: TypeAlias = tuple[int, Any, int, Any]


class Parts(ABC, Generic[Part]):
    """Every function that is passed in must give the same result whenever and wherever it runs."""

    @abstractmethod
    def map(
        self, function: Callable[..., Result], extras: Sequence[Any] | None = None
    ) -> "Parts[Result]":
        """Lazily. `extras` holds a second argument for each part."""

    @abstractmethod
    def results(self, function: Callable[[Part], Result]) -> Iterator[Result]:
        """One pass, in order."""

    @abstractmethod
    def whole(self, function: Callable[[list[Part], Workers], Result]) -> Callable[[], Result]:
        """Bring all parts to one place and work on them there. The result is a call away."""

    @abstractmethod
    def _put_away(self, shuffling: Shuffling[Part]) -> Iterator[list[Receipt]]: ...

    @abstractmethod
    def _fetching(self, groups: list[list[Any]]) -> "Parts[list[Packed]]":
        """A part for each group of places."""

    def shuffle(
        self,
        shuffling: Shuffling[Part],
        part_bytes: int,
        take_note: Callable[[int, Any], None] | None = None,
    ) -> dict[int, "Parts[list[Packed]]"]:
        """One pass that regroups the rows into partitions, which keep them in their order."""
        groups: dict[int, list[list[Any]]] = defaultdict(list)
        room: dict[int, int] = defaultdict(int)
        for receipts in self._put_away(shuffling):
            for key, place, size, note in receipts:
                if size > room[key]:
                    groups[key].append([])
                    room[key] = part_bytes
                groups[key][-1].append(place)
                room[key] -= size
                if take_note:
                    take_note(key, note)
        return {key: self._fetching(groups[key]) for key in sorted(groups)}
