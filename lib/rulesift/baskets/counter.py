"""Counting given itemsets in a log, whether it is held here or spread over Spark."""

import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from rulesift.baskets.baskets import Baskets, HeldBaskets
from rulesift.baskets.block import BLOCK_SCHEMA, ITEM_COLUMNS, VALUE_SCALE, Block, blocks_in, joined
from rulesift.baskets.block_kernels import Int32s, Int64s, group_lines
from rulesift.baskets.counting_kernel import count_itemsets, sum_values
from rulesift.baskets.sides import Sides
from rulesift.engine.folding import fold
from rulesift.engine.transfer import collect_arrow, map_batches
from rulesift.measures.distinct import distinct_rows
from rulesift.measures.tails import Floats

BAND_RATIO = 1.25
# A log that packs into this many bytes is sent to the rules. Otherwise rules are sent to the log.
PORTABLE_BYTES = 40_000_000
_BYTES_PER_NAME = 50
_BYTES_PER_CONTEXT = 16

Sum = TypeVar("Sum")


@dataclass(frozen=True)
class BasketCounter:
    # One block, or a frame of them.
    log: Block | DataFrame
    # The least basket size in each band.
    band_starts: Int64s

    @classmethod
    def of(cls, baskets: Baskets | HeldBaskets, n_items: int, *, with_money: bool = False) -> "BasketCounter":
        starts = np.array([0] if baskets.facts.get("layout") == "table" else band_starts(baskets.sizes))
        if isinstance(baskets, HeldBaskets):
            return cls(baskets.block, starts)
        known = {"context": baskets.has_context or baskets.groups, "values": with_money}
        blocks = baskets.blocks.select(
            *ITEM_COLUMNS, *(name for name, is_wanted in known.items() if is_wanted)
        )
        n_bytes = 4 * (baskets.n_purchases + baskets.n)
        n_bytes += _BYTES_PER_NAME * n_items + (_BYTES_PER_CONTEXT * baskets.n if baskets.has_context else 0)
        if n_bytes > PORTABLE_BYTES:
            return cls(blocks, starts)
        # About PORTABLE_BYTES at most, or three times that with money.
        return cls(joined(list(blocks_in(collect_arrow(blocks).to_batches()))), starts)

    @property
    def portable(self) -> bool:
        """Whether a task can be given this counter."""
        return isinstance(self.log, Block)

    def by_band(self, vocabulary: pa.Array, itemsets: Int32s) -> tuple[Int64s, Int32s]:
        """Counts with a row per band and a column per distinct itemset, and each itemset's column."""
        distinct, places = distinct_itemsets(itemsets)
        choose = partial(_in_each_band, starts=self.band_starts)
        return self.total(partial(_count, vocabulary=vocabulary, itemsets=distinct, choose=choose)), places

    def overlaps(self, anchors: list[list[str]], rules: Sides) -> Int64s:
        """For each anchor and rule, how many baskets hold all the items of both."""
        distinct, places = distinct_itemsets(rules.items)
        choose = partial(_holding_each, anchors=anchors)
        counts = self.total(partial(_count, vocabulary=rules.vocabulary, itemsets=distinct, choose=choose))
        return counts[:, places]

    def spent(self, vocabulary: pa.Array, itemsets: Int32s) -> Floats:
        """For each itemset, the money spent on its items in the baskets that hold them all."""
        distinct, places = distinct_itemsets(itemsets)
        return (
            self.total(partial(_spent, vocabulary=vocabulary, itemsets=distinct), with_money=True)[places]
            / VALUE_SCALE
        )

    def changed(self, change: Callable[[Block], Block], starts: Int64s | None = None) -> "BasketCounter":
        """For the log with that done to each block. If baskets may shrink, `starts` must allow for it."""
        log = self.log
        log = (
            change(log)
            if isinstance(log, Block)
            else map_batches(log, partial(_changed, change), BLOCK_SCHEMA).drop("counts")
        )
        return BasketCounter(log, self.band_starts if starts is None else starts)

    def total(
        self,
        of_block: Callable[[Block], Sum],
        add: Callable[[Sum, Sum], Sum] = operator.add,
        *,
        with_money: bool = False,
    ) -> Sum:
        """A figure that adds up across blocks, for the whole log."""
        if isinstance(self.log, Block):
            return of_block(self.log)
        return total_over(self.log if with_money else self.log.drop("values"), of_block, add)


def total_over(
    blocks: DataFrame, of_block: Callable[[Block], Sum], add: Callable[[Sum, Sum], Sum] = operator.add
) -> Sum:
    whole = fold(blocks, partial(_each_block, of_block=of_block), add)
    assert whole is not None
    return whole


def band_starts(sizes: Iterable[int]) -> list[int]:
    """The least of these sizes in each band that has any. Band j runs from 1.25^j up to 1.25^(j + 1)."""
    rising = np.sort(list(sizes))
    _, firsts = np.unique(np.floor(np.log(rising) / np.log(BAND_RATIO)), return_index=True)
    return rising[firsts].tolist()


def bands_of(block: Block, starts: Int64s) -> Int64s:
    return np.searchsorted(starts, block.sizes, side="right") - 1


def distinct_itemsets(itemsets: Int32s) -> tuple[Int32s, Int32s]:
    """The distinct rows, each with its items first and its padding last, and each itemset's row."""
    return distinct_rows(padded_last(itemsets))


def padded_last(itemsets: Int32s) -> Int32s:
    return np.ascontiguousarray(np.sort(itemsets, axis=1)[:, ::-1])


def _each_block(batches: Iterable[pa.RecordBatch], of_block: Callable[[Block], Sum]) -> Iterator[Sum]:
    return map(of_block, blocks_in(batches))


def _changed(change: Callable[[Block], Block], batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    return (pa.RecordBatch.from_pydict(change(block).as_columns()) for block in blocks_in(batches))


def _spent(block: Block, vocabulary: pa.Array, itemsets: Int32s) -> Int64s:
    assert block.values is not None
    items = block.positions_in(vocabulary)[block.codes]
    bounds, holders = group_lines(items, block.owners.astype(np.int32), len(vocabulary))
    return sum_values(block.offsets, items, block.values, bounds, holders, itemsets)


def _count(
    block: Block, vocabulary: pa.Array, itemsets: Int32s, choose: Callable[[Block], list[Int64s]]
) -> Int64s:
    offsets, codes = block.restricted_to(vocabulary)
    slot_of = np.zeros(len(vocabulary), np.int32)
    counts = [
        count_itemsets(offsets[each], offsets[each + 1], codes, itemsets, slot_of) for each in choose(block)
    ]
    return np.array(counts)


def _in_each_band(block: Block, starts: Int64s) -> list[Int64s]:
    bands = bands_of(block, starts)
    return [np.flatnonzero(bands == band) for band in range(len(starts))]


def _holding_each(block: Block, anchors: list[list[str]]) -> list[Int64s]:
    items = sorted({item for anchor in anchors for item in anchor})
    offsets, codes = block.restricted_to(pa.array(items, pa.string()))
    basket_of = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    held = (np.bincount(basket_of[np.array([item in anchor for item in items])[codes]]) for anchor in anchors)
    return [np.flatnonzero(counts == len(anchor)) for counts, anchor in zip(held, anchors, strict=True)]
