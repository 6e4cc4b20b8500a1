"""Kernels that cut ranked baskets into the rows that each shard needs.

Rows lie end to end in one array, each as its weight, its length and its ascending items, so that
reading a row costs one cache miss and shards join by concatenation. The numbers have 16 bits where the
ranks allow it. In inner loops an index is unsigned, which spares numba the test for a negative one.
"""

import numpy as np
from numpy.typing import NDArray

from rulesift.engine.compiled import kernel
from rulesift.engine.intrinsics import widened

Int32s = NDArray[np.int32]
Int64s = NDArray[np.int64]

# Weights stay below this, so that rows over few items can travel as 16-bit numbers.
MAX_WEIGHT = 0xFFFF
# How many ranks the processor compares at once.
_LANES = 16
_LAST_RANK = 2**31 - 1


@kernel
def ranked_baskets(offsets: Int32s, codes: Int32s, rank_of: Int32s) -> tuple[Int32s, Int32s]:
    """Each basket as its items' ascending ranks, without the items whose rank is -1."""
    new_offsets, ranks = np.zeros(len(offsets), np.int32), np.empty(len(codes), np.int32)
    own = np.empty(len(rank_of) + _LANES, np.int32)
    size = 0
    for basket in range(len(offsets) - 1):
        length = 0
        for at in range(offsets[basket], offsets[basket + 1]):
            rank = rank_of[np.uint32(codes[np.uint64(at)])]
            own[np.uint64(length)] = rank
            length += rank >= 0
        for lane in range(_LANES):
            own[np.uint64(length + lane)] = _LAST_RANK
        # An item's place is the number of lower ranks. That is more steps than a sort, but has no branch.
        for at in range(length):
            rank, place = own[np.uint64(at)], 0
            for first in range(0, length, _LANES):
                for lane in range(_LANES):
                    place += own[np.uint64(first + lane)] < rank
            ranks[np.uint64(size + place)] = rank
        size += length
        new_offsets[basket + 1] = size
    return new_offsets, ranks[:size]


@kernel
def cut_prefixes(
    offsets: Int32s, ranks: Int32s, shard_of: Int32s, n_shards: int, whole: bool, n_targets: int
) -> tuple[Int64s, Int32s]:
    """For each shard, each basket up to its last item of that shard, or `whole`.

    Returns bounds and spans: spans[bounds[g]:bounds[g + 1]] are shard g's (start, end, hash) in `ranks`.
    Spans of one item are left out, since item counts are known; so are baskets with no target, if any is set.
    """
    bounds = np.zeros(n_shards + 1, np.int64)
    for rank in ranks:
        bounds[shard_of[rank] + 1] += 1
    for before in range(n_shards):
        bounds[before + 1] += bounds[before]
    filled = bounds.copy()
    spans = np.zeros((len(ranks), 3), np.int32)
    last_basket = np.full(n_shards, -1, np.int32)
    hashes = np.empty(len(shard_of), np.int32)
    for basket in range(len(offsets) - 1):
        start, end = offsets[basket], offsets[basket + 1]
        if end - start < 2 or 0 < n_targets <= ranks[start]:
            continue
        running = 0
        for at in range(start, end):
            running = (running ^ running >> 15) * 0x2C1B3C6D + int(ranks[np.uint64(at)]) + 1 & 0x7FFFFFFF
            hashes[np.uint64(at - start)] = running
        for at in range(end - 1, start - 1 if whole else start, -1):
            shard = np.uint32(shard_of[np.uint32(ranks[np.uint64(at)])])
            # Each item has a place reserved, so the span can be written before it is known to be new.
            place, stop = np.uint64(filled[shard]), end if whole else at + 1
            is_new = last_basket[shard] != basket
            last_basket[shard] = basket
            spans[place, 0], spans[place, 1] = start, stop * is_new
            spans[place, 2] = hashes[np.uint64(stop - 1 - start)]
            filled[shard] += is_new
    return bounds, spans


@kernel
def merge_rows(ranks: Int32s, spans: Int32s, rows: NDArray) -> int:
    """Write the spans as rows, and return their size. Equal ones merge, unless their hashes collide."""
    # Small enough to stay in cache. Rows that are common enough to matter keep their slot.
    recent = np.full((1 << 14, 2), -1, np.int32)
    size = 0
    for span in range(len(spans)):
        start, length, hashed = spans[span, 0], spans[span, 1] - spans[span, 0], spans[span, 2]
        if length <= 0:
            break
        slot = (hashed ^ hashed >> 14) & (1 << 14) - 1
        row = recent[slot, 1]
        if recent[slot, 0] == hashed and rows[row + 1] == length and rows[row] < MAX_WEIGHT:
            same = 0
            while same < length and rows[row + 2 + same] == ranks[start + same]:
                same += 1
            if same == length:
                rows[row] += 1
                continue
        recent[slot, 0], recent[slot, 1] = hashed, size
        rows[size], rows[size + 1] = 1, length
        for at in range(length):
            rows[np.uint64(size + 2 + at)] = ranks[np.uint64(start + at)]
        size += 2 + length
    return size


@kernel
def index_rows(rows: NDArray, is_key: NDArray[np.bool_]) -> tuple[Int64s, Int32s]:
    """Occurrence lists: the rows that hold key item k start at starts[bounds[k]:bounds[k + 1]]."""
    bounds = np.zeros(len(is_key) + 2, np.int64)
    row = 0
    while row < len(rows):
        end = row + 2 + widened(rows[row + 1])
        for at in range(row + 2, end):
            bounds[np.uint64(rows[np.uint64(at)]) + np.uint64(2)] += 1
        row = end
    for key in range(len(is_key)):
        bounds[key + 2] = bounds[key + 2] * is_key[key] + bounds[key + 1]
    starts = np.empty(bounds[-1], np.int32)
    keys = np.empty(len(is_key) + 1, np.uint32)
    row = 0
    while row < len(rows):
        end, n_keys = row + 2 + widened(rows[row + 1]), 0
        # Every item is written, and only a key moves on: a branch here would be guessed wrong at each key.
        for at in range(row + 2, end):
            item = np.uint32(rows[np.uint64(at)])
            keys[np.uint64(n_keys)] = item
            n_keys += is_key[item]
        for at in range(n_keys):
            filled = np.uint64(keys[at]) + np.uint64(1)
            starts[np.uint64(bounds[filled])] = row
            bounds[filled] += 1
        row = end
    return bounds[:-1], starts
