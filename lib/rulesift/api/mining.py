"""The main job: `mine`, `sift`, and `run` for both."""

import os
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

from pyspark.sql import DataFrame

from rulesift.api.recording import recording
from rulesift.api.result import REPORT, Result
from rulesift.engine.background_compiler import await_kernels
from rulesift.engine.sessions.starting import session_for
from rulesift.errors import InputError
from rulesift.measures.settings import MeasureSettings
from rulesift.mining.mine import mine_baskets, rescored
from rulesift.mining.mined import Mined
from rulesift.mining.settings import MiningSettings
from rulesift.mining.stored import open_mined, write_mined
from rulesift.progress import stage
from rulesift.reading.baskets import load_baskets
from rulesift.reading.settings import InputSettings
from rulesift.reading.sources.opening import Input
from rulesift.results.opening import StoredResult, open_result
from rulesift.results.writing import ResultWriter
from rulesift.settings import Names, settings_of
from rulesift.sifting import sift as sifting
from rulesift.sifting.settings import SiftSettings
from rulesift.sifting.sifted import Sifted
from rulesift.sifting.stored import open_sifted, sifting_record, write_sifted


@dataclass(frozen=True, kw_only=True, repr=False)
class MineResult(Mined, Result):
    """`.itemsets`, `.rules` and `.items` as DataFrames, and the thresholds as resolved in `.summary`."""

    record: dict[str, Any]
    stored: StoredResult | None = None

    @classmethod
    def opened(cls, stored: StoredResult) -> "MineResult":
        return cls(**vars(open_mined(session_for(), stored)), record=stored.record, stored=stored)

    def write_files(self, writer: ResultWriter) -> None:
        write_mined(writer, self)

    def catalog_frames(self) -> dict[str, DataFrame]:
        return {} if self.rules is None else {"rules": self.rules}

    def shown_tables(self) -> dict[str, DataFrame]:
        if self.rules is None:
            return {"The commonest itemsets": self.itemsets.orderBy(self.itemsets["count"].desc(), "items")}
        commonest = self.rules.orderBy(self.rules["n_both"].desc(), "rule_id")
        return {"The commonest rules": commonest.select("antecedent", "consequent", "n_antecedent", "n_both")}

    def __repr__(self) -> str:
        return f"<rulesift.mine: {self.summary.n_itemsets:,} itemsets in {self.summary.n:,} baskets>"


@dataclass(frozen=True, kw_only=True, repr=False)
class SiftResult(Sifted, Result):
    """`.shortlist`, `.sound_rules`, and the measures' `.correlation`, `.strong` and `.weak` clusters."""

    record: dict[str, Any] = field(compare=False)
    stored: StoredResult | None = field(default=None, compare=False)

    @classmethod
    def opened(cls, stored: StoredResult) -> "SiftResult":
        return cls(**vars(open_sifted(stored)), record=stored.record, stored=stored)

    def write_files(self, writer: ResultWriter) -> None:
        with stage("Writing the report"):
            write_sifted(writer, self)
            writer.write_text(REPORT, _render(self, writer.record))

    def catalog_frames(self) -> dict[str, DataFrame]:
        return {"shortlist": self.shortlist.to_frame(session_for())}

    def render(self) -> str:
        return _render(self, self.record)

    def __repr__(self) -> str:
        lines = (
            f"{pick.rank:3}. {' + '.join(pick.rule.antecedent)} → {' + '.join(pick.rule.consequent)}"
            for pick in self.shortlist.picks
        )
        return "\n".join(lines) or str(self.shortlist.why_short)


class Run(Result):
    """The results of both steps: `.mined` and `.sifted`."""

    def __init__(self, record: dict[str, Any], sifted: SiftResult, mined: MineResult | None = None) -> None:
        self.record, self.sifted, self.stored, self._mined = record, sifted, sifted.stored, mined

    @classmethod
    def opened(cls, stored: StoredResult) -> "Run":
        return cls(stored.record, SiftResult.opened(stored))

    @cached_property
    def mined(self) -> MineResult:
        # A stored result's tables need Spark, which its report and shortlist do not.
        return self._mined if self.stored is None else MineResult.opened(self.stored)  # type: ignore[return-value]

    def release(self) -> None:
        """Free what Spark holds."""
        self.mined.release()
        self.sifted.release()

    def write_files(self, writer: ResultWriter) -> None:
        self.mined.write_files(writer)
        self.sifted.write_files(writer)

    def catalog_frames(self) -> dict[str, DataFrame]:
        return self.mined.catalog_frames() | self.sifted.catalog_frames()

    def render(self) -> str:
        return _render(self.sifted, self.record)

    def __repr__(self) -> str:
        return repr(self.sifted)


# What stands for mined rules: a result, or the folder of one.
MinedLike = MineResult | Run | str | os.PathLike[str]


