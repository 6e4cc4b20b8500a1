"""Mining from end to end: the search, and scored rules with their items' names."""

from collections.abc import Sequence
from dataclasses import replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from rulesift.baskets.baskets import Baskets
from rulesift.engine.chains import kept_in_cells
from rulesift.measures.scoring import add_measures, add_measures_by_group
from rulesift.mining.finding import counted_rules, find_itemsets
from rulesift.mining.groups.mining import mine_groups
from rulesift.mining.mined import Bare, Mined, MiningSummary
from rulesift.mining.naming import GROUP_COLUMN, ITEMSET_CODES, with_names, with_spelling
from rulesift.mining.settings import MiningSettings
from rulesift.mining.typed_items import Asked
from rulesift.progress import log, stage
from rulesift.reading.values.spelling import Spelling

_LENGTHS_SHOWN = 6


def mine_baskets(
    baskets: Baskets, settings: MiningSettings, asked: Asked, *, keeps_rules: bool = False
) -> Mined:
    """With `keeps_rules`, Spark caches the rules' counts, for a caller that will read them several times."""
    with stage("Finding itemsets"):
        bare = (
            mine_groups(baskets, settings, asked) if baskets.groups else _mine_whole(baskets, settings, asked)
        )
    itemsets = with_names(bare.itemsets, bare.labels, ITEMSET_CODES)
    mined = Mined(itemsets, None, baskets, bare.summary, tuple(bare.kept), groups=bare.groups)
    if bare.rules is None:
        return replace(mined, itemsets=mined.with_public_group(itemsets))
    rules = bare.rules
    if asked.antecedents:
        rules = rules.where(F.arrays_overlap("antecedent", F.lit(asked.antecedents)))
    if keeps_rules:
        rules, cells = kept_in_cells(rules)
        mined = replace(mined, kept=(*mined.kept, cells))
    named = with_spelling(with_names(rules, bare.labels), Spelling.recorded_in(baskets.facts))
    scored = _scored(named, mined, settings.measures, settings.min_support)
    return replace(mined, itemsets=mined.with_public_group(itemsets), rules=scored, counted=(scored, rules))


def rescored(mined: Mined, measures: Sequence[str], min_support: float | None) -> DataFrame:
    """The rules with these measures in place of their own."""
    assert mined.rules is not None
    rules = mined.with_inner_group(mined.rules)
    own = [name for name, kind in rules.dtypes if kind == "double"]
    return _scored(rules.drop(*own), mined, measures, min_support)


def _mine_whole(baskets: Baskets, settings: MiningSettings, asked: Asked) -> Bare:
    found = find_itemsets(baskets, settings, asked)
    _announce(found.summary, found.lengths)
    rules = None if settings.no_rules else counted_rules(baskets, found, baskets.n)
    labels = baskets.labels and baskets.labels.only(found.itemsets.vocabulary.names)
    return Bare(found.itemsets.named(), rules, found.summary, labels, found.itemsets.kept)


def _scored(
    counted: DataFrame, mined: Mined, measures: Sequence[str], min_support: float | None
) -> DataFrame:
    def support_of(summary: MiningSummary) -> float:
        return min_support or min(summary.min_count / max(summary.n, 1), 1)

    min_confidence = mined.summary.min_confidence
    if not mined.groups:
        return add_measures(
            counted, measures, min_support=support_of(mined.summary), min_confidence=min_confidence
        )
    supports = {group: support_of(summary) for group, summary in mined.groups.items()}
    return mined.with_public_group(
        add_measures_by_group(counted, measures, GROUP_COLUMN, supports, min_confidence)
    )


def _announce(summary: MiningSummary, lengths: dict[int, int]) -> None:
    threshold = f"{summary.min_count:,} of {summary.n:,} baskets"
    if summary.min_count_reason:
        support = summary.min_count / max(summary.n, 1)
        log.info("Chose support %s (%s): %s", f"{support:.3g}", threshold, summary.min_count_reason)
    if summary.min_count_longer:
        log.info(
            "That is for pairs. Longer itemsets got %s baskets, the lowest within their budget.",
            f"{summary.min_count_longer:,}",
        )
    lower = "Try a lower --min-support or --min-count."
    if summary.itemsets != "all" and summary.length_limit_reached and max(lengths, default=0) < 2:
        log.warning(
            "Every %s itemset of several items in at least %s is longer than --max-length %d. Raise it.",
            summary.itemsets,
            threshold,
            summary.max_length,
        )
        return
    is_targeted = summary.consequents or summary.antecedents
    if not lengths:
        log.warning(
            "No %s is in at least %s. %s",
            "item that was asked for" if is_targeted else "item",
            threshold,
            lower,
        )
    elif max(lengths) == 1 and (is_targeted or summary.excluded):
        log.warning("The items asked for give no rule in at least %s. %s", threshold, lower)
    elif max(lengths) == 1:
        log.warning("No two items are together in at least %s, so there is no rule. %s", threshold, lower)
    else:
        by_length = ", ".join(f"{n:,} of {length}" for length, n in sorted(lengths.items())[:_LENGTHS_SHOWN])
        more = ", and longer ones" if len(lengths) > _LENGTHS_SHOWN else ""
        log.info(
            f"Found {summary.n_itemsets:,} itemsets in at least {threshold}. By items: {by_length}{more}"
        )
    if summary.length_limit_reached:
        log.info("Itemsets reached the limit of %d items. --max-length raises it.", summary.max_length)
