"""Implement `Parts` on a Dask cluster, which stores and spills them, and recomputes lost ones."""

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from dask import delayed

from entropyjit.out_of_core.parts import Packed, Part, Parts, Receipt, Result, Shuffling
from entropyjit.workers import Workers


def _opaque(value: Any) -> Any:
    """Wrap a value so that Dask neither traverses it nor copies it into each task."""
    return delayed(value, traverse=False, pure=False)


def _with_workers(
    function: Callable[[list[Part], Workers], Result], n_jobs: int, *parts: Part
) -> Result:
    with Workers(n_jobs) as workers:
        return function(list(parts), workers)


def _shuffled(shuffling: Shuffling[Part], part: Part) -> list[tuple[int, Packed, Any]]:
    return list(shuffling(part))


def _without_rows(shuffled: list[tuple[int, Packed, Any]]) -> list[tuple[int, int, Any]]:
    return [(key, len(rows), note) for key, rows, note in shuffled]


def _rows_at(shuffled: list[tuple[int, Packed, Any]], index: int) -> Packed:
    return shuffled[index][1]


class OnCluster(Parts[Part]):
    """Parts on a cluster, each of which is a Dask delayed value."""

    def __init__(self, values: Sequence[Any], client: Any, n_jobs: int) -> None:
        self._values, self._client, self._n_jobs = values, client, n_jobs

    def _called(self, function: Callable[..., Any], *extras: Sequence[Any]) -> list[Any]:
        held, call = _opaque(function), delayed(operator.call, pure=False)
        return [call(held, *arguments) for arguments in zip(self._values, *extras, strict=True)]

    def map(
        self, function: Callable[..., Result], extras: Sequence[Any] | None = None
    ) -> Parts[Result]:
        values = self._called(function, *([] if extras is None else [extras]))
        return OnCluster(values, self._client, self._n_jobs)

    def results(self, function: Callable[[Part], Result]) -> Iterator[Result]:
        futures = self._client.compute(self._called(function))[::-1]
        while futures:
            yield futures.pop().result()

    def whole(self, function: Callable[[list[Part], Workers], Result]) -> Callable[[], Result]:
        held = _opaque(partial(_with_workers, function, self._n_jobs))
        future = self._client.compute(delayed(operator.call, pure=False)(held, *self._values))
        return lambda: future.result()

    def _store(self, shuffling: Shuffling[Part]) -> Iterator[list[Receipt]]:
        futures = self._client.compute(self._called(partial(_shuffled, shuffling)))[::-1]
        summaries = self._client.map(_without_rows, futures, pure=False)
        while futures:
            shuffled, summary = futures.pop(), summaries.pop().result()
            # Each piece gets a task of its own, so that only it travels to its partition.
            places = self._client.map(
                _rows_at, [shuffled] * len(summary), range(len(summary)), pure=False
            )
            yield [
                (key, place, size, note)
                for (key, size, note), place in zip(summary, places, strict=True)
            ]

    def _fetching(self, groups: list[list[Any]]) -> Parts[list[Packed]]:
        return OnCluster(
            [delayed(list, pure=False)(places) for places in groups], self._client, self._n_jobs
        )


def frame_parts(columns: list[Any], client: Any, n_jobs: int) -> Parts[tuple[Any, ...]]:
    """Zip lists of delayed values into parts, with one tuple for each Dask partition."""
    return OnCluster(
        [delayed(tuple, pure=False)(list(own)) for own in zip(*columns, strict=True)],
        client,
        n_jobs,
    )


def loaded_parts(loaders: list[Callable[[], Part]], client: Any, n_jobs: int) -> Parts[Part]:
    return OnCluster([delayed(load, pure=False)() for load in loaders], client, n_jobs)
