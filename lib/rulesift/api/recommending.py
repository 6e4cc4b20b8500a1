"""`recommend`: the items that each basket lacks."""

import json
import os
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, Row, SparkSession
from pyspark.sql import functions as F

from rulesift.api.mining import MinedLike, of_one_log
from rulesift.api.recording import recording
from rulesift.api.result import METRICS, TableResult
from rulesift.api.rule_results import MineResult, Run
from rulesift.engine.sessions.facts import is_spark_frame
from rulesift.engine.sessions.starting import session_for
from rulesift.errors import InputError
from rulesift.log.labels import Labels
from rulesift.mining.naming import has_codes
from rulesift.mining.stored import names_as_identity
from rulesift.progress import log, stage
from rulesift.reading.baskets import load_keyed_baskets
from rulesift.reading.settings import InputSettings
from rulesift.reading.sources.local_frames import as_spark_frame
from rulesift.reading.sources.opening import Input
from rulesift.recommending import evaluation
from rulesift.recommending.evaluation import Evaluation
from rulesift.recommending.learned.history import with_history
from rulesift.recommending.learned.learning import item_cosine, learn
from rulesift.recommending.ranker import Ranker
from rulesift.recommending.ranking import (
    NO_ITEMS,
    index_rules,
    most_popular,
    require_known_items,
    serve,
    with_items,
)
from rulesift.recommending.settings import RecommendSettings
from rulesift.records import Record
from rulesift.results.opening import StoredResult
from rulesift.results.writing import ResultWriter
from rulesift.settings import Names, settings_of

_FIRST_ROWS = 10


@dataclass(frozen=True)
class Written:
    """What went into `recommendations/`."""

    recommendations: int
    baskets_served: int
    columns: list[str]
    first_rows: list[Row]


class Recommendations(TableResult):
    """Each basket's key, `rank`, `item`, `score` and the rule behind it, with its `.evaluation`."""

    evaluation: Evaluation | None = None
    # Known once it has been saved.
    written: Written

    @classmethod
    def opened(cls, stored: StoredResult) -> "Recommendations":
        found = cls.of(stored.read_table(session_for(), "recommendations"), stored.record, stored)
        if stored.has(METRICS):
            found.evaluation = Evaluation(**json.loads(stored.read_text(METRICS)))
        return found

    def write_files(self, writer: ResultWriter) -> None:
        with stage("Recommending"):
            writer.write_table("recommendations", self)
            table = writer.read_table(self.sparkSession, "recommendations")
            is_served = (F.col("rank") == 1) & F.col("score").isNotNull()
            [(n_rows, n_served)] = table.select(F.count("*"), F.count_if(is_served)).collect()
            self.written = Written(n_rows, n_served, table.columns, table.limit(_FIRST_ROWS).collect())
        writer.record["recommending"].update(recommendations=n_rows, baskets_served=n_served)
        if not n_served:
            _warn_of_no_match(self.record["recommending"]["rules"])
        if self.evaluation is not None:
            writer.write_json(METRICS, self.evaluation)


def recommend(
    rules: MinedLike | DataFrame,
    baskets: Input,
    *,
    basket: Names = (),
    item: str | None = None,
    items: Names = (),
    top: int = RecommendSettings.top,
    history: Input | None = None,
    history_where: str | None = None,
    measure: str | None = None,
    min_confidence: float = RecommendSettings.min_confidence,
    min_lift: float = RecommendSettings.min_lift,
    fill: bool = False,
    fill_from: DataFrame | None = None,
    evaluate: bool = False,
    seed: int = RecommendSettings.seed,
    **reading: Any,
) -> Recommendations:
    """Rank the items that each basket lacks, by rules whose weights are learned from the mined baskets.

    Args:
        rules: The result of `mine` or `run`, or its folder. A frame of rules ranks by `measure`.
        baskets: A frame, a path or `table:NAME`. Beside an array column, the other columns are the key.
        basket: The column, or columns, of a basket's key.
        item: The item's column, in a log with one row per order line.
        items: The column that lists a basket's items.
        top: How many items each basket gets.
        history: A log of what each customer bought before, with the same columns as `baskets`.
        history_where: The rows of `history` that count as bought. By default, those that meet `where`.
        measure: Rank each item by the best mined rule that leads to it, by this measure.
        min_confidence: Rank by mined rules, and leave out those with less.
        min_lift: The same, for the lift.
        fill: Fill short lists with the mined log's popular items, which have no score or rule.
        fill_from: Fill them from this table of `item` and `count` instead.
        evaluate: Also hide one item of each basket, and count in `.evaluation` how often it is found.
        seed: Decides which items are hidden.
        **reading: Any other option of `rulesift.inspect`.
    """
    settings, input_settings = settings_of(locals(), reading, RecommendSettings, InputSettings)
    spark = session_for(rules, baskets)
    mined = of_one_log(rules) if isinstance(rules, MineResult | Run | str | os.PathLike) else None
    if mined is None and settings.history:
        raise InputError("`history` needs the whole result of `mine`, not a frame of its rules.")
    with recording("recommend", spark, [rules, baskets], settings, input_settings) as record:
        table = as_spark_frame(spark, rules if mined is None else mined.rules)
        with stage("Reading"):
            keyed = _keyed_baskets(
                spark, baskets, input_settings, table, mined, record, bool(settings.history)
            )
            if mined is not None and not keyed.isStreaming:
                require_known_items(keyed, mined.baskets)
        fills = settings.fill or fill_from is not None
        popular = _popular(spark, mined, fill_from) if fills or settings.evaluate else NO_ITEMS
        ranker: Ranker
        if mined is None or settings.asks_for_mined_rules:
            with stage("Indexing the rules"):
                labels = mined.baskets.labels if mined else None
                ranker = indexed = index_rules(table, settings, popular if fills else NO_ITEMS, labels)
            record["recommending"] = {"rules": indexed.n_rules}
        else:
            ranker, keyed = _learned(
                mined, keyed, popular if fills else NO_ITEMS, settings, input_settings, record
            )
        found = Recommendations.of(serve(ranker, keyed), record)
        if settings.evaluate:
            if mined and record.get("input", {}).get("sizes") == mined.record["input"]["sizes"]:
                log.warning("These seem to be the mined baskets, which flatter the rules. Hold some out.")
            if isinstance(baskets, str | os.PathLike) and os.fspath(baskets) in settings.history:
                log.warning("The history holds these baskets too, which flatters it. Give an earlier log.")
            with stage("Evaluating"):
                cosine = item_cosine(mined, settings.top) if mined else None
                n_items = mined.summary.n_items if mined else as_spark_frame(spark, fill_from).count()
                found.evaluation = evaluation.evaluate(ranker, popular, cosine, n_items, keyed, settings.seed)
    return found


