"""Putting work on chosen tasks. Left to itself, Spark may hash two heavy keys to one task."""

from itertools import count
from weakref import WeakKeyDictionary

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

_WORD = 0xFFFFFFFF
_cores: WeakKeyDictionary[SparkSession, int] = WeakKeyDictionary()


def parallelism(spark: SparkSession) -> int:
    """How many tasks the session runs at once."""
    if spark not in _cores:
        stated = spark.conf.get("spark.default.parallelism", None)
        _cores[spark] = int(stated) if stated else _count_slices(spark)
    return _cores[spark]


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
