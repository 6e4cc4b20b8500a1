"""Counting given itemsets in a log, by the sizes of its baskets, and adding up their money."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from rulesift.engine import sizing
from rulesift.engine.parts import Parts
from rulesift.engine.rows import HeldRows, Rows
from rulesift.log.baskets import Baskets, changed_blocks
from rulesift.log.block import (
    ITEM_COLUMNS,
    VALUE_SCALE,
    WHOLE_COLUMNS,
    Block,
    blocks_in,
    joined,
)
from rulesift.log.block_kernels import Int32s, Int64s, group_lines
from rulesift.log.counting_kernel import count_itemsets, sum_values
from rulesift.log.roles import CUSTOMER
from rulesift.log.sides import Sides
from rulesift.measures.distinct import distinct_rows
from rulesift.measures.tails import Floats

BAND_RATIO = 1.25
_BYTES_PER_NAME = 50
_BYTES_PER_CONTEXT = 16


@dataclass(frozen=True)
class BasketCounter:
    # The blocks with their items and context, and the same with their money and promotions.
    blocks: Parts[Block]
    priced_blocks: Parts[Block]
    # The least basket size in each band.
    band_starts: Int64s

    @classmethod
    def of(cls, baskets: Baskets, n_items: int, *, with_money: bool = False) -> "BasketCounter":
        """A small log is brought into this process."""
        known = {
            "context": baskets.has_context or baskets.groups,
            "values": with_money,
            "off_promotion": baskets.has_promotions,
        }
        rows = baskets.rows.select([*ITEM_COLUMNS, *(name for name, is_wanted in known.items() if is_wanted)])
        n_bytes = 4 * (baskets.n_purchases + baskets.n)
        n_bytes += _BYTES_PER_NAME * n_items + (_BYTES_PER_CONTEXT * baskets.n if baskets.has_context else 0)
        if not rows.is_held and n_bytes <= sizing.HELD_LOG_BYTES:
            # About HELD_LOG_BYTES at most, or three times that with money.
            rows = HeldRows.of([joined(list(blocks_in(rows.collect().to_batches()))).as_batch()], rows.schema)
        return cls.of_rows(rows, np.array(band_starts_of(baskets)))

    @classmethod
    def of_rows(cls, rows: Rows, starts: Int64s) -> "BasketCounter":
        priced = Parts(rows, blocks_in)
        unpriced = [name for name in rows.types if name not in ("values", "off_promotion")]
        return cls(priced if rows.is_held else Parts(rows.select(unpriced), blocks_in), priced, starts)

    @property
    def is_held(self) -> bool:
        """Whether the log is in this process, so that a task can be given this counter."""
        return self.blocks.rows.is_held

    @property
    def is_of_table(self) -> bool:
        return not self.band_starts[0]

    def by_band(self, vocabulary: pa.Array, itemsets: Int32s) -> tuple[Int64s, Int32s]:
        """Counts with a row per band and a column per distinct itemset, and each itemset's column."""
        distinct, places = distinct_itemsets(itemsets)
        choose = partial(_in_each_band, starts=self.band_starts)
        return self.blocks.total(
            partial(_count, vocabulary=vocabulary, itemsets=distinct, choose=choose)
        ), places

    def overlaps(self, anchors: list[list[str]], rules: Sides) -> Int64s:
        """For each anchor and rule, how many baskets hold all the items of both."""
        distinct, places = distinct_itemsets(rules.items)
        choose = partial(_holding_each, anchors=anchors)
        counts = self.blocks.total(
            partial(_count, vocabulary=rules.vocabulary, itemsets=distinct, choose=choose)
        )
        return counts[:, places]

    def spent(self, rules: Sides) -> tuple[Floats, Floats]:
        """In the baskets that hold all of a rule's items, the money spent on them, and on its consequent."""
        distinct, places = distinct_itemsets(rules.items)
        sums = self.priced_blocks.total(partial(_spent, vocabulary=rules.vocabulary, itemsets=distinct))[
            places
        ]
        is_consequent = (distinct[places][:, :, None] == rules.consequents[:, None, :]).any(axis=2)
        return sums.sum(axis=1) / VALUE_SCALE, (sums * is_consequent).sum(axis=1) / VALUE_SCALE

    def with_only(self, *, promoted: bool) -> "BasketCounter":
        """For the purchases on promotion, or for the others."""
        blocks = self.priced_blocks.map(partial(Block.with_only, promoted=promoted))
        starts = np.array(band_starts(range(1, 2 * self.band_starts[-1])))
        return BasketCounter(blocks, blocks, starts)

    def changed(self, change: Callable[[Block], Block], starts: Int64s) -> "BasketCounter":
        """For the log with that done to each block, and with bands that allow for it."""
        rows = changed_blocks(self.priced_blocks.rows, change).select(WHOLE_COLUMNS)
        return self.of_rows(rows.cached(), starts)

    def release(self) -> None:
        """Only for one that `changed` gave."""
        self.priced_blocks.rows.release()


def band_starts_of(baskets: Baskets) -> list[int]:
    """The rows of a table are one band."""
    return [0] if baskets.facts.get("layout") == "table" else band_starts(baskets.sizes)


def band_starts(sizes: Iterable[int]) -> list[int]:
    """The least of these sizes in each band that has any. Band j runs from 1.25^j up to 1.25^(j + 1)."""
    rising = np.sort(list(sizes))
    _, firsts = np.unique(np.floor(np.log(rising) / np.log(BAND_RATIO)), return_index=True)
    return rising[firsts].tolist()


def bands_of(block: Block, starts: Int64s) -> Int64s:
    sizes = block.sizes
    return (np.searchsorted(starts, np.arange(sizes.max(initial=0) + 1), side="right") - 1)[sizes]


def bands_with_guests(block: Block, starts: Int64s) -> Int64s:
    """Guests have a second run of bands, since they are often another channel."""
    customers = block.known(CUSTOMER)
    return bands_of(block, starts) + (
        0 if customers is None else len(starts) * np.asarray(customers.is_null())
    )


def distinct_itemsets(itemsets: Int32s) -> tuple[Int32s, Int32s]:
    """The distinct rows, each with its items first and its padding last, and each itemset's row."""
    return distinct_rows(padded_last(itemsets))


def padded_last(itemsets: Int32s) -> Int32s:
    return np.ascontiguousarray(np.sort(itemsets, axis=1)[:, ::-1])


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
