"""The decorator of all numba kernels. Only modules named ``*_compiled`` import this one."""

from collections.abc import Callable
from typing import Any

from numba import njit

type Kernel = Callable[..., Any]


def compile_kernel(**options: Any) -> Callable[[Kernel], Kernel]:
    """Return a decorator that compiles a function on its first call.

    The kernel releases the GIL, so that `map_threads` can run it on several cores. Its machine code is
    cached on disk if numba finds a writable cache directory, and is compiled once per process otherwise.
    `options` are passed to `numba.njit`.
    """

    def decorate(function: Kernel) -> Kernel:
        try:
            return njit(cache=True, nogil=True, **options)(function)
        except RuntimeError:  # numba raises this at decoration if no cache directory is writable.
            return njit(nogil=True, **options)(function)

    return decorate
