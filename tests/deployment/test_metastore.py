"""Catalog tables in a Hive metastore, from one job to the next."""

import subprocess
import sys

import pandas as pd


def test_a_later_job_replaces_the_table_that_an_earlier_one_left(environment, local_run, tmp_path):
    def sift(*flags):
        command = [sys.executable, "-m", "rulesift", "sift", local_run, "--out", "out", "--overwrite"]
        command += ["--shortlist-table", "default.best", *flags]
        return subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)

    forgetful = sift()
    assert forgetful.returncode == 2 and "keeps its catalog in memory" in forgetful.stderr
    for top in (2, 1):
        # Spark makes a metastore in the current folder.
        finished = sift("--top", str(top), "--conf", "spark.sql.catalogImplementation=hive")
        assert finished.returncode == 0, finished.stderr
        stored = pd.read_parquet(tmp_path / "spark-warehouse/best")
        assert sorted(stored.rule_id) == sorted(pd.read_csv(tmp_path / "out/shortlist.csv").rule_id)
        assert len(stored) == top
