"""The command line's readers, as functions that give DataFrames."""

import os
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from rulesift.keywords import settings_of
from rulesift.reading.baskets import load_keyed_baskets
from rulesift.reading.columns import column, find_column
from rulesift.reading.opening import Input
from rulesift.reading.settings import InputSettings
from rulesift.reading.tables import load_table


def read_baskets(
    spark: SparkSession, source: str | os.PathLike[str] | DataFrame, **options: Any
) -> DataFrame:
    """One row per basket: its key, and its cleaned items in the array column `items`.

    The options are the command line's, with underscores:
    `read_baskets(spark, "orders.csv", basket="order_id", item="product", last="28d", time="date")`.
    The input is read and checked at once, and stays cached in compact form.
    """
    return load_keyed_baskets(spark, _input(source), *settings_of(options, InputSettings)).to_frame()


def read_table(spark: SparkSession, source: str | os.PathLike[str] | DataFrame, **options: Any) -> DataFrame:
    """A table with numbers as numbers and missing values as null, without the columns in `ignore`."""
    [settings] = settings_of(options, InputSettings)
    frame = load_table(spark, _input(source), settings).frame
    ignored = {find_column(frame.columns, name, "ignore") for name in settings.ignore}
    return frame.select([column(name) for name in frame.columns if name not in ignored])


def _input(source: str | os.PathLike[str] | DataFrame) -> Input:
    return os.fspath(source) if isinstance(source, os.PathLike) else source
