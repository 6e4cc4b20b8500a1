import pytest
from pyspark.errors import AnalysisException
from pyspark.sql import functions as F

from rulesift.engine.placement import one_row_per_task, parallelism, place


@pytest.mark.parametrize("n_tasks", [1, 7, 24])
def test_rows_land_on_the_task_that_they_name(spark, n_tasks):
    rows = spark.range(3 * n_tasks).select((F.col("id") % n_tasks).alias("task"))
    placed = place(rows, "task", n_tasks).select("task", F.spark_partition_id()).collect()
    assert sorted(map(tuple, placed)) == [(task, task) for task in range(n_tasks) for _ in range(3)]


def test_each_row_of_a_task_list_has_its_own_task(spark):
    rows = one_row_per_task(spark, 5).select("id", F.spark_partition_id()).collect()
    assert sorted(map(tuple, rows)) == [(task, task) for task in range(5)]


def test_parallelism_is_the_number_of_cores_of_the_session(spark):
    assert parallelism(spark) == 2


class Cluster:
    """The shared session, with two cores now, and the settings of a cluster that may grow."""

    def __init__(self, spark, settings):
        self.range, self.conf, self._settings = spark.range, self, settings

    def get(self, key, default):
        if self._settings is None:
            raise AnalysisException(f"[CONFIG_NOT_AVAILABLE] Configuration {key} is not available.")
        return self._settings.get(key.removeprefix("spark."), default)


GROWING = {"dynamicAllocation.enabled": "true", "executor.cores": "4"}


@pytest.mark.parametrize(
    ("settings", "for_little_and_much_work"),
    [
        ({"executor.cores": "4"}, [2, 2]),
        (GROWING, [2, 1000]),
        (GROWING | {"dynamicAllocation.maxExecutors": "10"}, [2, 40]),
        (GROWING | {"dynamicAllocation.maxExecutors": "10", "task.cpus": "2"}, [2, 20]),
        (GROWING | {"default.parallelism": "12"}, [12, 12]),
        # Databricks serverless.
        (None, [2, 1000]),
    ],
)
def test_work_is_sized_by_the_data_and_the_cores_that_may_come(spark, settings, for_little_and_much_work):
    cluster = Cluster(spark, settings)
    assert [parallelism(cluster, 1), parallelism(cluster, 1000)] == for_little_and_much_work
