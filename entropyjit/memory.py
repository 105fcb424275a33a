"""Refuse work that cannot fit, before the system kills the process for it."""

import contextlib
import math
import os
import sys
from pathlib import Path

from entropyjit.errors import TooLargeError

_NOT_WORTH_CHECKING = 64 << 20


def container_limits(root: Path = Path("/")) -> list[int]:
    """Read the memory limits of this process's control group, and of each group above it."""
    limits, groups = [], ["::/", ":memory:/"]
    with contextlib.suppress(OSError):
        groups += (root / "proc/self/cgroup").read_text().splitlines()
    for _, controllers, group in (line.split(":", 2) for line in groups):
        # Version 2 of control groups names no controller.
        name = "memory.limit_in_bytes" if controllers else "memory.max"
        for folder in (own := Path(group.lstrip("/")), *own.parents):
            with contextlib.suppress(OSError, ValueError):
                limits.append(
                    int((root / "sys/fs/cgroup" / controllers / folder / name).read_text())
                )
    return limits


def _room() -> float:
    """Return the bytes left under fixed limits, ignoring other programs' use, which varies."""
    if sys.platform != "linux":
        return math.inf
    import resource

    page = os.sysconf("SC_PAGE_SIZE")
    mapped, resident, shared = (
        int(n) * page for n in Path("/proc/self/statm").read_text().split()[:3]
    )
    limits = [os.sysconf("SC_PHYS_PAGES") * page, *container_limits()]
    room = min(limits) - (resident - shared)
    address_space, _ = resource.getrlimit(resource.RLIMIT_AS)
    return room if address_space == resource.RLIM_INFINITY else min(room, address_space - mapped)


def require_memory(n_bytes: float, job: str, remedy: str) -> None:
    if n_bytes > _NOT_WORTH_CHECKING and n_bytes > (room := _room()):
        raise TooLargeError(
            f"{job} needs at least {n_bytes / 1e9:,.2f} GB more memory, and this process can have "
            f"{max(room, 0) / 1e9:,.2f} GB. {remedy}"
        )
