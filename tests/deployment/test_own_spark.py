import json
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil

from twins.same_results import assert_same_results


def test_a_cancelled_job_stops_its_spark_and_leaves_only_the_old_result(
    environment, log_options, local_run, tmp_path
):
    out = shutil.copytree(local_run, tmp_path / "out")
    scratch_of_a_killed_run = Path(environment["TMPDIR"], "rulesift-scratch-killed")
    (scratch_of_a_killed_run / "blockmgr").mkdir(parents=True)
    command = [sys.executable, "-m", "rulesift", "run", *log_options, "--out", out, "--overwrite"]
    log = []
    with psutil.Popen(command, env=environment, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as job:
        for line in job.stderr:
            log.append(line)
            if line.endswith("INFO Finding itemsets\n"):
                [jvm] = job.children()
                listening = [each.laddr.ip for each in jvm.net_connections() if each.status == "LISTEN"]
                job.send_signal(signal.SIGTERM)
    assert (job.returncode, log.pop()) == (1, "Cancelled by SIGTERM.\n")
    assert all(re.match(r"[\d-]+T[\d:+-]+ INFO ", line) for line in log), "Spark's own log should not show"
    assert listening and all(address.endswith("127.0.0.1") for address in listening)
    assert not jvm.is_running()
    assert_same_results(out, local_run)
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert not list(Path(environment["TMPDIR"]).glob("rulesift-scratch-*"))


def test_without_java_the_way_to_get_it_is_shown(environment, log_options, tmp_path):
    command = [sys.executable, "-m", "rulesift", "mine", *log_options, "--out", tmp_path / "out"]
    no_java = environment | {"JAVA_HOME": str(tmp_path)}
    refused = subprocess.run(command, env=no_java, capture_output=True, text=True)
    assert refused.returncode == 1 and "apt-get install" in refused.stderr
    assert "Traceback" not in refused.stderr


def test_run_json_says_how_the_result_was_made(local_run, log_options):
    record = json.loads((local_run / "run.json").read_text(encoding="utf-8"))
    assert (record["format_version"], record["command"], record["inputs"]) == (1, "run", log_options[:1])
    assert (record["settings"]["min_count"], record["settings"]["min_confidence"]) == (10, 0.1)
    assert {"rulesift", "spark", "python", "numba"} <= set(record["versions"])
    assert {"Reading", "Finding itemsets"} <= {stage["name"] for stage in record["stages"]}
    assert record["files"]["shortlist.csv"] == (local_run / "shortlist.csv").stat().st_size
