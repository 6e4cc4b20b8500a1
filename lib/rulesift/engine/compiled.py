"""The one way in which a kernel is compiled."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Compile with numba, cached on disk where that is possible.

    numba checks only the kernel's own file for changes, so keep a kernel in one file with those it calls.
    """
    try:
        return cast(Function, numba.njit(cache=True, nogil=True)(function))
    except (RuntimeError, OSError):
        # No usable cache folder, as when the package is shipped in an archive.
        return cast(Function, numba.njit(nogil=True)(function))
