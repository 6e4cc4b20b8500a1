"""Drives the search kernels over one shard, in bounded memory."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rulesift.engine.batches import split_by
from rulesift.mining.search_kernels import (
    MAX_OPTIONAL,
    N_RECORDS,
    N_SLOTS,
    TOP_COUNT_AT_LIMIT,
    Goal,
    Int32s,
    Int64s,
    Node,
    Workspace,
    search_keys,
)
from rulesift.mining.shard_kernels import index_rows
from rulesift.mining.tables import ItemsetTable

# 128 MB, of which a search touches only what it needs.
_BITSET_WORDS = 1 << 24


@dataclass
class _Frame:
    node: Node
    bounds: Int64s
    starts: Int32s
    keys_left: Int32s

    @classmethod
    def over(cls, node: Node, is_key: NDArray[np.bool_]) -> "_Frame":
        return cls(node, *index_rows(node.rows, is_key), np.flatnonzero(is_key).astype(np.int32))


class ShardSearch:
    """The itemsets whose highest rank is one of a shard's keys, a batch of tables at a time.

    `goal.min_count` may be raised between batches.
    """

    def __init__(
        self,
        rows: NDArray,
        item_counts: Int64s,
        is_key: NDArray[np.bool_],
        goal: Goal,
        n_records: int = 1 << 20,
    ) -> None:
        n_items = len(item_counts)
        self.goal = goal
        self._stack = [
            _Frame.over(Node(rows, np.arange(n_items, dtype=np.int32), item_counts, 0, 0, 0), is_key)
        ]
        self._space = Workspace(
            fixed=np.empty(n_items, np.int32),
            optional=np.empty(MAX_OPTIONAL, np.int32),
            counts=np.zeros(n_items, np.int64),
            touched=np.empty(n_items + 1, np.int32),
            bitsets=np.empty(_BITSET_WORDS, np.int64),
            records=np.empty((n_records, 3), np.int64),
            slots=np.empty(12 * n_records + 2 * (n_items + MAX_OPTIONAL), np.int32),
            tally=np.zeros(3, np.int64),
        )

    @property
    def top_count_at_limit(self) -> int:
        """The highest count of an itemset that reached the length limit, or 0."""
        return int(self._space.tally[TOP_COUNT_AT_LIMIT])

    def batches(self) -> Iterator[list[ItemsetTable]]:
        while self._stack:
            frame = self._stack[-1]
            done, child = search_keys(
                frame.node, frame.bounds, frame.starts, frame.keys_left, self.goal, self._space
            )
            frame.keys_left = frame.keys_left[done:]
            if not len(frame.keys_left):
                self._stack.pop()
            if child.n_candidates:
                self._stack.append(_Frame.over(child, np.arange(len(child.ranks)) < child.n_candidates))
            elif len(frame.keys_left):
                yield self._take_records()
        yield self._take_records()

    def _take_records(self) -> list[ItemsetTable]:
        space = self._space
        n_fixed, n_optional, counts = space.records[: space.tally[N_RECORDS]].T
        space.tally[[N_RECORDS, N_SLOTS]] = 0
        widths = n_fixed + n_optional
        starts = np.cumsum(widths) - widths
        tables = []
        for _, same in split_by(widths * (MAX_OPTIONAL + 1) + n_optional):
            every_window = np.lib.stride_tricks.sliding_window_view(space.slots, widths[same[0]])
            tables.append(ItemsetTable(every_window[starts[same]], counts[same], int(n_optional[same[0]])))
        return tables
