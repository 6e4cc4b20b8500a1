"""Parallel FP-growth's division of work (Li et al. 2008).

An itemset belongs to its *key*, its item of highest rank. Keys are dealt to *shards*. A shard
holds all that is needed to count its keys' itemsets, so shards are searched with no word between them.
A *heavy* key has more rows than a task should hold. It is in no shard, and `heavy_keys` searches it.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark import TaskContext

from rulesift.engine import sizing
from rulesift.engine.batches import Batches, binary_cell
from rulesift.engine.placement import deal
from rulesift.engine.rows import Rows
from rulesift.errors import LimitError
from rulesift.log.baskets import Baskets
from rulesift.log.block import ITEM_COLUMNS, Block, blocks_in
from rulesift.mining.shard_kernels import MAX_WEIGHT, Int32s, cut_prefixes, merge_rows, ranked_baskets
from rulesift.mining.vocabulary import Vocabulary

# A search holds a key's rows again at each level that is too large for bitsets.
_KEY_SHARE = 1 / 8
_INDEX_BYTES, _MOST_INDEXED = 4, 2**31 - 1
NO_SHARD = -1
# A cluster that can grow is asked for a core for each so many purchases of frequent items.
_KEYS_WORTH_A_CORE = 250_000


@dataclass(frozen=True)
class ShardPlan:
    vocabulary: Vocabulary
    # NO_SHARD for a heavy key.
    shard_of: Int32s
    n_shards: int
    # Closed and maximal searches need whole baskets, not prefixes.
    whole_baskets: bool = False
    # Leave out baskets that hold none of the vocabulary's targets.
    targeted: bool = False

    @property
    def heavy_keys(self) -> Int32s:
        return np.flatnonzero(self.shard_of == NO_SHARD).astype(np.int32)

    def cut(self, block: Block) -> Iterator[tuple[int, NDArray]]:
        """Each shard with its rows of the block, which may be none."""
        offsets, ranks = ranked_baskets(block.offsets, block.codes, block.positions_in(self.vocabulary.names))
        n_targets = self.vocabulary.n_targets if self.targeted else 0
        # The heavy keys make up one more shard, whose rows are never written.
        shard_of = self.shard_of % np.int32(self.n_shards + 1)
        bounds, spans = cut_prefixes(
            offsets, ranks, shard_of, self.n_shards + 1, self.whole_baskets, n_targets
        )
        room = np.empty(len(ranks) + 2 * len(offsets), _number_type(self.vocabulary))
        for shard in range(self.n_shards):
            yield shard, room[: merge_rows(ranks, spans[bounds[shard] : bounds[shard + 1]], room)].copy()

    def make_room(self) -> None:
        """For a large task. A worker keeps what earlier tasks freed, in pieces too small to use."""
        if self.vocabulary.counts.sum() > _KEYS_WORTH_A_CORE:
            pa.default_memory_pool().release_unused()

    def rows_in(self, cells: bytearray) -> NDArray:
        """One whole shard, from its cells end to end."""
        rows = np.frombuffer(cells, _number_type(self.vocabulary))
        if len(rows) > _MOST_INDEXED:
            raise LimitError(
                "Some items are in far larger baskets than the others, and their shard has over 2 billion "
                "items. Raise --min-support, or leave the largest baskets out."
            )
        return rows


def plan_shards(
    baskets: Baskets,
    vocabulary: Vocabulary,
    *,
    whole_baskets: bool = False,
    targeted: bool = False,
    n_parts: int = 1,
) -> ShardPlan:
    """One shard per core, or as many more as keep each near SHARD_BYTES.

    With `n_parts`, it is each of that many parts of the log that is cut into these shards.
    """
    loads = _key_bytes(baskets, vocabulary, whole_baskets) / n_parts
    is_light = loads <= sizing.SHARD_BYTES * _KEY_SHARE
    n_light, n_keys = int(is_light.sum()), max(int(vocabulary.counts[is_light].sum()), 1)
    all_rows, all_indexes = float(loads[is_light].sum()), _INDEX_BYTES * n_keys / n_parts
    cores = baskets.rows.count_tasks(n_useful=n_keys // _KEYS_WORTH_A_CORE)

    def shard_bytes(n_shards: int) -> float:
        # A basket goes to a shard once, however many of its keys the shard has.
        keys_each = n_keys / baskets.n / n_shards
        return (all_rows * -math.expm1(-keys_each) / keys_each + all_indexes) / n_shards

    fitting = (n for n in range(cores, n_light, cores) if shard_bytes(n) <= sizing.SHARD_BYTES)
    n_shards = next(fitting, max(n_light, 1))
    shard_of = np.full(len(vocabulary), NO_SHARD, np.int32)
    shard_of[is_light] = deal(loads[is_light], n_shards) if n_shards > 1 else 0
    return ShardPlan(vocabulary, shard_of, n_shards, whole_baskets, targeted)


def parts_without_heavy_keys(baskets: Baskets, vocabulary: Vocabulary) -> int:
    """How many parts the log must be divided into, for no key to be heavy in one."""
    heaviest = _key_bytes(baskets, vocabulary, whole_baskets=False).max(initial=0)
    return math.floor(heaviest / (sizing.SHARD_BYTES * _KEY_SHARE)) + 1


def _key_bytes(baskets: Baskets, vocabulary: Vocabulary, whole_baskets: bool) -> NDArray[np.float64]:
    return key_loads(vocabulary.counts, baskets.sizes, whole_baskets) * _number_type(vocabulary).itemsize


def _number_type(vocabulary: Vocabulary) -> np.dtype:
    return np.dtype(np.uint16 if len(vocabulary) <= MAX_WEIGHT else np.int32)


def key_loads(counts: NDArray[np.int64], sizes: dict[int, int], whole_baskets: bool) -> NDArray:
    """The expected size of each key's rows, which also stands for its work."""
    n_purchases = max(sum(size * n for size, n in sizes.items()), 1)
    # Seen from one of its items, a basket is larger than the average basket.
    companions = sum(size * (size - 1) * n for size, n in sizes.items()) / n_purchases
    share_in_row = (counts.sum() if whole_baskets else np.cumsum(counts) - counts) / n_purchases
    row_length = companions * share_in_row
    # Rows are merged, and the first few keys have only a few different ones.
    return counts * np.minimum(3 + row_length, np.inf if whole_baskets else np.arange(len(counts)) + 0.01)


def shard_cells(baskets: Baskets, plan: ShardPlan, n_parts: int = 1) -> Rows:
    """One row per block and shard: its `rows` as one binary cell, and the `shard`.

    Blocks are dealt to the parts in turn, and each part's shards are numbered on from the last one's.
    """
    return baskets.rows.select(ITEM_COLUMNS).map(
        partial(_cut_blocks, plan, n_parts), "shard int, rows binary"
    )


def _cut_blocks(plan: ShardPlan, n_parts: int, batches: Batches) -> Batches:
    task = TaskContext.get()
    for turn, block in enumerate(blocks_in(batches), task.partitionId() if task else 0):
        for shard, rows in plan.cut(block):
            address = pa.array([turn % n_parts * plan.n_shards + shard], pa.int32())
            yield pa.RecordBatch.from_pydict({"shard": address, "rows": binary_cell(rows)})
