import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pyspark
import pytest

from rulesift.engine.sessions.own_spark import socket_defaults
from twins.same_results import assert_same_results


def test_a_cancelled_job_stops_its_spark_and_leaves_only_the_old_result(
    environment, log_options, local_run, tmp_path
):
    out = shutil.copytree(local_run, tmp_path / "out")
    scratch_of_a_killed_run = Path(environment["TMPDIR"], "rulesift-scratch-killed")
    (scratch_of_a_killed_run / "blockmgr").mkdir(parents=True)
    # A JVM that was still starting leaves this.
    emptied_scratch = Path(environment["TMPDIR"], "rulesift-scratch-emptied")
    emptied_scratch.mkdir()
    os.utime(emptied_scratch, (0, 0))
    command = [sys.executable, "-m", "rulesift", "run", *log_options, "--out", out, "--overwrite"]
    log = []
    with psutil.Popen(command, env=environment, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as job:
        for line in job.stderr:
            log.append(line)
            if line.endswith("INFO Finding itemsets\n"):
                [jvm] = job.children()
                listening = [each.laddr.ip for each in jvm.net_connections() if each.status == "LISTEN"]
                to_workers = [each for worker in jvm.children(True) for each in worker.net_connections()]
                job.send_signal(signal.SIGTERM)
    assert (job.returncode, log.pop()) == (1, "Cancelled by SIGTERM.\n")
    assert all(re.match(r"[\d-]+T[\d:+-]+ INFO ", line) for line in log), "Spark's own log should not show"
    assert listening and all(address.endswith("127.0.0.1") for address in listening)
    assert bool(to_workers) == (pyspark.__version__ < "4.1"), "TCP to a worker can stall"
    assert not jvm.is_running()
    assert_same_results(out, local_run)
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert not list(Path(environment["TMPDIR"]).glob("rulesift-scratch-*"))


@pytest.mark.parametrize(("length", "has_sockets"), [(61, True), (62, False)])
def test_a_folder_that_spark_would_refuse_gets_no_sockets(short_folder, length, has_sockets):
    folder = Path(f"{short_folder}/".ljust(length, "x"))
    folder.mkdir()
    assert (str(folder) in socket_defaults(folder).values()) == has_sockets


def test_without_java_the_way_to_get_it_is_shown(environment, log_options, tmp_path):
    command = [sys.executable, "-m", "rulesift", "mine", *log_options, "--out", tmp_path / "out"]
    no_java = environment | {"JAVA_HOME": str(tmp_path)}
    refused = subprocess.run(command, env=no_java, capture_output=True, text=True)
    assert refused.returncode == 1 and "apt-get install" in refused.stderr
    assert "Traceback" not in refused.stderr


def test_a_full_disk_is_named_though_the_user_has_chosen_another_collector(
    environment, log_options, tmp_path
):
    if (
        not shutil.which("unshare")
        or subprocess.run(["unshare", "--map-root-user", "--mount", "true"]).returncode
    ):
        pytest.skip("a small disk of its own needs a mount namespace")
    on_a_small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    on_a_small_disk += ['mount -t tmpfs -o size=64k none "$TMPDIR" && exec "$@"', "sh"]
    command = [sys.executable, "-m", "rulesift", "mine", *log_options, "--out", tmp_path / "out"]
    command += ["--conf", "spark.driver.extraJavaOptions=-XX:+UseSerialGC"]
    failed = subprocess.run([*on_a_small_disk, *command], env=environment, capture_output=True, text=True)
    assert "INFO Reading" in failed.stderr, "Spark should have started"
    assert failed.returncode == 1
    assert re.match(r"Error: .*No space left on device.*TMPDIR", failed.stderr.splitlines()[-1])
    assert list(tmp_path.iterdir()) == []


def test_a_jvm_that_dies_is_named(environment, log_options, tmp_path):
    command = [sys.executable, "-m", "rulesift", "mine", *log_options, "--out", tmp_path / "out"]
    with psutil.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as job:
        assert any(line.endswith("INFO Reading\n") for line in job.stderr)
        [jvm] = [child for child in job.children() if child.name() == "java"]
        jvm.kill()
        rest = job.stderr.read()
    assert job.returncode == 1 and "Error: Spark's Java process ended with code -9" in rest


def test_run_json_says_how_the_result_was_made(local_run, log_options):
    record = json.loads((local_run / "run.json").read_text(encoding="utf-8"))
    assert (record["format_version"], record["command"], record["inputs"]) == (3, "run", log_options[:1])
    assert (record["settings"]["min_count"], record["settings"]["min_confidence"]) == (10, 0.1)
    assert {"rulesift", "spark", "python", "numba"} <= set(record["versions"])
    assert {"Reading", "Finding itemsets"} <= {stage["name"] for stage in record["stages"]}
    assert record["files"]["shortlist.csv"] == (local_run / "shortlist.csv").stat().st_size
