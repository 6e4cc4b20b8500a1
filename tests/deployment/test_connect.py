import socket
import subprocess
import sys

import pandas as pd

from twins.same_results import assert_same_results

AS_ON_SERVERLESS = """
from pyspark.errors.exceptions.connect import AnalysisException
from pyspark.sql import SparkSession
from pyspark.sql.connect.conf import RuntimeConf
from pyspark.sql.connect.dataframe import DataFrame

def refuse(*_, **__):
    raise AnalysisException("[NOT_SUPPORTED_WITH_SERVERLESS] PERSIST TABLE is not supported")

def get_if_offered(conf, key, *default, get=RuntimeConf.get):
    if not key.startswith(("spark.sql.", "spark.python.sql.")):
        raise AnalysisException(f"[CONFIG_NOT_AVAILABLE] Configuration {key} is not available.")
    return get(conf, key, *default)

DataFrame.persist = DataFrame.unpersist = DataFrame.cache = DataFrame.localCheckpoint = refuse
RuntimeConf.get = get_if_offered
"""
# The package `pyspark-client` comes without Py4J.
WITHOUT_PY4J = "import sys; sys.modules.update(dict.fromkeys(['py4j', 'py4j.protocol']))\n"
WITH_CACHING_REFUSED = AS_ON_SERVERLESS + WITHOUT_PY4J + "from rulesift.commands.cli import main; main()"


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


# The session is the client's own, since the tests' shared one is no client of Spark Connect.
MINING_A_LOG_THAT_GROWS = """
import shutil, sys
from pathlib import Path
import rulesift
from rulesift.errors import task_errors

spark = SparkSession.builder.remote(sys.argv[1]).config("spark.sql.shuffle.partitions", 2).getOrCreate()
# Otherwise the server may answer from the listing that it made for an earlier query.
spark.conf.set("spark.connect.session.planCache.enabled", "false")
package = Path(rulesift.__file__).parent
spark.addArtifacts(shutil.make_archive("rulesift", "zip", package.parent, package.name), pyfile=True)
for log in map(Path, sys.argv[2:]):
    mined = rulesift.mine(log, basket="order", item="product", min_count=1, measures="confidence")
    print(sorted((rule.n, rule.n_both) for rule in mined.rules.collect()))
    shutil.move(log.with_suffix(".later"), log / f"later{next(log.iterdir()).suffix}")
    try:
        with task_errors():
            print(sorted((rule.n, rule.n_both) for rule in mined.rules.collect()))
    except rulesift.RulesiftError as error:
        print(error)
"""


def test_where_caching_is_refused_a_log_that_grows_gives_no_mixed_counts(connect_url, environment, tmp_path):
    first = pd.DataFrame({"order": [1, 1, 2, 3], "product": ["tea", "milk", "tea", "milk"]})
    later = pd.DataFrame({"order": [4, 4], "product": ["tea", "milk"]})
    for kind in ("csv", "parquet"):
        (tmp_path / kind).mkdir()
        getattr(first, f"to_{kind}")(tmp_path / kind / f"first.{kind}", index=False)
        getattr(later, f"to_{kind}")(tmp_path / f"{kind}.later", index=False)
    script = AS_ON_SERVERLESS + MINING_A_LOG_THAT_GROWS
    command = [sys.executable, "-c", script, connect_url, tmp_path / "csv", tmp_path / "parquet"]
    printed = subprocess.check_output(command, env=environment, cwd=tmp_path, text=True).splitlines()
    assert printed[::2] == ["[(3, 1), (3, 1)]"] * 2
    assert [line.partition(" after")[0] for line in printed[1::2]] == ["The input changed"] * 2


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
