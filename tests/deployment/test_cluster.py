from contextlib import ExitStack

import pytest

from rulesift.engine.sessions import executors
from rulesift.errors import RulesiftError
from twins.same_results import assert_same_results


def test_a_cluster_that_loses_an_executor_gives_what_local_mode_gives(
    cluster, log_options, local_run, tmp_path
):
    log = cluster.submit(
        "run.py", [*log_options, "--out", f"file://{tmp_path}/out"], tmp_path, kill_in="Finding itemsets"
    )
    assert_same_results(tmp_path / "out", local_run)
    assert "phở" in log


def test_executors_that_lack_a_package_are_told_what_to_ship(spark, monkeypatch):
    monkeypatch.setitem(executors._TASK_MODULES, "no_such_module", "its-package")
    with pytest.raises(RulesiftError, match=r"(?s)lacks its-package\..*scripts/bundle.*--archives"):
        executors.prepare_executors(spark, ExitStack(), connect=False)
