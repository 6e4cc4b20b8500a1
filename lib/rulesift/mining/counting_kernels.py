"""Counting given itemsets in a shard."""

import numpy as np

from rulesift.engine.compiled import kernel
from rulesift.engine.intrinsics import popcount
from rulesift.mining.shard_kernels import Int32s, Int64s

# Rows are turned into bitsets this many words at a time, which bounds their memory.
_WORDS = 32


@kernel
def count_below_key(
    rows: Int32s,
    starts: Int32s,
    offsets: Int64s,
    items: Int32s,
    wanted: Int64s,
    slot_of: Int32s,
    counts: Int64s,
) -> None:
    """For each i in `wanted`, add to counts[i] the rows that hold items[offsets[i]:offsets[i + 1]].

    `starts` lists the rows that hold these itemsets' shared last item. `slot_of` is zero before and after.
    """
    n_slots = 1
    for itemset in wanted:
        for at in range(offsets[itemset], offsets[itemset + 1]):
            if slot_of[items[at]] == 0:
                slot_of[items[at]] = n_slots
                n_slots += 1
    all_weights = 0
    for row in starts:
        all_weights |= rows[row]
    joint = np.empty(_WORDS, np.int64)
    power = 0
    while all_weights >> power:
        done = 0
        while done < len(starts):
            bitsets = np.zeros((n_slots, min(_WORDS, (len(starts) + 63) // 64)), np.int64)
            n_bits = 0
            while done < len(starts) and n_bits < 64 * _WORDS:
                row = starts[done]
                done += 1
                if rows[row] >> power & 1:
                    for at in range(row + 2, row + 2 + rows[row + 1]):
                        bitsets[slot_of[rows[at]], n_bits >> 6] |= np.int64(1) << (n_bits & 63)
                    n_bits += 1
            n_words = (n_bits + 63) // 64
            for itemset in wanted:
                for word in range(n_words):
                    joint[word] = -1
                for at in range(offsets[itemset], offsets[itemset + 1]):
                    slot = slot_of[items[at]]
                    for word in range(n_words):
                        joint[word] &= bitsets[slot, word]
                for word in range(n_words):
                    counts[itemset] += popcount(joint[word]) << power
        power += 1
    for itemset in wanted:
        for at in range(offsets[itemset], offsets[itemset + 1]):
            slot_of[items[at]] = 0
