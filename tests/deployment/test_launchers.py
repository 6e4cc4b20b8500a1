"""Every launcher on a standalone cluster."""

import subprocess
import sys

import pytest

from twins.same_results import assert_same_results


@pytest.fixture
def compare_with_local(cluster, rulesift_cli, tmp_path):
    def both_ways(job, arguments, **submitting):
        command = job.removesuffix(".py").replace("_", "-")
        assert rulesift_cli(command, *arguments, "--out", tmp_path / f"{command}-local")[0] == 0
        cluster.submit(job, [*arguments, "--out", tmp_path / command], tmp_path, **submitting)
        assert_same_results(tmp_path / command, tmp_path / f"{command}-local")
        return tmp_path / command

    return both_ways


def test_cross_validate_survives_an_executor(compare_with_local, table):
    compare_with_local("cross_validate.py", [*table, "--folds", 4], kill_in="Running the folds")


def test_oversample_survives_an_executor(compare_with_local, table):
    compare_with_local("oversample.py", table, kill_in="Finding neighbours")


def test_train_and_predict(compare_with_local, table):
    compare_with_local("predict.py", [compare_with_local("train.py", table), table[0]])


def test_compare_samplers(compare_with_local, table):
    compare_with_local("compare_samplers.py", [*table, "--repeats", 1, "--folds", 2])


def test_sift_and_recommend(compare_with_local, local_run, log_options):
    compare_with_local("sift.py", [local_run])
    compare_with_local("recommend.py", [local_run, *log_options[:5]])


def test_related(cluster, local_run, tmp_path):
    assert "phở" in cluster.submit("related.py", [local_run, "tea", "--out", tmp_path / "out"], tmp_path)


def test_inspect(cluster, log_options, tmp_path):
    assert "product 7" in cluster.submit("inspect_input.py", log_options[:5], tmp_path)


def test_the_zip_serves_a_driver_that_has_no_rulesift(
    compare_with_local, cluster, bundle, local_run, log_options
):
    shipping = {
        "options": ["--py-files", bundle / "rulesift.zip"],
        "PYSPARK_DRIVER_PYTHON": cluster.environment["PYSPARK_PYTHON"],
    }
    # Tea and phở no longer meet, and eggs are gone.
    untied = "product != 'eggs' and product != if(`order` % 2 = 0, 'tea', 'phở')"
    mined = compare_with_local("mine.py", [*log_options, "--where", untied], **shipping)
    compare_with_local("compare.py", [local_run, mined], **shipping)


def test_a_bare_python_is_told_what_to_ship_and_the_environment_serves_it(
    cluster, bundle, log_options, local_run, tmp_path
):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    arguments = [*log_options, "--out", tmp_path / "out"]
    with pytest.raises(
        AssertionError, match=r"(?s)Error: The executors' Python .* lacks .*numba.*--archives"
    ):
        cluster.submit("run.py", arguments, tmp_path, PYSPARK_PYTHON=str(tmp_path / "bare/bin/python"))
    archive = ["--archives", f"{bundle}/environment.tar.gz#environment"]
    cluster.submit("run.py", arguments, tmp_path, options=archive, PYSPARK_PYTHON="./environment/bin/python")
    assert_same_results(tmp_path / "out", local_run)


def test_a_cluster_that_may_grow_is_asked_for_the_cores_that_it_allows(cluster):
    script = (
        "from pyspark.sql import SparkSession; from rulesift.engine.placement import parallelism;"
        "spark = SparkSession.builder.getOrCreate(); print(parallelism(spark, 1), parallelism(spark, 100))"
    )
    settings = ["spark.dynamicAllocation.enabled=true", "spark.dynamicAllocation.maxExecutors=6"]
    settings += ["spark.executor.cores=1", "spark.executor.memory=700m", "spark.ui.enabled=false"]
    arguments = " ".join(
        [f"--master {cluster.url}", *(f"--conf {each}" for each in settings), "pyspark-shell"]
    )
    variables = cluster.environment | {"PYSPARK_SUBMIT_ARGS": arguments}
    assert subprocess.check_output([sys.executable, "-c", script], env=variables, text=True).split() == [
        "2",
        "6",
    ]
