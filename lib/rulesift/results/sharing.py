"""Making sure that the driver and the executors mean one place by `--out`."""

from pathlib import Path

import pyarrow.parquet as pq
import pyspark
from pyspark.sql import DataFrame, Observation, SparkSession
from pyspark.sql import functions as F

from rulesift.engine.placement import one_row_per_task, parallelism
from rulesift.engine.sessions.facts import has_jvm, setting
from rulesift.errors import InputError
from rulesift.results.arrow_writing import suits_arrow, write_with_arrow
from rulesift.results.folder import Folder
from rulesift.results.locations import for_spark, for_spark_reader, local_path

_WAY_OUT = "Use a folder that every machine mounts, or a URI such as hdfs:///folder or s3a://bucket/folder."


def write_checked(frame: DataFrame, table: Folder, out: Folder) -> None:
    """Spark reports success even if some tasks wrote to a disk of their own, and their rows are missing."""
    folder = local_path(table.uri)
    n_written = (
        write_with_arrow(frame, folder)
        if folder and suits_arrow(frame)
        else _write(frame, for_spark(table.uri))
    )
    files = table.file_sizes()
    # Even an empty table has one file.
    if not files:
        raise InputError(
            f"Spark wrote where this process cannot see, so --out {out} is not shared. {_WAY_OUT}"
        )
    if folder:
        n_found = sum(pq.read_metadata(folder / file).num_rows for file in files)
    else:
        n_found = frame.sparkSession.read.schema(frame.schema).parquet(for_spark_reader(table.uri)).count()
    if n_found != n_written:
        raise InputError(
            f"Spark wrote {n_written:,} rows of {table.uri.rpartition('/')[2]}/, but {n_found:,} can be read "
            f"back, so --out {out} is not shared by all executors. {_WAY_OUT}"
        )


def _write(frame: DataFrame, uri: str) -> int:
    """Gives the number of rows."""
    spark = frame.sparkSession
    if not has_jvm(spark) and min(spark.version, pyspark.__version__) < "4":
        # Spark Connect 3.5 cannot observe a write.
        frame.write.parquet(uri)
        return frame.count()
    written = Observation()
    frame.observe(written, F.count(F.lit(1)).alias("rows")).write.parquet(uri)
    return written.get["rows"]


def require_shared(spark: SparkSession, staging: Folder, out: Folder) -> None:
    """In cluster deploy mode the driver's own disk is gone when the job ends, with all that was put there."""
    folder = local_path(staging.uri)
    if folder is None or not _driver_is_in_a_container(spark):
        return
    is_there = F.udf(lambda: folder.is_dir(), "boolean", useArrow=False)
    looks = one_row_per_task(spark, parallelism(spark, useful_tasks=1)).select(is_there())
    # An executor on the driver's machine sees even the container's folder. One row per core.
    if folder.is_relative_to(Path.cwd()) or not all(seen for (seen,) in looks.collect()):
        raise InputError(
            f"--out {out} is on the driver's own disk, which in cluster deploy mode is gone when the job "
            f"ends. {_WAY_OUT}"
        )


def _driver_is_in_a_container(spark: SparkSession) -> bool:
    # A driver's pod calls itself a client.
    on_kubernetes = setting(spark, "spark.kubernetes.submitInDriver") == "true"
    return has_jvm(spark) and (on_kubernetes or setting(spark, "spark.submit.deployMode") == "cluster")
