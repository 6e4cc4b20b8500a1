"""From a log in any layout to cleaned baskets."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import BinaryType, DataType

from rulesift.errors import InputError
from rulesift.log.baskets import Baskets
from rulesift.log.roles import ROLES, WHO
from rulesift.progress import log
from rulesift.reading.accounting import account, describe_roles, why_nothing_is_left
from rulesift.reading.columns import loosely
from rulesift.reading.joining.joined import with_tables
from rulesift.reading.layouts.choosing import NoLayoutError
from rulesift.reading.layouts.planning import Plan
from rulesift.reading.packing.collecting import collect_input
from rulesift.reading.packing.finaliser import Finaliser
from rulesift.reading.packing.packer import Summary, UnnamedBasketError
from rulesift.reading.packing.twins import examples
from rulesift.reading.roles.judging import ReusedKeyError
from rulesift.reading.rows import LINE
from rulesift.reading.settings import InputSettings
from rulesift.reading.sources.failures import ReadHints, UnfitQuantityError, read_with_retries, reading_errors
from rulesift.reading.sources.opening import Input, open_source
from rulesift.reading.values.spelling import Spelling, are_repeated
from rulesift.records import InputFacts

# Look-alikes are looked for only where that costs next to nothing.
_FEW_ITEMS = 50_000


def basket_notices(baskets: Baskets) -> list[str]:
    notices = []
    if alike := _look_alikes(baskets):
        notices.append(f"Some items differ only in punctuation, and are kept apart {examples(alike)}.")
    if keyless := baskets.facts["rows_left_out"].get("no_key"):
        notices.append(f"The basket key is empty on {keyless:,} of the lines, which are left out.")
    if list(baskets.sizes) == [1] and baskets.n > 1:
        notices.append(
            "Every basket has a single item, so no rule can be found. Check --basket or --delimiter."
        )
    return notices


def _look_alikes(baskets: Baskets) -> list[list[str]]:
    if baskets.totals is None or len(baskets.totals) > _FEW_ITEMS:
        return []
    items = baskets.totals["item"].combine_chunks()
    keys = Spelling().key(items)
    as_typed = _as_typed(keys)
    is_alike = are_repeated(as_typed)
    columns = (each.filter(is_alike).to_pylist() for each in (as_typed, keys, items))
    spellings: dict[str, dict[str, str]] = defaultdict(dict)
    for typed, key, item in sorted(zip(*columns, strict=True)):
        spellings[typed].setdefault(key, item)
    return [list(by_key.values()) for by_key in spellings.values() if len(by_key) > 1]


def _as_typed(items: pa.Array) -> pa.Array:
    text = pc.utf8_normalize(items, "NFKC")
    for pattern, plain in (("[‘’]", "'"), ("[“”]", '"'), (r"(\S)[\s–—-]+(\pL)", r"\1 \2"), (r"\.$", "")):
        text = pc.replace_substring_regex(text, pattern, plain)
    return text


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
            baskets = replace(baskets, rows=baskets.rows.spread(baskets.rows.count_tasks()))
        keys = [
            (F.unhex(field) if kind == BinaryType() else F.col(field).cast(kind)).alias(name)
            for field, (name, kind) in self.keys.items()
        ]
        frame = baskets.to_frame([*self.keys, *([] if self.guests is None else [WHO])])
        return frame.select(*keys, *frame.columns[len(keys) :])


def load_baskets(spark: SparkSession, source: Input, settings: InputSettings) -> Baskets:
    try:
        return read_with_retries(partial(_read, spark, source, settings, None, False, False)).baskets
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
    like: InputFacts | None = None,
    *,
    with_customers: bool = False,
) -> KeyedBaskets:
    """`like` is the record of an earlier run, whose ranges and letter case are taken over.

    Without --basket, the key is the other columns beside an array column, or else the line or row number.
    """
    return read_with_retries(partial(_read, spark, source, settings, like, True, with_customers))


def _read(
    spark: SparkSession,
    source: Input,
    settings: InputSettings,
    like: InputFacts | None,
    keyed: bool,
    with_customers: bool,
    hints: ReadHints,
) -> KeyedBaskets:
    opened = open_source(spark, source, settings, hints)
    if hints.lists_columns:
        needed = set(map(loosely, [*settings.basket, settings.item or ""]))
        opened.add_unsampled_columns(
            ROLES["quantity"].names[0], [name for name in opened.columns if loosely(name) in needed]
        )
    opened = with_tables(spark, opened, settings)
    with reading_errors(opened.files):
        plan = Plan(
            opened,
            settings,
            like or {},
            keyed=keyed,
            with_customers=with_customers,
            guesses_quantity=not hints.quantity_unfit,
        )
        packed, summary = collect_input(plan.packed())
        try:
            summary.tallies += opened.left_out
            _check_rows(plan, summary, packed.n)
            baskets = Finaliser(plan, packed, summary, settings, merges=like is None).baskets()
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
        raise UnfitQuantityError()
    plan.check_files(tallies)
    if not n:
        raise InputError(why_nothing_is_left(plan.source.facts | account(tallies)))
