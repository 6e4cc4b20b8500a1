import os
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

SHARED = Path(__file__).resolve().parents[2] / "shared"

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# For a log of some thousands of baskets: low enough to take every branch, in as few jobs as that needs.
TINY_SIZES = {
    "BLOCK_PURCHASES": 15_000,
    "HELD_ITEM_COUNTS": 0,
    "HELD_TABLE_ROWS": 1,
    "ARROW_FILES": 0,
    "ONE_TASK_LINES": 0,
    "ONE_TASK_PURCHASES": 0,
    "ONE_TASK_RULES": 0,
    "SHARD_BYTES": 100_000,
    "RULE_SHARD_RANKS": 2_000,
    "ITEMSETS_WORTH_DEALING": 0,
    "HELD_GROUP_PURCHASES": 0,
    "HELD_GROUP_ITEMSETS": 0,
    "HELD_LOG_BYTES": 0,
    "RULES_AT_A_TIME": 1_000,
    "GATHERED_PURCHASES": 3_000,
    "FACTORS_AT_A_TIME": 5_000,
    "COUNTS_AT_A_TIME": 50_000,
    "GROUP_TESTS_AT_A_TIME": 200,
    "FIRST_CANDIDATES": 40,
    "CHUNK_ROWS": 500,
    "FAN_IN": 2,
    "ONE_PROCESS_CELLS": 500,
}


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="only the tests that start no JVM")
    parser.addoption(
        "--all", action="store_true", help="also the slow tests, the browser, stores and clusters"
    )
    parser.addoption("--firefox", action="store_true", help="open the reports in Firefox, not in Chromium")


def pytest_collection_modifyitems(config, items):
    """A test that is asked for by its name is run."""

    def is_wanted(item):
        needs = {*item.fixturenames, *(mark.name for mark in item.iter_markers())}
        if "slow" in needs or needs & {"browser", "shared"} or item.path.parent.name == "deployment":
            return False
        return not (config.option.quick and "spark" in needs)

    if not config.option.all and not any("::" in argument for argument in config.args):
        config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
        items[:] = filter(is_wanted, items)


@pytest.fixture(scope="session")
def shared():
    """The folder of public data and independently computed values, which is read in place."""
    if not (SHARED / "data").is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no data folder at {SHARED}")
    return SHARED


@pytest.fixture(scope="session")
def spark(tmp_path_factory, pytestconfig):
    """One session for all tests: local, or on the Spark Connect server that SPARK_REMOTE names."""
    from pyspark.sql import SparkSession

    from rulesift.engine.sessions.own_spark import socket_defaults

    if pytestconfig.option.quick:
        pytest.skip("--quick starts no JVM")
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
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        sockets = {} if "SPARK_REMOTE" in os.environ else socket_defaults(Path(folder))
        session = builder.config(map=sockets).getOrCreate()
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
        monkeypatch.setattr("rulesift.engine.sizing.ARROW_FILES", 0)
    return request.param


@pytest.fixture
def tiny_sizes(spark, monkeypatch):
    """TINY_SIZES on the driver and in every task."""
    from rulesift.engine import sizing

    usual = {name: size for name, size in vars(sizing).items() if name.isupper()}
    assert usual.keys() == TINY_SIZES.keys()
    frame_class = type(spark.range(1))
    map_in_arrow = frame_class.mapInArrow

    def with_tiny_sizes(frame, step, schema):
        def run(batches):
            vars(sizing).update(TINY_SIZES)
            try:
                yield from step(batches)
            finally:
                # The worker goes on to serve other tests.
                vars(sizing).update(usual)

        return map_in_arrow(frame, run, schema)

    monkeypatch.setattr(frame_class, "mapInArrow", with_tiny_sizes)
    for name, size in TINY_SIZES.items():
        monkeypatch.setattr(sizing, name, size)
