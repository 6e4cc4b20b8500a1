"""Arrow has more types than Spark."""

from collections.abc import Callable

import pyarrow as pa


def nearest_spark_type(
    kind: pa.DataType, instead: Callable[[pa.DataType], pa.DataType | None] = lambda kind: None
) -> pa.DataType:
    """Times lose what is below a microsecond. `instead` may name another type, at any depth."""
    types = pa.types
    if (other := instead(kind)) is not None:
        return other
    if types.is_dictionary(kind):
        return nearest_spark_type(kind.value_type, instead)
    if types.is_map(kind):
        return pa.map_(*(nearest_spark_type(each, instead) for each in (kind.key_type, kind.item_type)))
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        return pa.list_(nearest_spark_type(kind.value_type, instead))
    if types.is_struct(kind):
        return pa.struct([(field.name, nearest_spark_type(field.type, instead)) for field in kind])
    if types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz)
    if types.is_duration(kind):
        return pa.duration("us")
    if types.is_decimal(kind):
        return pa.decimal128(kind.precision, kind.scale) if kind.precision <= 38 else pa.string()
    if kind == pa.uint64():
        return pa.decimal128(20, 0)
    if types.is_unsigned_integer(kind):
        return pa.int64()
    if kind in (pa.large_string(), pa.string_view(), pa.null()) or types.is_time(kind):
        return pa.string()
    if kind in (pa.large_binary(), pa.binary_view()) or types.is_fixed_size_binary(kind):
        return pa.binary()
    if kind == pa.float16():
        return pa.float32()
    return pa.date32() if kind == pa.date64() else kind
