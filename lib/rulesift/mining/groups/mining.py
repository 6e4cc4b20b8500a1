"""Mining every group in one job."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark.sql import functions as F

from rulesift.baskets.baskets import Baskets, HeldBaskets
from rulesift.baskets.block import blocks_in, joined
from rulesift.engine.chains import chained
from rulesift.engine.folding import VALUE_SCHEMA, collect_values, value_batch, values_in
from rulesift.engine.materialise import materialise, release
from rulesift.engine.placement import place
from rulesift.engine.transfer import Batches, gathered, map_batches, stacked
from rulesift.errors import LimitError
from rulesift.mining.counting import count_held_sides
from rulesift.mining.finding import Found, counted_rules, find_itemsets
from rulesift.mining.groups.dealing import Deal, one_group, small_groups
from rulesift.mining.itemsets import ITEMSETS_SCHEMA, name_tables
from rulesift.mining.mined import Bare, MiningSummary
from rulesift.mining.naming import GROUP_COLUMN
from rulesift.mining.rules import RULES_SCHEMA, check_rule_count, held_rules
from rulesift.mining.settings import MiningSettings
from rulesift.mining.tables import ItemsetTable
from rulesift.mining.typed_items import Asked
from rulesift.progress import log

# Each batch that goes to Spark costs a fixed amount, so those of small groups are joined.
_BATCH_ROWS = 20_000


@dataclass(frozen=True)
class _HeldGroup:
    """What a task found in a small group. Spark keeps it in this packed form."""

    name: str
    found: Found
    # The counts of the rules' sides, where the itemsets do not have them.
    sides: list[ItemsetTable] | None

    def itemsets(self) -> Iterator[pa.RecordBatch]:
        return name_tables(self.found.itemsets.tables(), self.found.itemsets.vocabulary)

    def rules(self) -> Iterator[pa.RecordBatch]:
        found, summary = self.found, self.found.summary
        return held_rules(found.itemsets, self.sides, found.splitter, summary.min_confidence, summary.n)


def mine_groups(baskets: Baskets, settings: MiningSettings, asked: Asked) -> Bare:
    """Each group is mined as a log of its own would be, within its share of the budget."""
    small = small_groups(baskets)
    parts = [_mine_small(baskets, small, settings, asked)] if small else []
    try:
        parts += (_mine_large(baskets, name, settings, asked) for name in baskets.groups if name not in small)
        groups = dict(sorted((name, summary) for part in parts for name, summary in part.groups.items()))
        _check_total(sum(each.n_itemsets for each in groups.values()), settings)
    except BaseException:
        for frame in (frame for part in parts for frame in part.kept):
            release(frame)
        raise
    summary = _in_all(list(groups.values()), baskets.count_distinct_items())
    _announce(summary, groups)
    itemsets = stacked(part.itemsets for part in parts)
    rules = None if settings.no_rules else stacked(part.rules for part in parts if part.rules is not None)
    return Bare(
        itemsets, rules, summary, baskets.labels, [frame for part in parts for frame in part.kept], groups
    )


def _mine_small(baskets: Baskets, purchases: dict[str, int], settings: MiningSettings, asked: Asked) -> Bare:
    deal = Deal.of(baskets, purchases)
    # Tasks do not score, and could not look up a measure of the user's own.
    search = partial(_search, baskets.facts, replace(settings, measures=()), asked, _shares(baskets))
    pieces = place(deal.pieces(baskets), "task", deal.n_tasks)
    cells = materialise(map_batches(pieces, search, f"{VALUE_SCHEMA}, is_summary boolean"))
    try:
        # A short summary for each group.
        groups = dict(each for task in collect_values(cells.where("is_summary")) for each in task)
    except BaseException:
        release(cells)
        raise
    held = cells.where("not is_summary").select("value")
    itemsets = chained(
        held, partial(_unpack, _HeldGroup.itemsets), f"{GROUP_COLUMN} string, {ITEMSETS_SCHEMA}"
    )
    rules = chained(held, partial(_unpack, _HeldGroup.rules), f"{GROUP_COLUMN} string, {RULES_SCHEMA}")
    return Bare(itemsets, rules, next(iter(groups.values())), None, [cells], groups)


def _mine_large(baskets: Baskets, name: str, settings: MiningSettings, asked: Asked) -> Bare:
    own = one_group(baskets, name)
    with _naming(name, own.n):
        found = find_itemsets(own, settings, asked, _shares(baskets)[name])
        rules = None if settings.no_rules else counted_rules(own, found, own.n)
    group = F.lit(name).alias(GROUP_COLUMN)
    return Bare(
        found.itemsets.named().select(group, "*"),
        None if rules is None else rules.select(group, "*"),
        found.summary,
        None,
        [own.blocks, *found.itemsets.kept],
        {name: found.summary},
    )


def _shares(baskets: Baskets) -> dict[str, float]:
    """Each group's part of the budget. Half of that is dealt evenly, and half by purchases."""
    even = 1 / len(baskets.groups)
    return {name: (even + n / baskets.n_purchases) / 2 for name, n in baskets.groups.items()}


