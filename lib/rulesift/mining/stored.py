"""What mining keeps in a result folder."""

from pyspark.sql import SparkSession

from rulesift.mining.mined import Mined, MiningSummary
from rulesift.progress import log, stage
from rulesift.reading.packing import Baskets, stored_blocks
from rulesift.results.opening import StoredResult
from rulesift.results.writing import ResultWriter


def write_mined(result: ResultWriter, mined: Mined) -> None:
    with stage("Writing itemsets"):
        result.write_table("itemsets", mined.itemsets)
    if mined.rules is None:
        return
    with stage("Scoring and writing rules"):
        result.write_table("rules", mined.rules)
        result.write_table("baskets", stored_blocks(mined.baskets))
    if result.record["command"] == "mine":
        _announce_rules(result.read_table(mined.rules.sparkSession, "rules").count(), mined.summary)


def open_mined(spark: SparkSession, stored: StoredResult) -> Mined:
    return Mined(
        stored.read_table(spark, "itemsets"),
        stored.read_table(spark, "rules") if stored.has("rules") else None,
        Baskets.from_stored(stored.read_table(spark, "baskets"), stored.record["input"]),
        MiningSummary(**stored.record["mining"]),
    )


def _announce_rules(n_rules: int, summary: MiningSummary) -> None:
    if n_rules:
        log.info("Wrote %s rules. `rulesift sift` picks the best of them.", f"{n_rules:,}")
    elif summary.n_itemsets > summary.n_frequent_items:
        log.warning("No rule reaches confidence %g. Try a lower --min-confidence.", summary.min_confidence)
