"""The items that a search looks at, ranked."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyspark.sql import functions as F

from rulesift.engine.batches import list_column
from rulesift.engine.materialise import materialised
from rulesift.engine.transfer import collect_arrow
from rulesift.errors import LimitError
from rulesift.log.baskets import Baskets

# The driver and every task hold the frequent items.
MAX_FREQUENT_ITEMS = 5_000_000


@dataclass(frozen=True)
class Vocabulary:
    """Rank r is the item names[r]. The requested items come first, then the rest by falling count."""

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
        table = self.table.filter(pc.invert(_is_among(self.table["item"], excluded)))
        table = table.append_column("is_target", _is_among(table["item"], targets))
        table = table.sort_by([("is_target", "descending"), ("count", "descending"), ("item", "ascending")])
        return Vocabulary(
            table["item"].combine_chunks(),
            np.array(table["count"]),
            table["is_target"].combine_chunks().true_count,
        )


def count_items(
    baskets: Baskets, min_count: int, named: Sequence[str], commonest_will_do: bool
) -> ItemCounts:
    """Count at least the `named` items and those that reach min_count, of which there may be too many."""
    if (totals := baskets.totals) is not None:
        is_wanted = pc.or_(pc.greater_equal(totals["count"], min_count), _is_among(totals["item"], named))
        return ItemCounts(totals.filter(is_wanted), len(totals))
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


def _is_among(items: pa.ChunkedArray, chosen: Sequence[str]) -> pa.ChunkedArray:
    return pc.is_in(items, value_set=pa.array(chosen, items.type))
