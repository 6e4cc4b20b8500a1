"""Running folds as Spark tasks, each with the rows in its own memory."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark.sql import SparkSession

from rulesift.engine.folding import VALUE_SCHEMA, collect_values, value_batch
from rulesift.engine.placement import one_row_per_task, parallelism
from rulesift.engine.transfer import Batches, map_batches


def run_jobs(spark: SparkSession, jobs: Sequence[Callable[[], Any]], tasks_per_core: int) -> list[Any]:
    """What each job returns, in order. The caller states what bounds that."""
    n_tasks = min(len(jobs), tasks_per_core * parallelism(spark, len(jobs)))
    done = map_batches(one_row_per_task(spark, n_tasks), partial(_run_share, jobs, n_tasks), VALUE_SCHEMA)
    by_number = dict(collect_values(done))
    return [by_number[number] for number in range(len(jobs))]


def _run_share(jobs: Sequence[Callable[[], Any]], n_tasks: int, batches: Batches) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        for task in batch["id"].to_pylist():
            for number in range(task, len(jobs), n_tasks):
                yield value_batch((number, jobs[number]()))
