"""Publishing to a real HDFS and a real S3 server, with nothing set but Spark's own configuration."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

import rulesift
from bed.s3 import BUCKET, SECRET
from rulesift.errors import InputError
from twins.editions import publish
from twins.lake_tables import table_in
from twins.same_results import assert_same_results


@pytest.fixture
def killed_while_publishing(store, environment):
    def run(*arguments):
        command = [sys.executable, "-m", "bed.killing", "SIGKILL", *map(str, arguments), *store.flags]
        tests = str(Path(__file__).parents[1])
        killed = subprocess.run(command, env=environment, cwd=tests, capture_output=True, text=True)
        assert killed.returncode == -signal.SIGKILL, killed.stderr
        assert SECRET not in killed.stderr

    return run


def test_a_run_that_is_killed_as_it_overwrites_loses_nothing(
    store, killed_while_publishing, rulesift_cli, log_options, local_run, tmp_path
):
    out = f"{store.uri}/out"
    # The old result is a smaller one.
    options = [store.put(log_options[0], "orders.csv"), *log_options[1:], "--out", out]
    assert rulesift_cli("mine", *options, "--exclude", "tea", "--measures", "lift")[0] == 0
    killed_while_publishing("run", *options, "--overwrite")
    assert not (store.get("out", tmp_path / "cut off") / "run.json").exists()

    code, _, errors = rulesift_cli("compare", local_run, out, "--out", f"{store.uri}/changes")
    assert code == 0, errors
    assert rulesift.open(f"{store.uri}/changes").count() == 0
    rulesift.open(out).save(tmp_path / "opened")
    assert_same_results(tmp_path / "opened", local_run)

    rulesift.open(tmp_path / "opened").save(out, overwrite=True)
    assert_same_results(store.get("out", tmp_path / "published"), local_run)
    assert SECRET not in (tmp_path / "published/run.json").read_text(encoding="utf-8")


@pytest.mark.parametrize("store", ["s3a"], indirect=True)
def test_a_training_that_is_killed_as_it_overwrites_loses_nothing(
    store, killed_while_publishing, rulesift_cli, table, tmp_path
):
    out = f"{store.uri}/model"
    assert rulesift_cli("train", *table, "--out", tmp_path / "local")[0] == 0
    assert rulesift_cli("train", *table, "--max-rules", 2, "--out", out)[0] == 0
    killed_while_publishing("train", *table, "--out", out, "--overwrite")
    assert not (store.get("model", tmp_path / "cut off") / "run.json").exists()

    code, _, errors = rulesift_cli("predict", out, table[0], "--out", f"{store.uri}/predicted")
    assert code == 0, errors
    assert rulesift_cli("predict", tmp_path / "local", table[0], "--out", tmp_path / "expected")[0] == 0
    assert_same_results(store.get("predicted", tmp_path / "predicted"), tmp_path / "expected")

    assert rulesift_cli("train", *table, "--out", out, "--overwrite")[0] == 0
    assert_same_results(store.get("model", tmp_path / "published"), tmp_path / "local")


def test_a_users_file_inside_a_table_is_kept(store, tmp_path):
    publish(f"{store.uri}/out", "old")
    (tmp_path / "notes").write_text("keep")
    store.put(tmp_path / "notes", "out/rules/my_notes.txt")
    with pytest.raises(InputError, match=r"it holds rules/my_notes\.txt,"):
        publish(f"{store.uri}/out", "new", overwrite=True)


@pytest.mark.parametrize("kind", ["Delta", "Iceberg", "Hudi"])
def test_a_table_on_a_store_is_not_read_without_its_connector(store, tmp_path, kind):
    table = store.put(table_in(tmp_path / "orders", kind), "orders")
    for source in (table, f"{table}/day=1", f"{table}/*/*.parquet", store.uri):
        with pytest.raises(InputError, match=f"the {kind} table {table}[ ,]"):
            rulesift.read_baskets(store.spark, source, basket="order", item="product", format="parquet")


def test_a_mistyped_bucket_is_refused_and_not_made(s3a, rulesift_cli, log_options):
    code, _, errors = rulesift_cli("mine", *log_options, "--out", "s3a://shpo/rules")
    assert code == 2 and "s3a://shpo/rules cannot be written" in errors
    assert s3a.buckets() == [BUCKET]


@pytest.mark.parametrize("out", ["dbfs:/rules", "hdfs:/rules", "x1://host/rules"])
def test_a_store_that_spark_cannot_reach_never_becomes_a_local_folder(
    rulesift_cli, log_options, tmp_path, monkeypatch, out
):
    monkeypatch.chdir(tmp_path)
    code, _, errors = rulesift_cli("mine", *log_options, "--out", out)
    assert code == 2 and "cannot reach" in errors
    assert list(tmp_path.iterdir()) == []
