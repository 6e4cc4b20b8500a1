"""Kernels over a block of baskets: basket i is codes[offsets[i]:offsets[i + 1]]."""

import numpy as np
from numpy.typing import NDArray

from rulesift.engine.compiled import kernel

Int32s = NDArray[np.int32]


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
