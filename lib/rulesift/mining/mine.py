"""Mining from end to end: thresholds, the search, and scored rules."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pyspark.sql import DataFrame

from rulesift.baskets.baskets import Baskets
from rulesift.engine.materialise import materialise
from rulesift.errors import LimitError
from rulesift.measures.scoring import add_measures
from rulesift.mining.budget import significance_floor
from rulesift.mining.counting import count_in_log
from rulesift.mining.itemsets import Itemsets, SearchReport, search_commonest, search_up_to
from rulesift.mining.mined import Mined, MiningSummary
from rulesift.mining.naming import ITEMSET_CODES, with_names, with_spelling
from rulesift.mining.rules import check_rule_count, make_rules
from rulesift.mining.search_kernels import ALL, CLOSED, MAXIMAL, Goal
from rulesift.mining.settings import ITEMSET_BUDGET, ITEMSET_KINDS, PAIR_BUDGET, MiningSettings
from rulesift.mining.splits import Splitter
from rulesift.mining.typed_items import targets_and_excluded
from rulesift.mining.vocabulary import Vocabulary, count_items
from rulesift.progress import log, stage
from rulesift.reading.values.spelling import Spelling

_NO_LENGTH_LIMIT = 2**31
_LENGTHS_SHOWN = 6


@dataclass(frozen=True)
class Found:
    """The itemsets that the settings ask for, before they are named or split into rules."""

    itemsets: Itemsets
    lengths: dict[int, int]
    summary: MiningSummary


def mine_baskets(baskets: Baskets, settings: MiningSettings, *, keeps_rules: bool = False) -> Mined:
    """With `keeps_rules`, Spark caches the rules' counts, for a caller that will read them several times."""
    with stage("Finding itemsets"):
        found = find_itemsets(baskets, settings)
    summary, kept = found.summary, found.itemsets.kept
    _announce(summary, found.lengths)
    labels = baskets.labels and baskets.labels.only(found.itemsets.vocabulary.names)
    rules = None
    if not settings.no_rules:
        counted = with_names(counted_rules(baskets, found, summary.n), labels)
        counted = with_spelling(counted, Spelling.recorded_in(baskets.facts))
        if keeps_rules:
            counted = materialise(counted)
            kept.append(counted)
        rules = _scored(counted, summary, settings.measures, settings.min_support)
    return Mined(
        with_names(found.itemsets.named(), labels, ITEMSET_CODES), rules, baskets, summary, tuple(kept)
    )


def rescored(mined: Mined, measures: Sequence[str], min_support: float | None) -> DataFrame:
    """The rules with these measures in place of their own."""
    assert mined.rules is not None
    own = [name for name, kind in mined.rules.dtypes if kind == "double"]
    return _scored(mined.rules.drop(*own), mined.summary, measures, min_support)


def _scored(
    counted: DataFrame, summary: MiningSummary, measures: Sequence[str], min_support: float | None
) -> DataFrame:
    min_support = min_support or min(summary.min_count / max(summary.n, 1), 1)
    return add_measures(counted, measures, min_support=min_support, min_confidence=summary.min_confidence)


def find_itemsets(baskets: Baskets, settings: MiningSettings) -> Found:
    targets, excluded = targets_and_excluded(baskets, settings.consequent, settings.exclude)
    given = settings.count_threshold(baskets.n)
    counts = count_items(baskets, given or 2, [*targets, *excluded], commonest_will_do=given is None)
    vocabulary = counts.ranked(targets, excluded)
    floor = given or significance_floor(vocabulary.at_least(2).counts, baskets.n, counts.n_items)
    vocabulary = vocabulary.at_least(floor)
    if targets and not vocabulary.n_targets:
        vocabulary = vocabulary.at_least(baskets.n + 1)
    kind = ITEMSET_KINDS.index(settings.itemsets)
    goal = Goal(kind, int(floor), int(settings.length_limit or _NO_LENGTH_LIMIT), vocabulary.n_targets)
    search = _search_at_threshold if given else _search_within_budget
    itemsets, report = search(baskets, vocabulary, goal, settings)
    longest = itemsets.max_length
    lengths, min_count, min_count_longer = report.lengths, report.min_count, None
    if not given and min_count > floor and goal.kind == ALL:
        itemsets, lengths = _with_rarer_pairs(baskets, itemsets, lengths, goal, settings)
        min_count, min_count_longer = (
            itemsets.min_count,
            itemsets.longer.min_count if itemsets.longer else None,
        )
    summary = MiningSummary(
        n=baskets.n,
        n_items=counts.n_items,
        n_frequent_items=len(vocabulary.at_least(min_count)),
        min_count=min_count,
        min_count_reason=None if given else _reason(min_count, floor, itemsets.max_length <= 2, settings),
        min_confidence=settings.min_confidence,
        max_length=0 if longest == _NO_LENGTH_LIMIT else longest,
        length_limit_reached=report.reached_length_limit,
        max_consequent=settings.max_consequent,
        itemsets=settings.itemsets,
        consequents=targets,
        excluded=excluded,
        n_itemsets=sum(lengths.values()),
        min_count_longer=min_count_longer,
    )
    return Found(itemsets, lengths, summary)


