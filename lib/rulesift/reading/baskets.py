"""From a log in any layout to cleaned baskets."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import BinaryType, DataType

from rulesift.baskets.baskets import Baskets
from rulesift.baskets.block import WHO
from rulesift.engine.placement import parallelism
from rulesift.errors import InputError
from rulesift.progress import log
from rulesift.reading.accounting import account, describe_roles, why_nothing_is_left
from rulesift.reading.joining.joined import with_tables
from rulesift.reading.layouts.choosing import NoLayoutError
from rulesift.reading.layouts.planning import Plan
from rulesift.reading.notices import basket_notices
from rulesift.reading.packing.collecting import collect_input
from rulesift.reading.packing.packer import Summary, UnnamedBasketError
from rulesift.reading.roles.judging import ReusedKeyError
from rulesift.reading.rows import LINE
from rulesift.reading.settings import InputSettings
from rulesift.reading.settling import Settling
from rulesift.reading.sources.failures import Lessons, RereadError, read_with_lessons, reading_errors
from rulesift.reading.sources.opening import Input, open_source


@dataclass(frozen=True)
class KeyedBaskets:
    baskets: Baskets
    # Each key field's name and type.
    keys: dict[str, tuple[str, DataType]]
    # If the baskets have their customers' ids, those that stand for nobody.
    guests: list[str] | None = None

    def to_frame(self) -> DataFrame:
        """The key columns, with the input's names and types, any WHO, and then the items."""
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
        frame = baskets.to_frame([*self.keys, *([] if self.guests is None else [WHO])])
        return frame.select(*keys, *frame.columns[len(keys) :])


def load_baskets(spark: SparkSession, source: Input, settings: InputSettings) -> Baskets:
    try:
        return read_with_lessons(partial(_read, spark, source, settings, None, False, False)).baskets
    except UnnamedBasketError:
        # Keys and line numbers cost time, so they are read only now that a basket has to be named.
        load_keyed_baskets(spark, source, settings).baskets.release()
        raise


def inspect_baskets(spark: SparkSession, source: Input, settings: InputSettings) -> Baskets:
    """The same, but a key is tried on the whole log before it is suggested."""
    try:
        return load_baskets(spark, source, settings)
    except NoLayoutError as advice:
        if advice.item is None:
            raise
        try:
            load_baskets(spark, source, replace(settings, basket=advice.keys, item=advice.item)).release()
        except ReusedKeyError as reuse:
            raise advice.suggesting([*reuse.options, "--item", advice.item]) from None
        raise


def load_keyed_baskets(
    spark: SparkSession,
    source: Input,
    settings: InputSettings,
    like: Mapping[str, Any] | None = None,
    *,
    with_customers: bool = False,
) -> KeyedBaskets:
    """`like` is the record of an earlier run, whose ranges and letter case are taken over.

    Without --basket, the key is the other columns beside an array column, or else the line or row number.
    """
    return read_with_lessons(partial(_read, spark, source, settings, like, True, with_customers))


def _read(
    spark: SparkSession,
    source: Input,
    settings: InputSettings,
    like: Mapping[str, Any] | None,
    keyed: bool,
    with_customers: bool,
    lessons: Lessons,
) -> KeyedBaskets:
    opened = with_tables(spark, open_source(spark, source, settings, lessons), settings)
    with reading_errors(opened.files):
        plan = Plan(
            opened,
            settings,
            like or {},
            keyed=keyed,
            with_customers=with_customers,
            guesses_quantity=not lessons.quantity_unfit,
        )
        packed, summary = collect_input(plan.packed())
        try:
            summary.tallies += opened.left_out
            _check_rows(plan, summary, packed.n)
            baskets = Settling(plan, packed, summary, settings, merges=like is None).baskets()
        except BaseException:
            packed.release()
            raise
    baskets.facts["notices"] += basket_notices(baskets)
    if roles := describe_roles(baskets.facts):
        log.info("%s", roles)
    for notice in baskets.facts["notices"]:
        log.warning("%s", notice)
    return KeyedBaskets(baskets, plan.keys, summary.visits.guests(baskets.n) if with_customers else None)


def _check_rows(plan: Plan, summary: Summary, n: int) -> None:
    """Make sure that rows were left out for good reasons only."""
    tallies = summary.tallies
    n_purchases = account(tallies)["rows_used"] + tallies["repeat"]
    if "quantity" in plan.roles.found and tallies["quantity"] > n_purchases:
        # A stock ledger writes sales as negative, and --where may have asked for the returns.
        raise RereadError.using(quantity_unfit=True)
    plan.check_files(tallies)
    if not n:
        raise InputError(why_nothing_is_left(plan.source.facts | account(tallies)))