def _learned(
    mined: MineResult,
    keyed: DataFrame,
    popular: pa.Array,
    settings: RecommendSettings,
    reading: InputSettings,
    record: Record,
) -> tuple[Ranker, DataFrame]:
    """The weighted rules, and the baskets with their customers' pasts if there is a history."""
    with stage("Learning the weights"):
        rules, facts = learn(mined, popular, settings.top)
    record["recommending"] = {"rules": rules.n_rules, **facts}
    for given in settings.history:
        with stage("Reading the history"):
            # A time window chooses the baskets to be served, and their history lies before it.
            where = settings.history_where or reading.where
            whole = replace(reading, where=where, since=None, until=None, last=None, as_of=None)
            source = given if isinstance(given, str) else given.frame
            history = load_keyed_baskets(
                keyed.sparkSession, source, whole, mined.record["input"], with_customers=True
            )
            rules, keyed = with_history(rules, history, keyed)
            history.baskets.release()
        record["recommending"]["history_weights"] = list(rules.past_weights)
    return rules, keyed


def _keyed_baskets(
    spark: SparkSession,
    source: Input,
    settings: InputSettings,
    rules: DataFrame,
    mined: MineResult | None,
    record: Record,
    with_customers: bool,
) -> DataFrame:
    only_names_the_array = settings == InputSettings(items=settings.items[:1])
    if only_names_the_array and is_spark_frame(source) and not with_customers:
        by_code = has_codes(rules) and "item_codes" in source.columns
        return with_items(source, next(iter(settings.items), "item_codes" if by_code else "items"))
    # The items are spelt as the rules spell them, whatever is commonest among these baskets.
    loaded = load_keyed_baskets(
        spark, source, settings, mined.record["input"] if mined else {}, with_customers=with_customers
    )
    baskets, labels = loaded.baskets, loaded.baskets.labels
    record["input"] = baskets.record()
    if labels is None:
        return with_items(loaded.to_frame(), "items")
    if mined and (noted := names_as_identity(mined.baskets)) is not None:
        names = [
            noted.get(code, name)
            for code, name in zip(labels.codes.to_pylist(), labels.names.to_pylist(), strict=True)
        ]
        loaded = replace(
            loaded, baskets=replace(baskets, labels=Labels(labels.codes, pa.array(names, pa.string())))
        )
        return with_items(loaded.to_frame(), "items")
    by_code = has_codes(rules) or (mined is not None and mined.baskets.facts["item"] == baskets.facts["item"])
    return with_items(loaded.to_frame(), "item_codes" if by_code else "items")


def _popular(spark: SparkSession, mined: MineResult | None, item_counts: DataFrame | None) -> pa.Array:
    """The commonest of the items that the rules were allowed to offer."""
    if item_counts is not None:
        return most_popular(as_spark_frame(spark, item_counts))
    if mined is None:
        raise InputError(
            "`fill` and `evaluate` need the items' counts, which a frame of rules lacks. "
            "Give the whole result of `mine`, or the counts as `fill_from`."
        )
    counts = mined.baskets.item_counts()
    allowed = ~counts["item"].isin(mined.summary.excluded)
    if mined.summary.consequents:
        allowed &= counts["item"].isin(mined.summary.consequents)
    return most_popular(counts.where(allowed))


def _warn_of_no_match(n_rules: int) -> None:
    if n_rules:
        log.warning(
            f"None of the {n_rules:,} rules offers a basket anything. Check that the baskets are read with "
            "the same --item and --layout as the mined log."
        )
    else:
        log.warning("There is no rule to recommend from. Lower --min-confidence, --min-lift or the support.")
