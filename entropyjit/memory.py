"""Refuse work that cannot fit, before the system kills the process for it."""

import contextlib
import math
import os
import sys
from pathlib import Path

from entropyjit.errors import TooLargeError

_NOT_WORTH_CHECKING = 64 << 20
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def _room() -> float:
    """What fixed limits leave to this process. Other programs' use, which varies, is left out."""
    if sys.platform != "linux":
        return math.inf
    import resource

    page = os.sysconf("SC_PAGE_SIZE")
    mapped, resident, shared = (
        int(n) * page for n in Path("/proc/self/statm").read_text().split()[:3]
    )
    limits = [os.sysconf("SC_PHYS_PAGES") * page]
    for path in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    room = min(limits) - (resident - shared)
    ((address_space, _)) = resource.getrlimit(resource.RLIMIT_AS)
    return room if address_space == resource.RLIM_INFINITY else min(room, address_space - mapped)


def require_memory(n_bytes: float, job: str, remedy: str) -> None:
    if n_bytes > _NOT_WORTH_CHECKING and n_bytes > (room := _room()):
        raise TooLargeError(
            f"{job} needs at least {n_bytes / 1e9:,.2f} GB more memory, and this process can have "
            f"{max(room, 0) / 1e9:,.2f} GB. {remedy}"
        )
