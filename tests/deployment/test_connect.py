import socket
import subprocess
import sys

from twins.same_results import assert_same_results

# As on Databricks serverless.
WITH_CACHING_REFUSED = """
from pyspark.errors.exceptions.connect import AnalysisException
from pyspark.sql.connect.dataframe import DataFrame
from rulesift.commands.cli import main

def refuse(*_, **__):
    raise AnalysisException("[NOT_SUPPORTED_WITH_SERVERLESS] PERSIST TABLE is not supported")

DataFrame.persist = DataFrame.unpersist = DataFrame.cache = DataFrame.localCheckpoint = refuse
main()
"""


def test_a_server_that_refuses_caching_gives_what_local_mode_gives(
    connect_url, environment, log_options, local_run, tmp_path
):
    command = [sys.executable, "-c", WITH_CACHING_REFUSED, "run", *log_options, "--out", tmp_path / "out"]
    command += ["--remote", f"{connect_url}/;user_id=ann;x-api-key=hush", "--conf", "spark.my.secret=hush"]
    command += ["--conf", "spark.sql.shuffle.partitions=2"]
    no_java = environment | {"JAVA_HOME": str(tmp_path)}
    finished = subprocess.run(command, env=no_java, capture_output=True, text=True, timeout=600)
    assert finished.returncode == 0, finished.stderr
    assert_same_results(tmp_path / "out", local_run)
    written = "".join((tmp_path / "out" / name).read_text("utf-8") for name in ("run.json", "report.html"))
    assert "spark.my.secret" in written and "hush" not in written + finished.stderr


def test_a_server_that_is_not_there_is_reported_at_once(environment, log_options, tmp_path):
    with socket.socket() as never_listening:
        never_listening.bind(("127.0.0.1", 0))
        remote = {
            "SPARK_REMOTE": f"sc://127.0.0.1:{never_listening.getsockname()[1]}",
            "no_proxy": "127.0.0.1",
        }
        command = [sys.executable, "-m", "rulesift", "mine", *log_options, "--out", tmp_path / "out"]
        refused = subprocess.run(
            command, env=environment | remote, capture_output=True, text=True, timeout=120
        )
    assert refused.returncode == 2 and "No Spark server answers at 127.0.0.1" in refused.stderr
    assert list(tmp_path.iterdir()) == []
