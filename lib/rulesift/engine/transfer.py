"""Moving data between Spark, Arrow and NumPy."""

from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from typing import TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import StructType

Batches = Iterable[pa.RecordBatch]
ArrowRows = TypeVar("ArrowRows", pa.Table, pa.RecordBatch)


def map_batches(
    frame: DataFrame, step: Callable[[Batches], Iterable[pa.RecordBatch]], schema: StructType | str
) -> DataFrame:
    """`mapInArrow`, for a step that sees the same Arrow types whatever the session's settings."""
    return frame.mapInArrow(lambda batches: iter(step(map(_with_plain_types, batches))), schema)


def _with_plain_types(rows: ArrowRows) -> ArrowRows:
    """With the usual types for text and bytes. A session that sets useLargeVarTypes sends the large ones."""
    schema = pa.schema(field.with_type(_plain_type(field.type)) for field in rows.schema)
    return rows if schema.types == rows.schema.types else rows.cast(schema)


def _plain_type(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_list(kind):
        return pa.list_(kind.value_field.with_type(_plain_type(kind.value_type)))
    if pa.types.is_struct(kind):
        return pa.struct(field.with_type(_plain_type(field.type)) for field in kind)
    if pa.types.is_large_string(kind):
        return pa.string()
    return pa.binary() if pa.types.is_large_binary(kind) else kind


def collect_arrow(frame: DataFrame) -> pa.Table:
    """All rows on the driver. The caller states what bounds them."""
    if hasattr(type(frame), "toArrow"):
        return _with_plain_types(frame.toArrow())
    # Spark 3.5
    rows = [row.asDict(recursive=True) for row in frame.collect()]
    return pa.Table.from_pylist(rows, schema=to_arrow_schema(frame.schema))


def from_arrow(spark: SparkSession, table: pa.Table, schema: StructType | str) -> DataFrame:
    """The reverse, for a table with the schema's columns."""
    if len(table) and hasattr(DataFrame, "toArrow"):
        return spark.createDataFrame(table, schema)
    # Spark 3.5 takes no Arrow table, and Spark 4 no empty one.
    return spark.createDataFrame(list(zip(*map(_python_values, table.columns), strict=True)), schema)


def _python_values(column: pa.ChunkedArray) -> list:
    values = column.to_pylist()
    return (
        [None if pairs is None else dict(pairs) for pairs in values]
        if pa.types.is_map(column.type)
        else values
    )


def stacked(frames: Iterable[DataFrame]) -> DataFrame:
    """The rows of one or more frames that have the same columns."""
    return reduce(lambda one, other: one.union(other), frames)


def binary_cell(array: NDArray) -> pa.Array:
    """A binary column of one row, which Spark moves without looking at its elements. It is not a copy."""
    ends, data = np.array([0, array.nbytes], np.int32), np.ascontiguousarray(array)
    return pa.Array.from_buffers(pa.binary(), 1, [None, pa.py_buffer(ends), pa.py_buffer(data)])


def cell_array(cell: pa.Scalar, dtype: DTypeLike) -> NDArray:
    """The array in such a cell, as an aligned, writable copy: numba compiles once per array kind."""
    return np.frombuffer(cell.as_buffer(), dtype).copy()


def list_column(offsets: NDArray, values: pa.Array) -> pa.ListArray:
    """An array column whose row i is values[offsets[i]:offsets[i + 1]]."""
    return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), values)


def gathered(batches: Batches, weight: Callable[[pa.RecordBatch], int], enough: int) -> Iterator[pa.Table]:
    """Runs of batches that weigh at least `enough`, and then the rest."""
    pending: list[pa.RecordBatch] = []
    total = 0
    for batch in batches:
        pending.append(batch)
        total += weight(batch)
        if total >= enough:
            yield pa.Table.from_batches(pending)
            pending, total = [], 0
    if pending:
        yield pa.Table.from_batches(pending)


def free_idle_memory() -> None:
    """For a task that will hold much. A worker keeps what earlier tasks freed, in pieces too small to use."""
    pa.default_memory_pool().release_unused()


def split_by(labels: NDArray) -> Iterator[tuple[int, NDArray[np.int64]]]:
    """Each distinct label with its positions."""
    order = np.argsort(labels, kind="stable")
    for same in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1) if len(order) else []:
        yield int(labels[same[0]]), same


def to_cell(table: pa.Table) -> bytes:
    """A table as one binary cell, which Spark moves without looking inside."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


def from_cell(cell: pa.Scalar) -> pa.Table:
    # The copy is aligned, which a cell in the middle of a column is not.
    return pa.ipc.open_stream(cell.as_py()).read_all()
