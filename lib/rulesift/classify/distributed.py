"""Rows in many blocks, summarised by Spark."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql import DataFrame

from rulesift.classify.blocks import Block, Parts, Summary, merge_blocks
from rulesift.engine.folding import VALUE_SCHEMA, fold, value_batch, values_in
from rulesift.engine.materialise import materialised
from rulesift.engine.placement import parallelism, place
from rulesift.engine.transfer import Batches, gathered

BLOCK_BYTES = 32 << 20


@dataclass(frozen=True)
class SparkRows:
    """Raw labelled rows of any number."""

    frame: DataFrame
    class_counts: NDArray

    def summarise(
        self, summary: Callable[[pa.Table], Summary], merge: Callable[[Sequence[Summary]], Summary]
    ) -> Summary:
        return _summarise(self.frame, _tables, summary, merge)

    @contextmanager
    def binned(self, encode: Callable[[pa.Table], Block]) -> Iterator[Parts[Block]]:
        cores = parallelism(self.frame.sparkSession)
        size = int(self.class_counts.sum()) * (len(self.frame.columns) + 16)
        n_blocks = cores * math.ceil(size / BLOCK_BYTES / cores)
        pieces = self.frame.mapInArrow(partial(_scatter, encode, n_blocks), f"{VALUE_SCHEMA}, block int")
        blocks = place(pieces, "block", n_blocks).mapInArrow(_joined, VALUE_SCHEMA)
        with materialised(blocks) as kept:
            yield _SparkBlocks(kept)


@dataclass(frozen=True)
class _SparkBlocks:
    frame: DataFrame

    def summarise(
        self, summary: Callable[[Block], Summary], merge: Callable[[Sequence[Summary]], Summary]
    ) -> Summary:
        return _summarise(self.frame, values_in, summary, merge)


def _summarise(
    frame: DataFrame, read: Callable[[Batches], Iterator], summary: Callable, merge: Callable
) -> Any:
    """A summary is counts by rule or class, or a sample within MAX_SAMPLE_CELLS."""
    return fold(frame, lambda batches: map(summary, read(batches)), lambda one, other: merge([one, other]))


def _joined(batches: Batches) -> Iterator[pa.RecordBatch]:
    if pieces := list(values_in(batches)):
        yield value_batch(merge_blocks(pieces))


def _tables(batches: Batches) -> Iterator[pa.Table]:
    """Spark's small batches, gathered up to the size of a block."""
    return filter(len, gathered(batches, lambda batch: batch.nbytes, BLOCK_BYTES))


def _scatter(
    encode: Callable[[pa.Table], Block], n_blocks: int, batches: Batches
) -> Iterator[pa.RecordBatch]:
    """Bin the rows, and send equal ones to one block."""
    for rows in _tables(batches):
        block = encode(rows)
        targets = (block.hashes(0) % np.uint64(n_blocks)).astype(np.min_scalar_type(n_blocks))
        order = np.argsort(targets, kind="stable")
        for chosen in np.split(order, np.flatnonzero(np.diff(targets[order])) + 1):
            target = pa.array([int(targets[chosen[0]])], pa.int32())
            yield pa.record_batch([value_batch(block.take(chosen))[0], target], ["value", "block"])
