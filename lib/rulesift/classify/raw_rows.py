"""Labelled rows before they are binned, in one process or over Spark."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql import DataFrame

from rulesift.classify.blocks import BinnedBlock, merge_blocks
from rulesift.engine.batches import Batches, gathered
from rulesift.engine.parts import Parts
from rulesift.engine.rows import SparkRows
from rulesift.engine.transfer import VALUE_SCHEMA, value_batch, values_in
from rulesift.labelled.rows import CLASS

BLOCK_BYTES = 32 << 20


@dataclass(frozen=True)
class RawRows:
    """Labelled rows that are not binned yet, in one process or over Spark."""

    tables: Parts[pa.Table]
    class_counts: NDArray

    @classmethod
    def held(cls, table: pa.Table, n_classes: int) -> "RawRows":
        return cls(Parts.held([table]), np.bincount(table[CLASS].to_numpy(), minlength=n_classes))

    @classmethod
    def of_frame(cls, frame: DataFrame, class_counts: NDArray) -> "RawRows":
        return cls(Parts(SparkRows.of(frame), _tables), class_counts)

    @property
    def is_held(self) -> bool:
        return self.tables.rows.is_held

    @property
    def n_classes(self) -> int:
        return len(self.class_counts)

    @property
    def table(self) -> pa.Table:
        """Of rows that are held."""
        return self.tables.total(lambda table: table, lambda *tables: pa.concat_tables(tables))

    @property
    def frame(self) -> DataFrame:
        """Of rows that are not."""
        return self.tables.rows.frame()

    @contextmanager
    def cached(self) -> Iterator["RawRows"]:
        """For several passes. Spark's rows then become Arrow's only once."""
        rows = self.tables.rows
        kept = rows.cached_in_cells() if isinstance(rows, SparkRows) else None
        try:
            yield self if kept is None else RawRows(Parts(kept, _tables), self.class_counts)
        finally:
            if kept is not None:
                kept.release()

    @contextmanager
    def binned(self, encode: Callable[[pa.Table], BinnedBlock]) -> Iterator[Parts[BinnedBlock]]:
        rows = self.tables.rows
        if rows.is_held:
            yield Parts.held([merge_blocks(encode(self.table))])
            return
        n_blocks = rows.count_tasks(int(self.class_counts.sum()) * (len(rows.schema) + 16) / BLOCK_BYTES)
        pieces = rows.map(partial(_scatter, encode, n_blocks), f"{VALUE_SCHEMA}, block int")
        blocks = pieces.placed("block", n_blocks).map(_joined, VALUE_SCHEMA).cached()
        try:
            yield Parts(blocks, values_in)
        finally:
            blocks.release()


def _joined(batches: Batches) -> Iterator[pa.RecordBatch]:
    if pieces := list(values_in(batches)):
        yield value_batch(merge_blocks(*pieces))


def _tables(batches: Batches) -> Iterator[pa.Table]:
    """Spark's small batches, gathered up to the size of a block."""
    return filter(len, gathered(batches, lambda batch: batch.nbytes, BLOCK_BYTES))


def _scatter(
    encode: Callable[[pa.Table], BinnedBlock], n_blocks: int, batches: Batches
) -> Iterator[pa.RecordBatch]:
    """Bin the rows, and send equal ones to one block."""
    for rows in _tables(batches):
        block = encode(rows)
        targets = (block.hashes(0) % np.uint64(n_blocks)).astype(np.min_scalar_type(n_blocks))
        order = np.argsort(targets, kind="stable")
        for chosen in np.split(order, np.flatnonzero(np.diff(targets[order])) + 1):
            target = pa.array([int(targets[chosen[0]])], pa.int32())
            yield pa.record_batch([value_batch(block.take(chosen))[0], target], ["value", "block"])
