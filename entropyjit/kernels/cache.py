"""The on-disk cache of compiled kernels.

Numba's own notices edits to the caller's file only, trusts damaged files, and lets two cold
starts claim one file for different signatures. Here each signature has a file of its own, sealed
with a digest of all kernel sources. The folder is still Numba's choice, and private to the user.
"""

import contextlib
import functools
import hashlib
import logging
import pickle
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

from entropyjit.files import replacing

_SEAL_BYTES = 32


@functools.cache
def _sources_digest() -> bytes:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()


def _seal(payload: bytes) -> bytes:
    return hashlib.sha256(_sources_digest() + payload).digest()


class _SealedFiles:
    def __init__(self, folder: str, kernel_name: str) -> None:
        self._folder = Path(folder)
        self._kernel_name = kernel_name

    def _path(self, key: Any) -> Path:
        signature, machine, _ = key
        build = (numba.__version__, np.__version__, numba.config.BOUNDSCHECK)
        variant = hashlib.sha256(repr((str(signature), machine, build)).encode()).hexdigest()
        return self._folder / f"{self._kernel_name}.{variant[:16]}.nbc"

    def load(self, key: Any) -> Any:
        with contextlib.suppress(OSError):
            content = self._path(key).read_bytes()
            if content[:_SEAL_BYTES] == _seal(content[_SEAL_BYTES:]):
                return pickle.loads(content[_SEAL_BYTES:])
        return None

    def save(self, key: Any, compiled: Any) -> None:
        payload = dumps(compiled)
        with contextlib.suppress(OSError), replacing(self._path(key)) as temporary:
            temporary.write_bytes(_seal(payload) + payload)


def attach_cache(dispatcher: Any) -> None:
    """Cache a kernel's machine code, or leave it uncached where no folder is writable."""
    with contextlib.suppress(RuntimeError):
        cache: Any = FunctionCache(dispatcher.py_func)
        cache._cache_file = _SealedFiles(cache.cache_path, cache._impl.filename_base)
        # Numba's own first loads all that compiling needs, SciPy included, for a third of a second.
        # Kernels call none of it.
        cache.load_overload = cache._load_overload
        dispatcher._cache = cache
    load = dispatcher._cache.load_overload

    def load_or_announce(*key: Any) -> Any:
        if (found := load(*key)) is None:
            logging.getLogger(__name__).info("Compiling %s", dispatcher.__name__)
        return found

    dispatcher._cache.load_overload = load_or_announce
