"""Starting Spark from a plain Python process, by default in local mode and sized to the machine."""

import errno
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import pyspark
from joblib import cpu_count
from pyspark.sql import SparkSession

from rulesift.engine.locks import locked
from rulesift.engine.sessions.settings import SessionSettings
from rulesift.engine.transfer import map_batches
from rulesift.errors import RulesiftError
from rulesift.progress import log

# The rest is for the Python workers, which do the mining.
_HEAP_SHARE = 0.4
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_JAVA_OPTIONS = (
    # Room to start with saves several full collections.
    "-XX:InitialRAMPercentage=4 -XX:MetaspaceSize=256m -XX:+UseTransparentHugePages "
    # The optimising compiler repays its cost on loops over rows, but not on Spark's planning.
    "-XX:Tier4InvocationThreshold=150000 -XX:Tier4MinInvocationThreshold=20000 "
    "-XX:Tier4CompileThreshold=400000 -XX:Tier4BackEdgeThreshold=1000000 "
    # Arrow otherwise checks the bounds of every byte that it copies to Python.
    "-Darrow.enable_unsafe_memory_access=true"
)
# Workers make and drop many arrays of a few megabytes. Without these, each is fresh memory from the system.
_WORKER_ENVIRONMENT = {
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}
_JAVA_VARIABLES = ("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS", "SPARK_SUBMIT_OPTS")
_COLLECTOR = re.compile(r"-XX:\+Use\w+GC\b")
_EXIT_SECONDS = 10
_LOCKING_SECONDS = 10
_LEAST_FREE_BYTES = 1 << 20
_SCRATCH_PREFIX = "rulesift-scratch-"
# Linux binds a path of up to 107 bytes, and Spark takes a folder of up to 61.
_SOCKET_NAME_LENGTH = 45
_GET_JAVA = (
    "Spark needs Java 17 or later, on PATH or in JAVA_HOME. Install it with one of:\n"
    "  sudo apt-get install default-jre-headless\n"
    "  brew install openjdk@17\n"
    "  conda install -c conda-forge openjdk=17"
)


def start_own_spark(name: str, settings: SessionSettings, cleanup: ExitStack) -> SparkSession:
    """Start a JVM whose output goes to a scratch file, unless the settings are verbose."""
    from pyspark import SparkConf, SparkContext
    from pyspark.java_gateway import launch_gateway

    java_home = os.environ.get("JAVA_HOME")
    if not shutil.which(f"{java_home}/bin/java" if java_home else "java"):
        place = f"JAVA_HOME ({java_home})" if java_home else "PATH"
        raise RulesiftError(f"There is no Java in {place}. {_GET_JAVA}")
    master = settings.master or settings.spark_conf.get("spark.master", "local[*]")
    _prepare_environment(master)
    scratch = scratch_folder(cleanup)
    conf = SparkConf().setAppName(f"rulesift {name}")
    conf.setAll(list(_spark_conf(master, settings, scratch).items()))
    spark_log = scratch / "spark.log"
    with spark_log.open("w") as log_file:
        output = {} if settings.verbose else {"stdout": log_file, "stderr": log_file}
        try:
            # Outside the job's process group, it is there to clear up after a signal. It ends with the job.
            gateway = launch_gateway(conf, {**output, "start_new_session": True})
        except RuntimeError:
            _require_room(scratch)
            last_words = _last_words(spark_log)
            way_out = _GET_JAVA if "UnsupportedClassVersionError" in last_words else ""
            raise RulesiftError(f"Spark did not start.\n{last_words}{way_out}".strip()) from None
    cleanup.callback(_end_jvm, gateway)
    cleanup.enter_context(_naming_the_cause(gateway.proc, spark_log))
    SparkContext(conf=conf, gateway=gateway)
    spark = SparkSession.builder.getOrCreate()
    if local_cores(master):
        threading.Thread(target=_rehearse, args=(spark, scratch), daemon=True).start()
    return spark


@contextmanager
def _naming_the_cause(jvm: subprocess.Popen, spark_log: Path) -> Iterator[None]:
    """A full disk and a dead JVM show as failures of any kind, even as a file that cannot be read."""
    try:
        yield
    except Exception:
        _require_room(spark_log.parent)
        # A process that was killed closes its sockets a moment before it ends.
        with suppress(subprocess.TimeoutExpired):
            jvm.wait(0.2)
        if jvm.poll() is None:
            raise
        raise RulesiftError(
            f"Spark's Java process ended with code {jvm.returncode}. The usual cause is a want of memory: "
            f"try another --driver-memory, or --verbose for its log.\n{_last_words(spark_log)}".strip()
        ) from None


def _require_room(scratch: Path) -> None:
    if shutil.disk_usage(scratch).free < _LEAST_FREE_BYTES:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(scratch.parent))


def _last_words(spark_log: Path) -> str:
    with spark_log.open(errors="replace") as lines:
        return "".join(line for line in lines if not line.startswith("\tat "))[-1000:]


def _rehearse(spark: SparkSession, scratch: Path) -> None:
    """Start a Python worker and load the Parquet writer, on a core that planning would leave idle."""
    with suppress(Exception):
        row = map_batches(spark.range(1, numPartitions=1), lambda batches: batches, "id long")
        row.write.parquet((scratch / "rehearsal").as_uri())


def local_cores(master: str) -> int | None:
    """How many tasks a master runs at once inside the driver. None if it has executors of its own."""
    local = re.fullmatch(r"local(?:\[(\*|\d+)(,.*)?\])?", master)
    if local is None:
        return None
    return cpu_count() if local[1] == "*" else int(local[1] or 1)


