"""Keeping a DataFrame that is read more than once."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from uuid import uuid4
from weakref import WeakKeyDictionary

from pyspark import StorageLevel
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

_can_cache: WeakKeyDictionary[SparkSession, bool] = WeakKeyDictionary()


def materialise(frame: DataFrame) -> DataFrame:
    """Keep the rows from their first use on, with their lineage, so that a lost executor costs only time.

    Where the platform refuses caching, the rows are computed again at each use.
    """
    # Spark shares a cache among equal plans, and would serve old rows for files that have changed since.
    frame = frame.where(f"'{uuid4().hex}' != ''")
    try:
        return frame.persist(StorageLevel.MEMORY_AND_DISK_DESER)
    except PySparkException:
        return frame


def can_cache(spark: SparkSession) -> bool:
    if spark not in _can_cache:
        try:
            spark.range(0).persist().unpersist()
            _can_cache[spark] = True
        except PySparkException:
            _can_cache[spark] = False
    return _can_cache[spark]


def release(frame: DataFrame) -> None:
    with suppress(PySparkException):
        frame.unpersist()


@contextmanager
def materialised(frame: DataFrame) -> Iterator[DataFrame]:
    kept = materialise(frame)
    try:
        yield kept
    finally:
        release(kept)
