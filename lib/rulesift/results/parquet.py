"""Writing a table where the driver and the executors mean one place by `--out`.

Arrow writes it inside the tasks, if Python made the rows and can reach the disk. Spark's writer would take
each value through the JVM, at several times the cost."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pyspark
from pyspark import TaskContext
from pyspark.sql import DataFrame, Observation, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import to_arrow_type

from rulesift.engine.batches import Batches, gathered
from rulesift.engine.placement import one_row_per_task, parallelism
from rulesift.engine.rows import SparkRows
from rulesift.engine.sessions.facts import has_jvm, setting
from rulesift.engine.sessions.own_spark import local_cores
from rulesift.errors import InputError
from rulesift.results.folder import Folder
from rulesift.results.locations import for_spark, for_spark_reader, local_path

# Where Spark looks for the columns' metadata.
_SPARKS_SCHEMA = "org.apache.spark.sql.parquet.row.metadata"
_GROUP_BYTES = 64_000_000
_WAY_OUT = "Use a folder that every machine mounts, or a URI such as hdfs:///folder or s3a://bucket/folder."


def suits_arrow(frame: DataFrame) -> bool:
    """Only in local mode. On a cluster, two attempts at a task may write at once."""
    spark = frame.sparkSession
    return (
        bool(SparkRows.of(frame).steps)
        and has_jvm(spark)
        and local_cores(str(setting(spark, "spark.master"))) is not None
        and setting(spark, "spark.sql.parquet.compression.codec") in (None, "snappy")
    )


def write_with_arrow(frame: DataFrame, folder: Path) -> int:
    """Gives the number of rows. Even an empty table has one file."""
    fields = [(field.name, to_arrow_type(field.dataType)) for field in frame.schema]
    schema = pa.schema(fields, {_SPARKS_SCHEMA: frame.schema.json()})
    folder.mkdir(parents=True)
    # One row per task.
    n_rows = sum(
        SparkRows.of(frame).map(partial(_write_part, folder, schema), "n long").collect()["n"].to_pylist()
    )
    if not n_rows:
        _writer(folder, 0, schema).close()
    (folder / "_SUCCESS").touch()
    return n_rows


def _write_part(folder: Path, schema: pa.Schema, batches: Batches) -> Iterator[pa.RecordBatch]:
    groups = gathered(filter(len, batches), lambda batch: batch.nbytes, _GROUP_BYTES)
    if (group := next(groups, None)) is None:
        return
    task, n_rows = TaskContext.get(), 0
    assert task is not None
    with _writer(folder, task.partitionId(), schema) as writer:
        while group is not None:
            writer.write_table(group.cast(schema), len(group))
            n_rows += len(group)
            group = next(groups, None)
    yield pa.record_batch([pa.array([n_rows], pa.int64())], ["n"])


def _writer(folder: Path, number: int, schema: pa.Schema) -> pq.ParquetWriter:
    repeating = [
        path for field in schema if field.name != "rule_id" for path in _repeating(field.name, field.type)
    ]
    return pq.ParquetWriter(folder / f"part-{number:05}.snappy.parquet", schema, use_dictionary=repeating)


def _repeating(path: str, kind: pa.DataType) -> list[str]:
    """Parquet's paths of the values in a column. Measures and packed cells seldom repeat."""
    if pa.types.is_list(kind):
        return _repeating(f"{path}.list.element", kind.value_type)
    if pa.types.is_struct(kind):
        return [inner for field in kind for inner in _repeating(f"{path}.{field.name}", field.type)]
    return [] if kind in (pa.float64(), pa.binary()) else [path]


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
