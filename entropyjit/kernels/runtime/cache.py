"""Cache compiled kernels on disk, in place of Numba's own cache.

Numba's cache notices edits to the caller's file only, trusts damaged files, lets two cold starts
claim one file for different signatures, and reads no folder that it cannot write. To load a kernel
it also first imports all that compiling needs, which takes a third of a second.

Here each signature has its own file, which starts with a digest of its content and of all kernel
sources. Numba has no public way to serialise machine code, so this calls the private functions that
its own cache does: `CompileResult._reduce`, `CompileResult._rebuild` and `dumps`.
"""

import contextlib
import functools
import hashlib
import logging
import os
import pickle
import sys
import uuid
import zipfile
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

from entropyjit.kernels import IMPORTED_SOURCES
from entropyjit.kernels.runtime.source_digest import digest_sources

LOG = logging.getLogger(__name__)

_SEAL_BYTES = 32


def cache_folders() -> list[Path]:
    """List the folders to search, in order. New machine code goes to the first writable one."""
    kernels = Path(__file__).parents[1]
    # Installs that share a folder would otherwise keep replacing each other's files.
    install = f"entropyjit-{hashlib.sha256(os.fsencode(kernels)).hexdigest()[:16]}"
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, install)]
    return [kernels / "__pycache__", Path(user_cache_dir("numba"), install)]


def writable_folder() -> Path | None:
    for folder in cache_folders():
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return folder
    return None


@functools.cache
def _sources_are_unchanged(module: str) -> bool:
    """Check that the kernel sources are still those that the package was imported with.

    This runs once per `module`, since one imported after an upgrade belongs to another release.
    """
    with contextlib.suppress(OSError, zipfile.BadZipFile):
        return digest_sources() == IMPORTED_SOURCES
    return False


def _seal(payload: bytes) -> bytes:
    return hashlib.sha256(IMPORTED_SOURCES + payload).digest()


class KernelCache(NullCache):
    """Load and save one kernel's machine code, through the interface that a dispatcher calls."""

    def __init__(self, name: str, module: str) -> None:
        self._name = name
        self._is_current = _sources_are_unchanged(module)

    def _file_name(self, signature: Any, codegen: Any) -> str:
        versions = (sys.implementation.cache_tag, numba.__version__, np.__version__)
        variant = repr(
            (
                str(signature),
                codegen.magic_tuple(),  # Machine code is valid only for this processor's features.
                versions,
                numba.config.BOUNDSCHECK,
            )
        )
        return f"{self._name}.{hashlib.sha256(variant.encode()).hexdigest()[:16]}.nbc"

    def load_overload(self, signature: Any, context: Any) -> Any:
        name = self._file_name(signature, context.codegen())
        for folder in cache_folders() if self._is_current else ():
            with contextlib.suppress(OSError):
                content = (folder / name).read_bytes()
                if content[:_SEAL_BYTES] == _seal(content[_SEAL_BYTES:]):
                    return CompileResult._rebuild(context, *pickle.loads(content[_SEAL_BYTES:]))
        LOG.info("Compiling %s", self._name)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if not self._is_current or (folder := writable_folder()) is None:
            return
        payload, temporary = dumps(compiled._reduce()), folder / f".{uuid.uuid4().hex}"
        with contextlib.suppress(OSError):
            try:
                temporary.write_bytes(_seal(payload) + payload)
                temporary.replace(folder / self._file_name(signature, compiled.codegen))
            finally:
                temporary.unlink(missing_ok=True)
