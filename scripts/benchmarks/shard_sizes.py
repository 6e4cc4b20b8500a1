"""What a large cluster would face: the shuffle's size and the balance among 200 shards."""

import time
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from rulesift.engine.placement import deal
from rulesift.log.block import Block
from rulesift.mining.search import ShardSearch
from rulesift.mining.search_kernels import ALL, Goal
from rulesift.mining.settings import least_count
from rulesift.mining.shards import ShardPlan, key_loads
from rulesift.mining.vocabulary import ItemCounts

_N_SHARDS = 200


def shard_sizes(log: Path, support: float) -> None:
    files = [pq.read_table(path)["items"].combine_chunks() for path in sorted(log.glob("*.parquet"))]
    n = sum(map(len, files))
    counts = pa.chunked_array([baskets.flatten() for baskets in files]).value_counts()
    table = pa.table({"item": counts.field("values"), "count": counts.field("counts")})
    goal = Goal(ALL, least_count(support, n), 2**31, 0)
    vocabulary = ItemCounts(table, len(table)).ranked([], []).at_least(goal.min_count)
    blocks = [_block(baskets) for baskets in files]
    loads = key_loads(vocabulary.counts, Counter(np.concatenate([b.sizes for b in blocks]).tolist()), False)
    plan = ShardPlan(vocabulary, deal(loads, _N_SHARDS), _N_SHARDS)
    cells = defaultdict(list)
    for block in blocks:
        for shard, rows in plan.cut(block):
            cells[shard].append(rows.tobytes())
    sizes = np.array([sum(map(len, parts)) for parts in cells.values()])
    # Spark compresses a shuffle with LZ4.
    compressed = sum(len(pa.compress(cell, "lz4")) for parts in cells.values() for cell in parts)
    times = np.array([_search_seconds(plan, shard, parts, goal) for shard, parts in cells.items()])
    print(f"  shuffle: {sizes.sum() / n:.0f} bytes a basket, {compressed / n:.0f} compressed")
    print(
        f"  largest of {_N_SHARDS} shards over the mean: {sizes.max() / sizes.mean():.2f} in bytes,", end=" "
    )
    print(f"{times.max() / times.mean():.2f} in search time")
    print(f"  search: {times.sum() / n * 1e6:.2f} core-seconds a million baskets")


def _block(baskets: pa.ListArray) -> Block:
    coded = baskets.flatten().dictionary_encode()
    return Block(coded.dictionary, np.array(baskets.offsets, np.int32), np.array(coded.indices, np.int32))


def _search_seconds(plan: ShardPlan, shard: int, cells: list[bytes], goal: Goal) -> float:
    """The best of two, so that loading the kernels does not count."""
    rows, times = plan.rows_in(bytearray().join(cells)), []
    for _ in range(2):
        started = time.perf_counter()
        list(ShardSearch(rows, plan.vocabulary.counts, plan.shard_of == shard, goal).batches())
        times.append(time.perf_counter() - started)
    return min(times)
