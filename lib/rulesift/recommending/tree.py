"""The index of a rule set: a prefix tree of antecedents, whose nodes offer consequent items."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rulesift.log.block_kernels import Int32s, recode
from rulesift.recommending.match_kernels import best_offers

_LOW_HALF = 0xFFFFFFFF


@dataclass(frozen=True)
class ItemLists:
    """List i holds names[codes[offsets[i]:offsets[i + 1]]]."""

    names: pa.Array
    offsets: Int32s
    codes: Int32s

    @classmethod
    def of(cls, lists: pa.ListArray) -> "ItemLists":
        """A null list is an empty one."""
        coded = lists.flatten().dictionary_encode(null_encoding="encode")
        offsets = offsets_of(np.asarray(lists.value_lengths().fill_null(0)))
        return cls(coded.dictionary.cast(pa.string()), offsets, np.array(coded.indices, np.int32))

    @property
    def sizes(self) -> Int32s:
        return np.diff(self.offsets)

    @property
    def owners(self) -> NDArray[np.int64]:
        """The list that each code is in."""
        return np.repeat(np.arange(len(self.offsets) - 1), self.sizes)

    def within(self, vocabulary: pa.Array) -> "ItemLists":
        """The same lists as codes into `vocabulary`, without other items, nulls or repeats."""
        positions = pc.index_in(self.names, value_set=vocabulary, skip_nulls=True).fill_null(-1)
        new_code = np.array(positions, np.int32)
        return ItemLists(vocabulary, *recode(self.offsets, self.codes, new_code, len(vocabulary)))

    def in_code_order(self) -> "ItemLists":
        codes = np.sort(self.owners << 32 | self.codes) & _LOW_HALF
        return ItemLists(self.names, self.offsets, codes.astype(np.int32))


@dataclass(frozen=True)
class RuleSet:
    """Both sides share their names, which are sorted. `details` holds the rules' other columns."""

    antecedents: ItemLists
    consequents: ItemLists
    details: pa.Table


@dataclass(frozen=True)
class OfferTree:
    """An offer is one consequent item of one rule. Its rank says how good it is: lower is better.

    Nodes are numbered level by level from the root, 0, so a node's children are neighbours, sorted by item.
    """

    names: pa.Array
    node_item: Int32s
    first_child: Int32s
    first_offer: Int32s
    # The best rank at a node or below it, by which a full list passes over whole branches.
    best_below: Int32s
    offer_rank: Int32s
    item_of_rank: Int32s

    def match(self, baskets: ItemLists, top: int) -> tuple[Int32s, Int32s]:
        """Bounds and ranks: the best offer of each of the `top` items that each basket lacks, best first."""
        known = baskets.within(self.names)
        nodes = (self.node_item, self.first_child, self.first_offer, self.best_below)
        arrays = (*nodes, self.offer_rank, self.item_of_rank)
        return best_offers(known.offsets, known.codes, arrays, len(self.names), top)


def build_tree(
    antecedents: ItemLists, offer_rule: NDArray, offer_rank: NDArray, item_of_rank: NDArray
) -> OfferTree:
    """`offer_rule` points into `antecedents`, and `item_of_rank` into their names."""
    # With the rarest item of an antecedent first, most baskets leave its branch at once.
    by_rarity = np.argsort(np.bincount(antecedents.codes, minlength=len(antecedents.names)), kind="stable")
    paths = antecedents.within(antecedents.names.take(by_rarity)).in_code_order()
    levels, leaves = _levels(paths)
    keys = np.concatenate(levels)
    nodes = np.arange(len(keys) + 1)
    offers = np.sort(leaves[offer_rule] << 32 | offer_rank)
    first_offer = np.searchsorted(offers >> 32, nodes)
    ranks = offers & _LOW_HALF

    best_below = np.full(len(keys), len(item_of_rank))
    offering = np.diff(first_offer) > 0
    best_below[offering] = ranks[first_offer[:-1][offering]]
    end = len(keys)
    for level in levels[:0:-1]:
        np.minimum.at(best_below, level >> 32, best_below[end - len(level) : end].copy())
        end -= len(level)

    first_child = 1 + np.searchsorted(keys[1:] >> 32, nodes)
    new_items = np.argsort(by_rarity)[item_of_rank]
    arrays = (keys & _LOW_HALF, first_child, first_offer, best_below, ranks, new_items)
    return OfferTree(paths.names, *(array.astype(np.int32) for array in arrays))


def _levels(paths: ItemLists) -> tuple[list[NDArray[np.int64]], NDArray[np.int64]]:
    """Each level's nodes, as parent << 32 | item, and the node at which each path ends."""
    sizes = paths.sizes
    reached = np.zeros(len(sizes), np.int64)
    levels = [np.zeros(1, np.int64)]
    n_nodes = 1
    going_on = np.flatnonzero(sizes)
    while len(going_on):
        next_items = paths.codes[paths.offsets[going_on] + len(levels) - 1]
        level, places = np.unique(reached[going_on] << 32 | next_items, return_inverse=True)
        reached[going_on] = n_nodes + places
        going_on = going_on[sizes[going_on] > len(levels)]
        n_nodes += len(level)
        levels.append(level)
    return levels, reached


def offsets_of(sizes: NDArray) -> Int32s:
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.int32)
