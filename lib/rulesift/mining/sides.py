"""Counting the sides of rules in the baskets, for searches that do not find every subset."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from rulesift.engine.placement import place
from rulesift.mining.counting_kernels import count_below_key
from rulesift.mining.itemsets import Itemsets
from rulesift.mining.shard_kernels import Int32s, index_rows
from rulesift.mining.shards import ShardPlan, plan_shards, shard_cells
from rulesift.mining.splits import Splitter
from rulesift.mining.tables import (
    TABLE_SCHEMA,
    ItemsetTable,
    by_length,
    distinct_rows,
    gathered,
    split_by,
    table_at,
)
from rulesift.reading.packing import Baskets


def count_sides(itemsets: Itemsets, baskets: Baskets, splitter: Splitter) -> Itemsets:
    """Every antecedent and consequent of two or more items, with its count in the whole log."""
    plan = plan_shards(baskets, itemsets.vocabulary)
    requests = itemsets.map_tables(
        partial(_request, splitter=splitter, plan=plan), f"{TABLE_SCHEMA}, group int"
    )
    together = requests.unionByName(shard_cells(baskets, plan), allowMissingColumns=True)
    counted = place(together, "group", plan.n_groups).mapInArrow(partial(_answer, plan=plan), TABLE_SCHEMA)
    return Itemsets(counted, itemsets.vocabulary, itemsets.min_count, itemsets.max_length)


def count_in_shard(rows: Int32s, wanted: list[Int32s], n_items: int) -> list[ItemsetTable]:
    """Count matrices of itemsets with ascending ranks, whose keys all belong to the shard."""
    items = np.concatenate([ranks.ravel() for ranks in wanted])
    offsets = np.cumsum(np.concatenate([[0], *(np.full(len(ranks), ranks.shape[1]) for ranks in wanted)]))
    keys = items[offsets[1:] - 1]
    bounds, starts = index_rows(rows, np.bincount(keys, minlength=n_items) > 0)
    counts, slot_of = np.zeros(len(keys), np.int64), np.zeros(n_items, np.int32)
    for key, same_key in split_by(keys):
        count_below_key(
            rows, starts[bounds[key] : bounds[key + 1]], offsets, items, same_key, slot_of, counts
        )
    return list(map(ItemsetTable, wanted, np.split(counts, np.cumsum([len(ranks) for ranks in wanted]))))


def _request(tables: Iterator[ItemsetTable], splitter: Splitter, plan: ShardPlan) -> Iterator[pa.RecordBatch]:
    sides = (
        ItemsetTable(side, splits.n_both)
        for table in tables
        for splits in splitter.split(table.ascending())
        for side in (splits.antecedents, splits.consequents)
        if side.shape[1] > 1 and len(side)
    )
    for table in gathered(sides):
        ranks = distinct_rows(table.ranks)
        uncounted = ItemsetTable(ranks, np.zeros(len(ranks), np.int64))
        yield from uncounted.addressed(plan.group_of[ranks[:, -1:]])


def _answer(batches: Iterable[pa.RecordBatch], plan: ShardPlan) -> Iterator[pa.RecordBatch]:
    cells, requests = defaultdict(list), defaultdict(list)
    for batch in batches:
        for row, group in enumerate(batch["group"].to_pylist()):
            if batch["rows"][row].is_valid:
                cells[group].append(batch["rows"][row].as_buffer())
            else:
                requests[group].append(table_at(batch, row))
    for group, tables in requests.items():
        wanted = [distinct_rows(table.ranks) for table in by_length(tables).values()]
        for table in count_in_shard(plan.join(cells[group]), wanted, len(plan.vocabulary)):
            yield from (chunk.as_batch() for chunk in table.chunks(1 << 18))
