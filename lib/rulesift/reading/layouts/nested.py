"""Orders whose items are an array of records, as web shops and Google Analytics export them."""

from dataclasses import replace

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, DataType, StructType

from rulesift.engine.quoting import column
from rulesift.errors import InputError
from rulesift.reading.columns import loosely
from rulesift.reading.settings import NO_BASKET, InputSettings
from rulesift.reading.sources.frames import FrameSource
from rulesift.reading.sources.source import Source

# The key of an order that has none named.
ORDER = "order's row"


def record_fields(kind: DataType) -> list[str]:
    """Those of an array of records. Empty for any other type."""
    return (
        kind.elementType.names
        if isinstance(kind, ArrayType) and isinstance(kind.elementType, StructType)
        else []
    )


def as_order_lines(source: Source, settings: InputSettings) -> tuple[Source, InputSettings]:
    """Where the items are given as ARRAY.FIELD, a line for each record, with its fields named in that way."""
    item = settings.item or "".join(settings.items[:1])
    arrays = [
        name
        for name, kind in source.types.items()
        if record_fields(kind) and loosely(item).startswith(f"{loosely(name)}.")
    ]
    if not arrays or not isinstance(source, FrameSource):
        if settings.item is not None and not settings.basket:
            raise InputError(NO_BASKET)
        return source, settings
    orders = source.unfiltered(source.columns)
    if not settings.basket:
        orders = orders.withColumn(ORDER, F.monotonically_increasing_id())
    lines = orders.withColumn(arrays[0], F.explode_outer(column(arrays[0])))
    fields = [
        each
        for name, kind in zip(lines.columns, lines.schema, strict=True)
        for each in _flattened(name, kind.dataType)
    ]
    nested = FrameSource(lines.select(fields), source.facts, typed=source.typed)
    nested.files, nested.notices, nested.may_change = source.files, source.notices, source.may_change
    return nested, replace(settings, basket=settings.basket or (ORDER,), item=item, items=())


def _flattened(name: str, kind: DataType) -> list[Column]:
    if not isinstance(kind, StructType):
        return [column(name)]
    return [column(name).getField(field).alias(f"{name}.{field}") for field in kind.names]
