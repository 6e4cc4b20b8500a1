"""The items that are new or gone, or that sell more or less."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from rulesift.comparing.settings import SIDES, CompareSettings
from rulesift.engine.batches import Batches
from rulesift.engine.transfer import map_batches
from rulesift.log.baskets import Baskets
from rulesift.log.block import ITEM_COLUMNS, blocks_in
from rulesift.log.labels import Labels
from rulesift.stats.contrasts import log_odds_ratio, log_p_of_shares

ITEM_KINDS = ("new", "gone", "more", "less")


def pair_items(old: Baskets, new: Baskets) -> DataFrame:
    """`item`, its count of baskets in `old` and in `new`, and its `squares` in both.

    `squares` adds up, over the customers, the square of their number of baskets with the item.
    """
    parts = [
        map_batches(
            baskets.rows.select([*ITEM_COLUMNS, "context"]).frame(),
            _purchases,
            "item string, count long, squares long",
        ).select("item", F.lit(side).alias("side"), "count", "squares")
        for side, baskets in (("old", old), ("new", new))
    ]
    counts = [F.sum(F.when(F.col("side") == side, F.col("count")).otherwise(0)).alias(side) for side in SIDES]
    return parts[0].union(parts[1]).groupBy("item").agg(*counts, F.sum("squares").alias("squares"))


def judged_items(
    items: DataFrame, n: dict[str, int], labels: Labels | None, settings: CompareSettings
) -> DataFrame:
    """Those of `pair_items`. Any whose share surely moved has a `change`, and the surest lead."""
    judge = partial(_judge, n, items.count(), labels, settings)
    judged = map_batches(
        items, judge, "change string, code string, name string, log_p double, old long, new long"
    )
    # One task sorts them, and spills to disk if need be.
    surest_first = Window.orderBy(F.isnull("change"), "log_p", F.greatest("old", "new").desc(), "code")
    return judged.select(
        F.row_number().over(surest_first).alias("rank"),
        "change",
        "code",
        "name",
        F.exp("log_p").alias("p_value"),
        *(F.col(side).alias(f"{side}_baskets") for side in n),
        *((F.col(side) / n[side]).alias(f"{side}_support") for side in n),
    )


def _purchases(batches: Batches) -> Iterator[pa.RecordBatch]:
    for block in blocks_in(batches):
        yield pa.record_batch(
            [block.items, block.item_counts, block.squared_purchases()], ["item", "count", "squares"]
        )


def _judge(
    n: dict[str, int], n_items: int, labels: Labels | None, settings: CompareSettings, batches: Batches
) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        old, new, squares = (np.array(batch[name], float) for name in ("old", "new", "squares"))
        counts = old, np.full(len(old), n["old"]), new, np.full(len(new), n["new"])
        # Half of alpha is for the items.
        log_p = log_p_of_shares(counts, squares) + math.log(2 * n_items)
        moves = log_odds_ratio(*counts)
        is_news = (log_p <= math.log(settings.alpha)) & (np.abs(moves) >= math.log(settings.min_ratio))
        kinds = np.select([old == 0, new == 0, moves > 0], range(3), 3)
        columns = {
            "change": pa.array(ITEM_KINDS).take(pa.array(kinds, mask=~is_news)),
            "code": batch["item"],
            "name": batch["item"] if labels is None else labels.shown(batch["item"]),
            "log_p": log_p,
            "old": batch["old"],
            "new": batch["new"],
        }
        yield pa.RecordBatch.from_pydict(columns)
