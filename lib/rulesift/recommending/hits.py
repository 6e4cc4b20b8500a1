"""Hiding one item of each basket, and counting how often it is recommended back, without Spark."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from zlib import crc32

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rulesift.recommending.ranker import Offers, Ranker, pasts_in
from rulesift.recommending.tree import ItemLists, offsets_of


@dataclass(frozen=True)
class Hits:
    """What one ranker did with some baskets. It adds up across batches."""

    # How often the hidden item had each rank, where 0 is a miss.
    by_rank: NDArray[np.int64]
    # The baskets to which a rule offered something, and the hits that the first ranker had too.
    served: int
    shared: int
    # Whether each of the ranker's items was ever offered.
    was_offered: NDArray[np.bool_]

    def __add__(self, other: "Hits") -> "Hits":
        return Hits(
            self.by_rank + other.by_rank,
            self.served + other.served,
            self.shared + other.shared,
            self.was_offered | other.was_offered,
        )


def count_hits(rankers: Sequence[Ranker], batches: Iterable[pa.RecordBatch]) -> Iterator[list]:
    """For batches of `items` and `draw` (a hash of the seed and the key): their number, and the Hits."""
    for batch in rankers[0].in_slices(batches):
        whole, pasts = rankers[0].spelt(batch["items"]), pasts_in(batch)
        whole = whole.within(whole.names.drop_null().unique())
        rest, hidden = hide_one(whole, np.asarray(batch["draw"]))
        pasts = None if pasts is None else pasts.filter(whole.sizes > 1)
        all_offers = [ranker.offers(rest, pasts if ranker is rankers[0] else None) for ranker in rankers]
        all_ranks = [
            ranks_of(hidden, offers, ranker.names) for ranker, offers in zip(rankers, all_offers, strict=True)
        ]
        yield [
            batch.num_rows,
            *(
                Hits(
                    np.bincount(ranks, minlength=ranker.top + 1),
                    len(np.unique(offers.baskets[np.asarray(offers.scores.is_valid())])),
                    int(np.count_nonzero(ranks * all_ranks[0])),
                    np.bincount(offers.items, minlength=len(ranker.names)) > 0,
                )
                for ranker, offers, ranks in zip(rankers, all_offers, all_ranks, strict=True)
            ),
        ]


def ranks_of(hidden: pa.Array, offers: Offers, names: pa.Array) -> NDArray[np.int64]:
    """For each basket, the rank of its hidden item among its offers, or 0."""
    wanted = np.asarray(pc.index_in(hidden, value_set=names).fill_null(-1))
    is_hit, ranks = offers.items == wanted[offers.baskets], np.zeros(len(hidden), np.int64)
    ranks[offers.baskets[is_hit]] = offers.ranks[is_hit]
    return ranks


def hide_one(baskets: ItemLists, draws: NDArray[np.int64]) -> tuple[ItemLists, pa.Array]:
    """The baskets of two items or more, each without one item, and those items.

    The choice depends on the draw and on the set of items alone, not on their order or on other baskets.
    """
    baskets = baskets.within(baskets.names.drop_null().unique().sort()).in_code_order()
    sizes = baskets.sizes
    tested = sizes >= 2
    name_hashes = np.array([crc32(name.encode()) for name in baskets.names.to_pylist()], np.int64)
    running = np.concatenate([[0], np.cumsum(name_hashes[baskets.codes])])
    content = np.diff(running[baskets.offsets])
    hidden = baskets.offsets[:-1][tested] + mixed(draws ^ content)[tested] % sizes[tested]
    shown = tested[baskets.owners]
    shown[hidden] = False
    rest = ItemLists(baskets.names, offsets_of(sizes[tested] - 1), baskets.codes[shown])
    return rest, baskets.names.take(baskets.codes[hidden])


def mixed(values: NDArray[np.int64]) -> NDArray[np.int64]:
    """Fibonacci hashing: 31 bits, each of which depends on many of the value's."""
    return (values.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(33)).astype(np.int64)
