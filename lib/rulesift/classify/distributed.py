"""Rows in many blocks, summarised by Spark. Pickles pass only between the tasks of one job and its driver."""

import math
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from rulesift.classify.blocks import Block, Parts, Summary, merge_blocks
from rulesift.engine.materialise import materialised
from rulesift.engine.placement import parallelism, place
from rulesift.engine.transfer import collect_arrow

BLOCK_BYTES = 32 << 20
_MOST_SUMMARIES_ON_DRIVER = 8
_VALUE = "value binary"

Batches = Iterable[pa.RecordBatch]


@dataclass(frozen=True)
class SparkRows:
    """Raw labelled rows of any number."""

    frame: DataFrame
    class_counts: NDArray

    def summarise(
        self, summary: Callable[[pa.Table], Summary], merge: Callable[[Sequence[Summary]], Summary]
    ) -> Summary:
        n_tasks = 2 * parallelism(self.frame.sparkSession)
        return _summarise(self.frame.coalesce(n_tasks), n_tasks, _tables, summary, merge)

    @contextmanager
    def binned(self, encode: Callable[[pa.Table], Block]) -> Iterator[Parts[Block]]:
        cores = parallelism(self.frame.sparkSession)
        size = int(self.class_counts.sum()) * (len(self.frame.columns) + 16)
        n_blocks = cores * math.ceil(size / BLOCK_BYTES / cores)
        pieces = self.frame.mapInArrow(partial(_scatter, encode, n_blocks), f"{_VALUE}, block int")
        blocks = place(pieces, "block", n_blocks).mapInArrow(partial(_merge_values, merge_blocks), _VALUE)
        with materialised(blocks) as kept:
            yield _SparkBlocks(kept, n_blocks)


@dataclass(frozen=True)
class _SparkBlocks:
    frame: DataFrame
    n_blocks: int

    def summarise(
        self, summary: Callable[[Block], Summary], merge: Callable[[Sequence[Summary]], Summary]
    ) -> Summary:
        return _summarise(self.frame, self.n_blocks, _values, summary, merge)


def value_batch(value: object) -> pa.RecordBatch:
    return pa.record_batch([pa.array([pickle.dumps(value, pickle.HIGHEST_PROTOCOL)])], ["value"])


def collect_values(frame: DataFrame) -> list[Any]:
    """What the tasks gave to `value_batch`. The caller states what bounds it."""
    return list(_values(collect_arrow(frame).to_batches()))


def _summarise(frame: DataFrame, n_tasks: int, read: Callable, summary: Callable, merge: Callable) -> Any:
    summaries = frame.mapInArrow(partial(_summarise_task, read, summary, merge), _VALUE)
    if n_tasks > _MOST_SUMMARIES_ON_DRIVER:
        n_mergers = math.isqrt(n_tasks)
        spread = summaries.withColumn("merger", F.spark_partition_id() % n_mergers)
        summaries = place(spread, "merger", n_mergers).mapInArrow(partial(_merge_values, merge), _VALUE)
    # A few summaries, each of them counts by rule or class, or a sample within MAX_SAMPLE_CELLS.
    return merge(collect_values(summaries))


def _summarise_task(
    read: Callable, summary: Callable, merge: Callable, batches: Batches
) -> Iterator[pa.RecordBatch]:
    so_far: list[object] = []
    for part in read(batches):
        so_far = [merge([*so_far, summary(part)])]
    return map(value_batch, so_far)


def _merge_values(merge: Callable, batches: Batches) -> Iterator[pa.RecordBatch]:
    if values := list(_values(batches)):
        yield value_batch(merge(values))


def _values(batches: Batches) -> Iterator[Any]:
    return (pickle.loads(cell.as_buffer()) for batch in batches for cell in batch["value"])


def _tables(batches: Batches) -> Iterator[pa.Table]:
    """Spark's small batches, gathered up to the size of a block."""
    held: list[pa.RecordBatch] = []
    size = 0
    for batch in batches:
        held.append(batch)
        size += batch.nbytes
        if size >= BLOCK_BYTES:
            yield pa.Table.from_batches(held)
            held, size = [], 0
    if size:
        yield pa.Table.from_batches(held)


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
