"""The Spark session of a job: one that is already active, Spark Connect, spark-submit's, or our own."""

import atexit
import logging
import os
import re
import socket
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from urllib.request import getproxies, proxy_bypass

import pyspark
from pyspark.sql import SparkSession

from rulesift.engine.sessions.executors import prepare_executors
from rulesift.engine.sessions.facts import active_session, is_spark_frame, spark_errors
from rulesift.engine.sessions.own_spark import (
    conf_folder,
    job_defaults,
    local_cores,
    scratch_folder,
    socket_defaults,
    start_own_spark,
)
from rulesift.engine.sessions.settings import SessionSettings
from rulesift.errors import InputError
from rulesift.progress import log, stage

_ADDRESS = re.compile(r"(sc|spark)://(?P<host>[\w.-]+)(:(?P<port>\d+))?(/|$)")
_CONNECT_PORT = 15002
_CONNECT_SECONDS = 15
_STOP_SECONDS = 20

# Holds the session that was started for the Python API, until the interpreter ends.
_started_for_api = ExitStack()
atexit.register(_started_for_api.close)


def session_for(*inputs: object) -> SparkSession:
    """The session of the first Spark frame among the inputs, or else the active one, or else a new one."""
    for each in inputs:
        if is_spark_frame(each):
            return each.sparkSession
    if active := active_session():
        return active
    # The user may have stopped an earlier one.
    _started_for_api.close()
    return _started_for_api.enter_context(spark_session("from Python", SessionSettings()))


@contextmanager
def spark_session(name: str, settings: SessionSettings) -> Iterator[SparkSession]:
    """A session for the block. One that was active before is used as it is, and is left running."""
    if (active := SparkSession.getActiveSession()) is not None:
        yield active
        return
    if not settings.verbose:
        _silence_python_logs()
    remote = settings.connect_url
    with ExitStack() as cleanup, _failures_as_text():
        with stage("Starting Spark"):
            if remote:
                spark = _connect(remote, settings)
            elif "PYSPARK_GATEWAY_PORT" in os.environ:
                spark = _join_submitted(settings, cleanup)
            else:
                _require_listener(settings.master or "")
                spark = start_own_spark(name, settings, cleanup)
            cleanup.callback(_stop, spark)
        if remote or local_cores(str(spark.sparkContext.master)) is None:
            with stage("Checking the executors"):
                prepare_executors(spark, cleanup, connect=bool(remote))
        yield spark


@contextmanager
def _failures_as_text() -> Iterator[None]:
    """Java's exceptions fetch their text from the JVM, which will be gone by the time that they are shown."""
    try:
        yield
    except spark_errors() as error:
        raise RuntimeError(f"{type(error).__name__}: {error}").with_traceback(error.__traceback__) from None


def _connect(remote: str, settings: SessionSettings) -> SparkSession:
    _require_listener(remote)
    # PySpark refuses to have the address twice.
    os.environ["SPARK_REMOTE"] = remote
    try:
        return SparkSession.builder.config(map=dict(settings.spark_conf)).getOrCreate()
    except ImportError as error:
        raise InputError(
            f"Spark Connect needs more packages ({error}). Install them with: "
            f"{sys.executable} -m pip install 'pyspark[connect]=={pyspark.__version__}'"
        ) from None


def _require_listener(url: str) -> None:
    """Spark itself would retry a mistyped address for minutes, in silence."""
    address = _ADDRESS.match(url)
    if address is None or (getproxies().get("https") and not proxy_bypass(address["host"])):
        return
    host, port = address["host"], int(address["port"] or _CONNECT_PORT)
    try:
        socket.create_connection((host, port), _CONNECT_SECONDS).close()
    except (OSError, OverflowError) as error:
        raise InputError(
            f"No Spark server answers at {host}:{port} ({error}). Check the address, and that it is running."
        ) from None


def _join_submitted(settings: SessionSettings, cleanup: ExitStack) -> SparkSession:
    """Whatever spark-submit was told stands; only what it left open is set."""
    from pyspark import SparkConf, SparkContext

    if settings.master or settings.driver_memory:
        log.warning("Under spark-submit, --master and --driver-memory count only before the job's file name.")
    SparkContext._ensure_initialized()
    conf = SparkConf()
    master = conf.get("spark.master", "local[*]")
    defaults = job_defaults(master)
    if local_cores(master):
        defaults |= socket_defaults(scratch_folder(cleanup))
    if not settings.verbose and not _has_log_settings(conf.get("spark.driver.extraJavaOptions", "")):
        defaults["spark.log.level"] = "ERROR"
    for key, value in (defaults | settings.spark_conf).items():
        conf.setIfMissing(key, value)
    return SparkSession.builder.config(conf=conf).getOrCreate()


def _has_log_settings(java_options: str) -> bool:
    return "log4j" in java_options or (conf_folder() / "log4j2.properties").exists()


def _silence_python_logs() -> None:
    """PySpark logs a failed query as JSON before it raises, also where rulesift explains the failure."""
    for name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
        logging.getLogger(name).disabled = True
    # A signal to the process group ends the JVM too, and Py4J logs a traceback for each call in flight.
    logging.getLogger().addHandler(logging.NullHandler())
    warnings.filterwarnings("ignore", "Unable to cleanly shutdown Spark")
    # It is about PySpark's pandas interfaces, and tasks here use Arrow's.
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")


def _stop(spark: SparkSession) -> None:
    def stop_if_running() -> None:
        with suppress(Exception):
            spark.stop()

    # After a signal, this thread's line to the JVM still waits for the answer to the interrupted call.
    stopping = threading.Thread(target=stop_if_running, daemon=True)
    stopping.start()
    stopping.join(_STOP_SECONDS)
