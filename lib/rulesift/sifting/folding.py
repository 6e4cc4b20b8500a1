"""One pass over a DataFrame that leaves a single bounded summary on the driver."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from functools import partial, reduce
from typing import TypeVar

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from rulesift.engine.placement import parallelism, place

Summary = TypeVar("Summary")

_CHUNK_ROWS = 100_000
_FAN_IN = 8
_SCHEMA = "summary binary"


def fold(
    frame: DataFrame,
    summarise: Callable[[Iterable[pa.RecordBatch]], Iterable[Summary]],
    merge: Callable[[Summary, Summary], Summary],
) -> Summary | None:
    """Summarise each task's batches, and merge the summaries in a tree. None if there were none."""
    n_tasks = parallelism(frame.sparkSession)
    merged = frame.coalesce(n_tasks).mapInArrow(partial(_merged, summarise=summarise, merge=merge), _SCHEMA)
    while n_tasks > _FAN_IN:
        n_tasks = -(-n_tasks // _FAN_IN)
        grouped = place(merged.withColumn("task", F.spark_partition_id() % n_tasks), "task", n_tasks)
        merged = grouped.mapInArrow(partial(_merged, summarise=_loaded, merge=merge), _SCHEMA)
    # At most _FAN_IN summaries, pickled a moment ago by this job's own tasks.
    summaries = [pickle.loads(row.summary) for row in merged.collect()]
    return reduce(merge, summaries) if summaries else None


def in_chunks(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Non-empty tables, large enough that many of their rules share counts and items."""
    pending: list[pa.RecordBatch] = []
    n_rows = 0
    for batch in batches:
        pending.append(batch)
        n_rows += batch.num_rows
        if n_rows >= _CHUNK_ROWS:
            yield pa.Table.from_batches(pending).combine_chunks()
            pending, n_rows = [], 0
    if n_rows:
        yield pa.Table.from_batches(pending).combine_chunks()


def _merged(
    batches: Iterable[pa.RecordBatch],
    summarise: Callable[[Iterable[pa.RecordBatch]], Iterable[Summary]],
    merge: Callable[[Summary, Summary], Summary],
) -> Iterator[pa.RecordBatch]:
    summaries = iter(summarise(batches))
    first = next(summaries, None)
    if first is not None:
        yield pa.RecordBatch.from_pydict({"summary": [pickle.dumps(reduce(merge, summaries, first))]})


def _loaded(batches: Iterable[pa.RecordBatch]) -> Iterator:
    return (pickle.loads(cell.as_buffer()) for batch in batches for cell in batch["summary"])
