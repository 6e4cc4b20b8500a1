"""The one way in which a kernel is compiled."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from rulesift.errors import RulesiftError

try:
    import numba
except ImportError as error:
    # On one line, which is all that survives the way back from a task.
    raise RulesiftError(
        f"{sys.executable} cannot import numba ({' '.join(str(error).split())}). Install numba on every "
        "executor, or ship the environment that scripts/bundle builds: "
        "PYSPARK_PYTHON=./environment/bin/python spark-submit --archives dist/environment.tar.gz#environment"
    ) from None

try:
    from rulesift.engine import kernel_cache
except (AttributeError, ImportError, TypeError):
    # It extends private classes of numba, which any release may change.
    kernel_cache = None  # type: ignore[assignment]

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Compile with numba, cached on disk where that is possible.

    numba checks only the kernel's own file for changes, so keep a kernel in one file with those it calls.
    """
    compiled: Any = numba.njit(nogil=True)(function)
    with suppress(Exception):
        if kernel_cache is None:
            compiled = numba.njit(nogil=True, cache=True)(function)
        else:
            compiled._cache = kernel_cache.KernelCache(function)
    return cast(Function, compiled)


def awaits_compilation(compiled: Any) -> bool:
    """Whether a kernel has a cache, and is not in it yet."""
    cache = getattr(compiled, "_cache", None)
    return kernel_cache is not None and isinstance(cache, kernel_cache.KernelCache) and cache.is_empty()
