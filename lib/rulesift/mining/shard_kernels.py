"""Kernels that cut ranked baskets into the rows that each shard needs.

Rows lie end to end in one array, each as its weight, its length and its ascending items, so that
reading a row costs one cache miss and shards join by concatenation. In inner loops an index is
unsigned, which spares numba the test for a negative one.
"""

import numpy as np
from numpy.typing import NDArray

from rulesift.engine.compiled import kernel

Int32s = NDArray[np.int32]
Int64s = NDArray[np.int64]

# Weights stay below this, so that rows over few items can travel as 16-bit numbers.
MAX_WEIGHT = 0xFFFF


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
def merged_rows(ranks: Int32s, spans: Int32s) -> Int32s:
    """The spans as rows, with equal ones mostly merged: a hash collision costs only a repeated row."""
    capacity = 0
    n_spans = 0
    while n_spans < len(spans) and spans[n_spans, 1] > 0:
        capacity += 2 + spans[n_spans, 1] - spans[n_spans, 0]
        n_spans += 1
    rows = np.empty(capacity, np.int32)
    # Small enough to stay in cache. Rows that are common enough to matter keep their slot.
    recent = np.full((1 << 14, 2), -1, np.int32)
    size = 0
    for span in range(n_spans):
        start, length, hashed = spans[span, 0], spans[span, 1] - spans[span, 0], spans[span, 2]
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
    return rows[:size]


@kernel
def index_rows(rows: Int32s, is_key: NDArray[np.bool_]) -> tuple[Int64s, Int32s]:
    """Occurrence lists: the rows that hold key item k start at starts[bounds[k]:bounds[k + 1]]."""
    # Every item is written, and only a key moves on: a branch here would be guessed wrong at each key.
    found = np.empty((len(rows) + 1, 2), np.int32)
    row = n_found = 0
    while row < len(rows):
        end = row + 2 + rows[row + 1]
        for at in range(row + 2, end):
            item = rows[np.uint64(at)]
            found[np.uint64(n_found), 0], found[np.uint64(n_found), 1] = item, row
            n_found += is_key[np.uint32(item)]
        row = end
    bounds = np.zeros(len(is_key) + 2, np.int64)
    for at in range(n_found):
        bounds[found[at, 0] + 2] += 1
    for key in range(len(is_key)):
        bounds[key + 2] += bounds[key + 1]
    starts = np.empty(n_found, np.int32)
    for at in range(n_found):
        starts[bounds[found[at, 0] + 1]] = found[at, 1]
        bounds[found[at, 0] + 1] += 1
    return bounds[:-1], starts
