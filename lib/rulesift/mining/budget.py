"""Choosing the support from the data: as low as a budget of itemsets allows.

Every task starts at the least count and raises its own threshold whenever it holds more than the budget. Its
share alone cannot need a higher threshold than the whole, so the tasks' tallies give the whole's exactly,
in one search.
"""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rulesift.mining.heavy_keys import HeavySearch
from rulesift.mining.search import ShardSearch
from rulesift.mining.settings import DEFAULT_MAX_LENGTH, MiningSettings
from rulesift.mining.tables import ItemsetTable

ITEMSET_BUDGET, PAIR_BUDGET = 200_000, 5_000_000
_GROUPS_ITEMSET_BUDGET, _GROUPS_PAIR_BUDGET = 2_000_000, 10_000_000
_ALPHA = 0.05

Search = ShardSearch | HeavySearch


@dataclass(frozen=True)
class Budget:
    """How many itemsets a threshold that is chosen from the data may let through."""

    itemsets: int
    # If that stops above the least count, items and pairs go lower, within this many.
    pairs: int
    in_all: int

    @classmethod
    def of(cls, settings: MiningSettings, share: float) -> "Budget":
        """A group gets its share of what all groups have together, and no more than a log of its own."""
        in_all = max(int(share * settings.max_itemsets), 1)
        itemsets = min(ITEMSET_BUDGET, math.ceil(share * _GROUPS_ITEMSET_BUDGET), in_all)
        return cls(itemsets, min(PAIR_BUDGET, math.ceil(share * _GROUPS_PAIR_BUDGET), in_all), in_all)


def least_significant_count(item_counts: NDArray[np.int64], n: int, n_items: int) -> int:
    """Below this count, not even a pair rule that never fails is significant for a typical consequent.

    Typical is the item of the median purchase, but at most an even chance, as dense tables need.
    """
    ascending = np.sort(item_counts)
    running = np.cumsum(ascending)
    rate = min(ascending[np.searchsorted(running, running[-1] / 2)] / n, 0.5) if len(ascending) else 0.5
    critical = _ALPHA / (DEFAULT_MAX_LENGTH - 1) / max(n_items * (n_items - 1), 1)
    # No least count comes near 1,000, so it is always a rung.
    return max(math.ceil(math.log(critical) / math.log(rate)), 2)


def rung(counts: NDArray[np.int64]) -> NDArray[np.int64]:
    """Counts rounded down to three significant digits: the thresholds to choose from."""
    step = 10 ** np.searchsorted(10 ** np.arange(3, 18), counts, side="right")
    return counts // step * step


def next_rung(count: int) -> int:
    return count + 10 ** max(len(str(count)) - 3, 0)


def tally_rungs(table: ItemsetTable, itemsets_per_row: int) -> dict[int, int]:
    """How many of a table's itemsets stand on each rung."""
    rungs, n_rows = np.unique(rung(table.counts), return_counts=True)
    return dict(zip(rungs.tolist(), (n_rows * itemsets_per_row).tolist(), strict=True))


def lowest_threshold(tally: Mapping[int, int], budget: int, least: int) -> int:
    """The lowest threshold, from `least` up, that at most `budget` of the tallied itemsets meet."""
    n_itemsets = 0
    for count in sorted(tally, reverse=True):
        n_itemsets += tally[count]
        if n_itemsets > budget:
            return max(next_rung(count), least)
    return least


def search_within(search: Search, budget: int) -> list[ItemsetTable]:
    """The search's commonest itemsets, at most `budget` of them. Leaves its goal at their threshold."""
    kept: list[ItemsetTable] = []
    tally: Counter[int] = Counter()
    for tables in search.batches():
        kept += tables
        for table in tables:
            tally.update(tally_rungs(table, sum(table.lengths_per_row(search.goal.max_length).values())))
        min_count = lowest_threshold(tally, budget, search.goal.min_count)
        if min_count > search.goal.min_count:
            search.goal = search.goal._replace(min_count=min_count)
            kept = [table.at_least(min_count) for table in kept if table.counts.max() >= min_count]
    return kept
