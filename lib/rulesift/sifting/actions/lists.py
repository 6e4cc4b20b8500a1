"""Adding the lists to act on to one log's lists."""

from dataclasses import dataclass

import pyarrow as pa

from rulesift.engine.rows import Rows, in_chunks
from rulesift.log.baskets import Baskets
from rulesift.sifting.actions.bundles import find_bundles
from rulesift.sifting.actions.news import Night
from rulesift.sifting.actions.opportunities import find_opportunities
from rulesift.sifting.actions.trends import find_trends
from rulesift.sifting.columns import BUNDLE_COLUMNS, LEFT, NEW, OPPORTUNITIES, SHORTLIST, VARIANTS
from rulesift.sifting.ranking import in_tie_order, lengths
from rulesift.sifting.settings import SiftSettings
from rulesift.sifting.shortlist.picking import on_list
from rulesift.stats.tester import RuleTester

MAX_PAIRS = 50_000


@dataclass(frozen=True)
class Actions:
    """The tables that are no list of rules."""

    bundles: pa.Table | None = None
    trends: pa.Table | None = None
    memory: pa.Table | None = None


def commonest_pairs(sound: Rows) -> pa.Table | None:
    """At most MAX_PAIRS, in tie order. None if no rule is sound."""

    def commonest(*tables: pa.Table) -> pa.Table:
        rules = pa.concat_tables(tables)
        return in_tie_order(rules.filter(lengths(rules) == 2)).slice(0, MAX_PAIRS)

    return sound.fold(lambda batches: map(commonest, in_chunks(batches)), commonest)


def with_actions(
    lists: list[pa.Table],
    pairs: pa.Table | None,
    baskets: Baskets,
    tester: RuleTester,
    settings: SiftSettings,
) -> tuple[list[pa.Table], Actions]:
    """`pairs` are the sound pair rules, or None if no rule is sound."""
    if pairs is None:
        return lists, Actions(BUNDLE_COLUMNS.empty())
    picks = pa.concat_tables(rules for rules in lists if _name_of(rules) in (SHORTLIST, VARIANTS))
    actions = Actions(find_bundles(pairs, baskets, tester, settings), find_trends(picks, tester))
    opportunities = find_opportunities(pairs, baskets, tester.counter)
    return lists if opportunities is None else [*lists, on_list(opportunities, OPPORTUNITIES)], actions


def with_news(
    lists: list[pa.Table], pairs: pa.Table | None, misses: pa.Table | None, night: Night
) -> tuple[list[pa.Table], pa.Table]:
    """The lists, and the memory for the next night."""
    picks = next((rules for rules in lists if _name_of(rules) == SHORTLIST), None)
    sound = [rules for rules in (picks, pairs) if rules is not None]
    lists = [night.dated(rules) if _name_of(rules) in (SHORTLIST, VARIANTS) else rules for rules in lists]
    if sound:
        lists.append(on_list(night.newly_sound(pa.concat_tables(sound, promote_options="default")), NEW))
    return [*lists, on_list(night.left(picks), LEFT)], night.memory(sound, misses)


def _name_of(rules: pa.Table) -> str | None:
    return rules["list"][0].as_py() if len(rules) else None
