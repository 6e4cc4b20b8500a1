"""What mining keeps in a result folder."""

from dataclasses import replace

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from rulesift.engine.rows import SparkRows
from rulesift.engine.transfer import collect_arrow
from rulesift.log.baskets import Baskets
from rulesift.log.block import BLOCK_COLUMNS, BLOCK_SCHEMA
from rulesift.log.groups import GROUP_COLUMN
from rulesift.mining.items_table import descriptions_in
from rulesift.mining.mined import Mined, MiningSummary
from rulesift.mining.naming import with_spelling
from rulesift.progress import log, stage
from rulesift.reading.values.spelling import Spelling
from rulesift.results.opening import StoredResult
from rulesift.results.writing import ResultWriter

# What groups/ says of each group's own summary.
_GROUP_CELLS = (
    "n",
    "n_items",
    "n_frequent_items",
    "min_count",
    "min_count_longer",
    "max_length",
    "n_itemsets",
)


def write_mined(result: ResultWriter, mined: Mined) -> None:
    with stage("Writing itemsets"):
        result.write_table("itemsets", mined.itemsets)
        result.write_table("items", mined.items)
        if mined.groups:
            result.write_table("groups", _groups_table(mined))
    if mined.rules is None:
        return
    with stage("Scoring and writing rules"):
        result.write_table("rules", mined.rules)
        result.write_table("baskets", mined.baskets.as_stored())
    if result.record["command"] == "mine":
        _announce_rules(result.read_table(mined.rules.sparkSession, "rules").count(), mined.summary)


def open_mined(spark: SparkSession, stored: StoredResult) -> Mined:
    facts = stored.record["input"]
    items = stored.read_table(spark, "items") if stored.has("items") else None
    labels = categories = None
    if items is not None and (facts.get("item_name") or facts.get("categories")):
        # Reading held the names on the driver too. With groups, each item has a row in each.
        described = (
            collect_arrow(items.dropDuplicates(["code"]))
            if stored.has("groups")
            else stored.read_arrow("items")
        )
        labels, categories = descriptions_in(
            described, bool(facts.get("item_name")), facts.get("categories", [])
        )
    rules, blocks = None, spark.createDataFrame([], BLOCK_SCHEMA)
    if stored.has("rules"):
        rules = with_spelling(stored.read_table(spark, "rules"), Spelling.recorded_in(facts))
        # The blocks of formats 1 and 2 lack the last columns.
        blocks = stored.read_table(spark, "baskets")
        blocks = blocks.select(
            "*",
            *(F.lit(None).cast("binary").alias(name) for name in BLOCK_COLUMNS if name not in blocks.columns),
        )
    summary = MiningSummary(**stored.record["mining"])
    groups, purchases = {}, {}
    if stored.has("groups"):
        # At most MAX_GROUPS rows.
        for group, n_purchases, *own in sorted(stored.read_table(spark, "groups").collect()):
            groups[group] = replace(summary, **dict(zip(_GROUP_CELLS, own, strict=True)))
            purchases[group] = n_purchases
    baskets = Baskets(
        SparkRows.of(blocks),
        dict(facts["sizes"]),
        facts,
        labels=labels,
        categories=categories,
        groups=purchases,
    )
    return Mined(
        stored.read_table(spark, "itemsets"), rules, baskets, summary, stored_items=items, groups=groups
    )


def _groups_table(mined: Mined) -> DataFrame:
    rows = [
        (group, mined.baskets.groups[group], *(getattr(summary, name) for name in _GROUP_CELLS))
        for group, summary in mined.groups.items()
    ]
    schema = ", ".join(
        [f"{GROUP_COLUMN} string, n_purchases long", *(f"{name} long" for name in _GROUP_CELLS)]
    )
    return mined.with_public_group(mined.itemsets.sparkSession.createDataFrame(rows, schema).coalesce(1))


def names_as_identity(baskets: Baskets) -> dict[str, str] | None:
    """The first release stored names in place of codes. For such a result, the names it noted by code."""
    return baskets.facts.get("chosen_names")


def _announce_rules(n_rules: int, summary: MiningSummary) -> None:
    if n_rules:
        log.info("Wrote %s rules. `rulesift sift` picks the best of them.", f"{n_rules:,}")
    elif summary.n_itemsets > summary.n_frequent_items:
        log.warning("No rule reaches confidence %g. Try a lower --min-confidence.", summary.min_confidence)
