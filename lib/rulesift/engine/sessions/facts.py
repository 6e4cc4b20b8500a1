"""What a session will say about itself."""

from contextlib import suppress
from typing import TypeGuard

from pyspark.errors import PySparkException, PySparkRuntimeError
from pyspark.sql import DataFrame, SparkSession


def active_session() -> SparkSession | None:
    with suppress(PySparkRuntimeError):
        return SparkSession.active()
    return None


def is_spark_frame(source: object) -> TypeGuard[DataFrame]:
    """Classic Spark's or Spark Connect's."""
    # Looked up on the class, since a pandas frame answers with a column of that name.
    return hasattr(type(source), "sparkSession")


def has_jvm(spark: SparkSession) -> bool:
    """False for a client of Spark Connect."""
    return hasattr(spark, "_jvm")


def setting(spark: SparkSession, key: str, *, if_refused: str | None = None) -> str | None:
    """None if it is not set. Databricks serverless refuses even to be asked about most settings."""
    try:
        return spark.conf.get(key, None)
    except PySparkException:
        return if_refused


def spark_errors() -> tuple[type[Exception], ...]:
    """What a failed call to Spark raises. The package `pyspark-client` comes without Py4J."""
    with suppress(ImportError):
        from py4j.protocol import Py4JJavaError

        return PySparkException, Py4JJavaError
    return (PySparkException,)
