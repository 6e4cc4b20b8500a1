"""What mining keeps in a result folder."""

from dataclasses import asdict

from pyspark.sql import SparkSession

from rulesift.errors import InputError
from rulesift.mining.mined import Mined, MiningSummary
from rulesift.progress import stage
from rulesift.reading.packing import Baskets, stored_blocks
from rulesift.results.opening import StoredResult
from rulesift.results.writing import ResultWriter


def write_mined(result: ResultWriter, mined: Mined) -> None:
    result.record["input"] = mined.baskets.record()
    result.record["mining"] = asdict(mined.summary)
    with stage("Writing itemsets"):
        result.write_table("itemsets", mined.itemsets)
    if mined.rules is not None:
        with stage("Scoring and writing rules"):
            result.write_table("rules", mined.rules)
            result.write_table("baskets", stored_blocks(mined.baskets))


def open_mined(spark: SparkSession, stored: StoredResult) -> Mined:
    if not stored.has("rules"):
        raise InputError(f"{stored} was mined with --no-rules. Mine it again without that option.")
    return Mined(
        stored.read_table(spark, "itemsets"),
        stored.read_table(spark, "rules"),
        Baskets.from_stored(stored.read_table(spark, "baskets"), stored.record["input"]),
        MiningSummary(**stored.record["mining"]),
    )
