import os
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

SHARED = Path(__file__).resolve().parents[2] / "shared"

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of public data and independently computed values, which is read in place."""
    if not (SHARED / "data").is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no data folder at {SHARED}")
    return SHARED


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """One session for all tests: local, or on the Spark Connect server that SPARK_REMOTE names."""
    from pyspark.sql import SparkSession

    builder = SparkSession.builder.config("spark.sql.shuffle.partitions", 2)
    if "SPARK_REMOTE" not in os.environ:
        os.environ["PYSPARK_PYTHON"] = sys.executable
        os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
        builder = (
            builder.master("local[2]")
            .config("spark.ui.enabled", False)
            .config("spark.ui.showConsoleProgress", False)
            .config("spark.driver.memory", "2g")
            # Many short queries never repay the optimising compiler.
            .config("spark.driver.extraJavaOptions", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
            .config("spark.sql.warehouse.dir", str(tmp_path_factory.mktemp("warehouse")))
        )
    session = builder.getOrCreate()
    yield session
    session.stop()


@pytest.fixture
def rulesift_cli(spark, capsys):
    """Run a command in this process, on the shared session. Returns (exit code, stdout, stderr)."""
    from rulesift.commands.cli import main

    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return (stopped.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def set_conf(spark):
    """Change the shared session's settings for one test."""
    earlier = {}

    def set_all(settings):
        for key, value in settings.items():
            earlier.setdefault(key, spark.conf.get(key))
            spark.conf.set(key, value)

    yield set_all
    for key, value in earlier.items():
        spark.conf.set(key, value)


@pytest.fixture(params=["by Arrow", "by Spark"])
def either_reader(request, monkeypatch):
    """Local Parquet is read by Arrow inside the tasks, or by Spark as that on a store is."""
    if request.param == "by Spark":
        monkeypatch.setattr("rulesift.reading.sources.local_parquet._MOST_FILES", 0)
    return request.param
