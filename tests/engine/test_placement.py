import pytest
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
