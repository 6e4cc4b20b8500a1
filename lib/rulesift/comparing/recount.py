"""Every rule of either log, with its exact counts in both."""

from collections.abc import Iterable, Iterator
from functools import partial, reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from rulesift.engine.placement import place
from rulesift.mining.itemsets import Itemsets
from rulesift.mining.shards import ShardPlan, plan_shards, shard_cells
from rulesift.mining.sides import _answer
from rulesift.mining.tables import TABLE_SCHEMA, ItemsetTable, distinct_rows, split_by
from rulesift.mining.vocabulary import Vocabulary
from rulesift.reading.packing import Baskets

SIDES = ("old", "new")
COUNTS = ("n_antecedent", "n_consequent", "n_both")
_RULE = ("rule_id", "antecedent", "consequent")


def pair_rules(old: DataFrame, new: DataFrame) -> DataFrame:
    """One row per rule, with the structs `old` and `new` of its counts, null where it was not mined."""
    old, new = (
        rules.select(*_RULE, F.struct(*COUNTS).alias(side))
        for side, rules in zip(SIDES, (old, new), strict=True)
    )
    return old.join(new, list(_RULE), "full")


def pair_items(old: Baskets, new: Baskets) -> DataFrame:
    """`item`, with its count in `old` and in `new`."""
    counts = [
        baskets.item_counts().withColumnRenamed("count", side)
        for side, baskets in zip(SIDES, (old, new), strict=True)
    ]
    return counts[0].join(counts[1], "item", "full").fillna(0, list(SIDES))


def recount(paired: DataFrame, items: DataFrame, known: pa.Table, baskets: dict[str, Baskets]) -> DataFrame:
    """`paired` with no struct left null, and with `in_old` and `in_new`. `known` is `items`, collected."""
    recounted = [_recount_side(paired, items, known, side, baskets[side]) for side in SIDES]
    # A rule is missing from one log at most, so one struct serves both.
    filled = paired.join(reduce(DataFrame.union, recounted), "rule_id", "left")
    return filled.select(
        *_RULE,
        *(F.col(side).isNotNull().alias(f"in_{side}") for side in SIDES),
        *(F.coalesce(side, "recounted").alias(side) for side in SIDES),
    )


def _recount_side(
    paired: DataFrame, items: DataFrame, known: pa.Table, side: str, baskets: Baskets
) -> DataFrame:
    whole = F.array_sort(F.concat("antecedent", "consequent"))
    parts = F.array("antecedent", "consequent", whole)
    wanted = paired.where(F.col(side).isNull()).select("rule_id", F.posexplode(parts).alias("part", "items"))
    ranked = known.sort_by([(side, "descending"), ("item", "ascending")])
    vocabulary = Vocabulary(ranked["item"].combine_chunks(), np.array(ranked[side]))
    counted = items.select(F.array("item").alias("items"), F.col(side).alias("count"))
    if len(vocabulary):
        counted = counted.union(_count(wanted.where(F.size("items") > 1), baskets, vocabulary))
    counts = [
        F.max(F.when(F.col("part") == at, F.col("count"))).alias(name) for at, name in enumerate(COUNTS)
    ]
    return wanted.join(counted, "items", "inner").groupBy("rule_id").agg(F.struct(*counts).alias("recounted"))


def _count(itemsets: DataFrame, baskets: Baskets, vocabulary: Vocabulary) -> DataFrame:
    """Each distinct array of `items` with its `count`, which may be 0."""
    plan = plan_shards(baskets, vocabulary)
    requests = itemsets.select("items").mapInArrow(partial(_request, plan=plan), f"{TABLE_SCHEMA}, group int")
    together = requests.unionByName(shard_cells(baskets, plan), allowMissingColumns=True)
    cells = place(together, "group", plan.n_groups).mapInArrow(partial(_answer, plan=plan), TABLE_SCHEMA)
    return Itemsets(cells, vocabulary, 0, len(vocabulary)).named()


def _request(batches: Iterable[pa.RecordBatch], plan: ShardPlan) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        for length, rows in split_by(batch["items"].value_lengths().to_numpy()):
            ranks = pc.index_in(batch["items"].take(rows).flatten(), value_set=plan.vocabulary.names)
            wanted = distinct_rows(np.sort(ranks.to_numpy().reshape(-1, length), axis=1))
            uncounted = ItemsetTable(wanted, np.zeros(len(wanted), np.int64))
            yield from uncounted.addressed(plan.group_of[wanted[:, -1:]])
