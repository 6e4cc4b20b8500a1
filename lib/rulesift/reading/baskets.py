"""From a log in any layout to cleaned baskets."""

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from rulesift.reading.columns import column
from rulesift.reading.packing import Baskets, pack_baskets
from rulesift.reading.settings import InputSettings
from rulesift.reading.tables import load_table


def load_baskets(spark: SparkSession, source: str, settings: InputSettings) -> Baskets:
    return pack_baskets(keyed_baskets(spark, source, settings))


def baskets_from_frame(frame: DataFrame, settings: InputSettings) -> Baskets:
    return pack_baskets(_keyed(frame.where(settings.where) if settings.where else frame, settings))


def keyed_baskets(spark: SparkSession, source: str, settings: InputSettings) -> DataFrame:
    if settings.layout == "lines" or ".dat" in source:
        items = F.split("value", " " if ".dat" in source else ",")
        return spark.read.text(source).select(
            F.monotonically_increasing_id().alias("line"), items.alias("items")
        )
    return _keyed(load_table(spark, source, settings).frame, settings)


def _keyed(frame: DataFrame, settings: InputSettings) -> DataFrame:
    if settings.item:
        items = F.collect_list(column(settings.item).cast("string"))
        return frame.groupBy(*map(column, settings.basket)).agg(items.alias("items"))
    if settings.layout == "table":
        cells = [F.concat(F.lit(f"{name}="), column(name).cast("string")) for name in frame.columns]
        return frame.select(F.monotonically_increasing_id().alias("row"), F.array(*cells).alias("items"))
    return frame.withColumnRenamed(settings.items or "items", "items")
