"""From a log in any layout to cleaned baskets."""

from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import BinaryType, DataType

from rulesift.errors import InputError
from rulesift.log.baskets import Baskets
from rulesift.log.roles import QUANTITY_NAMES, WHO
from rulesift.progress import log
from rulesift.reading.accounting import account, describe_reading, why_nothing_is_left
from rulesift.reading.columns import loosely
from rulesift.reading.joining.joined import with_tables
from rulesift.reading.joining.keys import differ_in_zeros
from rulesift.reading.layouts.choosing import NoLayoutError
from rulesift.reading.layouts.nested import as_order_lines
from rulesift.reading.layouts.planning import Keyed, Plan, RoleFindings
from rulesift.reading.packing.collecting import collect_input
from rulesift.reading.packing.finaliser import Finaliser
from rulesift.reading.packing.packer import NOTHING, Summary, UnnamedBasketError
from rulesift.reading.packing.twins import examples
from rulesift.reading.roles.finding import RoleFinder
from rulesift.reading.roles.judging import ReusedKeyError
from rulesift.reading.rows import LINE
from rulesift.reading.settings import NO_TIME, InputSettings
from rulesift.reading.sources.failures import LeadingZerosError, ReadHints, read_with_retries, reading_errors
from rulesift.reading.sources.opening import Input, open_source
from rulesift.reading.sources.source import Source
from rulesift.reading.values.cleaning import part_of
from rulesift.reading.values.spelling import Spelling, are_repeated
from rulesift.records import InputFacts

# Look-alikes are looked for only where that costs next to nothing.
_FEW_ITEMS = 50_000


def basket_notices(baskets: Baskets, *, is_mined: bool = True) -> list[str]:
    notices = []
    if alike := _look_alikes(baskets):
        notices.append(f"Some items differ only in punctuation, and are kept apart {examples(alike)}.")
    if keyless := baskets.facts["rows_left_out"].get("no_key"):
        notices.append(f"The basket key is empty on {keyless:,} of the lines, which are left out.")
    if "money" in baskets.facts and (unknown := baskets.facts["counts"].get("no_amount")):
        notices.append(f"The money is empty or unreadable on {unknown:,} of the lines, which count as 0.")
    if is_mined and list(baskets.sizes) == [1] and baskets.n > 1:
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
        rest = [
            F.array_remove(name, NOTHING).alias(name) if name != WHO else name
            for name in frame.columns[len(keys) :]
        ]
        return frame.select(*keys, *rest)


def load_baskets(spark: SparkSession, source: Input, settings: InputSettings) -> Baskets:
    try:
        return read_with_retries(partial(_read, spark, source, settings, None, None)).baskets
    except UnnamedBasketError:
        # Keys and line numbers cost time, so they are read only now that a basket has to be named.
        load_keyed_baskets(spark, source, settings).baskets.release()
        raise


def inspect_baskets(spark: SparkSession, source: Input, settings: InputSettings) -> Baskets:
    """The same, but if the options do not say what a basket is, by those that most likely fit."""
    try:
        return load_baskets(spark, source, settings)
    except NoLayoutError as advice:
        options = advice.options
    try:
        baskets = load_baskets(spark, source, _with_options(settings, options))
    except ReusedKeyError as reuse:
        options = [*reuse.options, *options[options.index("--item") :]]
        baskets = load_baskets(spark, source, _with_options(settings, options))
    baskets.facts["suggested"] = options
    return baskets


def _with_options(settings: InputSettings, options: list[str]) -> InputSettings:
    given = defaultdict(list)
    for flag, value in zip(options[::2], options[1::2], strict=True):
        given[flag.removeprefix("--").replace("-", "_")].append(value)
    given["ignore"] += settings.ignore
    changes: dict[str, Any] = {
        name: own if isinstance(getattr(settings, name), tuple) else own[0] for name, own in given.items()
    }
    return replace(settings, **changes)


