"""The main job: `mine`, `sift`, and `run` for both."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from typing import Any

from rulesift.api.recording import recording
from rulesift.api.rule_results import MineResult, Run, SiftResult
from rulesift.engine.background_compiler import await_kernels
from rulesift.engine.sessions.starting import session_for
from rulesift.errors import InputError
from rulesift.log.baskets import Baskets
from rulesift.measures.settings import MeasureSettings
from rulesift.mining.mine import mine_baskets, rescored
from rulesift.mining.mined import Mined
from rulesift.mining.settings import MiningSettings
from rulesift.mining.typed_items import Asked
from rulesift.progress import at_level, stage
from rulesift.reading.baskets import load_baskets
from rulesift.reading.settings import LogSettings
from rulesift.reading.sources.opening import Input
from rulesift.records import Record
from rulesift.results.opening import StoredResult, open_result
from rulesift.settings import Names, settings_of
from rulesift.sifting import sift as sifting
from rulesift.sifting.actions.previous import handed_on, previous_result
from rulesift.sifting.beneath import with_rules_beneath
from rulesift.sifting.pipeline import level_to_cross
from rulesift.sifting.settings import SiftSettings
from rulesift.sifting.stored import sifting_record

# What stands for mined rules: a result, or the folder of one.
MinedLike = MineResult | Run | str | os.PathLike[str]


def mine(
    frame: Input,
    *,
    basket: Names = (),
    item: str | None = None,
    items: Names = (),
    layout: str | None = None,
    item_name: Names = (),
    join: Input | Sequence[Input] = (),
    on: Names = (),
    category: Names = (),
    by: str | None = None,
    where: str | None = None,
    min_support: float | None = None,
    min_count: int | None = None,
    min_confidence: float = MiningSettings.min_confidence,
    max_length: int | None = None,
    itemsets: str = MiningSettings.itemsets,
    antecedent: Names = (),
    consequent: Names = (),
    exclude: Names = (),
    max_consequent: int = MiningSettings.max_consequent,
    max_itemsets: int = MiningSettings.max_itemsets,
    no_rules: bool = False,
    measures: Names = (),
    **reading: Any,
) -> MineResult:
    """Find every frequent itemset, and its rules with their measures.

    Args:
        frame: A Spark, pandas, Polars or Arrow frame, a path, or `table:NAME`.
        basket: The column, or columns, of a basket's key.
        item: The item's column, in a log with one row per order line.
        items: The column that lists a basket's items, or several that hold one each.
        layout: `lines`, `table` or `onehot`, for other inputs.
        item_name: The column, or columns, of the names that items are shown by.
        join: A product, store or customer table, or a list of them. Any option can name their columns.
        on: What `join` matches, as `"LOG_COL=TABLE_COL"`. By default, the columns that both have.
        category: The columns of the items' categories, from finest to coarsest. Each gives one of `.levels`.
        by: Mine each value of this column apart. Every table gains the column.
        where: A Spark SQL condition on the rows.
        min_support: The least share of baskets that an itemset is in. By default the data decides.
        min_count: The same, as a number of baskets.
        min_confidence: The least share of the antecedent's baskets that hold the consequent.
        max_length: The most items in an itemset; 0 for no limit.
        itemsets: `all`, `closed` or `maximal`.
        antecedent: Find only the rules that start from one of these items, given by code, name or category.
        consequent: Find only the rules that lead to these items, given by code or name.
        exclude: Items to leave out, by code or name.
        max_consequent: The most items on the right of a rule; 0 for no limit.
        max_itemsets: Raise `LimitError` rather than find more.
        no_rules: Find only the itemsets.
        measures: The measures' names. By default, the 40.
        **reading: Any other option of `rulesift.inspect`, such as `customer`, `since` or `delimiter`.
    """
    input_settings, settings = settings_of(locals(), reading, LogSettings, MiningSettings)
    return _mine(frame, input_settings, settings, to_be_sifted=False)


def sift(
    mined: MinedLike,
    *,
    top: int = SiftSettings.top,
    rank_by: str | None = None,
    across: str | None = None,
    previous: str | os.PathLike[str] | None = None,
    alpha: float = SiftSettings.alpha,
    min_adjusted_lift: float = SiftSettings.min_adjusted_lift,
    strong_distance: float = SiftSettings.strong_distance,
    weak_distance: float = SiftSettings.weak_distance,
    measures: Names = (),
) -> SiftResult:
    """Test mined rules against chance, cluster their measures, and pick the shortlist.

    Args:
        mined: The result of `mine` or `run`, or its folder.
        top: The most rules on the shortlist.
        rank_by: `value`, `measures` or a measure's name. By default, `value` where the log has money.
        across: The category that a shortlisted rule must cross. By default, the finest.
        previous: The folder of the last run. Its shortlist is kept steady, and `.news` says what changed.
        alpha: The accepted chance that any rule is called sound by luck.
        min_adjusted_lift: The least adjusted lift of a sound rule.
        strong_distance: The strong clustering keeps distances (1 - correlation) up to this.
        weak_distance: The weak clustering keeps distances above this.
        measures: Score the rules again with these. By default, they keep the measures that were mined.
    """
    previous = previous and os.fspath(previous)
    settings, scoring = settings_of(locals(), {}, SiftSettings, MeasureSettings)
    stored = previous_result(settings.previous) if settings.previous else None
    return _sift(with_rules(mined), mined, settings, scoring, stored)


def run(
    frame: Input,
    *,
    basket: Names = (),
    item: str | None = None,
    items: Names = (),
    layout: str | None = None,
    item_name: Names = (),
    join: Input | Sequence[Input] = (),
    on: Names = (),
    category: Names = (),
    by: str | None = None,
    where: str | None = None,
    min_support: float | None = None,
    min_count: int | None = None,
    min_confidence: float = MiningSettings.min_confidence,
    max_length: int | None = None,
    antecedent: Names = (),
    consequent: Names = (),
    exclude: Names = (),
    measures: Names = (),
    top: int = SiftSettings.top,
    rank_by: str | None = None,
    across: str | None = None,
    previous: str | os.PathLike[str] | None = None,
    alpha: float = SiftSettings.alpha,
    min_adjusted_lift: float = SiftSettings.min_adjusted_lift,
    **options: Any,
) -> Run:
    """Mine a log, then pick the few rules worth acting on.

    `rulesift.run(lines, basket="order", item="product").save("out")` is the command `rulesift run`.
    The arguments are those of `rulesift.mine` and `rulesift.sift`, and `**options` takes their others.
    """
    previous = previous and os.fspath(previous)
    input_settings, mining, picking = settings_of(
        locals(), options, LogSettings, MiningSettings, SiftSettings
    )
    if mining.no_rules:
        raise InputError("`run` picks among rules, which --no-rules leaves out. Use `mine` with it.")
    level_to_cross(picking.across, list(input_settings.category))
    with recording("run", session_for(frame), [frame], input_settings, mining, picking) as record:
        mined = _mine(frame, input_settings, mining, to_be_sifted=True)
        sifted = sift(mined, **picking.values())
        record.update(
            {
                "input": mined.record["input"],
                "mining": mined.record["mining"],
                "sifting": sifted.record["sifting"],
            }
        )
    return Run.of(record, sifted, mined)


def of_one_log(mined: MinedLike) -> MineResult:
    """The same as `with_rules`, for work that takes the rules of a whole log."""
    found = with_rules(mined)
    if found.groups:
        raise InputError(
            f"{found.stored or 'The log'} was mined with --by, so each group has rules of its own. "
            "Mine it without --by, or mine one group with --where."
        )
    return found


def with_rules(mined: MinedLike) -> MineResult:
    """The mined result that an argument stands for."""
    if isinstance(mined, str | os.PathLike):
        mined = MineResult.opened(open_result(mined, commands=("mine", "run")))
    elif isinstance(mined, Run):
        mined = mined.mined
    elif not isinstance(mined, MineResult):
        raise InputError(f"Give the result of `mine` or `run`, or its folder, not a {type(mined).__name__}.")
    if mined.rules is None:
        name = mined.stored or "The log"
        raise InputError(f"{name} was mined with --no-rules. Mine it again without that option.")
    return mined


def _mine(frame: Input, reading: LogSettings, settings: MiningSettings, to_be_sifted: bool) -> MineResult:
    spark = session_for(frame)
    with recording("mine", spark, [frame], reading, settings) as record, ExitStack() as on_failure:
        with stage("Reading"):
            baskets = load_baskets(spark, frame, reading)
            await_kernels()
        for each in (baskets, *baskets.levels.values()):
            on_failure.callback(each.release)
        asked = Asked.of(baskets, settings)
        mined = _mine_level(baskets, settings, asked, to_be_sifted, record)
        on_failure.callback(mined.release)
        levels = {}
        for at, (column, level) in enumerate(baskets.levels.items(), 1):
            assert baskets.categories is not None
            as_items = replace(reading, item=column, item_name=(), category=reading.category[at:])
            with at_level(column), recording("mine", spark, [frame], as_items, settings) as own:
                found = _mine_level(
                    level, settings, asked.at_level(baskets.categories, column), to_be_sifted, own
                )
            on_failure.callback(found.release)
            levels[column] = MineResult(**vars(found), record=own)
        on_failure.pop_all()
    return MineResult(**vars(mined), record=record, levels=levels)


def _mine_level(
    baskets: Baskets, settings: MiningSettings, asked: Asked, to_be_sifted: bool, record: Record
) -> Mined:
    mined = mine_baskets(baskets, settings, asked, keeps_rules=to_be_sifted)
    record.update({"input": baskets.record(), "mining": asdict(mined.summary)})
    if baskets.labels is not None:
        named = [*asked.antecedents, *asked.consequents, *asked.excluded]
        record["input"]["names_asked_for"] = dict(zip(named, baskets.labels.of(named), strict=True))
    return mined


def _sift(
    mined: MineResult,
    source: MinedLike,
    settings: SiftSettings,
    scoring: MeasureSettings,
    previous: StoredResult | None,
) -> SiftResult:
    with recording("sift", session_for(mined.itemsets), [source], settings, scoring) as record:
        record.update({"input": mined.record["input"], "mining": mined.record["mining"]})
        if scoring.measures:
            min_support = mined.record["settings"].get("min_support")
            mined = replace(mined, rules=rescored(mined, scoring.measures, min_support))
        sifted = sifting.sift(mined, settings, handed_on(previous) if settings.previous else None)
        record["sifting"] = sifting_record(sifted)
        levels = {}
        for column, level in mined.levels.items():
            # At and above the category that was named, a rule crosses the next one.
            across = (
                sifted.shortlist.across
                if sifted.shortlist.across in level.record["input"]["categories"]
                else None
            )
            with at_level(column):
                levels[column] = _sift(
                    level,
                    source,
                    replace(settings, across=across),
                    scoring,
                    previous and previous.levels().get(column),
                )
        if levels and not mined.groups:
            lists = with_rules_beneath(
                {column: each.shortlist for column, each in levels.items()}, mined, sifted.kept[0]
            )
            levels = {column: replace(each, shortlist=lists[column]) for column, each in levels.items()}
    return SiftResult(**vars(sifted), record=record, levels=levels)
