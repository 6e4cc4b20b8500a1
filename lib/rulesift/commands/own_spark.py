"""Starting Spark from a plain Python process, by default in local mode and sized to the machine."""

import os
import re
import shutil
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from joblib import cpu_count
from pyspark.sql import SparkSession

from rulesift.commands.session_settings import SessionSettings
from rulesift.errors import RulesiftError
from rulesift.results.local_disk import locked

# The rest is for the Python workers, which do the mining.
_HEAP_SHARE = 0.4
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_SCRATCH_PREFIX = "rulesift-scratch-"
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
        raise RulesiftError(
            f"Java was not found{f' in JAVA_HOME ({java_home})' if java_home else ''}. {_GET_JAVA}"
        )
    scratch = _scratch_folder(cleanup)
    conf = SparkConf().setAppName(f"rulesift {name}").setAll(list(_spark_conf(settings, scratch).items()))
    if conf.get("spark.master", "").startswith("local"):
        os.environ["PYSPARK_PYTHON"] = sys.executable
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    # With this set, PySpark would turn to Spark Connect despite --master.
    os.environ.pop("SPARK_REMOTE", None)
    log_path = scratch / "spark.log"
    with log_path.open("wb") as log_file:
        output = {} if settings.verbose else {"stdout": log_file, "stderr": log_file}
        try:
            gateway = SparkContext._gateway or launch_gateway(conf, output)
        except RuntimeError:
            last_words = "\n".join(log_path.read_text(errors="replace").splitlines()[:6])
            raise RulesiftError(f"Spark did not start.\n{last_words}\n{_GET_JAVA}") from None
    SparkContext(conf=conf, gateway=gateway)
    return SparkSession.builder.getOrCreate()


def _spark_conf(settings: SessionSettings, scratch: Path) -> dict[str, str]:
    master = settings.master or settings.spark_conf.get("spark.master", "local[*]")
    conf = {
        "spark.master": master,
        "spark.driver.memory": f"{max(1024, int(_memory_bytes() * _HEAP_SHARE) >> 20)}m",
        "spark.ui.showConsoleProgress": "false",
        # Recording each expression's call site costs several calls to the JVM.
        "spark.python.sql.dataFrameDebugging.enabled": "false",
    }
    if local := re.fullmatch(r"local(?:\[(\*|\d+)(,.*)?\])?", master):
        cores = cpu_count() if local[1] == "*" else int(local[1] or 1)
        conf |= {"spark.master": f"local[{cores}{local[2] or ''}]", **_local_conf(cores, scratch)}
    conf |= settings.spark_conf | {"spark.master": conf["spark.master"]}
    return conf | ({"spark.driver.memory": settings.driver_memory} if settings.driver_memory else {})


def _local_conf(cores: int, scratch: Path) -> dict[str, str]:
    return {
        "spark.default.parallelism": str(cores),
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.local.dir": str(scratch),
        # Adaptive execution merges these when they are small, and each one costs a file per map task.
        "spark.sql.shuffle.partitions": str(8 * cores),
        # Batch work wants throughput, not short pauses.
        "spark.driver.defaultJavaOptions": "-XX:+UseParallelGC",
    }


def _memory_bytes() -> int:
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limits)


def _scratch_folder(cleanup: ExitStack) -> Path:
    """A folder for shuffle files, which may be large. Those of killed runs are cleared first."""
    parent = Path(tempfile.gettempdir())
    for lock in parent.glob(f"{_SCRATCH_PREFIX}*/lock"):
        with suppress(OSError):
            if lock.parent.lstat().st_uid == os.getuid() and (lock.parent / "spark.log").exists():
                with locked(lock):
                    shutil.rmtree(lock.parent)
    scratch = Path(tempfile.mkdtemp(prefix=_SCRATCH_PREFIX, dir=parent))
    cleanup.callback(shutil.rmtree, scratch, ignore_errors=True)
    cleanup.enter_context(locked(scratch / "lock"))
    return scratch
