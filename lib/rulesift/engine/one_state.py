"""Where caching is refused, each step of a job reads the input again. All must find the same rows."""

from collections.abc import Collection

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import BinaryType

from rulesift.engine.materialise import can_cache
from rulesift.engine.quoting import column
from rulesift.errors import RulesiftError, as_task_error

_CHANGED = RulesiftError(
    "The input changed while it was being read, and this platform refuses the caching that would keep its "
    "rows. Give a Delta table by its path or as table:NAME, which is read at one version, or a copy that "
    "stays as it is."
)


def in_one_state(frame: DataFrame, *, ignoring: Collection[str] = ()) -> DataFrame:
    """The same rows, but any query of them fails once they are not those of now.

    The check is part of the plan, so it also holds for a result's frames that are queried much later.
    `ignoring` names columns that depend on how Spark splits the input.
    """
    if can_cache(frame.sparkSession):
        return frame
    cells = [_hashable(frame, name) for name in frame.columns if name not in ignoring]
    hashes = F.xxhash64(F.lit(0), *cells).cast("decimal(38, 0)")
    state = frame.select(F.concat_ws(" ", F.count(F.lit(1)), F.sum(hashes)).alias("state"))
    # One row. Spark Connect remembers the files of a plan that it ran, so this must not be the check's own.
    [(expected,)] = state.limit(1).collect()
    message = as_task_error(_CHANGED)
    # No rows, or a failure. It fails twice over, so that no pruning of columns or rows can drop the check.
    check = state.where(F.assert_true(F.col("state") == expected, message).isNotNull()).select(
        [F.raise_error(message).cast(field.dataType).alias(field.name) for field in frame.schema]
    )
    # Spark lists the files of each side in turn. With the check last, it sees all that the rows saw.
    return frame.union(check)


def _hashable(frame: DataFrame, name: str) -> Column:
    values = column(name)
    return values if frame.schema[name].dataType == BinaryType() else values.cast("string")
