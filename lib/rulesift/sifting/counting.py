"""Counting itemsets in the baskets: within each band of sizes, or together with other itemsets."""

import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from rulesift.baskets.block import Block, blocks_in, joined
from rulesift.baskets.block_kernels import Int32s, Int64s
from rulesift.baskets.counting_kernel import count_itemsets
from rulesift.engine.folding import fold
from rulesift.engine.transfer import collect_arrow
from rulesift.measures.distinct import distinct_rows
from rulesift.mining.mined import Mined
from rulesift.sifting.shortlist.sides import Sides

BAND_RATIO = 1.25
# A log that packs into this many bytes is sent to the rules. Otherwise rules are sent to the log.
PORTABLE_BYTES = 40_000_000
_BYTES_PER_NAME = 50


@dataclass(frozen=True)
class BasketCounter:
    """Counts in a log that is either held here as one block, or spread over Spark."""

    baskets: Block | DataFrame
    # The least basket size in each band.
    band_starts: Int64s

    @classmethod
    def of(cls, mined: Mined) -> "BasketCounter":
        sizes = mined.baskets.sizes
        starts = [0] if mined.baskets.record().get("layout") == "table" else band_starts(sizes)
        blocks = mined.baskets.blocks.select("items", "offsets", "codes")
        n_codes = sum((size + 1) * count for size, count in sizes.items())
        if 4 * n_codes + _BYTES_PER_NAME * mined.summary.n_items > PORTABLE_BYTES:
            return cls(blocks, np.array(starts))
        # About PORTABLE_BYTES at most.
        return cls(joined(list(blocks_in(collect_arrow(blocks).to_batches()))), np.array(starts))

    @property
    def portable(self) -> bool:
        """Whether a task can be given this counter."""
        return isinstance(self.baskets, Block)

    def by_band(self, vocabulary: pa.Array, itemsets: Int32s) -> tuple[Int64s, Int32s]:
        """Counts with a row per band and a column per distinct itemset, and each itemset's column."""
        distinct, places = distinct_rows(np.sort(itemsets, axis=1))
        choose = partial(_in_each_band, starts=self.band_starts)
        return self._total(partial(_count, vocabulary=vocabulary, itemsets=distinct, choose=choose)), places

    def overlaps(self, anchors: list[list[str]], rules: Sides) -> Int64s:
        """For each anchor and rule, how many baskets hold all the items of both."""
        distinct, places = distinct_rows(np.sort(rules.items, axis=1))
        choose = partial(_holding_each, anchors=anchors)
        counts = self._total(partial(_count, vocabulary=rules.vocabulary, itemsets=distinct, choose=choose))
        return counts[:, places]

    def _total(self, count: Callable[[Block], Int64s]) -> Int64s:
        if isinstance(self.baskets, Block):
            return count(self.baskets)
        return np.asarray(fold(self.baskets, partial(_each_block, count=count), operator.add))


def band_starts(sizes: Iterable[int]) -> list[int]:
    """The least of these sizes in each band that has any. Band j runs from 1.25^j up to 1.25^(j + 1)."""
    rising = np.sort(list(sizes))
    _, firsts = np.unique(np.floor(np.log(rising) / np.log(BAND_RATIO)), return_index=True)
    return rising[firsts].tolist()


def _each_block(batches: Iterable[pa.RecordBatch], count: Callable[[Block], Int64s]) -> Iterator[Int64s]:
    return map(count, blocks_in(batches))


def _count(
    block: Block, vocabulary: pa.Array, itemsets: Int32s, choose: Callable[[Block], list[Int64s]]
) -> Int64s:
    offsets, codes = block.restricted_to(vocabulary)
    groups = choose(block)
    padded = np.where(itemsets == len(vocabulary), np.int32(-1), itemsets)
    slot_of = np.zeros(len(vocabulary), np.int32)
    return np.array(
        [count_itemsets(offsets[each], offsets[each + 1], codes, padded, slot_of) for each in groups]
    )


def _in_each_band(block: Block, starts: Int64s) -> list[Int64s]:
    bands = np.searchsorted(starts, block.sizes, side="right") - 1
    return [np.flatnonzero(bands == band) for band in range(len(starts))]


def _holding_each(block: Block, anchors: list[list[str]]) -> list[Int64s]:
    items = sorted({item for anchor in anchors for item in anchor})
    offsets, codes = block.restricted_to(pa.array(items, pa.string()))
    basket_of = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    held = (np.bincount(basket_of[np.array([item in anchor for item in items])[codes]]) for anchor in anchors)
    return [np.flatnonzero(counts == len(anchor)) for counts, anchor in zip(held, anchors, strict=True)]