def load_keyed_baskets(
    spark: SparkSession,
    source: Input,
    settings: InputSettings,
    like: InputFacts | None = None,
    *,
    with_customers: bool = False,
    keeps_empty: bool = False,
) -> KeyedBaskets:
    """`like` is the record of an earlier run, whose ranges and letter case are taken over.

    Without --basket, the key is the other columns beside an array column, or else the line or row number.
    """
    return read_with_retries(
        partial(_read, spark, source, settings, like, Keyed(with_customers, keeps_empty))
    )


def _read(
    spark: SparkSession,
    source: Input,
    settings: InputSettings,
    like: InputFacts | None,
    keyed: Keyed | None,
    hints: ReadHints,
) -> KeyedBaskets:
    if settings.window and settings.time is None:
        settings = replace(settings, time=_time_column(spark, source, settings, hints))
    findings: RoleFindings | None = RoleFindings()
    while findings is not None:
        opened, own_settings = _opened(spark, source, settings, hints)
        with reading_errors(opened.files), ExitStack() as unless_kept:
            plan = Plan(
                opened,
                own_settings,
                like or {},
                keyed=keyed,
                findings=findings,
            )
            packed, summary = collect_input(plan.packed())
            unless_kept.callback(packed.release)
            if (findings := plan.reconsidered(summary, packed.n)) is None:
                summary.tallies += opened.left_out
                _check_rows(plan, summary, packed, hints)
                baskets = Finaliser(plan, packed, summary, own_settings, merges=like is None).baskets()
                unless_kept.pop_all()
    baskets.facts["notices"] += basket_notices(baskets, is_mined=keyed is None)
    log.info("%s", describe_reading(baskets.record()))
    for notice in baskets.facts["notices"]:
        log.warning("%s", notice)
    return KeyedBaskets(baskets, plan.keys, summary.visits.guests() if plan.with_customers else None)


def _opened(
    spark: SparkSession, source: Input, settings: InputSettings, hints: ReadHints
) -> tuple[Source, InputSettings]:
    """With its nested items as order lines, and with its tables."""
    opened, settings = as_order_lines(open_source(spark, source, settings, hints), settings)
    if hints.lists_columns:
        needed = set(map(loosely, [*settings.basket, settings.item or ""]))
        opened.add_unsampled_columns(
            QUANTITY_NAMES, [name for name in opened.columns if loosely(name) in needed]
        )
    return with_tables(spark, opened, settings, keeps_zeros=hints.keeps_zeros), settings


def _time_column(spark: SparkSession, source: Input, settings: InputSettings, hints: ReadHints) -> str:
    """The one for a window. It is found first, since it may say which files need not be opened."""
    opened, whole = _opened(
        spark, source, replace(settings, since=None, until=None, last=None, as_of=None), hints
    )
    ignored = [opened.find(name, "--ignore") for name in settings.ignore]
    keys = [opened.find(name, "--basket") for name in whole.basket]
    finder = RoleFinder(opened, whole, [], [] if settings.no_guess else ["time"], ignored, keys, None)
    with reading_errors(opened.files):
        if (time := finder.in_first_rows({}).columns.get("time")) is None:
            raise InputError(NO_TIME)
    return time


def _check_rows(plan: Plan, summary: Summary, packed: Baskets, hints: ReadHints) -> None:
    """Make sure that rows were left out, and matched, for good reasons only."""
    plan.check_files(summary.tallies)
    if not packed.n:
        raise InputError(why_nothing_is_left(plan.source.facts | account(summary.tallies)))
    facts = plan.source.facts
    is_joined_by_item = any(facts["item"] in join["on"] for join in facts.get("joins", []))
    if not is_joined_by_item or hints.keeps_zeros or packed.totals is None:
        return
    if differ_in_zeros(part_of(packed.totals["item"].combine_chunks(), 0).unique().drop_null()):
        raise LeadingZerosError()
