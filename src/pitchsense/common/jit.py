"""Decorators that compile functions over arrays to machine code with numba."""

from collections.abc import Callable
from typing import Any, cast

import numba

from pitchsense.common.kernel_cache import PRIVATE_JIT_OPTIONS, KernelCache


def kernel[F: Callable[..., Any]](signature: str) -> Callable[[F], F]:
    """Compile a function at import, or load it from the disk cache.

    `signature` is the only one that it accepts, so no call can trigger a compilation during a game.
    """

    def compile_function(function: F) -> F:
        dispatcher = numba.njit(nogil=True, error_model="numpy", **PRIVATE_JIT_OPTIONS)(function)
        KernelCache(dispatcher, signature).attach_to_dispatcher()
        return cast("F", dispatcher)

    return compile_function


def inline_kernel[F: Callable[..., Any]](function: F) -> F:
    """Mark a function that is compiled into each kernel that calls it."""
    return cast("F", numba.njit(error_model="numpy", forceinline=True, **PRIVATE_JIT_OPTIONS)(function))


def get_python_function[F: Callable[..., Any]](function: F) -> F:
    """Return the uncompiled form of an inline kernel. Calling the kernel itself from Python would compile it."""
    return cast("F", cast("Any", function).py_func)
