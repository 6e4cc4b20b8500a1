"""Counting, for each of many itemsets, the baskets that hold it and one more item."""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from rulesift.engine.compiled import kernel
from rulesift.engine.intrinsics import lowest_bit, popcount
from rulesift.log.block_kernels import Int32s, Int64s

# Baskets are taken so many words at a time, which keeps their bitsets in the processor's cache.
_TILE_WORDS = 64
# Looking one item up costs as much as intersecting this many words.
_WORDS_PER_LOOKUP = 32


class Extensions(NamedTuple):
    """Each itemset with each of its further items. All are ranks."""

    # Padded on the right with -1.
    itemsets: Int32s
    # Those of itemset i ascend from items[starts[i]], and their counts go to places[i]:places[i + 1].
    items: Int32s
    starts: Int64s
    places: Int64s


@kernel
def count_extensions(offsets: Int32s, ranks: Int32s, n_ranks: int, asked: Extensions) -> Int64s:
    """In the baskets ranks[offsets[i]:offsets[i + 1]]."""
    counts = np.zeros(asked.places[-1], np.int64)
    slot_of = np.zeros(n_ranks, np.int32)
    joint = np.empty(_TILE_WORDS, np.int64)
    for first in range(0, len(offsets) - 1, 64 * _TILE_WORDS):
        tile = offsets[first : first + 64 * _TILE_WORDS + 1]
        bits = _bitsets(tile, ranks, slot_of)
        mean_size = (tile[-1] - tile[0]) / (len(tile) - 1)
        for row in range(len(asked.itemsets)):
            n_holders = _intersect(bits, slot_of, asked.itemsets[row], joint)
            own = counts[asked.places[row] : asked.places[row + 1]]
            items = asked.items[asked.starts[row] : asked.starts[row] + len(own)]
            if n_holders * mean_size * _WORDS_PER_LOOKUP < len(items) * _TILE_WORDS:
                _count_by_baskets(tile, ranks, joint, items, own)
            else:
                _count_by_bitsets(bits, slot_of, joint, items, own)
        for at in range(tile[0], tile[-1]):
            slot_of[ranks[at]] = 0
    return counts


@register_jitable
def _bitsets(tile: Int32s, ranks: Int32s, slot_of: Int32s) -> Int64s:
    """Row slot_of[r] has a bit for each basket with the rank r. Row 0 is for those that none holds."""
    n_slots = 1
    for at in range(tile[0], tile[-1]):
        if slot_of[ranks[at]] == 0:
            slot_of[ranks[at]] = n_slots
            n_slots += 1
    bits = np.zeros((n_slots, _TILE_WORDS), np.int64)
    for basket in range(len(tile) - 1):
        for at in range(tile[basket], tile[basket + 1]):
            bits[slot_of[ranks[at]], basket >> 6] |= np.int64(1) << (basket & 63)
    return bits


@register_jitable
def _intersect(bits: Int64s, slot_of: Int32s, itemset: Int32s, joint: Int64s) -> int:
    joint[:] = -1
    for rank in itemset:
        if rank >= 0:
            slot = slot_of[rank]
            for word in range(_TILE_WORDS):
                joint[word] &= bits[slot, word]
    n_holders = 0
    for word in range(_TILE_WORDS):
        n_holders += popcount(joint[word])
    return n_holders


@register_jitable
def _count_by_bitsets(bits: Int64s, slot_of: Int32s, joint: Int64s, items: Int32s, counts: Int64s) -> None:
    for at in range(len(items)):
        slot, count = np.uint32(slot_of[items[at]]), 0
        for word in range(_TILE_WORDS):
            count += popcount(joint[word] & bits[slot, word])
        counts[at] += count


@register_jitable
def _count_by_baskets(tile: Int32s, ranks: Int32s, joint: Int64s, items: Int32s, counts: Int64s) -> None:
    for word in range(_TILE_WORDS):
        left = joint[word]
        while left:
            basket = 64 * word + lowest_bit(left)
            left &= left - 1
            for rank in ranks[tile[basket] : tile[basket + 1]]:
                at = np.searchsorted(items, rank)
                if at < len(items) and items[at] == rank:
                    counts[at] += 1