def job_defaults(master: str) -> dict[str, str]:
    """The settings that can still be made once the JVM runs, as under spark-submit."""
    defaults = {
        "spark.ui.showConsoleProgress": "false",
        # Recording each expression's call site costs several calls to the JVM.
        "spark.python.sql.dataFrameDebugging.enabled": "false",
    }
    if cores := local_cores(master):
        defaults |= {
            "spark.default.parallelism": str(cores),
            "spark.driver.host": "127.0.0.1",
            "spark.ui.enabled": "false",
            # The shuffles carry packed integers, which hardly shrink, and there is no network to spare.
            "spark.shuffle.compress": "false",
            # A block on its way to Python is copied several times, in memory that Spark does not count.
            "spark.memory.fraction": "0.45",
            # Adaptive execution merges these when they are small, and each one costs a file per map task.
            "spark.sql.shuffle.partitions": str(8 * cores),
            # Spark would list each folder of a partitioned log in a task of its own.
            "spark.sql.sources.parallelPartitionDiscovery.parallelism": str(cores),
        }
    return defaults


def socket_defaults(scratch: Path) -> dict[str, str]:
    """Unix sockets to local workers, which PySpark has from 4.1, if this private folder can hold them.

    Linux may drop loopback TCP packets while a worker is too busy to read. If the worker then writes a block,
    each side can wait for the other for ever.
    """
    with suppress(OSError), socket.socket(socket.AF_UNIX) as probe:
        probe.bind(str(scratch / ("s" * _SOCKET_NAME_LENGTH)))
        return {
            "spark.python.unix.domain.socket.enabled": "true",
            "spark.python.unix.domain.socket.dir": str(scratch),
        }
    return {}


def _spark_conf(master: str, settings: SessionSettings, scratch: Path) -> dict[str, str]:
    conf = job_defaults(master)
    # Batch work wants throughput, not short pauses. Java refuses to start with two collectors.
    collector = "" if _names_a_collector(settings) else "-XX:+UseParallelGC "
    conf["spark.driver.defaultJavaOptions"] = f'{collector}{_JAVA_OPTIONS} "-Djava.io.tmpdir={scratch}"'
    if cores := local_cores(master):
        master = master.replace("*", str(cores))
        conf |= socket_defaults(scratch)
        # macOS does not allow a fork once its system libraries are loaded.
        if sys.platform == "linux":
            conf["spark.python.daemon.module"] = "rulesift.worker_daemon"
            for name, value in _WORKER_ENVIRONMENT.items():
                conf[f"spark.executorEnv.{name}"] = os.environ.get(name, value)
        conf["spark.driver.memory"] = f"{max(1024, int(_memory_bytes() * _HEAP_SHARE) >> 20)}m"
    conf |= settings.spark_conf | {"spark.master": master}
    return conf | ({"spark.driver.memory": settings.driver_memory} if settings.driver_memory else {})


def _names_a_collector(settings: SessionSettings) -> bool:
    """In any of the places from which Spark's launcher or Java takes options."""
    texts = [*settings.conf, *(os.environ.get(name, "") for name in _JAVA_VARIABLES)]
    for name in ("spark-defaults.conf", "spark-env.sh"):
        with suppress(OSError):
            texts += (conf_folder() / name).read_text(errors="replace").splitlines()
    for_the_driver = (text for text in texts if not text.lstrip().startswith(("#", "spark.executor.")))
    return any(map(_COLLECTOR.search, for_the_driver))


def conf_folder() -> Path:
    return Path(os.environ.get("SPARK_CONF_DIR") or f"{os.environ.get('SPARK_HOME')}/conf")


def _prepare_environment(master: str) -> None:
    # With this set, PySpark would turn to Spark Connect despite --master.
    os.environ.pop("SPARK_REMOTE", None)
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    if not master.startswith("local"):
        return
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    if local_cores(master):
        os.environ["PYSPARK_PYTHON"] = sys.executable
    spark_home = os.environ.get("SPARK_HOME")
    if spark_home and not any(Path(spark_home, "jars").glob(f"spark-core_*-{pyspark.__version__}*.jar")):
        log.info("SPARK_HOME is not Spark %s, so PySpark's own copy is used.", pyspark.__version__)
        del os.environ["SPARK_HOME"]
    # Spark's launcher would start another Python to find this out.
    if (package := Path(pyspark.__file__).parent).joinpath("jars").is_dir():
        os.environ.setdefault("SPARK_HOME", str(package))


def _end_jvm(gateway: Any) -> None:
    """Only once it is gone can no task write into a folder that was just cleared."""
    from pyspark import SparkContext

    gateway.shutdown()
    gateway.proc.terminate()
    with suppress(subprocess.TimeoutExpired):
        gateway.proc.wait(_EXIT_SECONDS)
    gateway.proc.kill()
    # So that this process can start another.
    SparkContext._gateway = SparkContext._jvm = None


def _memory_bytes() -> int:
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limits)


def scratch_folder(cleanup: ExitStack) -> Path:
    """A folder for shuffle files, which may be large. Those of killed runs are cleared first."""
    parent = Path(tempfile.gettempdir())
    for other in parent.glob(f"{_SCRATCH_PREFIX}*"):
        with suppress(OSError):
            # A run locks its folder at once, and before it puts anything else there.
            facts = other.lstat()
            is_new = time.time() - facts.st_mtime < _LOCKING_SECONDS and set(os.listdir(other)) <= {"lock"}
            if facts.st_uid == os.getuid() and not is_new:
                with locked(other / "lock"):
                    shutil.rmtree(other)
    scratch = Path(tempfile.mkdtemp(prefix=_SCRATCH_PREFIX, dir=parent))
    cleanup.callback(shutil.rmtree, scratch, ignore_errors=True)
    cleanup.enter_context(locked(scratch / "lock"))
    return scratch
