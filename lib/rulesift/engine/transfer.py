"""Moving data between Spark, Arrow and NumPy."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import types as T
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import DataType, StructType

Batches = Iterable[pa.RecordBatch]
ArrowRows = TypeVar("ArrowRows", pa.Table, pa.RecordBatch)

# Columns as Spark's types, or as text such as "item string, count long".
Schema = StructType | Mapping[str, DataType] | str

VALUE_SCHEMA = "value binary"
_TYPES = {
    "string": T.StringType(),
    "binary": T.BinaryType(),
    "boolean": T.BooleanType(),
    "int": T.IntegerType(),
    "long": T.LongType(),
    "double": T.DoubleType(),
}


def spark_type(name: str) -> DataType:
    """One of _TYPES, or an array of one. Spark's own parser needs a session, which a task lacks."""
    return T.ArrayType(_TYPES[name[6:-1]]) if name.startswith("array<") else _TYPES[name]


def as_struct(schema: Schema) -> StructType:
    if isinstance(schema, StructType):
        return schema
    if isinstance(schema, str):
        schema = {name: spark_type(kind) for name, kind in map(str.split, schema.split(","))}
    return StructType([T.StructField(name, kind) for name, kind in schema.items()])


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


def value_batch(value: object) -> pa.RecordBatch:
    """Any value as a row of VALUE_SCHEMA. Such pickles pass only between one job's tasks and its driver."""
    return pa.record_batch([pa.array([pickle.dumps(value, pickle.HIGHEST_PROTOCOL)])], ["value"])


def values_in(batches: Batches) -> Iterator[Any]:
    return (pickle.loads(cell.as_buffer()) for batch in batches for cell in batch["value"])


def collect_values(frame: DataFrame) -> list[Any]:
    """What the tasks gave to `value_batch`. The caller states what bounds it."""
    return list(values_in(collect_arrow(frame).to_batches()))


def with_columns(batch: ArrowRows, columns: Mapping[str, Any]) -> ArrowRows:
    """Each in the place of the column of its name, or else at the end."""
    return batch.from_pydict(dict(zip(batch.schema.names, batch.columns, strict=True)) | dict(columns))
