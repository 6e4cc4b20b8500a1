"""A result comes from one state of its input, or it fails.

Spark computes a frame again where caching is refused, after its cache is released, and after the session
writes to a table or a folder that it came from. The checks here are part of the plan, so they also hold for a
result's frames that are queried much later.
"""

from collections.abc import Collection

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import BinaryType

from rulesift.engine.materialise import can_cache
from rulesift.engine.quoting import column
from rulesift.errors import RulesiftError, as_task_error

_CHANGED = RulesiftError(
    "The input changed after the job began to read it, and Spark no longer has its earlier rows. Run the "
    "job again, and save its result before the input changes. Or give a Delta table by its path or as "
    "table:NAME, which is read at one version."
)


def in_one_state(frame: DataFrame, *, ignoring: Collection[str] = ()) -> DataFrame:
    """The same rows. Where caching is refused, any query of them fails once they are not those of now.

    `ignoring` names columns that depend on how Spark splits the input.
    """
    if can_cache(frame.sparkSession):
        return frame
    checksums = row_checksums(frame, [name for name in frame.columns if name not in ignoring])
    return failing_on_change(frame, checksums, total_of(checksums))


def row_checksums(frame: DataFrame, names: list[str]) -> DataFrame:
    """A `checksum` of those columns for each row."""
    return frame.select(F.xxhash64(F.lit(0), *(_hashable(frame, name) for name in names)).alias("checksum"))


def total_of(checksums: DataFrame) -> int:
    # One row. Spark Connect remembers the files of a plan that it ran, so this must not be the check's own.
    [(total,)] = _total(checksums).limit(1).collect()
    return int(total)


def failing_on_change(frame: DataFrame, checksums: DataFrame, expected: int) -> DataFrame:
    """The same rows, but any query of them fails unless the column `checksum` still adds up to that."""
    message = as_task_error(_CHANGED)
    is_unchanged = F.col("total").cast("string") == str(expected)
    # No rows, or a failure. It fails twice over, so that no pruning of columns or rows can drop the check.
    check = (
        _total(checksums)
        .where(F.assert_true(is_unchanged, message).isNotNull())
        .select([F.raise_error(message).cast(field.dataType).alias(field.name) for field in frame.schema])
    )
    # Spark lists the files of each side in turn. With the check last, it sees all that the rows saw.
    return frame.union(check)


def _total(checksums: DataFrame) -> DataFrame:
    return checksums.select(
        F.coalesce(F.sum(F.col("checksum").cast("decimal(38, 0)")), F.lit(0)).alias("total")
    )


def _hashable(frame: DataFrame, name: str) -> Column:
    values = column(name)
    return values if frame.schema[name].dataType == BinaryType() else values.cast("string")
