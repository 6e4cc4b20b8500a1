"""From a log in any layout to cleaned baskets."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import BinaryType, DataType

from rulesift.baskets.baskets import Baskets
from rulesift.baskets.block import CUSTOMER, PERIOD, STORE
from rulesift.engine.placement import parallelism
from rulesift.errors import InputError
from rulesift.progress import log
from rulesift.reading.accounting import account, describe_roles, why_nothing_is_left
from rulesift.reading.layouts.choosing import NoLayoutError
from rulesift.reading.layouts.item_names import commonest_names, distinct_labels
from rulesift.reading.layouts.planning import Plan
from rulesift.reading.notices import basket_notices
from rulesift.reading.packing.collecting import collect_baskets
from rulesift.reading.packing.finishing import Finish, finish_baskets
from rulesift.reading.packing.packer import Summary, UnnamedBasketError
from rulesift.reading.packing.twins import Merging, find_merging
from rulesift.reading.roles.judging import ReusedKeyError, check_for_reuse, count_reused, unfit_roles
from rulesift.reading.rows import LINE
from rulesift.reading.settings import InputSettings
from rulesift.reading.sources.failures import Lessons, RereadError, read_with_lessons, reading_errors
from rulesift.reading.sources.opening import Input, open_source

_CONTEXT_OF_ROLE = {"customer": CUSTOMER, "store": STORE, "time": PERIOD}


@dataclass(frozen=True)
class KeyedBaskets:
    baskets: Baskets
    # Each key field's name and type.
    keys: dict[str, tuple[str, DataType]]

    def to_frame(self) -> DataFrame:
        """The key columns, with the input's names and types, and then the items."""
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
        frame = baskets.to_frame(list(self.keys))
        return frame.select(*keys, *frame.columns[len(keys) :])


def load_baskets(spark: SparkSession, source: Input, settings: InputSettings) -> Baskets:
    try:
        return read_with_lessons(partial(_read, spark, source, settings, None, False)).baskets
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
    spark: SparkSession, source: Input, settings: InputSettings, like: Mapping[str, Any] | None = None
) -> KeyedBaskets:
    """`like` is the record of an earlier run, whose ranges and letter case are taken over.

    Without --basket, the key is the other columns beside an array column, or else the line or row number.
    """
    return read_with_lessons(partial(_read, spark, source, settings, like, True))


def _read(
    spark: SparkSession,
    source: Input,
    settings: InputSettings,
    like: Mapping[str, Any] | None,
    keyed: bool,
    lessons: Lessons,
) -> KeyedBaskets:
    opened = open_source(spark, source, settings, lessons)
    with reading_errors(opened.files):
        plan = Plan(opened, settings, like or {}, keyed=keyed, guesses_quantity=not lessons.quantity_unfit)
        packed, summary = collect_baskets(plan.packed())
        try:
            summary.tallies += opened.left_out
            _check_rows(plan, summary, packed.n)
            baskets = _finished(plan, packed, summary, settings, merges=like is None)
        except BaseException:
            packed.release()
            raise
    baskets.facts["notices"] += basket_notices(baskets)
    if roles := describe_roles(baskets.facts):
        log.info("%s", roles)
    for notice in baskets.facts["notices"]:
        log.warning("%s", notice)
    return KeyedBaskets(baskets, plan.keys)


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


def _finished(
    plan: Plan, packed: Baskets, summary: Summary, settings: InputSettings, merges: bool
) -> Baskets:
    """`merges` is False for baskets that will be matched to the spellings of another log."""
    n, visits, roles = packed.n, summary.visits, plan.roles
    unfit = unfit_roles(roles, visits, n)
    taken = {role: name for role, name in roles.columns.items() if role not in (*unfit, "till")}
    notices = list(plan.source.notices)
    if plan.refuses_reuse:
        n_reused = count_reused(visits, n, knows_customers="customer" in taken)
        notices += check_for_reuse(n_reused, n, roles, visits, plan.source.facts["basket"])
    merging = Merging()
    if merges and not settings.exact_items:
        names = {} if plan.name_counts is None else commonest_names(plan.name_counts)
        merging = find_merging(packed, names, is_table=plan.layout == "table")
    finish = Finish(merging, [], None)
    if not plan.keyed:
        guests = visits.guests(n) if "customer" in taken else None
        finish = Finish(merging, [_CONTEXT_OF_ROLE[role] for role in unfit], guests)
    baskets, tallies = packed, summary.tallies
    if finish.changes_anything:
        baskets, second = finish_baskets(packed, summary.n_blocks, finish)
        packed.release()
        tallies += second.tallies
    tallies += _merging_tallies(plan, packed, baskets, merging)
    facts = plan.source.facts | account(tallies)
    facts |= {
        "overlooked": merging.spelling.overlooked,
        "roles": taken,
        "passed_over": plan.passed_over | {roles.columns[role]: reason for role, reason in unfit.items()},
        "notices": notices + merging.notices,
    }
    if "store" in taken:
        facts["counts"]["stores"] = len(visits.stores)
    if plan.name_counts is None:
        return replace(baskets, facts=facts)
    counts = plan.name_counts.set_column(0, "code", merging.apply(plan.name_counts["code"].combine_chunks()))
    own_names = {code: code for code in counts["code"].to_pylist()}
    return replace(baskets, facts=facts, labels=distinct_labels(own_names | commonest_names(counts)))


def _merging_tallies(plan: Plan, before: Baskets, after: Baskets, merging: Merging) -> Counter[str]:
    """Twins in one basket became one item."""
    n_before, n_after = before.n_purchases, after.n_purchases
    repeats = "repeat" if plan.has_order_lines else "repeated_items"
    return Counter({"items_used": n_after, repeats: n_before - n_after, "merged_spellings": len(merging.old)})
