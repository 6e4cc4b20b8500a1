"""Counting itemsets among chosen baskets, with bitsets."""

import numpy as np
from numpy.typing import NDArray

from rulesift.engine.compiled import kernel
from rulesift.engine.intrinsics import popcount

Int32s = NDArray[np.int32]
Int64s = NDArray[np.int64]

# Baskets are taken this many words at a time, so that one more word can say which of them are not zero.
TILE_WORDS = 60
_FEW_WORDS = 6


@kernel
def count_among(
    offsets: Int32s, codes: Int32s, chosen: Int64s, itemsets: Int32s, bits: Int64s, counts: Int64s
) -> None:
    """Add to counts[i] the number of chosen baskets that hold itemsets[i].

    `bits` has a row of TILE_WORDS for each item and one more, and is zero before and after. That last row's
    number pads short itemsets; its place in `used` stays 0.
    """
    padding = len(bits) - 1
    used = np.zeros(len(bits), np.int64)
    joint = np.zeros(TILE_WORDS, np.int64)
    for first in range(0, len(chosen), 64 * TILE_WORDS):
        size = min(64 * TILE_WORDS, len(chosen) - first)
        n_words = (size + 63) >> 6
        for bit in range(size):
            for at in range(offsets[chosen[first + bit]], offsets[chosen[first + bit] + 1]):
                bits[codes[at], bit >> 6] |= np.int64(1) << (bit & 63)
                used[codes[at]] |= 1 << (bit >> 6)
        for i in range(len(itemsets)):
            length, live, count = 0, -1, 0
            while length < itemsets.shape[1] and itemsets[i, length] != padding:
                live &= used[itemsets[i, length]]
                length += 1
            if length == 0:
                count = size
            elif popcount(live) > _FEW_WORDS:
                for word in range(n_words):
                    joint[word] = -1
                for place in range(length - 1):
                    item = itemsets[i, place]
                    for word in range(n_words):
                        joint[word] &= bits[item, word]
                item = itemsets[i, length - 1]
                for word in range(n_words):
                    count += popcount(joint[word] & bits[item, word])
            else:
                while live:
                    word, common = popcount(~live & (live - 1)), -1
                    for place in range(length):
                        common &= bits[itemsets[i, place], word]
                    count += popcount(common)
                    live &= live - 1
            counts[i] += count
        for item in range(padding):
            while used[item]:
                bits[item, popcount(~used[item] & (used[item] - 1))] = 0
                used[item] &= used[item] - 1
