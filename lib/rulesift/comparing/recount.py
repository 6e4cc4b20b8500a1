"""Every rule of either log, with its exact counts in both."""

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from rulesift.baskets.baskets import Baskets
from rulesift.comparing.settings import SIDES
from rulesift.mining.counting import count_in_log
from rulesift.mining.reloading import as_ranks
from rulesift.mining.vocabulary import Vocabulary

COUNTS = ("n_antecedent", "n_consequent", "n_both")
_RULE = ("rule_id", "antecedent", "consequent")


def pair_rules(old: DataFrame, new: DataFrame) -> DataFrame:
    """One row per rule, with the structs `old` and `new` of its counts, null where it was not mined."""
    old, new = (
        rules.select(*_RULE, F.struct(*COUNTS).alias(side))
        for side, rules in zip(SIDES, (old, new), strict=True)
    )
    return old.join(new, list(_RULE), "full")


def recount(paired: DataFrame, items: DataFrame, known: pa.Table, baskets: dict[str, Baskets]) -> DataFrame:
    """`paired` with no count left null, and with `in_old` and `in_new`. `known` is `items`, collected."""
    filled = paired
    for side in SIDES:
        filled = filled.join(_recount_side(paired, items, known, side, baskets[side]), "rule_id", "left")
    return filled.select(
        *_RULE,
        *(F.col(side).isNotNull().alias(f"in_{side}") for side in SIDES),
        *(F.coalesce(f"recounted_{side}", side).alias(side) for side in SIDES),
    )


def _recount_side(
    paired: DataFrame, items: DataFrame, known: pa.Table, side: str, baskets: Baskets
) -> DataFrame:
    whole = F.array_sort(F.concat("antecedent", "consequent"))
    parts = F.array("antecedent", "consequent", whole)
    wanted = paired.where(F.col(f"{side}.n_both").isNull()).select(
        "rule_id", F.posexplode(parts).alias("part", "items")
    )
    ranked = known.sort_by([(side, "descending"), ("item", "ascending")])
    vocabulary = Vocabulary(ranked["item"].combine_chunks(), np.array(ranked[side]))
    counted = items.select(F.array("item").alias("items"), F.col(side).alias("count"))
    if len(vocabulary):
        itemsets = wanted.where(F.size("items") > 1).select("items", F.lit(0).cast("long").alias("count"))
        counted = counted.union(count_in_log(as_ranks(itemsets, vocabulary), baskets).named())
    counts = [
        F.max(F.when(F.col("part") == at, F.col("count"))).alias(name) for at, name in enumerate(COUNTS)
    ]
    return (
        wanted.join(counted, "items", "inner")
        .groupBy("rule_id")
        .agg(F.struct(*counts).alias(f"recounted_{side}"))
    )