def _search(
    facts: dict[str, Any], settings: MiningSettings, asked: Asked, shares: dict[str, float], batches: Batches
) -> Iterator[pa.RecordBatch]:
    blocks, summaries, n_itemsets = list(blocks_in(batches)), [], 0
    for name, block in joined(blocks).by_group() if blocks else []:
        held, sides = HeldBaskets.of(block, facts), None
        with _naming(name, held.n):
            found = find_itemsets(held, settings, asked, shares[name])
            if not settings.no_rules:
                check_rule_count(found.splitter, found.lengths)
                sides = (
                    None if found.counts_its_sides else count_held_sides(found.itemsets, held, found.splitter)
                )
        summaries.append((name, found.summary))
        n_itemsets += found.summary.n_itemsets
        _check_total(n_itemsets, settings)
        if found.summary.n_itemsets:
            yield value_batch(_HeldGroup(name, found, sides)).append_column("is_summary", pa.array([False]))
    yield value_batch(summaries).append_column("is_summary", pa.array([True]))


def _unpack(
    rows_of: Callable[[_HeldGroup], Iterator[pa.RecordBatch]], batches: Batches
) -> Iterator[pa.RecordBatch]:
    named = (
        rows.add_column(0, GROUP_COLUMN, pa.repeat(group.name, len(rows)))
        for group in values_in(batches)
        for rows in rows_of(group)
    )
    for run in gathered(named, len, _BATCH_ROWS):
        yield from run.combine_chunks().to_batches()


@contextmanager
def _naming(group: str, n: int) -> Iterator[None]:
    try:
        yield
    except LimitError as error:
        # Only one line of a task's error reaches the driver.
        cause, *ways_out = str(error).split("\n  - ")
        raise LimitError(
            f"In the group {group!r}, of {n:,} baskets: {cause} {'; '.join(ways_out)}".strip()
        ) from None


def _check_total(n_itemsets: int, settings: MiningSettings) -> None:
    if n_itemsets > settings.max_itemsets:
        raise LimitError(
            f"The groups together have more than {settings.max_itemsets:,} itemsets. In a small group a "
            "share of the baskets may be a single one, so give --min-count in place of --min-support. "
            "Or lower --max-length, or raise --max-itemsets."
        )


def _in_all(groups: list[MiningSummary], n_items: int) -> MiningSummary:
    return replace(
        groups[0],
        n=sum(each.n for each in groups),
        n_items=n_items,
        n_frequent_items=max(each.n_frequent_items for each in groups),
        min_count=min(each.min_count for each in groups),
        min_count_reason=groups[0].min_count_reason and "each group has its own, and this is the lowest",
        max_length=max(each.max_length for each in groups),
        length_limit_reached=any(each.length_limit_reached for each in groups),
        n_itemsets=sum(each.n_itemsets for each in groups),
        min_count_longer=None,
    )


def _announce(summary: MiningSummary, groups: dict[str, MiningSummary]) -> None:
    highest = max(each.min_count for each in groups.values())
    counts = f"{highest:,}" if highest == summary.min_count else f"{summary.min_count:,} to {highest:,}"
    log.info(
        f"Found {summary.n_itemsets:,} itemsets in {len(groups):,} groups, each in at least {counts} baskets."
    )