def counted_rules(baskets: Baskets, found: Found, n: int) -> DataFrame:
    """Rules with their id and four counts, among n baskets."""
    summary, itemsets = found.summary, found.itemsets
    splitter = Splitter(summary.max_consequent, itemsets.vocabulary.n_targets)
    check_rule_count(splitter, found.lengths)
    has_every_subset = summary.itemsets == "all" and not summary.consequents
    sides_are_items = max(found.lengths, default=0) <= 2
    sides = itemsets if has_every_subset or sides_are_items else count_in_log(itemsets, baskets, splitter)
    return make_rules(itemsets, sides, found.lengths, splitter, summary.min_confidence, n)


def _search_at_threshold(
    baskets: Baskets, vocabulary: Vocabulary, goal: Goal, settings: MiningSettings
) -> tuple[Itemsets, SearchReport]:
    itemsets, report = search_up_to(baskets, vocabulary, goal, settings.max_itemsets)
    if report.n_itemsets <= settings.max_itemsets:
        return itemsets, report
    itemsets.release()
    # A search under the budget costs little, and turns "raise the support" into a number.
    itemsets, fitting = search_commonest(baskets, vocabulary, _countable(goal), _budget(settings))
    itemsets.release()
    raise LimitError(_too_many(goal, fitting, baskets.n, settings))


def _search_within_budget(
    baskets: Baskets, vocabulary: Vocabulary, goal: Goal, settings: MiningSettings
) -> tuple[Itemsets, SearchReport]:
    itemsets, report = search_commonest(baskets, vocabulary, _countable(goal), _budget(settings))
    # Near-constant columns can spend the whole budget on one another. Shorter itemsets leave room.
    may_shorten = settings.max_length is None and settings.itemsets == "all"
    while may_shorten and report.min_count > max(baskets.n / 2, goal.min_count) and goal.max_length > 2:
        itemsets.release()
        goal = goal._replace(max_length=goal.max_length - 1)
        itemsets, report = search_commonest(baskets, vocabulary, goal, _budget(settings))
    if report.min_count > max(baskets.n, goal.min_count):
        itemsets.release()
        raise LimitError(_too_many(goal._replace(min_count=baskets.n), report, baskets.n, settings))
    if goal.kind == MAXIMAL:
        itemsets.release()
        goal = goal._replace(min_count=report.min_count)
        return search_up_to(baskets, vocabulary, goal, settings.max_itemsets)
    return itemsets, report


def _with_rarer_pairs(
    baskets: Baskets, found: Itemsets, lengths: dict[int, int], goal: Goal, settings: MiningSettings
) -> tuple[Itemsets, dict[int, int]]:
    """Chance combinations of common items can use up the budget, and would hide a rarer pair that is real."""
    longer = {length: n for length, n in lengths.items() if length > 2}
    budget = min(PAIR_BUDGET, settings.max_itemsets - sum(longer.values()))
    pairs, report = search_commonest(baskets, found.vocabulary, goal._replace(max_length=2), budget)
    if report.min_count >= found.min_count:
        pairs.release()
        return found, lengths
    if found.max_length == 2:
        found.release()
        return pairs, report.lengths
    return replace(pairs, longer=replace(found, min_length=3)), report.lengths | longer


def _countable(goal: Goal) -> Goal:
    """Maximal itemsets do not thin out as the threshold rises. Closed ones do, and include them."""
    return goal._replace(kind=CLOSED) if goal.kind == MAXIMAL else goal


def _budget(settings: MiningSettings) -> int:
    return min(ITEMSET_BUDGET, settings.max_itemsets)


def _reason(min_count: int, floor: int, is_for_pairs: bool, settings: MiningSettings) -> str:
    if min_count == floor:
        return "below it, a rule on a typical item could not be told from chance"
    if is_for_pairs:
        return f"the lowest that keeps within the budget of {min(PAIR_BUDGET, settings.max_itemsets):,} pairs"
    return f"the lowest that keeps within the budget of {_budget(settings):,} itemsets"


def _too_many(goal: Goal, fitting: SearchReport, n: int, settings: MiningSettings) -> str:
    ways_out = []
    if fitting.n_itemsets:
        at_most = "at most " if goal.kind == MAXIMAL else ""
        ways_out.append(
            f"a higher support: --min-count {fitting.min_count} (--min-support {fitting.min_count / n:.3g}) "
            f"gives {at_most}{fitting.n_itemsets:,} itemsets"
        )
    if goal.max_length > 2:
        ways_out.append(f"shorter itemsets: --max-length {min(goal.max_length - 1, 3)}")
    if settings.itemsets == "all":
        ways_out.append("only those that no larger itemset matches in count: --itemsets closed")
    ways_out.append("a higher --max-itemsets")
    limit = settings.max_itemsets if settings.count_threshold(n) else _budget(settings)
    return "\n  - ".join(
        [
            f"More than {limit:,} itemsets are in {goal.min_count:,} or more of the {n:,} baskets. Try",
            *ways_out,
        ]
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
    if not lengths:
        log.warning(
            "No %s is in at least %s. %s", "--consequent" if summary.consequents else "item", threshold, lower
        )
    elif max(lengths) == 1 and (summary.consequents or summary.excluded):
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
