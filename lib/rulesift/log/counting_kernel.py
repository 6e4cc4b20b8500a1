"""Counting given itemsets in given baskets, and adding up their money."""

import numpy as np

from rulesift.engine.compiled import kernel
from rulesift.engine.intrinsics import lowest_bit, popcount
from rulesift.log.block_kernels import Int32s, Int64s

# Baskets are taken this many words at a time, so that one more word can say which of them are not zero.
TILE_WORDS = 60
_FEW_WORDS = 6


@kernel
def count_itemsets(starts: Int32s, ends: Int32s, codes: Int32s, itemsets: Int32s, slot_of: Int32s) -> Int64s:
    """For each row of `itemsets`, how many of the baskets codes[starts[i]:ends[i]] hold it.

    Short itemsets are padded on the right with -1. `slot_of` has a zero for each item, before and after.
    """
    # Only the items that are asked about get a bitset. All others share slot 0.
    n_slots = 1
    for item in itemsets.ravel():
        if item >= 0 and slot_of[item] == 0:
            slot_of[item] = n_slots
            n_slots += 1
    counts = np.zeros(len(itemsets), np.int64)
    joint = np.empty(TILE_WORDS, np.int64)
    for first in range(0, len(starts), 64 * TILE_WORDS):
        size = min(64 * TILE_WORDS, len(starts) - first)
        n_words = (size + 63) >> 6
        bits, used = np.zeros((n_slots, n_words), np.int64), np.zeros(n_slots, np.int64)
        for bit in range(size):
            for at in range(starts[first + bit], ends[first + bit]):
                slot = slot_of[codes[at]]
                bits[slot, bit >> 6] |= np.int64(1) << (bit & 63)
                used[slot] |= 1 << (bit >> 6)
        for row in range(len(itemsets)):
            length, live = 0, -1
            while length < itemsets.shape[1] and itemsets[row, length] >= 0:
                live &= used[slot_of[itemsets[row, length]]]
                length += 1
            if length == 0:
                counts[row] += size
            elif popcount(live) > _FEW_WORDS:
                joint[:n_words] = -1
                for place in range(length):
                    slot = slot_of[itemsets[row, place]]
                    for word in range(n_words):
                        joint[word] &= bits[slot, word]
                for word in range(n_words):
                    counts[row] += popcount(joint[word])
            else:
                while live:
                    word, common = lowest_bit(live), -1
                    for place in range(length):
                        common &= bits[slot_of[itemsets[row, place]], word]
                    counts[row] += popcount(common)
                    live &= live - 1
    for item in itemsets.ravel():
        if item >= 0:
            slot_of[item] = 0
    return counts


@kernel
def sum_values(
    offsets: Int32s, items: Int32s, values: Int64s, bounds: Int32s, holders: Int32s, itemsets: Int32s
) -> Int64s:
    """For each item of each row of `itemsets`, the sum of its values in the baskets that hold the row.

    Basket i holds items[offsets[i]:offsets[i + 1]], where -1 is one that nobody asks about, and `values`
    stands beside those. Item j is in the baskets holders[bounds[j]:bounds[j + 1]].
    """
    # Each item sets one of 64 bits, which rules most baskets out at a glance.
    of_baskets = np.zeros(len(offsets) - 1, np.int64)
    for basket in range(len(of_baskets)):
        for at in range(offsets[basket], offsets[basket + 1]):
            of_baskets[basket] |= np.int64(items[at] >= 0) << (items[at] & 63)
    signatures = of_baskets[holders]
    sums, last_row = np.zeros(itemsets.shape, np.int64), np.full(len(bounds), -1, np.int32)
    for row in range(len(itemsets)):
        rarest, signature, length = itemsets[row, 0], 0, 0
        for item in itemsets[row]:
            if item >= 0:
                last_row[item], signature, length = row, signature | np.int64(1) << (item & 63), length + 1
                if bounds[item + 1] - bounds[item] < bounds[rarest + 1] - bounds[rarest]:
                    rarest = item
        for place in range(bounds[rarest], bounds[rarest + 1]):
            if signatures[np.uint32(place)] & signature == signature:
                basket, n_held = holders[place], 0
                for at in range(offsets[basket], offsets[basket + 1]):
                    n_held += last_row[items[np.uint32(at)]] == row
                for at in range(offsets[basket], offsets[basket + 1] if n_held == length else 0):
                    for column in range(length):
                        sums[row, column] += values[np.uint32(at)] * (
                            items[np.uint32(at)] == itemsets[row, column]
                        )
    return sums