def mine(
    frame: Input,
    *,
    basket: Names = (),
    item: str | None = None,
    items: Names = (),
    layout: str | None = None,
    item_name: str | None = None,
    where: str | None = None,
    min_support: float | None = None,
    min_count: int | None = None,
    min_confidence: float = MiningSettings.min_confidence,
    max_length: int | None = None,
    itemsets: str = MiningSettings.itemsets,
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
        item_name: The column of the names that items are shown by.
        where: A Spark SQL condition on the rows.
        min_support: The least share of baskets that an itemset is in. By default the data decides.
        min_count: The same, as a number of baskets.
        min_confidence: The least share of the antecedent's baskets that hold the consequent.
        max_length: The most items in an itemset; 0 for no limit.
        itemsets: `all`, `closed` or `maximal`.
        consequent: Find only the rules that lead to these items, given by code or name.
        exclude: Items to leave out, by code or name.
        max_consequent: The most items on the right of a rule; 0 for no limit.
        max_itemsets: Raise `LimitError` rather than find more.
        no_rules: Find only the itemsets.
        measures: The measures' names. By default, the 40.
        **reading: Any other option of `rulesift.inspect`, such as `customer`, `since` or `delimiter`.
    """
    input_settings, settings = settings_of(locals(), reading, InputSettings, MiningSettings)
    return _mine(frame, input_settings, settings, to_be_sifted=False)


def sift(
    mined: MinedLike,
    *,
    top: int = SiftSettings.top,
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
        alpha: The accepted chance that any rule is called sound by luck.
        min_adjusted_lift: The least adjusted lift of a sound rule.
        strong_distance: The strong clustering keeps distances (1 - correlation) up to this.
        weak_distance: The weak clustering keeps distances above this.
        measures: Score the rules again with these. By default, they keep the measures that were mined.
    """
    settings, scoring = settings_of(locals(), {}, SiftSettings, MeasureSettings)
    found = with_rules(mined)
    with recording("sift", session_for(found.itemsets), [mined], settings, scoring) as record:
        record.update(input=found.record["input"], mining=found.record["mining"])
        if scoring.measures:
            min_support = found.record["settings"].get("min_support")
            found = replace(found, rules=rescored(found, scoring.measures, min_support))
        sifted = sifting.sift(found, settings)
        record["sifting"] = sifting_record(sifted)
    return SiftResult(**vars(sifted), record=record)


def run(
    frame: Input,
    *,
    basket: Names = (),
    item: str | None = None,
    items: Names = (),
    layout: str | None = None,
    item_name: str | None = None,
    where: str | None = None,
    min_support: float | None = None,
    min_count: int | None = None,
    min_confidence: float = MiningSettings.min_confidence,
    max_length: int | None = None,
    consequent: Names = (),
    exclude: Names = (),
    measures: Names = (),
    top: int = SiftSettings.top,
    alpha: float = SiftSettings.alpha,
    min_adjusted_lift: float = SiftSettings.min_adjusted_lift,
    **options: Any,
) -> Run:
    """Mine a log, then pick the few rules worth acting on.

    `rulesift.run(lines, basket="order", item="product").save("out")` is the command `rulesift run`.
    The arguments are those of `rulesift.mine` and `rulesift.sift`, and `**options` takes their others.
    """
    input_settings, mining, picking = settings_of(
        locals(), options, InputSettings, MiningSettings, SiftSettings
    )
    if mining.no_rules:
        raise InputError("`run` picks among rules, which --no-rules leaves out. Use `mine` with it.")
    with recording("run", session_for(frame), [frame], input_settings, mining, picking) as record:
        mined = _mine(frame, input_settings, mining, to_be_sifted=True)
        sifted = sift(mined, **picking.values())
        record.update({key: sifted.record[key] for key in ("input", "mining", "sifting")})
    return Run(record, sifted, mined)


def render_report(sifted: Sifted, mined: Mined) -> str:
    """The report as HTML, which `sifted.report()` also gives."""
    return _render(sifted, {"input": mined.baskets.record(), "mining": mined.summary})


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


def _mine(frame: Input, reading: InputSettings, settings: MiningSettings, to_be_sifted: bool) -> MineResult:
    spark = session_for(frame)
    with recording("mine", spark, [frame], reading, settings) as record:
        with stage("Reading"):
            baskets = load_baskets(spark, frame, reading)
            await_kernels()
        try:
            mined = mine_baskets(baskets, settings, keeps_rules=to_be_sifted)
        except BaseException:
            baskets.release()
            raise
        record.update(input=baskets.record(), mining=asdict(mined.summary))
        if baskets.labels is not None:
            named = [*mined.summary.consequents, *mined.summary.excluded]
            record["input"]["names_asked_for"] = dict(zip(named, baskets.labels.of(named), strict=True))
    return MineResult(**vars(mined), record=record)


def _render(sifted: Sifted, record: dict[str, Any]) -> str:
    # Bokeh takes a second to load, which `mine` need not wait for.
    from rulesift.report.sift_report import render_sift_report

    return render_sift_report(sifted, record)
