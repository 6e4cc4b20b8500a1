"""`recommend`: a stored recommender, the items that each basket lacks, or each customer's next basket."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, cast

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from rulesift.api.mining import MinedLike, of_one_log
from rulesift.api.recommendations import Recommendations, StoredRecommender
from rulesift.api.recording import recording
from rulesift.api.rule_results import MineResult, Run
from rulesift.engine.sessions.facts import is_spark_frame
from rulesift.engine.sessions.starting import session_for
from rulesift.errors import InputError
from rulesift.log.block import ITEM_COLUMNS
from rulesift.log.labels import Labels
from rulesift.log.roles import CUSTOMER
from rulesift.mining.naming import has_codes
from rulesift.progress import log, stage
from rulesift.reading.baskets import KeyedBaskets, load_keyed_baskets
from rulesift.reading.settings import InputSettings
from rulesift.reading.sources.local_frames import as_spark_frame
from rulesift.reading.sources.opening import Input
from rulesift.recommending import evaluation
from rulesift.recommending.learned.history import with_past_weights, with_pasts
from rulesift.recommending.learned.learning import item_cosine, learn
from rulesift.recommending.learned.next_basket import (
    NextBasket,
    evaluate_next_baskets,
    next_baskets,
)
from rulesift.recommending.learned.trips import Trips, sample_of, trips_in
from rulesift.recommending.ranker import Ranker
from rulesift.recommending.ranking import (
    NO_ITEMS,
    index_rules,
    matcher_of,
    most_popular,
    require_known_items,
    serve,
    with_items,
)
from rulesift.recommending.settings import RecommendSettings
from rulesift.recommending.stored import RECOMMENDER_FORMAT, Learned
from rulesift.records import Record
from rulesift.results.opening import open_result
from rulesift.settings import Names, settings_of


def recommend(
    rules: MinedLike | StoredRecommender | DataFrame,
    baskets: Input | None = None,
    *,
    basket: Names = (),
    item: str | None = None,
    items: Names = (),
    top: int = RecommendSettings.top,
    history: Input | None = None,
    history_where: str | None = None,
    new_only: bool = False,
    measure: str | None = None,
    min_confidence: float = RecommendSettings.min_confidence,
    min_lift: float = RecommendSettings.min_lift,
    fill: bool = False,
    fill_from: DataFrame | None = None,
    evaluate: bool = False,
    seed: int = RecommendSettings.seed,
    **reading: Any,
) -> Any:
    """Rank the items that each basket lacks, by rules whose weights are learned from the mined baskets.

    With no `baskets` it gives the recommender itself, or with `history` each customer's next basket.

    Args:
        rules: The result of `mine` or `run`, a stored recommender, or a folder of either.
            A frame of rules ranks by `measure`.
        baskets: A frame, a path or `table:NAME`. Beside an array column, the other columns are the key.
        basket: The column, or columns, of a basket's key.
        item: The item's column, in a log with one row per order line.
        items: The column that lists a basket's items.
        top: How many items each basket gets.
        history: A log of what each customer bought before, with the same columns as `baskets`.
        history_where: The rows of `history` that count as bought. By default, those that meet `where`.
        new_only: In a next basket, offer only what the customer never bought.
        measure: Rank each item by the best mined rule that leads to it, by this measure.
        min_confidence: Rank by mined rules, and leave out those with less.
        min_lift: The same, for the lift.
        fill: Fill short lists with the mined log's popular items, which have no score or rule.
        fill_from: Fill them from this table of `item` and `count` instead.
        evaluate: Also hide one item of each basket, and count in `.evaluation` how often it is found.
            For the next basket, hide each customer's last.
        seed: Decides which items are hidden.
        **reading: Any other option of `rulesift.inspect`.
    """
    settings, input_settings = settings_of(locals(), reading, RecommendSettings, InputSettings)
    spark = session_for(rules, baskets)
    origin = _origin(rules)
    _check(origin, baskets, settings, fill_from)
    with recording(
        "recommend", spark, [rules, *([] if baskets is None else [baskets])], settings, input_settings
    ) as record:
        if baskets is not None:
            return _for_baskets(spark, origin, baskets, settings, input_settings, fill_from, record)
        assert isinstance(origin, MineResult | Learned)
        learned = _learned(origin, NO_ITEMS, settings)
        if settings.history:
            return _next_baskets(spark, learned, settings, input_settings, record)
        return _to_be_stored(origin, learned, settings, record)


def _origin(rules: MinedLike | StoredRecommender | DataFrame) -> MineResult | Learned | DataFrame:
    if (
        isinstance(rules, str | os.PathLike)
        and (stored := open_result(rules)).record["command"] == "recommend"
    ):
        return Learned.opened(stored)
    if isinstance(rules, StoredRecommender):
        return rules.learned
    if isinstance(rules, MineResult | Run | str | os.PathLike):
        return of_one_log(rules)
    return as_spark_frame(session_for(rules), rules)


def _check(
    origin: MineResult | Learned | DataFrame,
    baskets: Input | None,
    settings: RecommendSettings,
    fill_from: DataFrame | None,
) -> None:
    if not isinstance(origin, MineResult | Learned) and (settings.history or baskets is None):
        raise InputError(
            "`history` and a stored recommender need the whole result of `mine`, not a frame of its rules."
        )
    if (baskets is None or isinstance(origin, Learned)) and (
        settings.asks_for_mined_rules or fill_from is not None
    ):
        raise InputError(
            "A stored recommender has only learned weights. To rank by a measure, give MINED and INPUT."
        )
    if settings.new_only and (baskets is not None or not settings.history):
        raise InputError("--new-only is for each customer's next basket. Give --history LOG, and no INPUT.")
    if settings.evaluate and baskets is None and not settings.history:
        raise InputError("--evaluate needs baskets to try on. Give INPUT, or --history LOG.")


def _learned(origin: MineResult | Learned, popular: pa.Array, settings: RecommendSettings) -> Learned:
    if isinstance(origin, Learned):
        return replace(origin, rules=origin.offering(settings.top, fill=settings.fill))
    with stage("Learning the weights"):
        return learn(origin, popular, settings.top)


def _to_be_stored(
    origin: MineResult | Learned, learned: Learned, settings: RecommendSettings, record: Record
) -> StoredRecommender:
    rules = learned.offering(settings.top, fill=settings.fill)
    if isinstance(origin, MineResult):
        trips = origin.baskets.blocks([*ITEM_COLUMNS, "context"]).map(partial(Trips.of, rules))
        rules = with_past_weights(rules, sample_of(trips) if origin.baskets.has_customers else None)
    facts = {
        "format_version": RECOMMENDER_FORMAT,
        "top": settings.top,
        "history_weights": list(rules.past_weights),
    }
    record["input"], record["recommending"] = learned.read, learned.facts | facts
    return StoredRecommender(replace(learned, rules=rules), record)


def _next_baskets(
    spark: SparkSession, learned: Learned, settings: RecommendSettings, reading: InputSettings, record: Record
) -> Recommendations:
    with _history(spark, learned, settings, reading) as history:
        require_known_items(replace(history.baskets, labels=None).to_frame(), learned.rules.matcher)
        trips = trips_in(history, learned.rules)
        sample, roles = sample_of(trips), history.baskets.roles
    if settings.evaluate and "time" not in roles:
        raise InputError(
            "--evaluate hides each customer's last basket, which needs dates. Name them with --time."
        )
    model = NextBasket(learned.rules, learned.counts / learned.read["n"], settings.new_only)
    tuned = model.tuned(sample, is_dated="time" in roles)
    record["input"] = history.baskets.record()
    record["recommending"] = {
        "rules": learned.rules.n_rules,
        "decay": tuned.decay,
        "prior_trips": tuned.prior_trips,
        "size_power": tuned.size_power,
    }
    found = Recommendations.of(next_baskets(tuned, trips, roles[CUSTOMER]), record)
    if settings.evaluate:
        with stage("Evaluating"):
            found.evaluation = evaluate_next_baskets(model, trips, sample)
    return found


@contextmanager
def _history(
    spark: SparkSession, learned: Learned, settings: RecommendSettings, reading: InputSettings
) -> Iterator[KeyedBaskets]:
    [given] = settings.history
    with stage("Reading the history"):
        chosen = replace(reading, where=settings.history_where or reading.where)
        history = load_keyed_baskets(
            spark, given if isinstance(given, str) else given.frame, chosen, learned.read, with_customers=True
        )
        try:
            yield history
        finally:
            history.baskets.release()


def _for_baskets(
    spark: SparkSession,
    origin: MineResult | Learned | DataFrame,
    baskets: Input,
    settings: RecommendSettings,
    reading: InputSettings,
    fill_from: DataFrame | None,
    record: Record,
) -> Recommendations:
    mined = origin if isinstance(origin, MineResult) else None
    with stage("Reading"):
        keyed = _keyed_baskets(spark, baskets, reading, origin, record, bool(settings.history))
        if isinstance(origin, MineResult | Learned) and not keyed.isStreaming:
            require_known_items(
                keyed, origin.rules.matcher if isinstance(origin, Learned) else matcher_of(origin.baskets)
            )
    fills = settings.fill or fill_from is not None
    popular = _popular(spark, origin, fill_from) if fills or settings.evaluate else NO_ITEMS
    ranker: Ranker
    if isinstance(origin, MineResult | Learned) and not settings.asks_for_mined_rules:
        learned = _learned(origin, popular if fills else NO_ITEMS, settings)
        ranker, record["recommending"] = learned.rules, dict(learned.facts)
        if settings.history:
            # A time window chooses the baskets to be served, and their history lies before it.
            whole = replace(reading, since=None, until=None, last=None, as_of=None)
            with _history(spark, learned, settings, whole) as history:
                trips = trips_in(history, learned.rules)
                keyed = with_pasts(keyed, trips)
            ranker = learned.rules if mined is None else with_past_weights(learned.rules, sample_of(trips))
            record["recommending"]["history_weights"] = list(ranker.past_weights)
    else:
        with stage("Indexing the rules"):
            table, labels = (mined.rules, mined.baskets.labels) if mined else (origin, None)
            ranker = indexed = index_rules(
                cast(DataFrame, table), settings, popular if fills else NO_ITEMS, labels
            )
        record["recommending"] = {"rules": indexed.n_rules}
    found = Recommendations.of(serve(ranker, keyed), record)
    if settings.evaluate:
        if mined and record.get("input", {}).get("sizes") == mined.record["input"]["sizes"]:
            log.warning("These seem to be the mined baskets, which flatter the rules. Hold some out.")
        if isinstance(baskets, str | os.PathLike) and os.fspath(baskets) in settings.history:
            log.warning("The history holds these baskets too, which flatters it. Give an earlier log.")
        with stage("Evaluating"):
            cosine = item_cosine(mined, settings.top) if mined else None
            n_items = (
                mined.summary.n_items
                if mined
                else len(ranker.names)
                if fill_from is None
                else as_spark_frame(spark, fill_from).count()
            )
            found.evaluation = evaluation.evaluate(ranker, popular, cosine, n_items, keyed, settings.seed)
    return found


def _keyed_baskets(
    spark: SparkSession,
    source: Input,
    settings: InputSettings,
    origin: MineResult | Learned | DataFrame,
    record: Record,
    with_customers: bool,
) -> DataFrame:
    if isinstance(origin, MineResult | Learned):
        read = origin.read if isinstance(origin, Learned) else origin.record["input"]
        has_names = bool(read.get("item_name")) and "chosen_names" not in read
    else:
        read, has_names = {}, has_codes(origin)
    only_names_the_array = settings == InputSettings(items=settings.items[:1])
    if only_names_the_array and is_spark_frame(source) and not with_customers:
        by_code = has_names and "item_codes" in source.columns
        return with_items(source, next(iter(settings.items), "item_codes" if by_code else "items"))
    # The items are spelt as the rules spell them, whatever is commonest among these baskets.
    loaded = load_keyed_baskets(
        spark, source, settings, read, with_customers=with_customers, keeps_empty=True
    )
    baskets, labels = loaded.baskets, loaded.baskets.labels
    record["input"] = baskets.record()
    if labels is None:
        return with_items(loaded.to_frame(), "items")
    # The first release stored names in place of codes, and noted some of them by code.
    if (noted := read.get("chosen_names")) is not None:
        names = [
            noted.get(code, name)
            for code, name in zip(labels.codes.to_pylist(), labels.names.to_pylist(), strict=True)
        ]
        loaded = replace(
            loaded, baskets=replace(baskets, labels=Labels(labels.codes, pa.array(names, pa.string())))
        )
        return with_items(loaded.to_frame(), "items")
    by_code = has_names or read.get("item") == baskets.facts["item"]
    return with_items(loaded.to_frame(), "item_codes" if by_code else "items")


def _popular(
    spark: SparkSession, mined: MineResult | Learned | DataFrame, item_counts: DataFrame | None
) -> pa.Array:
    """The commonest of the items that the rules were allowed to offer."""
    if item_counts is not None:
        return most_popular(as_spark_frame(spark, item_counts))
    if isinstance(mined, Learned):
        return mined.rules.names.take(mined.offering(1, fill=True).popular)
    if not isinstance(mined, MineResult):
        raise InputError(
            "`fill` and `evaluate` need the items' counts, which a frame of rules lacks. "
            "Give the whole result of `mine`, or the counts as `fill_from`."
        )
    counts = mined.baskets.item_counts()
    allowed = ~counts["item"].isin(mined.summary.excluded)
    if mined.summary.consequents:
        allowed &= counts["item"].isin(mined.summary.consequents)
    return most_popular(counts.where(allowed))
