"""The items that each basket lacks, ranked by the rules that it matches."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, DoubleType, FloatType, NumericType, StructType

from rulesift.engine.quoting import column
from rulesift.engine.transfer import collect_arrow, map_batches
from rulesift.errors import InputError
from rulesift.log.baskets import Baskets
from rulesift.log.labels import Labels
from rulesift.measures.catalogue import built_in, find_measure
from rulesift.measures.counts import COUNT_COLUMNS
from rulesift.measures.scoring import LOWER_IS_BETTER, add_measures
from rulesift.mining.naming import RULE_CODES, has_codes, spelling_of, with_codes
from rulesift.reading.columns import find_column, listed, loosely
from rulesift.reading.values.spelling import Matcher, Spelling
from rulesift.recommending.collecting import collect_rules
from rulesift.recommending.ranker import PAST, Ranker
from rulesift.recommending.recommender import Recommender, build_recommender
from rulesift.recommending.settings import DEFAULT_MEASURE, POPULAR_ITEMS, RecommendSettings

_RULE_COLUMNS = ("rule_id", "antecedent", "consequent", *COUNT_COLUMNS)
_OFFER_COLUMNS = {"rank": "integer", "item": "string", "score": "double"}
# The commonest items of the baskets are looked for among the commonest of the mined log.
_CHECKED_ITEMS, _MATCHED_ITEMS = 100_000, 2_000_000
# A basket or two may well hold only new products.
_FEWEST_ITEMS_TO_JUDGE, _LEAST_KNOWN = 5, 0.1
NO_ITEMS = pa.array([], pa.string())


def with_items(baskets: DataFrame, items: str) -> DataFrame:
    """The key columns, then the baskets as `items`."""
    items = find_column(baskets.columns, items, "items")
    kind = baskets.schema[items].dataType
    if not isinstance(kind, ArrayType):
        raise InputError(
            f"The column '{items}' is of type {kind.simpleString()}, but a basket is an array. "
            "Gather order lines with groupBy and collect_list first."
        )
    arrays = {items, "items", "item_codes"} if "item_codes" in baskets.columns else {items}
    keys = [name for name in baskets.columns if name not in arrays]
    if taken := [
        name for name in keys if name.lower() in (*_OFFER_COLUMNS, "rule_id", "because", "item_code", "items")
    ]:
        raise InputError(
            f"The key column '{taken[0]}' has the name of a column of the result. Rename it, or leave it out."
        )
    # Spark would write 2.0 for 2, and 1.0E7.
    is_floating = isinstance(kind.elementType, FloatType | DoubleType)
    return baskets.select(
        *map(column, keys),
        (column(items) if is_floating else column(items).cast("array<string>")).alias("items"),
    )


def require_known_items(keyed: DataFrame, matcher: Matcher) -> None:
    """Raise if the baskets' items are nearly all new, as when they come from another column."""
    items = keyed.select(F.explode("items").alias("item")).dropna()
    counts = collect_arrow(
        items.groupBy("item").count().orderBy(F.desc("count"), "item").limit(_CHECKED_ITEMS)
    )
    known, spelt = matcher.known, matcher(counts["item"].combine_chunks())
    n_purchases = counts["count"].to_numpy()
    n_known = int(n_purchases[np.asarray(pc.is_in(spelt, value_set=known))].sum())
    if len(counts) >= _FEWEST_ITEMS_TO_JUDGE and n_known < _LEAST_KNOWN * n_purchases.sum():
        own, others = (listed([*map(repr, each[:3].to_pylist())]) for each in (spelt, known))
        raise InputError(
            f"Only {n_known / n_purchases.sum():.0%} of these baskets' items are in the mined log. They have "
            f"{own}, where it has {others}. Read them with the same --item and --layout, and check that both "
            "write their codes alike."
        )


def matcher_of(mined: Baskets) -> Matcher:
    known = mined.commonest(_MATCHED_ITEMS)["item"].combine_chunks()
    return Matcher.of(Spelling.recorded_in(mined.facts), known, mined.labels)


