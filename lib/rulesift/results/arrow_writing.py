"""Parquet written by Arrow inside the tasks, for rows that Python made and a disk that it can reach.

Spark's writer would take each value through the JVM, one at a time, at several times the cost.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark import TaskContext
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import to_arrow_type

from rulesift.engine.chains import chained, is_chained
from rulesift.engine.sessions.facts import has_jvm, setting
from rulesift.engine.sessions.own_spark import local_cores
from rulesift.engine.transfer import Batches, gathered

# Where Spark looks for the columns' metadata.
_SPARKS_SCHEMA = "org.apache.spark.sql.parquet.row.metadata"
_GROUP_BYTES = 64_000_000


def suits_arrow(frame: DataFrame) -> bool:
    """Only in local mode. On a cluster, two attempts at a task may write at once."""
    spark = frame.sparkSession
    return (
        is_chained(frame)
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
    n_rows = sum(row.n for row in chained(frame, partial(_write_part, folder, schema), "n long").collect())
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
    # Ids, measures and packed cells repeat too little to repay a dictionary.
    repeating = [
        f"{field.name}.list.element" if pa.types.is_list(field.type) else field.name
        for field in schema
        if field.name != "rule_id" and field.type not in (pa.float64(), pa.binary())
    ]
    return pq.ParquetWriter(folder / f"part-{number:05}.snappy.parquet", schema, use_dictionary=repeating)
