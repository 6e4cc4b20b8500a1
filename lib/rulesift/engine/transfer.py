"""Moving data between Spark, Arrow and NumPy."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import types as T
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import DataType, StructType

from rulesift.engine.batches import ArrowRows, Batches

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


def value_batch(value: object) -> pa.RecordBatch:
    """Any value as a row of VALUE_SCHEMA. Such pickles pass only between one job's tasks and its driver."""
    return pa.record_batch([pa.array([pickle.dumps(value, pickle.HIGHEST_PROTOCOL)])], ["value"])


def values_in(batches: Batches) -> Iterator[Any]:
    return (pickle.loads(cell.as_buffer()) for batch in batches for cell in batch["value"])


def collect_values(frame: DataFrame) -> list[Any]:
    """What the tasks gave to `value_batch`. The caller states what bounds it."""
    return list(values_in(collect_arrow(frame).to_batches()))
