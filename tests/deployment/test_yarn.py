"""The manual's YARN line on Hadoop's mini cluster."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

from bed.hadoop import hadoop
from bed.jars import SPARK_HOME
from bed.spark_settings import ON_LOOPBACK, write_spark_defaults
from twins.same_results import assert_same_results

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def hdfs(tmp_path_factory):
    with hadoop(tmp_path_factory.mktemp("yarn"), yarn=True) as started:
        yield started


@pytest.fixture
def manuals_line():
    section = (ROOT / "docs/deployment.md").read_text().partition("### YARN")[2]
    return shlex.split(re.search(r"```sh\n(.*?)```", section, re.DOTALL)[1].replace("\\\n", ""))


@pytest.fixture
def submit(hdfs, bundle, environment, tmp_path):
    """Run a line in a folder that is laid out as a clone is. Gives its exit code."""
    for name, folder in {"dist": bundle, "conf": ROOT / "conf", "jobs": ROOT / "jobs"}.items():
        (tmp_path / name).symlink_to(folder)
    # The nodes of a real cluster have Spark's jars.
    settings = ON_LOOPBACK | {"spark.yarn.jars": f"local:{SPARK_HOME}/jars/*"}
    # A job that is meant to fail need not be tried again, and short jobs never repay the optimising compiler.
    settings["spark.yarn.maxAppAttempts"] = "1"
    for role in ("driver", "executor"):
        settings[f"spark.{role}.extraJavaOptions"] = "-XX:TieredStopAtLevel=1"
    variables = environment | write_spark_defaults(hdfs.conf, settings)
    variables |= {"HADOOP_CONF_DIR": str(hdfs.conf), "SPARK_HOME": str(SPARK_HOME), "PYTHONPATH": ""}

    def run(line):
        command = [SPARK_HOME / "bin" / line[0], *line[1:]]
        return subprocess.run(command, env=variables, cwd=tmp_path).returncode

    return run


@pytest.mark.parametrize("store", ["hdfs"], indirect=True)
def test_the_manuals_line_gives_what_local_mode_gives(
    store, hdfs, submit, manuals_line, rulesift_cli, tmp_path
):
    store.uri = hdfs.url
    store.put(ROOT / "examples/orders.csv", "orders/orders.csv")
    assert submit(manuals_line) == 0, hdfs.container_logs()

    flags = ["--config", ROOT / "conf/nightly.toml", "--as-of", "2024-03-31", "--out", tmp_path / "local"]
    assert rulesift_cli("run", ROOT / "examples/orders.csv", *flags)[0] == 0
    assert_same_results(store.get("rules", tmp_path / "yarn"), tmp_path / "local")


def test_a_model_is_not_left_in_the_drivers_container(hdfs, submit, manuals_line, table):
    submitting = manuals_line[: manuals_line.index("jobs/run.py")]
    assert submit([*submitting, "jobs/train.py", *table, "--out", "model"]) != 0
    assert "in cluster deploy mode is gone when the job ends" in hdfs.container_logs()
