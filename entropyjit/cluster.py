"""Connect to Dask and run tasks on it. Dask is imported only once a user asks for it."""

import contextlib
import operator
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from entropyjit import workers
from entropyjit.errors import InputError
from entropyjit.io.locations import shown

Item = TypeVar("Item")
Result = TypeVar("Result")

_CONNECT_SECONDS = 10
_TASKS_AHEAD_PER_THREAD = 2


def is_dask(data: Any) -> bool:
    return "dask" in sys.modules and hasattr(type(data), "map_partitions")


def current_client() -> Any:
    """Return Dask's default client, or None if there is none."""
    with contextlib.suppress(KeyError, ValueError):
        return sys.modules["distributed"].default_client()
    return None


@contextlib.contextmanager
def connected(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("A scheduler needs Dask: install entropyjit's extra `dask`.") from error
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {shown(address)!r}. Check the address, and that it runs."
        ) from error
    with client:
        yield client


def shared(client: Any, function: Callable[..., Any]) -> Any:
    """Send a function once for many tasks. Unlike scattered data, it survives a worker's loss."""
    return client.submit(lambda: function, pure=False)


def in_order(
    client: Any, function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """Map a function over items on the cluster, in order, with only a few results pending."""
    held, most = shared(client, function), _TASKS_AHEAD_PER_THREAD * sum(client.nthreads().values())
    return workers.in_order(
        (client.submit(operator.call, held, item, pure=False) for item in items), most
    )
