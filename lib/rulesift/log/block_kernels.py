"""Kernels over a block of baskets: basket i is codes[offsets[i]:offsets[i + 1]]."""

import numpy as np
from numpy.typing import NDArray

from rulesift.engine.compiled import kernel

Int32s = NDArray[np.int32]
Int64s = NDArray[np.int64]


@kernel
def count_codes(codes: Int32s, n_codes: int) -> Int64s:
    """As `numpy.bincount`, which would first copy the codes to 64 bits. It passes over -1."""
    counts = np.zeros(n_codes + 1, np.int64)
    for code in codes:
        counts[code] += 1
    return counts[:n_codes]


@kernel
def recode(offsets: Int32s, codes: Int32s, new_code: Int32s, n_new: int) -> tuple[Int32s, Int32s]:
    """Replace each code by its new one, dropping those that map to -1 and repeats within a basket."""
    new_offsets = np.zeros(len(offsets), np.int32)
    new_codes = np.empty(len(codes), np.int32)
    last_basket = np.full(n_new, -1, np.int32)
    size = 0
    for basket in range(len(offsets) - 1):
        for at in range(offsets[basket], offsets[basket + 1]):
            code = new_code[codes[at]]
            if code >= 0 and last_basket[code] != basket:
                last_basket[code] = basket
                new_codes[size] = code
                size += 1
        new_offsets[basket + 1] = size
    return new_offsets, new_codes[:size]


@kernel
def recode_values(offsets: Int32s, codes: Int32s, new_code: Int32s, n_new: int, values: Int64s) -> Int64s:
    """The values beside the codes that `recode` gives. Those of a basket's repeats are added up."""
    new_values = np.zeros(len(codes), np.int64)
    last_place = np.full(n_new, -1, np.int64)
    size = 0
    for basket in range(len(offsets) - 1):
        start = size
        for at in range(offsets[basket], offsets[basket + 1]):
            code = new_code[codes[at]]
            if code < 0:
                continue
            if last_place[code] < start:
                last_place[code] = size
                size += 1
            new_values[last_place[code]] += values[at]
    return new_values[:size]


@kernel
def places_of(offsets: Int32s, baskets: Int64s) -> tuple[Int32s, Int64s]:
    """The offsets of a block of those baskets, and where each of its codes stands in this one."""
    new_offsets = np.zeros(len(baskets) + 1, np.int32)
    for at, basket in enumerate(baskets):
        new_offsets[at + 1] = new_offsets[at] + offsets[basket + 1] - offsets[basket]
    places = np.empty(new_offsets[-1], np.int64)
    for at, basket in enumerate(baskets):
        for place in range(new_offsets[at], new_offsets[at + 1]):
            places[place] = offsets[basket] + place - new_offsets[at]
    return new_offsets, places


@kernel
def renumbered(codes: Int32s, n_codes: int) -> tuple[Int32s, Int32s]:
    """New codes, in the order of their first use, and the old code of each."""
    new_plus_one, used = np.zeros(n_codes, np.int32), np.empty(min(n_codes, len(codes)), np.int32)
    new_codes, n_used = np.empty_like(codes), 0
    for at, code in enumerate(codes):
        if new_plus_one[code] == 0:
            used[n_used] = code
            n_used += 1
            new_plus_one[code] = n_used
        new_codes[at] = new_plus_one[code] - 1
    return new_codes, used[:n_used]


@kernel
def group_lines(baskets: Int32s, codes: NDArray, n_baskets: int) -> tuple[Int32s, NDArray]:
    """The block in which line i puts codes[i] into baskets[i]. A line whose basket is -1 is dropped."""
    offsets = np.zeros(n_baskets + 1, np.int32)
    for basket in baskets:
        if basket >= 0:
            offsets[basket + 1] += 1
    free = np.empty(n_baskets, np.int32)
    for basket in range(n_baskets):
        free[basket] = offsets[basket]
        offsets[basket + 1] += offsets[basket]
    grouped = np.empty(offsets[n_baskets], codes.dtype)
    for line in range(len(baskets)):
        basket = baskets[line]
        if basket >= 0:
            grouped[free[basket]] = codes[line]
            free[basket] += 1
    return offsets, grouped
