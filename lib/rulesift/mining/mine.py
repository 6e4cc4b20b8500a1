"""Mining from end to end: the search, and scored rules with their items' names."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from rulesift.engine.rows import Rows, SparkRows
from rulesift.errors import LimitError
from rulesift.log.baskets import Baskets
from rulesift.log.groups import GROUP_COLUMN, Output, run_by_group
from rulesift.measures.scoring import add_measures, add_measures_by_group
from rulesift.mining.finding import counted_rules, find_itemsets
from rulesift.mining.mined import Mined, MiningSummary, too_few_baskets
from rulesift.mining.naming import ITEMSET_CODES, with_names, with_spelling
from rulesift.mining.settings import MiningSettings
from rulesift.mining.typed_items import Asked
from rulesift.progress import log, stage
from rulesift.reading.values.spelling import Spelling

_LENGTHS_SHOWN = 6


def mine_baskets(
    baskets: Baskets, settings: MiningSettings, asked: Asked, *, keeps_rules: bool = False
) -> Mined:
    """With `keeps_rules`, Spark caches the rules' counts, for a caller that will read them several times."""
    # Tasks do not score, and could not look up a measure of the user's own.
    miner = _Miner(replace(settings, measures=()), asked)
    with stage("Finding itemsets"):
        found = run_by_group(baskets, miner, _shares(baskets))
        summaries = {group: summary for group, (summary, _) in found.summary.items()}
        summary = _in_all(list(summaries.values()), baskets) if baskets.groups else summaries[None]
        itemsets = with_names(found.tables["itemsets"], baskets.labels, ITEMSET_CODES).frame()
        mined = Mined(
            itemsets, None, baskets, summary, tuple(found.kept), groups=summaries if baskets.groups else {}
        )
        if summary.n_itemsets > settings.max_itemsets:
            mined.release()
            raise _too_many_in_groups(settings)
        if baskets.groups:
            _announce_groups(summary, summaries)
        else:
            _announce(*found.summary[None])
    mined = replace(mined, itemsets=mined.with_public_group(itemsets))
    if settings.no_rules:
        return mined
    rules = found.tables["rules"]
    if asked.antecedents:
        rules = SparkRows.of(rules.frame().where(F.arrays_overlap("antecedent", F.lit(asked.antecedents))))
    if keeps_rules:
        assert isinstance(rules, SparkRows)
        rules = rules.cached_in_cells()
        mined = replace(mined, kept=(*mined.kept, rules))
    named = with_spelling(with_names(rules, baskets.labels).frame(), Spelling.recorded_in(baskets.facts))
    scored = _scored(named, mined, settings.measures, settings.min_support)
    return replace(mined, rules=scored, counted=(scored, rules))


@dataclass
class _Miner:
    """The pipeline that mines one log. Its summary has the number of itemsets of each length too."""

    settings: MiningSettings
    asked: Asked
    # In all the logs that this process has mined, so that a task need not go on past the limit.
    n_itemsets: int = 0

    def __call__(
        self, baskets: Baskets, share: float, _: Rows
    ) -> Output[tuple[MiningSummary, dict[int, int]]]:
        found = find_itemsets(baskets, self.settings, self.asked, share)
        self.n_itemsets += found.summary.n_itemsets
        if self.n_itemsets > self.settings.max_itemsets:
            found.itemsets.release()
            raise _too_many_in_groups(self.settings)
        tables = {"itemsets": found.itemsets.named()}
        if not self.settings.no_rules:
            tables["rules"] = counted_rules(baskets, found)
        return Output((found.summary, found.lengths), tables, found.itemsets.kept)


def _shares(baskets: Baskets) -> dict[str | None, float]:
    """Each group's part of the budget. Half of that is dealt evenly, and half by purchases."""
    groups = baskets.groups
    return {name: (1 / len(groups) + n / baskets.n_purchases) / 2 for name, n in groups.items()} or {None: 1}


def _too_many_in_groups(settings: MiningSettings) -> LimitError:
    return LimitError(
        f"The groups together have more than {settings.max_itemsets:,} itemsets. In a small group a "
        "share of the baskets may be a single one, so give --min-count in place of --min-support. "
        "Or lower --max-length, or raise --max-itemsets."
    )


def _in_all(groups: list[MiningSummary], baskets: Baskets) -> MiningSummary:
    return replace(
        groups[0],
        n=sum(each.n for each in groups),
        n_items=baskets.count_distinct_items(),
        n_frequent_items=max(each.n_frequent_items for each in groups),
        min_count=min(each.min_count for each in groups),
        min_count_reason=groups[0].min_count_reason and "each group has its own, and this is the lowest",
        max_length=max(each.max_length for each in groups),
        length_limit_reached=any(each.length_limit_reached for each in groups),
        n_itemsets=sum(each.n_itemsets for each in groups),
        min_count_longer=None,
    )


def rescored(mined: Mined, measures: Sequence[str], min_support: float | None) -> DataFrame:
    """The rules with these measures in place of their own."""
    assert mined.rules is not None
    rules = mined.with_inner_group(mined.rules)
    own = [name for name, kind in rules.dtypes if kind == "double"]
    return _scored(rules.drop(*own), mined, measures, min_support)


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


def _announce_groups(summary: MiningSummary, groups: dict[str, MiningSummary]) -> None:
    highest = max(each.min_count for each in groups.values())
    counts = f"{highest:,}" if highest == summary.min_count else f"{summary.min_count:,} to {highest:,}"
    log.info(
        f"Found {summary.n_itemsets:,} itemsets in {len(groups):,} groups, each in at least {counts} baskets."
    )


def _announce(summary: MiningSummary, lengths: dict[int, int]) -> None:
    if summary.min_count > summary.n:
        log.warning("%s", too_few_baskets(summary))
        return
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
