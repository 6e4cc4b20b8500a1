"""As many rules as a page has room for, chosen so that every item keeps its best."""

import pyarrow as pa
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from rulesift.engine import sizing
from rulesift.engine.transfer import collect_arrow

MOST_RULES = 80_000
MOST_ITEMS = 60_000


def fair_share(
    rules: DataFrame, n_rules: int, best_first: list[Column], leading: Column | None = None
) -> tuple[pa.Table, dict[str, int]]:
    """At most MOST_RULES of them, and how many rules each of at most MOST_ITEMS items has in all.

    The `leading` rules come first, then each item's best, then each one's second best, and so on. An item's
    pairs come before its longer rules. `best_first` must settle every tie.
    """
    if n_rules <= sizing.ONE_TASK_RULES:
        rules = rules.coalesce(1)
    by_item = rules.select("*", F.explode(F.concat("antecedent", "consequent")).alias("_item"))
    shortest_first = F.size("antecedent") + F.size("consequent")
    place = F.row_number().over(Window.partitionBy("_item").orderBy(shortest_first, *best_first))
    placed = by_item.withColumn("_place", place if leading is None else F.when(leading, 0).otherwise(place))
    firsts = placed.groupBy(*rules.columns).agg(F.min("_place").alias("_place"))
    kept = collect_arrow(firsts.orderBy("_place", *best_first).limit(MOST_RULES)).select(rules.columns)
    totals = collect_arrow(
        by_item.groupBy("_item").count().orderBy(F.desc("count"), "_item").limit(MOST_ITEMS)
    )
    return kept, dict(zip(*totals.to_pydict().values(), strict=True))
