"""Processor instructions for kernels. Each also works as plain Python, for running a kernel uncompiled."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, overload, register_jitable
from numpy.typing import NDArray

_POINTER = ir.IntType(8).as_pointer()
_INT32 = ir.IntType(32)


def popcount(word: int) -> int:
    """The number of set bits in a 64-bit word."""
    return (int(word) & 0xFFFF_FFFF_FFFF_FFFF).bit_count()


@register_jitable
def lowest_bit(word: int) -> int:
    """The place of the lowest set bit in a word that has one."""
    return popcount(~word & (word - 1))


def prefetch(array: NDArray, index: int) -> None:
    """Start loading array[index] into the processor's cache."""


def widened(number: np.integer) -> int:
    """As a signed 64-bit number. numba's own `int` would leave an unsigned one unsigned."""
    return int(number)


@intrinsic
def _ctpop(_: Any, word: Any) -> Any:
    return types.int64(word), lambda context, builder, signature, values: builder.ctpop(values[0])


@intrinsic
def _prefetch(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = context.make_array(array)(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(data, [values[1]]), _POINTER)
        kind = ir.FunctionType(ir.VoidType(), [_POINTER, *[_INT32] * 3])
        function = builder.module.declare_intrinsic("llvm.prefetch", [_POINTER], kind)
        for_reading, keep_close, as_data = (_INT32(flag) for flag in (0, 3, 1))
        builder.call(function, [address, for_reading, keep_close, as_data])

    return types.void(array, index), generate


# numba wants an overload and its implementation annotated alike, and a lambda cannot be.
@overload(popcount)
def _compiled_popcount(word) -> Callable:  # type: ignore[no-untyped-def]
    return lambda word: _ctpop(word)  # type: ignore[call-arg]


@overload(prefetch)
def _compiled_prefetch(array, index) -> Callable:  # type: ignore[no-untyped-def]
    return lambda array, index: _prefetch(array, index)  # type: ignore[call-arg]


@overload(widened)
def _compiled_widened(number) -> Callable:  # type: ignore[no-untyped-def]
    return lambda number: np.int64(number)
