"""The items that a search looks at, ranked."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyspark.sql import functions as F

from rulesift.engine.materialise import materialised
from rulesift.engine.transfer import collect_arrow, list_column
from rulesift.errors import InputError, LimitError
from rulesift.progress import log
from rulesift.reading.packing import Baskets

# The driver and every task hold the frequent items.
MAX_FREQUENT_ITEMS = 5_000_000
# Blocks' own item counts are added up on the driver, which saves a shuffle, while they are this few.
_DIRECT_COUNTS = 4_000_000


@dataclass(frozen=True)
class Vocabulary:
    """Rank r is the item names[r]. Requested consequents come first, then the rest by falling count."""

    names: pa.Array
    counts: NDArray[np.int64]
    n_targets: int = 0

    def __len__(self) -> int:
        return len(self.counts)

    def at_least(self, min_count: int) -> "Vocabulary":
        frequent = self.counts >= min_count
        return Vocabulary(
            self.names.filter(frequent), self.counts[frequent], int(frequent[: self.n_targets].sum())
        )

    def named(self, ranks: NDArray[np.int32]) -> pa.ListArray:
        """A matrix of ranks as a column of sorted arrays of items."""
        places, sorted_names = self._alphabet
        in_order = places.take(ranks)
        in_order.sort(axis=1)
        return list_column(np.arange(len(ranks) + 1) * ranks.shape[1], sorted_names.take(in_order.ravel()))

    @cached_property
    def _alphabet(self) -> tuple[NDArray[np.int32], pa.Array]:
        order = pc.sort_indices(self.names).to_numpy()
        return np.argsort(order).astype(np.int32), self.names.take(order)


@dataclass(frozen=True)
class ItemCounts:
    """The counts of the commonest items and of those asked for by name."""

    table: pa.Table
    n_items: int

    def ranked(self, targets: Sequence[str], excluded: Sequence[str]) -> Vocabulary:
        for item in self._unknown(targets):
            raise InputError(f"--consequent {item!r} is in no basket.{self._suggestion(item)}")
        for item in self._unknown(excluded):
            log.warning("--exclude %r is in no basket.%s", item, self._suggestion(item))
        table = self.table.filter(pc.invert(_is_among(self.table["item"], excluded)))
        table = table.append_column("is_target", _is_among(table["item"], targets))
        table = table.sort_by([("is_target", "descending"), ("count", "descending"), ("item", "ascending")])
        return Vocabulary(table["item"].combine_chunks(), np.array(table["count"]), len(targets))

    def _unknown(self, items: Sequence[str]) -> list[str]:
        known = self.table["item"].filter(_is_among(self.table["item"], items)).to_pylist()
        return sorted(set(items) - set(known))

    def _suggestion(self, item: str) -> str:
        commonest = self.table.sort_by([("count", "descending"), ("item", "ascending")])["item"][:50_000]
        spellings = {name.casefold(): name for name in reversed(commonest.to_pylist())}
        in_a_table = [name for name in spellings if name.endswith(f"={item.casefold()}")]
        nearest = in_a_table or get_close_matches(item.casefold(), spellings, n=1)
        return (
            f" Did you mean {spellings[nearest[0]]!r}?"
            if nearest
            else " `rulesift inspect` lists the top items."
        )


def count_items(
    baskets: Baskets, min_count: int, named: Sequence[str], commonest_will_do: bool
) -> ItemCounts:
    """Count at least the `named` items and those that reach min_count, of which there may be too many."""
    if baskets.n_block_items <= _DIRECT_COUNTS:
        parts = baskets.counts_at_hand or _blocks_counts(baskets)
        totals = parts.group_by("item", use_threads=False).aggregate([("count", "sum")])
        return ItemCounts(totals.select(["item", "count_sum"]).rename_columns(["item", "count"]), len(totals))
    with materialised(baskets.item_counts()) as counts:
        is_named = F.col("item").isin(list(named))
        frequent = counts.where((F.col("count") >= min_count) & ~is_named)
        if commonest_will_do:
            frequent = frequent.orderBy(F.desc("count"), "item")
        # Bounded by the limit and the items named in the settings.
        table = collect_arrow(frequent.limit(MAX_FREQUENT_ITEMS + 1).union(counts.where(is_named)))
        if len(table) > MAX_FREQUENT_ITEMS and not commonest_will_do:
            raise LimitError(
                f"More than {MAX_FREQUENT_ITEMS:,} items are in at least {min_count:,} baskets each. "
                "Raise --min-support or --min-count, and check that the item column is not an id."
            )
        return ItemCounts(table, counts.count())


def _blocks_counts(baskets: Baskets) -> pa.Table:
    # Bounded by _DIRECT_COUNTS.
    blocks = collect_arrow(baskets.blocks.select("items", "counts"))
    return pa.table({"item": pc.list_flatten(blocks["items"]), "count": pc.list_flatten(blocks["counts"])})


def _is_among(items: pa.ChunkedArray, chosen: Sequence[str]) -> pa.ChunkedArray:
    return pc.is_in(items, value_set=pa.array(chosen, items.type))
