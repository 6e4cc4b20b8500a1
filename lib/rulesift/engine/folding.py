"""One pass over a DataFrame that leaves a single bounded summary on the driver."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from functools import partial, reduce
from typing import Any, TypeVar

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from rulesift.engine.chains import Chain
from rulesift.engine.placement import parallelism, place
from rulesift.engine.transfer import collect_arrow, gathered, map_batches

Summary = TypeVar("Summary")

_CHUNK_ROWS = 100_000
_FAN_IN = 8
VALUE_SCHEMA = "value binary"


def fold(
    frame: DataFrame,
    summarise: Callable[[Iterable[pa.RecordBatch]], Iterable[Summary]],
    merge: Callable[[Summary, Summary], Summary],
) -> Summary | None:
    """Summarise each task's batches, and merge the summaries in a tree. None if there were none."""
    n_tasks = parallelism(frame.sparkSession)
    merged = (
        Chain.of(frame)
        .in_at_most(n_tasks)
        .then(partial(_merged, summarise=summarise, merge=merge), VALUE_SCHEMA)
    )
    while n_tasks > _FAN_IN:
        n_tasks = -(-n_tasks // _FAN_IN)
        grouped = place(merged.withColumn("task", F.spark_partition_id() % n_tasks), "task", n_tasks)
        merged = map_batches(grouped, partial(_merged, summarise=values_in, merge=merge), VALUE_SCHEMA)
    # At most _FAN_IN summaries.
    summaries = collect_values(merged)
    return reduce(merge, summaries) if summaries else None


def in_chunks(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Non-empty tables, large enough that many of their rows share values."""
    return (table.combine_chunks() for table in gathered(batches, len, _CHUNK_ROWS) if len(table))


def value_batch(value: object) -> pa.RecordBatch:
    """Any value as a row of VALUE_SCHEMA. Such pickles pass only between one job's tasks and its driver."""
    return pa.record_batch([pa.array([pickle.dumps(value, pickle.HIGHEST_PROTOCOL)])], ["value"])


def values_in(batches: Iterable[pa.RecordBatch]) -> Iterator[Any]:
    return (pickle.loads(cell.as_buffer()) for batch in batches for cell in batch["value"])


def collect_values(frame: DataFrame) -> list[Any]:
    """What the tasks gave to `value_batch`. The caller states what bounds it."""
    return list(values_in(collect_arrow(frame).to_batches()))


def _merged(
    batches: Iterable[pa.RecordBatch],
    summarise: Callable[[Iterable[pa.RecordBatch]], Iterable[Summary]],
    merge: Callable[[Summary, Summary], Summary],
) -> Iterator[pa.RecordBatch]:
    summaries = iter(summarise(batches))
    first = next(summaries, None)
    if first is not None:
        yield value_batch(reduce(merge, summaries, first))
