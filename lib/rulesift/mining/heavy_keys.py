"""The search below keys whose rows are too many for one task (count distribution: Agrawal and Shafer 1996).

The baskets stay where they are. The driver walks the same tree as `search_kernels`, many itemsets at a time,
and in each round every block counts their extensions. No task holds more than a block and one round's counts.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from rulesift.log.block import Block
from rulesift.log.block_kernels import Int32s, Int64s, recode
from rulesift.mining.extension_kernel import Extensions, count_extensions
from rulesift.mining.search_kernels import ALL, MAXIMAL, Goal
from rulesift.mining.tables import ItemsetTable, by_length

_COUNTS_PER_RECORD = 4
# Each costs the driver some hundred bytes.
_MOST_ITEMSETS_A_ROUND = 200_000


@dataclass(frozen=True)
class _Node:
    """An itemset, and the items that are frequent with it."""

    itemset: tuple[int, ...]
    ranks: Int32s
    counts: Int64s
    # The places in `ranks` that are yet to be searched below.
    keys: Int64s


# A node, and one of its keys.
_Child = tuple[_Node, int]


class HeavySearch:
    """As a `ShardSearch`. `count` gives the counts of extensions in the whole log."""

    def __init__(
        self,
        count: Callable[[Extensions], Int64s],
        item_counts: Int64s,
        keys: Int32s,
        goal: Goal,
        n_records: int = 1 << 20,
    ) -> None:
        self.goal, self.top_count_at_limit = goal, 0
        self._count, self._most_counts = count, _COUNTS_PER_RECORD * n_records
        self._stack: list[_Node] = []
        self._tables: list[ItemsetTable] = []
        self._closed: dict[int, list[tuple[int, ...]]] = defaultdict(list)
        self._push(_Node((), np.arange(len(item_counts), dtype=np.int32), item_counts, keys.astype(np.int64)))

    def batches(self) -> Iterator[list[ItemsetTable]]:
        yield self._take_records()
        while children := self._next_round():
            asked = self._extensions(children)
            counts = self._count(asked)
            # The commonest go on top, so that a budget raises the threshold early.
            for at in np.argsort([node.counts[key] for node, key in children], kind="stable"):
                node, key = children[at]
                self._grow(node, key, counts[asked.places[at] : asked.places[at + 1]])
            yield self._take_records()

    def _next_round(self) -> list[_Child]:
        children: list[_Child] = []
        room = self._most_counts
        while self._stack and room > 0 and len(children) < _MOST_ITEMSETS_A_ROUND:
            node = self._stack.pop()
            keys = node.keys[node.counts[node.keys] >= self.goal.min_count]
            ends = np.cumsum(self._reach(node, keys))
            n_taken = int(np.searchsorted(ends, room)) + 1
            if n_taken < len(keys):
                self._stack.append(replace(node, keys=keys[n_taken:]))
            children += [(node, key) for key in keys[:n_taken].tolist()]
            room -= int(ends[:n_taken].max(initial=0))
        return children

    def _reach(self, node: _Node, keys: Int64s) -> Int64s:
        """How many of the node's items are counted with each key. A closed itemset must see them all."""
        return keys if self.goal.kind == ALL else np.full_like(keys, len(node.ranks))

    def _extensions(self, children: list[_Child]) -> Extensions:
        itemsets = np.full((len(children), 1 + max(len(node.itemset) for node, _ in children)), -1, np.int32)
        starts, sizes = np.zeros((2, len(children)), np.int64)
        items: list[Int32s] = []
        n_items = 0
        for row, (node, key) in enumerate(children):
            if not items or items[-1] is not node.ranks:
                items.append(node.ranks)
                n_items += len(node.ranks)
            itemsets[row, : len(node.itemset) + 1] = *node.itemset, node.ranks[key]
            starts[row] = n_items - len(node.ranks)
            sizes[row] = key if self.goal.kind == ALL else len(node.ranks)
        return Extensions(itemsets, np.concatenate(items), starts, np.append(0, np.cumsum(sizes)))

    def _grow(self, node: _Node, key: int, counts: Int64s) -> None:
        """From the counts of the node's items in the baskets that hold its itemset and the key."""
        itemset, count = (*node.itemset, int(node.ranks[key])), int(node.counts[key])
        is_kept = counts >= self.goal.min_count
        if self.goal.kind != ALL:
            is_perfect = counts == count
            if is_perfect[key + 1 :].any():
                # The itemset's closure is found below that later item.
                return
            is_kept &= ~is_perfect
            itemset += tuple(node.ranks[:key][is_perfect[:key]].tolist())
            self._record_closed(itemset, count, can_grow=bool(is_kept.any()))
        if n_keys := np.count_nonzero(is_kept[:key]):
            self._push(_Node(itemset, node.ranks[: len(counts)][is_kept], counts[is_kept], np.arange(n_keys)))

    def _push(self, node: _Node) -> None:
        goal, length = self.goal, len(node.itemset) + 1
        # Targets rank first, so the node's first item is one if any is.
        if length > goal.max_length or not self._has_target((*node.itemset, node.ranks[0])):
            return
        if goal.kind == ALL:
            self._record_children(node)
            # The first item has none below it.
            node = replace(node, keys=node.keys[node.keys > 0])
        if len(node.keys) and (goal.kind != ALL or length < goal.max_length):
            self._stack.append(node)

    def _record_children(self, node: _Node) -> None:
        keys = node.keys[node.counts[node.keys] >= self.goal.min_count]
        if not self._has_target(node.itemset):
            keys = keys[node.ranks[keys] < self.goal.n_targets]
        if not len(keys):
            return
        ranks = np.empty((len(keys), len(node.itemset) + 1), np.int32)
        ranks[:, :-1], ranks[:, -1] = node.itemset, node.ranks[keys]
        self._tables.append(ItemsetTable(ranks, node.counts[keys]))
        self._note_length(ranks.shape[1], int(node.counts[keys].max()))

    def _record_closed(self, itemset: tuple[int, ...], count: int, can_grow: bool) -> None:
        self._note_length(len(itemset), count)
        is_wanted = self._has_target(itemset) and not (can_grow and self.goal.kind == MAXIMAL)
        if is_wanted and len(itemset) <= self.goal.max_length:
            self._closed[len(itemset)].append((count, *itemset))

    def _note_length(self, length: int, count: int) -> None:
        if length >= self.goal.max_length:
            self.top_count_at_limit = max(self.top_count_at_limit, count)

    def _has_target(self, itemset: tuple[int, ...]) -> bool:
        return self.goal.n_targets == 0 or any(rank < self.goal.n_targets for rank in itemset)

    def _take_records(self) -> list[ItemsetTable]:
        closed = (np.array(rows, np.int64) for rows in self._closed.values())
        tables = [*self._tables, *(ItemsetTable(rows[:, 1:].astype(np.int32), rows[:, 0]) for rows in closed)]
        self._tables.clear()
        self._closed.clear()
        return list(by_length(tables).values())


def count_in_block(vocabulary: pa.Array, asked: Extensions, block: Block) -> Int64s:
    """Only the items that are asked about are looked at."""
    is_asked = np.zeros(len(vocabulary) + 1, bool)
    is_asked[asked.items] = is_asked[asked.itemsets] = True
    ranks = block.positions_in(vocabulary)
    ranks[~is_asked[ranks]] = -1
    return count_extensions(
        *recode(block.offsets, block.codes, ranks, len(vocabulary)), len(vocabulary), asked
    )
