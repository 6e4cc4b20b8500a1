"""pandas, Polars and Arrow frames, handed to Spark."""

from typing import Any

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from rulesift.engine.sessions.facts import is_spark_frame
from rulesift.engine.transfer import from_arrow
from rulesift.errors import InputError
from rulesift.reading.sources.arrow_types import as_spark_takes_it


def as_spark_frame(spark: SparkSession, frame: Any) -> DataFrame:
    """A Spark frame stays as it is."""
    if is_spark_frame(frame):
        return frame
    if hasattr(type(frame), "to_spark"):
        # pandas on Spark.
        return frame.to_spark()
    table = _as_arrow(frame)
    table = table.cast(as_spark_takes_it(table.schema), safe=False)
    return from_arrow(spark, table, from_arrow_schema(table.schema, prefer_timestamp_ntz=True))


def _as_arrow(frame: Any) -> pa.Table:
    if isinstance(frame, pd.DataFrame):
        if any(frame.index.names):
            frame = frame.reset_index(allow_duplicates=True)
        return pa.table([_from_pandas(cells) for _, cells in frame.items()], [*map(str, frame.columns)])
    if hasattr(type(frame), "collect_schema"):
        # Polars, which may be lazy.
        return frame.lazy().collect().to_arrow()
    if hasattr(frame, "__arrow_c_stream__"):
        return pa.table(frame)
    raise InputError(
        f"The input is a {type(frame).__name__}. Give a path, or a Spark, pandas, Polars or Arrow frame."
    )


def _from_pandas(cells: pd.Series) -> pa.Array:
    if isinstance(cells.dtype, pd.SparseDtype):
        cells = cells.sparse.to_dense()
    try:
        return pa.array(cells, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        # A spreadsheet's column of codes comes as numbers and text side by side.
        return pa.array(cells.map(_as_text, na_action="ignore"), from_pandas=True)


def _as_text(cell: Any) -> str | list[str]:
    return [str(each) for each in cell] if pd.api.types.is_list_like(cell) else str(cell)
