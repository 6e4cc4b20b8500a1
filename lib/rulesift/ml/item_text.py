"""Items of any Spark type as text, which is what the miner works on, and back without loss."""

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, DataType, IntegralType, StringType, StructType

# Spark's JSON would otherwise cut times to milliseconds.
_JSON_OPTIONS = {
    "timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX",
    "timestampNTZFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS",
    "timeZone": "UTC",
}


def is_plain(kind: DataType) -> bool:
    """Whether a cast to text and back keeps every value."""
    return isinstance(kind, StringType | IntegralType)


def as_text(items: Column, kind: ArrayType) -> Column:
    if is_plain(kind.elementType):
        return items.cast("array<string>")
    return F.transform(
        items, lambda item: F.when(item.isNotNull(), F.to_json(F.struct(item.alias("v")), _JSON_OPTIONS))
    )


def from_text(items: Column, kind: ArrayType) -> Column:
    if is_plain(kind.elementType):
        return items.cast(ArrayType(kind.elementType))
    wrapper = StructType().add("v", kind.elementType)
    return F.transform(items, lambda item: F.from_json(item, wrapper, _JSON_OPTIONS)["v"])
