"""Itemsets of one length as a matrix of item ranks, and how such tables travel through Spark."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from math import comb

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rulesift.engine.batches import binary_cell, cell_array, split_by

TABLE_SCHEMA = "width int, n_optional int, ranks binary, counts binary"
# How many item ranks a task works on at a time.
CHUNK_SLOTS = 1 << 20


@dataclass(frozen=True)
class ItemsetTable:
    """A row stands for its leading items with each subset of its last `n_optional`, all with one count."""

    ranks: NDArray[np.int32]
    counts: NDArray[np.int64]
    n_optional: int = 0

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def width(self) -> int:
        return self.ranks.shape[1]

    def take(self, rows: NDArray | slice) -> "ItemsetTable":
        return replace(self, ranks=self.ranks[rows], counts=self.counts[rows])

    def at_least(self, min_count: int) -> "ItemsetTable":
        frequent = self.counts >= min_count
        return self if frequent.all() else self.take(frequent)

    def ascending(self) -> "ItemsetTable":
        """With each row's ranks in order. For expanded tables only."""
        return ItemsetTable(np.sort(self.ranks, axis=1), self.counts)

    def chunks(self, n_rows: int) -> Iterator["ItemsetTable"]:
        n_rows = max(n_rows, 1)
        return (self.take(slice(start, start + n_rows)) for start in range(0, len(self), n_rows))

    def lengths_per_row(self, max_length: int) -> dict[int, int]:
        """How many itemsets of each length one row stands for."""
        n_fixed = self.width - self.n_optional
        longest = min(self.width, max_length)
        return {length: comb(self.n_optional, length - n_fixed) for length in range(n_fixed, longest + 1)}

    def expanded(self, max_length: int) -> Iterator["ItemsetTable"]:
        """Tables with one itemset to a row. The items of a row are in no set order."""
        n_fixed = self.width - self.n_optional
        for length, per_row in self.lengths_per_row(max_length).items():
            extras = combinations(range(n_fixed, self.width), length - n_fixed)
            columns = np.array([[*range(n_fixed), *extra] for extra in extras])
            for chunk in self.chunks(CHUNK_SLOTS // columns.size):
                ranks = chunk.ranks.take(columns.ravel(), axis=1).reshape(-1, length)
                yield ItemsetTable(ranks, chunk.counts.repeat(per_row))

    def as_batch(self, **more: pa.Array) -> pa.RecordBatch:
        return pa.RecordBatch.from_pydict(
            {
                "width": pa.array([self.width], pa.int32()),
                "n_optional": pa.array([self.n_optional], pa.int32()),
                "ranks": binary_cell(self.ranks),
                "counts": binary_cell(self.counts),
                **more,
            }
        )

    def addressed(self, shards: NDArray[np.int32], **more: pa.Array) -> Iterator[pa.RecordBatch]:
        """A batch for each `shard`, in which row i goes once to each of shards[i]."""
        shards = np.sort(shards, axis=1)
        rows, columns = np.nonzero(np.diff(shards, axis=1, prepend=-1))
        for shard, same in split_by(shards[rows, columns]):
            yield self.take(rows[same]).as_batch(shard=pa.array([shard], pa.int32()), **more)


def table_at(batch: pa.RecordBatch, row: int) -> ItemsetTable:
    ranks = cell_array(batch["ranks"][row], np.int32).reshape(-1, batch["width"][row].as_py())
    return ItemsetTable(ranks, cell_array(batch["counts"][row], np.int64), batch["n_optional"][row].as_py())


def tables_in(batches: Iterable[pa.RecordBatch]) -> Iterator[ItemsetTable]:
    return (table_at(batch, row) for batch in batches for row in range(batch.num_rows))


def by_length(tables: Iterable[ItemsetTable]) -> dict[int, ItemsetTable]:
    """Expanded tables, joined into one for each length."""
    parts = defaultdict(list)
    for table in tables:
        parts[table.width].append(table)
    return {
        length: ItemsetTable(
            np.concatenate([t.ranks for t in same]), np.concatenate([t.counts for t in same])
        )
        for length, same in parts.items()
    }


def gathered(tables: Iterable[ItemsetTable]) -> Iterator[ItemsetTable]:
    """Expanded tables, with small ones joined: each costs a fixed amount further on."""
    pending: list[ItemsetTable] = []
    n_slots = 0
    for table in tables:
        pending.append(table)
        n_slots += table.ranks.size
        if n_slots >= CHUNK_SLOTS:
            yield from by_length(pending).values()
            pending, n_slots = [], 0
    yield from by_length(pending).values()


def positions(wanted: NDArray[np.int32], known: NDArray[np.int32]) -> NDArray[np.int32]:
    """Where each row of `wanted` stands in `known`, which holds them all."""
    return pc.index_in(_row_keys(wanted), value_set=_row_keys(known)).to_numpy()


def distinct_rows(ranks: NDArray[np.int32]) -> NDArray[np.int32]:
    keys = _row_keys(ranks).unique()
    return np.frombuffer(keys.buffers()[1], np.int32, len(keys) * ranks.shape[1]).reshape(len(keys), -1)


def _row_keys(ranks: NDArray[np.int32]) -> pa.Array:
    data = pa.py_buffer(np.ascontiguousarray(ranks))
    return pa.Array.from_buffers(pa.binary(4 * ranks.shape[1]), len(ranks), [None, data])
