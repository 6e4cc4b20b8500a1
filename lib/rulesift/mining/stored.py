"""What mining keeps in a result folder."""

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from rulesift.baskets.baskets import Baskets
from rulesift.baskets.block import BLOCK_COLUMNS, BLOCK_SCHEMA
from rulesift.baskets.labels import Labels
from rulesift.engine.transfer import collect_arrow
from rulesift.mining.mined import Mined, MiningSummary
from rulesift.mining.naming import with_spelling
from rulesift.progress import log, stage
from rulesift.reading.values.spelling import Spelling
from rulesift.results.folder import FORMAT_WITH_CODES
from rulesift.results.opening import StoredResult
from rulesift.results.writing import ResultWriter


def write_mined(result: ResultWriter, mined: Mined) -> None:
    if mined.baskets.labels is not None:
        result.record["format_version"] = FORMAT_WITH_CODES
    with stage("Writing itemsets"):
        result.write_table("itemsets", mined.itemsets)
        result.write_table("items", mined.items)
    if mined.rules is None:
        return
    with stage("Scoring and writing rules"):
        result.write_table("rules", mined.rules)
        result.write_table("baskets", mined.baskets.blocks.select(BLOCK_COLUMNS))
    if result.record["command"] == "mine":
        _announce_rules(result.read_table(mined.rules.sparkSession, "rules").count(), mined.summary)


def open_mined(spark: SparkSession, stored: StoredResult) -> Mined:
    facts = stored.record["input"]
    items = stored.read_table(spark, "items") if stored.has("items") else None
    labels = None
    if items is not None and facts.get("item_name"):
        # Reading held them on the driver too.
        labels = Labels.in_table(collect_arrow(items.select("code", "name")))
    rules, blocks = None, spark.createDataFrame([], BLOCK_SCHEMA)
    if stored.has("rules"):
        rules = with_spelling(stored.read_table(spark, "rules"), Spelling.recorded_in(facts))
        # The first release's blocks lack the last columns.
        blocks = stored.read_table(spark, "baskets")
        blocks = blocks.select(
            "*",
            *(F.lit(None).cast("binary").alias(name) for name in BLOCK_COLUMNS if name not in blocks.columns),
        )
    baskets = Baskets(blocks, dict(facts["sizes"]), facts, labels=labels)
    summary = MiningSummary(**stored.record["mining"])
    return Mined(stored.read_table(spark, "itemsets"), rules, baskets, summary, stored_items=items)


def names_as_identity(baskets: Baskets) -> dict[str, str] | None:
    """The first release stored names in place of codes. For such a result, the names it noted by code."""
    return baskets.facts.get("chosen_names")


def _announce_rules(n_rules: int, summary: MiningSummary) -> None:
    if n_rules:
        log.info("Wrote %s rules. `rulesift sift` picks the best of them.", f"{n_rules:,}")
    elif summary.n_itemsets > summary.n_frequent_items:
        log.warning("No rule reaches confidence %g. Try a lower --min-confidence.", summary.min_confidence)
