"""The thresholds, and the itemsets that meet them."""

from dataclasses import dataclass, replace

from rulesift.engine.rows import Rows
from rulesift.errors import LimitError
from rulesift.log.baskets import Baskets
from rulesift.mining.budget import Budget, least_significant_count
from rulesift.mining.counting import count_in_log
from rulesift.mining.itemsets import Itemsets, SearchReport, search_commonest, search_up_to
from rulesift.mining.mined import MiningSummary
from rulesift.mining.rules import check_rule_count, make_rules
from rulesift.mining.search_kernels import ALL, CLOSED, MAXIMAL, Goal
from rulesift.mining.settings import ITEMSET_KINDS, MiningSettings
from rulesift.mining.splits import Splitter
from rulesift.mining.typed_items import NOTHING_ASKED, Asked
from rulesift.mining.vocabulary import Vocabulary, count_items

_NO_LENGTH_LIMIT = 2**31


@dataclass(frozen=True)
class Found:
    """The itemsets that the settings ask for, before they are named or split into rules."""

    itemsets: Itemsets
    lengths: dict[int, int]
    summary: MiningSummary

    @property
    def splitter(self) -> Splitter:
        n_targets = self.itemsets.vocabulary.n_targets if self.summary.consequents else 0
        return Splitter(self.summary.max_consequent, n_targets)

    @property
    def counts_its_sides(self) -> bool:
        """Whether every antecedent and consequent is among the itemsets, or is a single item."""
        summary = self.summary
        has_every_subset = summary.itemsets == "all" and not (summary.consequents or summary.antecedents)
        return has_every_subset or max(self.lengths, default=0) <= 2


def find_itemsets(
    baskets: Baskets, settings: MiningSettings, asked: Asked = NOTHING_ASKED, share: float = 1
) -> Found:
    """`share` is a group's part of what all groups may find, where the data chooses the thresholds."""
    budget = Budget.of(settings, share)
    targets, excluded = asked.targets, asked.excluded
    given = settings.count_threshold(baskets.n)
    counts = count_items(baskets, given or 2, [*targets, *excluded], commonest_will_do=given is None)
    vocabulary = counts.ranked(targets, excluded)
    least_count = given or least_significant_count(vocabulary.at_least(2).counts, baskets.n, counts.n_items)
    vocabulary = vocabulary.at_least(least_count)
    if targets and not vocabulary.n_targets:
        vocabulary = vocabulary.at_least(baskets.n + 1)
    kind = ITEMSET_KINDS.index(settings.itemsets)
    goal = Goal(kind, int(least_count), int(settings.length_limit or _NO_LENGTH_LIMIT), vocabulary.n_targets)
    search = _search_at_threshold if given else _search_within_budget
    itemsets, report = search(baskets, vocabulary, goal, settings, budget)
    longest = itemsets.max_length
    lengths, min_count, min_count_longer = report.lengths, report.min_count, None
    if not given and min_count > least_count and goal.kind == ALL:
        itemsets, lengths = _with_rarer_pairs(baskets, itemsets, lengths, goal, budget)
        min_count, min_count_longer = (
            itemsets.min_count,
            itemsets.longer.min_count if itemsets.longer else None,
        )
    summary = MiningSummary(
        n=baskets.n,
        n_items=counts.n_items,
        n_frequent_items=len(vocabulary.at_least(min_count)),
        min_count=min_count,
        min_count_reason=None if given else _reason(min_count, least_count, itemsets.max_length <= 2, budget),
        min_confidence=settings.min_confidence,
        max_length=0 if longest == _NO_LENGTH_LIMIT else longest,
        length_limit_reached=report.reached_length_limit,
        max_consequent=settings.max_consequent,
        itemsets=settings.itemsets,
        consequents=asked.consequents,
        excluded=excluded,
        n_itemsets=sum(lengths.values()),
        min_count_longer=min_count_longer,
        antecedents=asked.antecedents,
    )
    return Found(itemsets, lengths, summary)


def counted_rules(baskets: Baskets, found: Found) -> Rows:
    """Rules with their id and four counts."""
    itemsets, splitter = found.itemsets, found.splitter
    check_rule_count(splitter, found.lengths)
    sides = itemsets if found.counts_its_sides else count_in_log(itemsets, baskets, splitter)
    return make_rules(itemsets, sides, found.lengths, splitter, found.summary.min_confidence, baskets.n)


def _search_at_threshold(
    baskets: Baskets,
    vocabulary: Vocabulary,
    goal: Goal,
    settings: MiningSettings,
    budget: Budget,
) -> tuple[Itemsets, SearchReport]:
    itemsets, report = search_up_to(baskets, vocabulary, goal, settings.max_itemsets)
    if report.n_itemsets <= settings.max_itemsets:
        return itemsets, report
    itemsets.release()
    # A search under the budget costs little, and turns "raise the support" into a number.
    itemsets, fitting = search_commonest(baskets, vocabulary, _countable(goal), budget.itemsets)
    itemsets.release()
    raise LimitError(_too_many(goal, fitting, baskets.n, settings, budget))


def _search_within_budget(
    baskets: Baskets,
    vocabulary: Vocabulary,
    goal: Goal,
    settings: MiningSettings,
    budget: Budget,
) -> tuple[Itemsets, SearchReport]:
    itemsets, report = search_commonest(baskets, vocabulary, _countable(goal), budget.itemsets)
    # Near-constant columns can spend the whole budget on one another. Shorter itemsets leave room.
    may_shorten = settings.max_length is None and settings.itemsets == "all"
    while may_shorten and report.min_count > max(baskets.n / 2, goal.min_count) and goal.max_length > 2:
        itemsets.release()
        goal = goal._replace(max_length=goal.max_length - 1)
        itemsets, report = search_commonest(baskets, vocabulary, goal, budget.itemsets)
    if report.min_count > max(baskets.n, goal.min_count):
        itemsets.release()
        raise LimitError(_too_many(goal._replace(min_count=baskets.n), report, baskets.n, settings, budget))
    if goal.kind == MAXIMAL:
        itemsets.release()
        goal = goal._replace(min_count=report.min_count)
        return search_up_to(baskets, vocabulary, goal, settings.max_itemsets)
    return itemsets, report


def _with_rarer_pairs(
    baskets: Baskets,
    found: Itemsets,
    lengths: dict[int, int],
    goal: Goal,
    budget: Budget,
) -> tuple[Itemsets, dict[int, int]]:
    """Chance combinations of common items can use up the budget, and would hide a rarer pair that is real."""
    longer = {length: n for length, n in lengths.items() if length > 2}
    n_pairs = min(budget.pairs, budget.in_all - sum(longer.values()))
    pairs, report = search_commonest(baskets, found.vocabulary, goal._replace(max_length=2), n_pairs)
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


def _reason(min_count: int, least_count: int, is_for_pairs: bool, budget: Budget) -> str:
    if min_count == least_count:
        return "below it, a rule on a typical item could not be told from chance"
    if is_for_pairs:
        return f"the lowest that keeps within the budget of {budget.pairs:,} pairs"
    return f"the lowest that keeps within the budget of {budget.itemsets:,} itemsets"


def _too_many(goal: Goal, fitting: SearchReport, n: int, settings: MiningSettings, budget: Budget) -> str:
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
    limit = settings.max_itemsets if settings.count_threshold(n) else budget.itemsets
    return "\n  - ".join(
        [
            f"More than {limit:,} itemsets are in {goal.min_count:,} or more of the {n:,} baskets. Try",
            *ways_out,
        ]
    )
