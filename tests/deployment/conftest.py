"""Real Spark processes on loopback, whose Python has no rulesift and no home folder."""

import os
import random
import shutil
import site
import subprocess
import sys
import tempfile
import venv
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

import psutil
import pytest

from bed.hadoop import hadoop
from bed.jars import SPARK_HOME, jars
from bed.processes import PATIENCE, free_port, running, wait_until
from bed.s3 import BUCKET, MINIO, closed_to_the_cloud, s3
from bed.spark_settings import s3a_settings

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="package")
def short_folder():
    """The path of a pytest folder is too long for a socket."""
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        yield folder


@pytest.fixture(scope="package")
def environment(short_folder):
    """For a process that starts a Spark of its own."""
    inherited = {name: value for name, value in os.environ.items() if "SPARK" not in name}
    return (
        inherited
        | closed_to_the_cloud()
        | {
            "SPARK_LOCAL_IP": "127.0.0.1",
            "TMPDIR": short_folder,
            # Short jobs never repay the optimising compiler.
            "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1",
        }
    )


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


@contextmanager
def connect_server(environment, folder, more_settings):
    if not any(SPARK_HOME.glob("jars/spark-connect_*")):
        pytest.skip("PySpark 3.5 comes without the Spark Connect server")
    port = free_port()
    settings = {
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
        "spark.ui.enabled": "false",
        **more_settings,
    }
    command = [SPARK_HOME / "bin/spark-submit", "--master", "local[2]"]
    command += [word for key, value in settings.items() for word in ("--conf", f"{key}={value}")]
    command += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer"]
    with running(command, environment, folder / "server.log", ready="Spark Connect server started"):
        yield f"sc://127.0.0.1:{port}"


@pytest.fixture(scope="module")
def connect_url(far_environment, tmp_path_factory):
    with connect_server(far_environment, tmp_path_factory.mktemp("connect"), {}) as url:
        yield url


@pytest.fixture(scope="module")
def connect_url_with_s3(far_environment, s3_server, tmp_path_factory):
    with connect_server(far_environment, tmp_path_factory.mktemp("connect"), s3a_settings(s3_server)) as url:
        yield url


def require(program, name):
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            f"{name} is missing; scripts/test --all installs it"
        )


@pytest.fixture(scope="module")
def hdfs(tmp_path_factory):
    require(shutil.which("mvn"), "Maven")
    with hadoop(tmp_path_factory.mktemp("hdfs")) as started:
        yield started


@pytest.fixture(scope="module")
def s3_server(tmp_path_factory):
    require(shutil.which("mvn"), "Maven")
    require(MINIO, "MinIO")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in closed_to_the_cloud().items():
            patch.setenv(name, value)
        with s3(tmp_path_factory.mktemp("s3")) as started:
            yield started


@pytest.fixture(scope="module")
def s3a(spark, s3_server):
    """The shared session with S3A: what --jars and --conf would have given it at its start."""
    java = spark._jvm.java
    for jar in jars("s3a"):
        java.lang.Thread.currentThread().getContextClassLoader().addURL(java.io.File(jar).toURI().toURL())
    # It stays set, so that no later test could reach another endpoint. Each server has a port of its own.
    for key, value in s3_server.hadoop_settings.items():
        spark.conf.set(key, value)
    yield s3_server
    files = spark._jvm.org.apache.hadoop.fs.Path(f"s3a://{BUCKET}/")
    files.getFileSystem(spark._jsparkSession.sessionState().newHadoopConf()).close()


@dataclass
class Store:
    """An empty folder on a real store."""

    uri: str
    # What a command that starts its own Spark is told.
    flags: list
    spark: object

    def put(self, local, name):
        source, target = self._path(f"file://{local}"), self._path(f"{self.uri}/{name}")
        self._files().copyFromLocalFile(source, target)
        return f"{self.uri}/{name}"

    def get(self, name, local):
        self._files().copyToLocalFile(False, self._path(f"{self.uri}/{name}"), self._path(str(local)), True)
        return local

    def _files(self):
        return self._path(self.uri).getFileSystem(self.spark._jsparkSession.sessionState().newHadoopConf())

    def _path(self, uri):
        return self.spark._jvm.org.apache.hadoop.fs.Path(uri)


@pytest.fixture(params=["hdfs", "s3a"])
def store(request, spark):
    if "SPARK_REMOTE" in os.environ:
        pytest.skip("the stores' tests need a JVM")
    server = request.getfixturevalue(request.param)
    if request.param == "hdfs":
        return Store(f"{server.url}/{uuid4().hex}", [], spark)
    flags = [word for key, value in s3a_settings(server).items() for word in ("--conf", f"{key}={value}")]
    return Store(f"s3a://{BUCKET}/{uuid4().hex}", flags, spark)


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
def table(tmp_path_factory):
    """The arguments that name a small labelled table."""
    chance = random.Random(5)
    lines = ["x,y,colour,label"]
    for _ in range(1500):
        x, y, colour = chance.random(), chance.random(), chance.choice(["red", "green", "blue"])
        rare = x + y + chance.gauss(0, 0.1) > 1.4 and colour != "blue"
        lines.append(f"{x:.4f},{y:.4f},{colour},{'rare' if rare else 'common'}")
    path = tmp_path_factory.mktemp("table") / "table.csv"
    path.write_text("\n".join(lines))
    return [path, "--label", "label"]


@pytest.fixture(scope="package")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([ROOT / "scripts/bundle", folder], check=True)
    return folder


@pytest.fixture(scope="package")
def local_run(spark, log_options, tmp_path_factory):
    """The result that every other way of running must give."""
    from rulesift.commands.cli import cli

    out = tmp_path_factory.mktemp("local") / "out"
    cli.main(["run", *log_options, "--out", str(out)], standalone_mode=False)
    return out
