"""Hash the kernels' source, so that the cache can tell whether its machine code is current."""

import hashlib
from collections.abc import Iterator
from importlib import resources
from typing import Any


def _contents(folder: Any) -> Iterator[bytes]:
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.name.endswith((".py", ".pyc")):
            yield entry.read_bytes()
        elif entry.is_dir() and entry.name != "__pycache__":
            yield from _contents(entry)


def digest_sources() -> bytes:
    """Hash every module under `kernels`, in a folder or in a zip. Kernels use no other code."""
    return hashlib.sha256(b"".join(_contents(resources.files("entropyjit") / "kernels"))).digest()
