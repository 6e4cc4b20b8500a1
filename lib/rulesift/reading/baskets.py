"""From a log in any layout to cleaned baskets."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import BinaryType, DataType

from rulesift.engine.placement import parallelism
from rulesift.errors import InputError, LimitError
from rulesift.progress import log
from rulesift.reading.accounting import why_nothing_is_left
from rulesift.reading.layouts.notices import basket_notices
from rulesift.reading.layouts.order_lines import likely_quantity
from rulesift.reading.layouts.planning import Plan
from rulesift.reading.packing import Baskets, collect_baskets
from rulesift.reading.rows import LINE
from rulesift.reading.settings import InputSettings
from rulesift.reading.sources.failures import Lessons, read_with_lessons
from rulesift.reading.sources.opening import Input, open_source


@dataclass(frozen=True)
class KeyedBaskets:
    baskets: Baskets
    # Each key field's name and type.
    keys: dict[str, tuple[str, DataType]]

    def to_frame(self) -> DataFrame:
        """The key columns, with the input's names and types, and `items`."""
        baskets = self.baskets
        if LINE in self.keys:
            # Rows were numbered in one task, which should not have to do all that follows.
            baskets = replace(
                baskets, blocks=baskets.blocks.repartition(parallelism(baskets.blocks.sparkSession))
            )
        keys = [
            (F.unhex(field) if kind == BinaryType() else F.col(field).cast(kind)).alias(name)
            for field, (name, kind) in self.keys.items()
        ]
        return baskets.to_frame(list(self.keys)).select(*keys, "items")


def load_baskets(spark: SparkSession, source: Input, settings: InputSettings) -> Baskets:
    try:
        return read_with_lessons(partial(_read, spark, source, settings, {}, False), source).baskets
    except LimitError as error:
        if "The basket with the item" in str(error):
            # Keys and line numbers cost time, so they are read only now that a basket has to be named.
            load_keyed_baskets(spark, source, settings).baskets.release()
        raise


def inspect_baskets(spark: SparkSession, source: Input, settings: InputSettings) -> Baskets:
    return load_baskets(spark, source, settings)


def load_keyed_baskets(
    spark: SparkSession, source: Input, settings: InputSettings, like: Mapping[str, Any] | None = None
) -> KeyedBaskets:
    """`like` is the record of an earlier run, whose ranges, product names and letter case are taken over.

    Without --basket, the key is the other columns beside an array column, or else the line or row number.
    """
    return read_with_lessons(partial(_read, spark, source, settings, like or {}, True), source)


def _read(
    spark: SparkSession,
    source: Input,
    settings: InputSettings,
    like: Mapping[str, Any],
    keyed: bool,
    lessons: Lessons,
) -> KeyedBaskets:
    opened = open_source(spark, source, settings, lessons)
    plan = Plan(opened, settings, like, keyed=keyed)
    baskets = collect_baskets(plan.packed())
    baskets = replace(baskets, tallies=dict(Counter(baskets.tallies) + opened.left_out), facts=opened.facts)
    if not baskets.n:
        baskets.release()
        raise InputError(why_nothing_is_left(baskets.record()))
    notices = opened.facts["notices"] = opened.notices + basket_notices(baskets, likely_quantity(opened))
    for notice in notices:
        log.warning("%s", notice)
    return KeyedBaskets(baskets, plan.keys)
