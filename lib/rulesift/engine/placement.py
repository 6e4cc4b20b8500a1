"""Putting work on chosen tasks. Left to itself, Spark may hash two heavy keys to one task."""

import math
from itertools import count
from weakref import WeakKeyDictionary

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from rulesift.engine.sessions.facts import setting

_WORD = 0xFFFFFFFF
# For a cluster that may grow, where the caller does not know how much work there is.
_USUAL_TASKS = 32
_cores: WeakKeyDictionary[SparkSession, tuple[int, float]] = WeakKeyDictionary()


def parallelism(spark: SparkSession, useful_tasks: int = _USUAL_TASKS) -> int:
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
