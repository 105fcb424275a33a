"""Define the three decorators that compile a function, with their options in one place."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from entropyjit.errors import InputError
from entropyjit.kernels.runtime.cache import KernelCache
from entropyjit.kernels.runtime.linking import make_linkable

Function = TypeVar("Function", bound=Callable[..., Any])

if numba.config.DISABLE_JIT:
    raise InputError(
        "entropyjit cannot run with NUMBA_DISABLE_JIT, since its kernels use machine instructions "
        "that have no form in Python. Unset it."
    )

# The private `_nrt` option turns off Numba's runtime. A kernel then cannot allocate, and in return
# pays for no atomic reference counts when it slices an array or passes one on: a full tree of a
# million rows takes 0.8 s instead of 1.9 s. No kernel needs a C wrapper or ZeroDivisionError.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, on first use, and cache its machine code."""
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    # Numba has no public way to give one function a cache of another class.
    dispatcher._cache = KernelCache(function.__name__, function.__module__)
    return cast(Function, dispatcher)


def routine(function: Function) -> Function:
    """Compile a function that only kernels call."""
    make_linkable(function, _OPTIONS | {"forceinline": False})
    return function


def inline(function: Function) -> Function:
    """Inline a function into kernels, as it is too small or takes too many arrays for a call."""
    make_linkable(function, _OPTIONS | {"forceinline": True})
    return function