def most_popular(item_counts: DataFrame) -> pa.Array:
    """The commonest items of a table of `item` and `count`, commonest first."""
    item, count = (column(find_column(item_counts.columns, name, "A column")) for name in ("item", "count"))
    counts = item_counts.select(item.cast("string").alias("item"), count.alias("count")).dropna()
    commonest = counts.orderBy(F.desc("count"), "item").limit(POPULAR_ITEMS)
    return collect_arrow(commonest)["item"].cast(pa.string()).unique()


def index_rules(
    rules: DataFrame, settings: RecommendSettings, popular: pa.Array, labels: Labels | None = None
) -> Recommender:
    """Index the rules that meet the settings. Those whose measure is undefined are left out.

    Without `labels`, the items' names are those that the rules show.
    """
    if missing := [name for name in _RULE_COLUMNS if name not in rules.columns]:
        raise InputError(f"The rules lack the columns {listed(missing)}. Give the rules that rulesift mined.")
    spelling = spelling_of(rules)
    if labels is None and has_codes(rules):
        labels = _labels_in(rules)
    rules, measure, lower_is_better = _with_measure(with_codes(rules), settings.measure or DEFAULT_MEASURE)
    n, n_antecedent, n_consequent, n_both = (F.col(name).cast("double") for name in COUNT_COLUMNS)
    score = column(measure).cast("double")
    confident = F.try_divide(n_both, n_antecedent) >= settings.min_confidence
    lifted = F.try_divide(n * n_both, n_antecedent * n_consequent) >= settings.min_lift
    usable = rules.where(confident & lifted & score.isNotNull() & ~F.isnan(score)).select(
        "antecedent", "consequent", F.col("rule_id").cast("string"), "n_both", score.alias("score")
    )
    found = collect_rules(usable, "Keep fewer with --min-confidence or --min-lift.")
    return build_recommender(
        found,
        lower_is_better=lower_is_better,
        popular=popular,
        top=settings.top,
        spelling=spelling,
        labels=labels,
    )


def serve(ranker: Ranker, keyed: DataFrame) -> DataFrame:
    """`keyed` is as `with_items` gives it, and may have a PAST."""
    lists = [name for name in keyed.columns if name in ("items", PAST)]
    keys = [name for name in keyed.columns if name not in lists]
    # Spark looks columns up by name here, and would trip over a dot in one.
    plain = keyed.select(*(column(name).alias(f"key{place}") for place, name in enumerate(keys)), *lists)
    schema = StructType(plain.schema.fields[: len(keys)])
    texts = [*ranker.reason_columns, *(["item_code"] if ranker.matcher.labels else [])]
    offered = _OFFER_COLUMNS | dict.fromkeys(texts, "string")
    for name, kind in offered.items():
        schema.add(name, kind)
    return map_batches(plain, ranker.recommendations, schema).toDF(*keys, *offered)


def _labels_in(rules: DataFrame) -> Labels:
    codes, names = F.concat(*RULE_CODES.values()), F.concat(*RULE_CODES)
    pairs = rules.select(F.inline(F.arrays_zip(codes.alias("code"), names.alias("name")))).toDF(
        "code", "name"
    )
    # The frequent items, which mining held on the driver too.
    return Labels.in_table(collect_arrow(pairs.distinct()))


def _with_measure(rules: DataFrame, name: str) -> tuple[DataFrame, str, bool]:
    """The rules with a column for the measure, that column's name, and whether lower is better."""
    known = built_in(name)
    for field in rules.schema:
        same = built_in(field.name) is known if known else loosely(field.name) == loosely(name)
        if same and isinstance(field.dataType, NumericType):
            lower_is_better = known.lower_is_better if known else field.metadata.get(LOWER_IS_BETTER, False)
            return rules, field.name, lower_is_better
    measure = find_measure(name)
    return add_measures(rules, [measure.name]), measure.name, measure.lower_is_better
