"""Putting work on chosen tasks. Left to itself, Spark may hash two heavy keys to one task."""

import heapq
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from rulesift.engine.batches import Batches
from rulesift.engine.sessions.facts import setting
from rulesift.engine.transfer import VALUE_SCHEMA, collect_values, map_batches, value_batch

_WORD = 0xFFFFFFFF
# For a cluster that may grow, where the caller does not know how much work there is.
USUAL_TASKS = 32
_cores: WeakKeyDictionary[SparkSession, tuple[int, float]] = WeakKeyDictionary()


def parallelism(spark: SparkSession, useful_tasks: int = USUAL_TASKS) -> int:
    """How many tasks to run at once: one for each core that the session has.

    A cluster that grows on demand is asked for more, up to its limit, if there are more `useful_tasks`.
    """
    if spark not in _cores:
        _cores[spark] = _cores_now_and_at_most(spark)
    now, at_most = _cores[spark]
    return max(now, int(min(at_most, useful_tasks)))


def _cores_now_and_at_most(spark: SparkSession) -> tuple[int, float]:
    if stated := setting(spark, "spark.default.parallelism"):
        return int(stated), int(stated)
    now = _count_slices(spark)
    # A platform that will not say is serverless, and grows.
    if str(setting(spark, "spark.dynamicAllocation.enabled", if_refused="true")).lower() != "true":
        return now, now
    executors = setting(spark, "spark.dynamicAllocation.maxExecutors")
    cores_each = setting(spark, "spark.executor.cores")
    if not cores_each and str(setting(spark, "spark.master")).startswith("spark://"):
        # A standalone executor takes all the cores of its worker, however many those are.
        return now, math.inf
    tasks_each = int(cores_each or 1) // int(setting(spark, "spark.task.cpus") or 1)
    return now, int(executors) * tasks_each if executors else math.inf


def _count_slices(spark: SparkSession) -> int:
    """A range has one slice per core, also on Spark Connect."""
    end = 1 << 16
    last_row = spark.range(end).where(F.col("id") == end - 1)
    return last_row.select(F.spark_partition_id()).collect()[0][0] + 1


def one_row_per_task(spark: SparkSession, n_tasks: int) -> DataFrame:
    """The column `id`, from 0 to n_tasks - 1, with each row in a task of its own."""
    return spark.range(0, n_tasks, 1, n_tasks)


def place(frame: DataFrame, task_column: str, n_tasks: int) -> DataFrame:
    """Send each row to the task that its column names, from 0 to n_tasks - 1."""
    keys = F.expr(f"array({','.join(map(str, _keys_by_task(n_tasks)))})")
    return frame.repartition(n_tasks, keys[F.col(task_column).cast("int")])


def deal(loads: NDArray[np.float64], n_tasks: int) -> NDArray[np.int32]:
    """A task for each load. The largest go in turn to the lightest task so far, and the rest round-robin."""
    heaviest_first = np.argsort(-loads, kind="stable")
    task_of = np.empty(len(loads), np.int32)
    head, tail = np.split(heaviest_first, [100 * n_tasks])
    task_of[tail] = np.arange(len(tail)) % n_tasks
    so_far = np.bincount(task_of[tail], loads[tail], n_tasks)
    lightest = sorted((load, task) for task, load in enumerate(so_far.tolist()))
    for at in head:
        load, task_of[at] = lightest[0]
        heapq.heapreplace(lightest, (load + loads[at], int(task_of[at])))
    return task_of


def _keys_by_task(n_tasks: int) -> list[int]:
    """For each task, an integer that Spark's hash partitioning sends there."""
    keys: dict[int, int] = {}
    candidates = count()
    while len(keys) < n_tasks:
        key = next(candidates)
        keys.setdefault(_spark_hash(key) % n_tasks, key)
    return [keys[task] for task in range(n_tasks)]


def _spark_hash(value: int) -> int:
    """Murmur3 of one 32-bit integer with seed 42, as in Spark's `hash`."""
    mixed = _rotate(value * 0xCC9E2D51 & _WORD, 15) * 0x1B873593 & _WORD
    state = (_rotate(42 ^ mixed, 13) * 5 + 0xE6546B64 & _WORD) ^ 4
    state = (state ^ state >> 16) * 0x85EBCA6B & _WORD
    state = (state ^ state >> 13) * 0xC2B2AE35 & _WORD
    state ^= state >> 16
    return state - (state >> 31 << 32)


def _rotate(word: int, bits: int) -> int:
    return (word << bits | word >> 32 - bits) & _WORD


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
