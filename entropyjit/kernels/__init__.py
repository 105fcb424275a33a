"""Compiled functions over plain arrays. They release the GIL and never allocate."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from entropyjit.kernels import ordering as ordering
    from entropyjit.kernels import predict as predict


def __getattr__(name: str) -> Any:
    """Scoring reaches its kernels through here, so that a small job never imports Numba."""
    if name not in ("ordering", "predict"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(f"{__name__}.{name}")
