"""pandas, Polars and Arrow frames. Only the columns that a job needs are handed to Spark."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema, from_arrow_type

from rulesift.engine.quoting import literal
from rulesift.engine.sessions.facts import is_spark_frame
from rulesift.engine.transfer import from_arrow
from rulesift.errors import InputError
from rulesift.reading.sources.arrow_types import nearest_spark_type
from rulesift.reading.sources.frames import FrameSource, require_distinct_names
from rulesift.reading.sources.source import SAMPLE_ROWS

# What a library raises for a value or a type that it cannot convert.
_NOT_CONVERTIBLE = (pa.ArrowException, OverflowError, TypeError, ValueError)


@dataclass(frozen=True)
class _LocalColumn:
    cells: Any
    # To an Arrow array, and to a list of Python's values.
    to_arrow: Callable[[Any], pa.Array | pa.ChunkedArray]
    to_list: Callable[[Any], list[Any]]
    # A pandas column of objects, whose type only all its rows can tell.
    is_untyped: bool = False

    def converted(self, n_rows: int | None = None) -> pa.Array | pa.ChunkedArray:
        """In a type that Spark has, or else as text."""
        cells = self.cells[:n_rows]
        try:
            values = self.to_arrow(cells)
            values = values.cast(nearest_spark_type(values.type, _refuse_extensions), safe=False)
            from_arrow_type(values.type)
        except _NOT_CONVERTIBLE:
            return _as_text(self.to_list(cells))
        return values

    def first_rows(self) -> pa.Array | pa.ChunkedArray:
        """With the type of the whole column. Whatever follows text is text too."""
        first = self.converted(SAMPLE_ROWS)
        is_text = first.type == pa.string() and first.null_count < len(first)
        return self.converted()[:SAMPLE_ROWS] if self.is_untyped and not is_text else first


class LocalFrameSource(FrameSource):
    def __init__(self, spark: SparkSession, frame: Any) -> None:
        self._spark, self._columns = spark, _columns_of(frame)
        self._first_rows = pa.table({name: each.first_rows() for name, each in self._columns.items()})
        super().__init__(_to_spark(spark, self._first_rows), {"format": "DataFrame"})
        self._n_rows = len(next(iter(self._columns.values())).cells)
        self.may_change = False

    def stated_zone(self, name: str) -> str | None:
        zone = getattr(self._first_rows[name].type, "tz", None)
        return zone and literal(zone)

    def unfiltered(self, names: Sequence[str]) -> DataFrame:
        names = names or self.columns[:1]
        return _to_spark(self._spark, pa.table({name: self._columns[name].converted() for name in names}))

    def read_by_arrow(self) -> None:
        return None


def open_frame(spark: SparkSession, frame: Any) -> FrameSource:
    if is_spark_frame(frame) or _is_pandas_on_spark(frame):
        return FrameSource(as_spark_frame(spark, frame), {"format": "DataFrame"})
    return LocalFrameSource(spark, frame)


def as_spark_frame(spark: SparkSession, frame: Any) -> DataFrame:
    """With all its columns. A Spark frame stays as it is."""
    if is_spark_frame(frame):
        return frame
    if _is_pandas_on_spark(frame):
        return frame.to_spark()
    return _to_spark(spark, pa.table({name: each.converted() for name, each in _columns_of(frame).items()}))


def _is_pandas_on_spark(frame: Any) -> bool:
    return hasattr(type(frame), "to_spark")


def _to_spark(spark: SparkSession, table: pa.Table) -> DataFrame:
    return from_arrow(spark, table, from_arrow_schema(table.schema, prefer_timestamp_ntz=True))


def _columns_of(frame: Any) -> dict[str, _LocalColumn]:
    if isinstance(frame, pd.DataFrame):
        if any(frame.index.names):
            frame = frame.reset_index(allow_duplicates=True)
        names = list(map(str, frame.columns))
        columns = [_pandas_column(cells) for _, cells in frame.items()]
    elif hasattr(type(frame), "collect_schema"):
        # Polars, which may be lazy.
        frame = frame.lazy().collect()
        names = frame.columns
        columns = [_LocalColumn(cells, _polars_to_arrow, lambda cells: cells.to_list()) for cells in frame]
    elif hasattr(frame, "__arrow_c_stream__"):
        table = pa.table(frame)
        names = table.column_names
        columns = [
            _LocalColumn(cells, lambda cells: cells, pa.ChunkedArray.to_pylist) for cells in table.columns
        ]
    else:
        raise InputError(
            f"The input is a {type(frame).__name__}. Give a path, or a Spark, pandas, Polars or Arrow frame."
        )
    if not names:
        raise InputError("The frame has no columns. Check that it is the input that you meant.")
    require_distinct_names(names)
    return dict(zip(names, columns, strict=True))


def _pandas_column(cells: pd.Series) -> _LocalColumn:
    if isinstance(cells.dtype, pd.SparseDtype):
        cells = cells.sparse.to_dense()
    return _LocalColumn(
        cells.reset_index(drop=True),
        partial(pa.array, from_pandas=True),
        lambda cells: cells.astype(object).where(cells.notna(), None).tolist(),
        is_untyped=cells.dtype == object,
    )


def _polars_to_arrow(cells: Any) -> pa.Array:
    # Polars would hand over the objects' addresses.
    return pa.array(cells.to_list()) if cells.dtype.is_object() else cells.to_arrow()


def _refuse_extensions(kind: pa.DataType) -> None:
    """What a period, an interval or a UUID is stored as says less than its text."""
    if isinstance(kind, pa.BaseExtensionType):
        raise TypeError(f"Spark has no {kind}")


def _as_text(cells: list[Any]) -> pa.Array:
    """A spreadsheet's column of codes, too, comes as numbers and text side by side."""

    def text(cell: Any) -> str | None:
        return None if cell is None else str(cell)

    def is_list(cell: Any) -> bool:
        return pd.api.types.is_list_like(cell) and not isinstance(cell, dict)

    if any(map(is_list, cells)) and all(cell is None or is_list(cell) for cell in cells):
        return pa.array(
            [None if cell is None else list(map(text, cell)) for cell in cells], pa.list_(pa.string())
        )
    return pa.array(map(text, cells), pa.string())
