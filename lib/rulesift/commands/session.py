"""The Spark session of a command: one that is already active, Spark Connect, spark-submit's, or our own."""

import logging
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pyspark.sql import SparkSession

from rulesift.commands.own_spark import start_own_spark
from rulesift.commands.session_settings import SessionSettings
from rulesift.errors import InputError
from rulesift.progress import log, stage

_STOP_SECONDS = 20


@contextmanager
def spark_session(name: str, settings: SessionSettings) -> Iterator[SparkSession]:
    """A session for the block. One that was active before is used as it is, and is left running."""
    if (active := SparkSession.getActiveSession()) is not None:
        yield active
        return
    with ExitStack() as cleanup:
        with stage("Starting Spark"):
            if not settings.verbose:
                _silence_python_logs()
            if remote := settings.connect_url:
                spark = _connect(remote, name, settings)
            elif "PYSPARK_GATEWAY_PORT" in os.environ:
                spark = _join_submitted(name, settings)
            else:
                spark = start_own_spark(name, settings, cleanup)
            cleanup.callback(_stop, spark)
        yield spark


def _connect(remote: str, name: str, settings: SessionSettings) -> SparkSession:
    try:
        spark = SparkSession.builder.remote(remote).config(map=dict(settings.spark_conf)).getOrCreate()
    except ImportError as error:
        raise InputError(
            f"Spark Connect needs more packages ({error}). Install them with: "
            f"{Path(sys.executable)} -m pip install 'pyspark[connect]'"
        ) from None
    return spark


def _join_submitted(name: str, settings: SessionSettings) -> SparkSession:
    """Whatever spark-submit was told stands; only what it left open is set."""
    from pyspark import SparkConf, SparkContext

    if settings.master or settings.driver_memory:
        log.warning("Under spark-submit, --master and --driver-memory count only before the job's file name.")
    SparkContext._ensure_initialized()
    conf = SparkConf()
    for key, value in settings.spark_conf.items():
        conf.setIfMissing(key, value)
    if not settings.verbose and "log4j" not in conf.get("spark.driver.extraJavaOptions", ""):
        conf.setIfMissing("spark.log.level", "ERROR")
    return SparkSession.builder.config(conf=conf).getOrCreate()


def _silence_python_logs() -> None:
    """PySpark logs a failed query as JSON before it raises, also where rulesift explains the failure."""
    for name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
        logging.getLogger(name).disabled = True


def _stop(spark: SparkSession) -> None:
    # After a signal, this thread's line to the JVM still waits for the answer to the interrupted call.
    stopping = threading.Thread(target=spark.stop, daemon=True)
    stopping.start()
    stopping.join(_STOP_SECONDS)
