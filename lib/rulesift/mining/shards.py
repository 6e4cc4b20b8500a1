"""Parallel FP-growth's division of work (Li et al. 2008).

An itemset belongs to its *key*, its item of highest rank. Keys are dealt to *shards*. A shard
holds all that is needed to count its keys' itemsets, so shards are searched with no word between them.
"""

import heapq
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql import DataFrame

from rulesift.baskets.baskets import Baskets, HeldBaskets
from rulesift.baskets.block import ITEM_COLUMNS, Block, blocks_in
from rulesift.engine.placement import parallelism
from rulesift.engine.transfer import binary_cells
from rulesift.errors import LimitError
from rulesift.mining.shard_kernels import MAX_WEIGHT, Int32s, cut_prefixes, merged_rows
from rulesift.mining.vocabulary import Vocabulary

# The size that a shard and its index aim for, in 4-byte numbers.
SHARD_SLOTS = 85_000_000
_MAX_SHARD_SLOTS = 2**31 - 1
# A cluster that can grow is asked for a core for each so many purchases of frequent items.
_KEYS_WORTH_A_CORE = 250_000


@dataclass(frozen=True)
class ShardPlan:
    vocabulary: Vocabulary
    shard_of: Int32s
    n_shards: int
    # Closed and maximal searches need whole baskets, not prefixes.
    whole_baskets: bool = False
    # Leave out baskets that hold none of the vocabulary's targets.
    targeted: bool = False

    @property
    def wire_type(self) -> type[np.integer]:
        return np.uint16 if len(self.vocabulary) <= MAX_WEIGHT else np.int32

    def cut(self, block: Block) -> Iterator[tuple[int, NDArray]]:
        """Each shard with its rows of the block, which may be none."""
        offsets, ranks = block.restricted_to(self.vocabulary.names)
        # One sort orders every basket: the basket's number is the high half of the key.
        keys = np.arange(len(offsets) - 1, dtype=np.int64).repeat(np.diff(offsets)) << 32 | ranks
        keys.sort()
        ranks = keys.astype(np.int32)
        n_targets = self.vocabulary.n_targets if self.targeted else 0
        bounds, spans = cut_prefixes(
            offsets, ranks, self.shard_of, self.n_shards, self.whole_baskets, n_targets
        )
        for shard in range(self.n_shards):
            yield shard, merged_rows(ranks, spans[bounds[shard] : bounds[shard + 1]]).astype(self.wire_type)

    def lone_shard(self, block: Block) -> Int32s:
        """For a plan of one shard, and a log of one block."""
        [(_, rows)] = self.cut(block)
        return rows.astype(np.int32)

    def join(self, cells: list[pa.Buffer]) -> Int32s:
        """One whole shard. Empties `cells`, to free their memory."""
        if sum(map(len, cells)) // self.wire_type().itemsize > _MAX_SHARD_SLOTS:
            raise LimitError(
                "The baskets that hold one item come to more than 2 billion items, too many for one task. "
                "Raise --min-support, or --exclude the items that most baskets hold."
            )
        parts = [np.frombuffer(cell, self.wire_type) for cell in cells]
        cells.clear()
        return np.concatenate(parts, dtype=np.int32)


def plan_shards(
    baskets: Baskets | HeldBaskets,
    vocabulary: Vocabulary,
    *,
    whole_baskets: bool = False,
    targeted: bool = False,
) -> ShardPlan:
    """One shard per core, or as many more as keep each shard near SHARD_SLOTS. Held baskets are one shard."""
    if isinstance(baskets, HeldBaskets):
        return ShardPlan(vocabulary, np.zeros(len(vocabulary), np.int32), 1, whole_baskets, targeted)
    loads = key_loads(vocabulary.counts, baskets.sizes, whole_baskets)
    n_keys, all_rows = int(vocabulary.counts.sum()), float(loads.sum())
    cores = parallelism(baskets.blocks.sparkSession, n_keys // _KEYS_WORTH_A_CORE)

    def slots(n_shards: int) -> float:
        # A basket goes to a shard once, however many of its keys the shard has.
        keys_each = n_keys / baskets.n / n_shards
        return (all_rows * -math.expm1(-keys_each) / keys_each + 3 * n_keys) / n_shards

    fitting = (n for n in range(cores, len(vocabulary), cores) if slots(n) <= SHARD_SLOTS)
    n_shards = next(fitting, max(len(vocabulary), 1))
    return ShardPlan(vocabulary, deal(loads, n_shards), n_shards, whole_baskets, targeted)


def key_loads(counts: NDArray[np.int64], sizes: dict[int, int], whole_baskets: bool) -> NDArray:
    """The expected size of each key's rows, which also stands for its work."""
    n_purchases = max(sum(size * n for size, n in sizes.items()), 1)
    # Seen from one of its items, a basket is larger than the average basket.
    companions = sum(size * (size - 1) * n for size, n in sizes.items()) / n_purchases
    share_in_row = (counts.sum() if whole_baskets else np.cumsum(counts) - counts) / n_purchases
    row_length = companions * share_in_row
    # Rows are merged, and the first few keys have only a few different ones.
    return counts * np.minimum(3 + row_length, np.inf if whole_baskets else np.arange(len(counts)) + 0.01)


def deal(loads: NDArray[np.float64], n_shards: int) -> Int32s:
    """Each heavy key in turn goes to the lightest shard so far; the long tail goes round-robin."""
    heaviest_first = np.argsort(-loads, kind="stable")
    shard_of = np.empty(len(loads), np.int32)
    head, tail = np.split(heaviest_first, [100 * n_shards])
    shard_of[tail] = np.arange(len(tail)) % n_shards
    so_far = np.bincount(shard_of[tail], loads[tail], n_shards)
    lightest = sorted((load, shard) for shard, load in enumerate(so_far.tolist()))
    for key in head:
        load, shard_of[key] = lightest[0]
        heapq.heapreplace(lightest, (load + loads[key], int(shard_of[key])))
    return shard_of


def shard_cells(baskets: Baskets, plan: ShardPlan) -> DataFrame:
    """One row per block and shard: `shard`, and its `rows` as one binary cell."""
    blocks = baskets.blocks.select(ITEM_COLUMNS)
    return blocks.mapInArrow(partial(_cut_blocks, plan=plan), "shard int, rows binary")


def _cut_blocks(batches: Iterable[pa.RecordBatch], plan: ShardPlan) -> Iterator[pa.RecordBatch]:
    for block in blocks_in(batches):
        for shard, rows in plan.cut(block):
            yield pa.RecordBatch.from_pydict(
                {"shard": pa.array([shard], pa.int32()), "rows": binary_cells([rows])}
            )
