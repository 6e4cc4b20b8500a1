"""The real command, killed as it overwrites."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from rulesift.results.opening import open_result
from twins.same_results import assert_same_results

# A line of the log, and how many seconds after it the signal comes.
POINTS = [
    ("Starting Spark", 0),
    ("Starting Spark", 2),
    ("Reading", 1),
    ("Writing itemsets", 0.3),
    ("Scoring and writing rules", 0.5),
    ("Picking the shortlist", 0.1),
    ("Writing the report", 0),
    ("Writing the report:", 0.3),
]


def test_a_whole_result_opens_after_each_signal_and_the_next_run_clears_up(
    environment, log_options, local_run, tmp_path
):
    out = shutil.copytree(local_run, tmp_path / "out")
    command = [sys.executable, "-m", "rulesift", "run", *log_options, "--out", out, "--overwrite"]
    for number, (line, delay) in enumerate(POINTS):
        stop = (signal.SIGTERM, signal.SIGKILL)[number % 2]
        options = {"env": environment, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
        with subprocess.Popen(command, **options) as job:
            assert any(f"INFO {line}" in logged for logged in job.stderr)
            time.sleep(delay)
            os.killpg(job.pid, stop)
            assert not [rest for rest in job.stderr if not re.match(r"[\d-]+T|Cancelled by", rest)]
        assert job.returncode != 0 or number == len(POINTS) - 1
        files = open_result(out).record["files"]
        assert {name: (out / name).stat().st_size for name in files} == files
    subprocess.run(command, env=environment, check=True)
    assert_same_results(out, local_run)
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert not list(Path(environment["TMPDIR"]).glob("rulesift-scratch-*"))
