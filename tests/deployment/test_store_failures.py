"""Every point of publishing on the real stores, and S3 over Spark Connect."""

import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest
from pyarrow.fs import copy_files

from bed.s3 import BUCKET, KEY, SECRET
from rulesift.results.opening import open_result
from twins.editions import assert_no_litter, publish, whole_edition
from twins.same_results import assert_same_results


class Death(BaseException):
    pass


def test_a_whole_result_opens_after_two_deaths_at_any_change_to_the_store(store, monkeypatch):
    def dies_while_publishing(out, point):
        changes = count()

        def mortal(change):
            def call(*arguments, **options):
                # The dead clear nothing up.
                if next(changes) >= point:
                    raise Death
                return change(*arguments, **options)

            return call

        with monkeypatch.context() as patch:
            files = type(open_result(out).folder.fs)
            for name in ("mv", "rm", "cp_file"):
                patch.setattr(files, name, mortal(getattr(files, name)))
            try:
                publish(out, "new", overwrite=True)
            except Death:
                return True
        return False

    out, seen = f"{store.uri}/out", []
    for point in count():
        publish(out, "old", overwrite=True)
        assert_no_litter(out)
        if not dies_while_publishing(out, point):
            break
        seen.append(whole_edition(out))
        dies_while_publishing(out, point)
        whole_edition(out)
    assert seen.count("old") >= 5 and seen.count("new") >= 5


def test_a_job_that_is_cancelled_as_it_overwrites_loses_nothing(store, environment, table):
    publish(f"{store.uri}/out", "old")
    command = [sys.executable, "-m", "bed.killing", "SIGTERM", "train", *table, *store.flags]
    command += ["--out", f"{store.uri}/out", "--overwrite"]
    tests = Path(__file__).parents[1]
    cancelled = subprocess.run(command, env=environment, cwd=tests, capture_output=True, text=True)
    assert cancelled.returncode == 1 and cancelled.stderr.endswith("Cancelled by SIGTERM.\n")
    assert "rules" in open_result(f"{store.uri}/out").read_text("model.json")


@pytest.fixture
def over_connect(connect_url_with_s3, environment, tmp_path):
    """The client has no Java, and its own endpoint for S3 leads nowhere."""
    pytest.importorskip("s3fs", reason='pip install ".[s3]"')

    def run(*arguments):
        command = [sys.executable, "-m", "rulesift", *map(str, arguments), "--remote", connect_url_with_s3]
        command += ["--conf", "spark.sql.shuffle.partitions=2"]
        no_java = environment | {"JAVA_HOME": str(tmp_path)}
        no_java |= {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET}
        return subprocess.run(command, env=no_java, capture_output=True, text=True)

    return run


def test_a_client_of_spark_connect_publishes_to_the_servers_s3(
    over_connect, s3_server, log_options, local_run, tmp_path
):
    out = f"s3a://{BUCKET}/connect"
    for command in ("mine", "run"):
        finished = over_connect(command, *log_options, "--out", out, "--overwrite")
        assert finished.returncode == 0, finished.stderr
        # As Hadoop and S3's consoles mark a folder.
        s3_server.client.create_dir(f"{BUCKET}/connect/rules")
    (tmp_path / "copy").mkdir()
    copy_files(f"{BUCKET}/connect", str(tmp_path / "copy"), source_filesystem=s3_server.client)
    assert_same_results(tmp_path / "copy", local_run)
    assert SECRET not in (tmp_path / "copy/run.json").read_text(encoding="utf-8")

    mistyped = over_connect("mine", *log_options, "--out", "s3a://shpo/rules")
    assert mistyped.returncode == 2 and "does not exist" in mistyped.stderr
    assert s3_server.buckets() == [BUCKET]
