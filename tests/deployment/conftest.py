"""Real Spark processes on loopback, whose Python has no rulesift and no home folder."""

import os
import random
import signal
import site
import socket
import subprocess
import sys
import time
import venv
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import pyspark
import pytest

ROOT = Path(__file__).parents[2]
SPARK_HOME = Path(pyspark.__file__).parent
PATIENCE = 300


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.05)
    return found


@contextmanager
def running(command, environment, log, ready):
    """A process, from when its log says `ready`. It and all that it started end with the block."""
    with log.open("w") as output:
        options = {"stdout": output, "stderr": output, "start_new_session": True, "cwd": log.parent}
        process = subprocess.Popen(list(map(str, command)), env=environment, **options)
    try:
        wait_until(lambda: ready in log.read_text() or process.poll() is not None)
        assert ready in log.read_text(), log.read_text()
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.fixture(scope="package")
def environment(tmp_path_factory):
    """For a process that starts a Spark of its own."""
    inherited = {name: value for name, value in os.environ.items() if "SPARK" not in name}
    return inherited | {
        "SPARK_LOCAL_IP": "127.0.0.1",
        "TMPDIR": str(tmp_path_factory.mktemp("temporary")),
        # Short jobs never repay the optimising compiler.
        "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1",
    }


@pytest.fixture(scope="package")
def far_environment(environment, tmp_path_factory):
    """For a worker or a server: a Python with the libraries, but not with this checkout."""
    folder = tmp_path_factory.mktemp("python")
    venv.create(folder, symlinks=True)
    [packages] = folder.glob("lib/*/site-packages")
    (packages / "libraries.pth").write_text("\n".join(site.getsitepackages()))
    far = environment | {
        "SPARK_HOME": str(SPARK_HOME),
        "SPARK_SCALA_VERSION": next(SPARK_HOME.glob("jars/spark-core_*")).name.split("_")[1][:4],
        "PYSPARK_PYTHON": str(folder / "bin/python"),
        "PYTHONPATH": "",
        # Nobody, not even root, can make a folder under a file.
        "HOME": f"{os.devnull}/home",
    }
    imported = subprocess.run([far["PYSPARK_PYTHON"], "-c", "import rulesift"], env=far, capture_output=True)
    assert b"No module named 'rulesift'" in imported.stderr
    return far


@dataclass
class Cluster:
    url: str
    workers: list
    environment: dict

    def submit(self, job, arguments, folder, *, kill_in=None, options=(), **variables):
        """Run a file of jobs/, and return its log. A busy executor is killed in the stage `kill_in`."""
        command = [SPARK_HOME / "bin/spark-submit", "--master", self.url, "--executor-memory", "700m"]
        command += ["--conf", "spark.ui.enabled=false", "--conf", "spark.sql.shuffle.partitions=4", *options]
        command += [ROOT / "jobs" / job, *arguments]
        environment = self.environment | {"PYSPARK_DRIVER_PYTHON": sys.executable} | variables
        log = folder / "submit.log"
        with running(command, environment, log, ready=f"INFO {kill_in or 'Starting'}") as driver:
            if kill_in:
                wait_until(self._busy_executor).kill()
            assert driver.wait(2 * PATIENCE) == 0, log.read_text()
        assert ("Lost executor" in log.read_text()) == bool(kill_in)
        return log.read_text()

    def _busy_executor(self):
        with suppress(psutil.NoSuchProcess):
            for executor in (child for worker in self.workers for child in worker.children()):
                if any(task.status() == psutil.STATUS_RUNNING for task in executor.children(recursive=True)):
                    return executor
        return None


@pytest.fixture(scope="module")
def cluster(far_environment, tmp_path_factory):
    """A standalone master with two workers of one core."""
    folder = tmp_path_factory.mktemp("cluster")
    port = free_port()
    url = f"spark://127.0.0.1:{port}"
    daemons = far_environment | {"SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false"}

    def daemon(kind, name, *arguments, ready):
        command = [SPARK_HOME / "bin/spark-class", f"org.apache.spark.deploy.{kind.lower()}.{kind}"]
        command += ["--host", "127.0.0.1", "--webui-port", 0, *arguments]
        return running(command, daemons, folder / f"{name}.log", ready)

    with ExitStack() as started:
        started.enter_context(daemon("Master", "master", "--port", port, ready="ALIVE"))
        workers = [
            daemon("Worker", name, "-c", 1, "-m", "1g", "-d", folder / name, url, ready="registered")
            for name in ("first", "second")
        ]
        processes = [psutil.Process(started.enter_context(worker).pid) for worker in workers]
        yield Cluster(url, processes, far_environment)


@pytest.fixture(scope="module")
def connect_url(far_environment, tmp_path_factory):
    if not any(SPARK_HOME.glob("jars/spark-connect_*")):
        pytest.skip("PySpark 3.5 comes without the Spark Connect server")
    port = free_port()
    settings = {
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
        "spark.ui.enabled": "false",
    }
    command = [SPARK_HOME / "bin/spark-submit", "--master", "local[2]"]
    command += [word for key, value in settings.items() for word in ("--conf", f"{key}={value}")]
    command += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer"]
    log = tmp_path_factory.mktemp("connect") / "server.log"
    with running(command, far_environment, log, ready="Spark Connect server started"):
        yield f"sc://127.0.0.1:{port}"


@pytest.fixture(scope="package")
def log_options(tmp_path_factory):
    """The arguments that mine a small order log with two patterns in it."""
    chance = random.Random(3)
    lines = ["order,product"]
    for order in range(1500):
        products = [f"product {number}" for number in chance.sample(range(25), chance.randint(2, 5))]
        products += chance.choices([[], ["tea", "phở"], ["flour", "eggs", "牛奶"]], [8, 1, 1])[0]
        lines += [f"{order},{product}" for product in products if chance.random() < 0.9]
    path = tmp_path_factory.mktemp("log") / "orders.csv"
    path.write_text("\n".join(lines), encoding="utf-8")
    return [str(path), "--basket", "order", "--item", "product", "--min-count", "10"]


@pytest.fixture(scope="package")
def local_run(spark, log_options, tmp_path_factory):
    """The result that every other way of running must give."""
    from rulesift.commands.cli import cli

    out = tmp_path_factory.mktemp("local") / "out"
    cli.main(["run", *log_options, "--out", str(out)], standalone_mode=False)
    return out
