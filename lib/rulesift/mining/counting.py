"""Counting itemsets that are too many to leave Spark. Each travels to the shard that holds its key.

Where a key is heavy, the log is divided into parts. Each part counts every itemset, and the counts are added.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rulesift.engine.batches import split_by
from rulesift.log.baskets import Baskets
from rulesift.log.counting_kernel import count_itemsets
from rulesift.mining.itemsets import Itemsets
from rulesift.mining.shard_kernels import Int32s, index_rows
from rulesift.mining.shards import ShardPlan, parts_without_heavy_keys, plan_shards, shard_cells
from rulesift.mining.splits import Splitter
from rulesift.mining.tables import (
    TABLE_SCHEMA,
    ItemsetTable,
    by_length,
    distinct_rows,
    gathered,
    positions,
    table_at,
    tables_in,
)

_ADDRESSED = f"{TABLE_SCHEMA}, shard int"
_CHUNK_ROWS = 1 << 18


def count_in_log(wanted: Itemsets, baskets: Baskets, splitter: Splitter | None = None) -> Itemsets:
    """Each distinct itemset of two or more items, with its count in these baskets, which may be 0.

    With a splitter, it is the antecedents and consequents of the itemsets that are counted.
    """
    n_parts = parts_without_heavy_keys(baskets, wanted.vocabulary)
    plan = plan_shards(baskets, wanted.vocabulary, n_parts=n_parts)
    requests = wanted.map_tables(partial(_request, splitter=splitter, plan=plan, n_parts=n_parts), _ADDRESSED)
    together = requests.union(shard_cells(baskets, plan, n_parts)).placed("shard", plan.n_shards * n_parts)
    counted = together.map(partial(_answer, plan=plan), _ADDRESSED)
    if n_parts > 1:
        counted = counted.placed("shard", plan.n_shards).map(_added_up, TABLE_SCHEMA)
    return Itemsets(counted, wanted.vocabulary, 0, max(len(wanted.vocabulary), 1))


def count_in_shard(rows: NDArray, wanted: list[Int32s], n_items: int) -> list[ItemsetTable]:
    """Count matrices of itemsets with ascending ranks, whose keys all belong to the shard."""
    keys = np.concatenate([ranks[:, -1] for ranks in wanted])
    bounds, rows_by_key = index_rows(rows, np.bincount(keys, minlength=n_items) > 0)
    slot_of = np.zeros(n_items, np.int32)
    tables = []
    for ranks in wanted:
        counts = np.zeros(len(ranks), np.int64)
        for key, same_key in split_by(ranks[:, -1]):
            holding = rows_by_key[bounds[key] : bounds[key + 1]]
            # A row counts once for each power of two in its weight.
            for power in range(int(rows[holding].max(initial=0)).bit_length()):
                chosen = holding[rows[holding] >> power & 1 == 1]
                starts = chosen + np.int32(2)
                found = count_itemsets(starts, starts + rows[chosen + 1], rows, ranks[same_key], slot_of)
                counts[same_key] += found << power
        tables.append(ItemsetTable(ranks, counts))
    return tables


def _request(
    tables: Iterator[ItemsetTable], splitter: Splitter | None, plan: ShardPlan, n_parts: int
) -> Iterator[pa.RecordBatch]:
    ascending = (table.ascending() for table in tables)
    parts = ascending if splitter is None else _sides(ascending, splitter)
    for table in gathered(part for part in parts if part.width > 1 and len(part)):
        ranks = distinct_rows(table.ranks)
        uncounted = ItemsetTable(ranks, np.zeros(len(ranks), np.int64))
        yield from uncounted.addressed(plan.shard_of[ranks[:, -1:]] + plan.n_shards * np.arange(n_parts))


def _sides(tables: Iterator[ItemsetTable], splitter: Splitter) -> Iterator[ItemsetTable]:
    for table in tables:
        for splits in splitter.split(table):
            yield ItemsetTable(splits.antecedents, splits.n_both)
            yield ItemsetTable(splits.consequents, splits.n_both)


def _answer(batches: Iterable[pa.RecordBatch], plan: ShardPlan) -> Iterator[pa.RecordBatch]:
    plan.make_room()
    cells: dict[int, bytearray] = defaultdict(bytearray)
    requests = defaultdict(list)
    for batch in batches:
        for row, shard in enumerate(batch["shard"].to_pylist()):
            if batch["rows"][row].is_valid:
                cells[shard].extend(batch["rows"][row].as_buffer())
            else:
                requests[shard].append(table_at(batch, row))
    for shard, tables in requests.items():
        wanted = [distinct_rows(table.ranks) for table in by_length(tables).values()]
        rows = plan.rows_in(cells[shard])
        address = pa.array([shard % plan.n_shards], pa.int32())
        for table in count_in_shard(rows, wanted, len(plan.vocabulary)):
            yield from (chunk.as_batch(shard=address) for chunk in table.chunks(_CHUNK_ROWS))


def _added_up(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    sums: dict[int, ItemsetTable] = {}
    for table in gathered(tables_in(batches)):
        both = by_length([table, sums[table.width]])[table.width] if table.width in sums else table
        ranks = distinct_rows(both.ranks)
        counts = np.bincount(positions(both.ranks, ranks), both.counts).astype(np.int64)
        sums[table.width] = ItemsetTable(ranks, counts)
    return (chunk.as_batch() for table in sums.values() for chunk in table.chunks(_CHUNK_ROWS))
