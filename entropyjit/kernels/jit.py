"""The JIT options, in one place."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from entropyjit.kernels.cache import attach_cache
from entropyjit.kernels.linking import make_linkable

Function = TypeVar("Function", bound=Callable[..., Any])

# Without Numba's runtime a kernel cannot allocate, and in return pays for no atomic reference
# counts when it slices an array or passes one on.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """A compiled function that Python calls."""
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    attach_cache(dispatcher)
    return cast(Function, dispatcher)


def routine(function: Function) -> Function:
    """A compiled function that only kernels call."""
    make_linkable(function, _OPTIONS | {"forceinline": False})
    return function


def inline(function: Function) -> Function:
    """A routine that is too small, or takes too many arrays, to be worth a call."""
    make_linkable(function, _OPTIONS | {"forceinline": True})
    return function
