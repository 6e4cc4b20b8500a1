"""The columns of Parquet and ORC files."""

from contextlib import suppress
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

from rulesift.engine.quoting import column, quoted
from rulesift.reading.sources.arrow_types import as_spark_takes_it
from rulesift.reading.sources.failures import file_name, root_cause, unreadable
from rulesift.reading.sources.listing import Listing
from rulesift.results.locations import without_globs

_LONGEST_FOOTER = 16_000_000


def load_columnar(listing: Listing, files: list[str]) -> DataFrame:
    """The last file gives the columns and their types. Columns that only earlier files have follow."""
    paths = [without_globs(unquote(file)) for file in files]
    try:
        schema = listing.spark.read.load(paths[-1], listing.format).schema
    except Exception as error:
        if listing.format != "parquet":
            raise unreadable(file_name(files[-1]), root_cause(error)) from None
        # The footer is damaged, or has a type that Spark lacks. Arrow can tell which.
        return _with_types_that_spark_lacks(listing, files[-1])
    if len(files) > 1:
        # This fails if a column's type has changed, which the reader itself allows for.
        with suppress(Exception):
            merged = listing.spark.read.load(paths, listing.format, mergeSchema="true").schema
            known = {name.lower() for name in schema.names}
            schema = StructType([*schema, *(field for field in merged if field.name.lower() not in known)])
    return listing.load(listing.format, schema)


def _with_types_that_spark_lacks(listing: Listing, file: str) -> DataFrame:
    """pandas writes times in nanoseconds, which Spark reads only as numbers. Times of day are left out."""
    stored = _arrow_schema(listing, file)
    nanos = {field.name: field.type for field in stored if getattr(field.type, "unit", None) == "ns"}
    fields = [field for field in stored if not pa.types.is_time(field.type)]
    fields = [field.with_type(pa.int64()) if field.name in nanos else field for field in fields]
    schema = from_arrow_schema(as_spark_takes_it(pa.schema(fields)), prefer_timestamp_ntz=True)
    frame = listing.load("parquet", schema)
    times = {name: kind for name, kind in nanos.items() if pa.types.is_timestamp(kind)}
    return frame.select(
        [_from_nanos(name, times[name].tz) if name in times else column(name) for name in frame.columns]
    )


def _from_nanos(name: str, zone: str | None) -> Column:
    micros = f"{quoted(name)} div 1000"
    if zone is not None:
        return F.expr(f"timestamp_micros({micros})").alias(name)
    since_1970 = f"make_dt_interval(0, 0, 0, cast({micros} as decimal(18, 0)) * 0.000001)"
    return F.expr(f"timestamp_ntz '1970-01-01 00:00:00' + {since_1970}").alias(name)


def _arrow_schema(listing: Listing, file: str) -> pa.Schema:
    """Spark fetches the footer, since Python may have no way to reach the file."""
    content = listing.spark.read.load(without_globs(unquote(file)), "binaryFile")
    ending = F.expr(f"substring(content, -least(length, {_LONGEST_FOOTER}))")
    # One row, or none for an empty file.
    footer = b"".join(bytes(row[0]) for row in content.select(ending).collect())
    try:
        return pq.read_metadata(pa.BufferReader(footer)).schema.to_arrow_schema()
    except (OSError, pa.ArrowException) as error:
        raise unreadable(file_name(file), " ".join(str(error).split())) from None
