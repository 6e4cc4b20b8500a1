"""A table of attributes, with numbers as numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from rulesift.reading.accounting import account
from rulesift.reading.columns import column, find_column
from rulesift.reading.settings import InputSettings


@dataclass(frozen=True)
class Table:
    frame: DataFrame
    ignored: list[str]

    def record(self) -> dict[str, Any]:
        return {"notices": [], **account({"rows": self.frame.count()})}


def load_table(
    spark: SparkSession, source: str, settings: InputSettings, text_columns: Sequence[str] = ()
) -> Table:
    if source.endswith(".csv") or any(Path(source).glob("*.csv")):
        frame = spark.read.csv(source, header=True, inferSchema=True, escape='"')
        for name in text_columns:
            name = find_column(frame.columns, name, "The column")
            frame = frame.withColumn(name, column(name).cast("string"))
    else:
        frame = spark.read.parquet(source)
    ignored = [find_column(frame.columns, name, "--ignore") for name in settings.ignore]
    return Table(frame.where(settings.where) if settings.where else frame, ignored)
