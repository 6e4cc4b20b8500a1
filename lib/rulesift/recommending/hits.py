"""Hiding one item of each basket, and counting how often it is recommended back, without Spark."""

from collections.abc import Iterable, Iterator
from zlib import crc32

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rulesift.recommending.recommender import Recommender
from rulesift.recommending.tree import ItemLists, offsets_of

COUNTS = ("baskets", "tested", "served", "hits", "popular_hits", "shared_hits")


def count_hits(
    recommender: Recommender, baseline: Recommender, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """From batches of `items` and `draw`, a hash of the seed and the basket's key, to rows of COUNTS."""
    for batch in recommender.in_slices(batches):
        rest, hidden = hide_one(recommender.spelt(batch["items"]), np.asarray(batch["draw"]))
        hits, served = _outcomes(recommender, rest, hidden)
        popular_hits, _ = _outcomes(baseline, rest, hidden)
        outcomes = (served, hits, popular_hits, hits & popular_hits)
        counts = (batch.num_rows, len(hidden), *(int(outcome.sum()) for outcome in outcomes))
        yield pa.RecordBatch.from_pylist([dict(zip(COUNTS, counts, strict=True))])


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
    hidden = baskets.offsets[:-1][tested] + _mixed(draws ^ content)[tested] % sizes[tested]
    shown = tested[baskets.owners]
    shown[hidden] = False
    rest = ItemLists(baskets.names, offsets_of(sizes[tested] - 1), baskets.codes[shown])
    return rest, baskets.names.take(baskets.codes[hidden])


def _mixed(values: NDArray[np.int64]) -> NDArray[np.int64]:
    """Fibonacci hashing: 31 bits, each of which depends on many of the value's."""
    return (values.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(33)).astype(np.int64)


def _outcomes(recommender: Recommender, rest: ItemLists, hidden: pa.Array) -> tuple[NDArray, NDArray]:
    """For each basket: whether its hidden item was recommended, and whether any rule offered an item."""
    tree = recommender.tree
    bounds, ranks = tree.match(rest, recommender.top)
    rows = np.repeat(np.arange(len(hidden)), np.diff(bounds))
    wanted = np.asarray(pc.index_in(hidden, value_set=tree.names).fill_null(-1))
    hits, served = np.zeros((2, len(hidden)), bool)
    hits[rows[tree.item_of_rank[ranks] == wanted[rows]]] = True
    served[rows[ranks < recommender.n_rule_offers]] = True
    return hits, served
