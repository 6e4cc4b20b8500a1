"""Arrow has more types than Spark."""

import pyarrow as pa


def as_spark_takes_it(schema: pa.Schema) -> pa.Schema:
    """The nearest types that Spark has. Times lose what is below a microsecond."""
    return pa.schema([(field.name, _nearest(field.type)) for field in schema])


def _nearest(kind: pa.DataType) -> pa.DataType:
    types = pa.types
    if types.is_dictionary(kind):
        return _nearest(kind.value_type)
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        return pa.list_(_nearest(kind.value_type))
    if types.is_struct(kind):
        return pa.struct([(field.name, _nearest(field.type)) for field in kind])
    if types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz)
    if types.is_duration(kind):
        return pa.duration("us")
    if kind == pa.uint64():
        return pa.decimal128(20, 0)
    if types.is_unsigned_integer(kind):
        return pa.int64()
    if (
        types.is_large_string(kind)
        or types.is_string_view(kind)
        or types.is_time(kind)
        or types.is_null(kind)
    ):
        return pa.string()
    if types.is_large_binary(kind) or types.is_fixed_size_binary(kind):
        return pa.binary()
    return {pa.float16(): pa.float32(), pa.date64(): pa.date32()}.get(kind, kind)
