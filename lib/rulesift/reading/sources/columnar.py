"""Parquet and ORC files."""

import os
from collections import defaultdict
from contextlib import suppress
from functools import cached_property, partial
from urllib.parse import unquote

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType, TimestampType

from rulesift.engine import sizing
from rulesift.engine.quoting import column, literal, quoted
from rulesift.reading.sources.arrow_types import nearest_spark_type
from rulesift.reading.sources.failures import file_name, file_path, root_cause, unreadable
from rulesift.reading.sources.frames import FrameSource, clock_time_at
from rulesift.reading.sources.listing import Listing
from rulesift.reading.sources.local_parquet import LocalParquet
from rulesift.reading.sources.parquet_footers import Footer
from rulesift.records import InputFacts
from rulesift.results.locations import for_spark_reader

_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


class ParquetSource(FrameSource):
    """`frame` is the rows of these files of the listing, and nothing else."""

    def __init__(self, frame: DataFrame, facts: InputFacts, listing: Listing, files: list[str]) -> None:
        super().__init__(frame, facts)
        self._listing, self._files_read = listing, files

    def stated_zone(self, name: str) -> str | None:
        if self.types[name] != TimestampType():
            return None
        files_by_zone = defaultdict(list)
        for file, zones in self._zones.items():
            if name in zones:
                files_by_zone[zones[name]].append(file)
        if not files_by_zone:
            return None
        if list(map(len, files_by_zone.values())) == [len(self._files_read)]:
            return literal(next(iter(files_by_zone)))
        # Spark writes file:///x in one place and file:/x in another.
        path = "regexp_replace(_metadata.file_path, ':/+', ':/')"
        cases = (
            f"when {path} in ({', '.join(literal(_one_slash(file)) for file in files)}) then {literal(zone)}"
            for zone, files in files_by_zone.items()
        )
        return f"case {' '.join(cases)} else current_timezone() end"

    def read_by_arrow(self) -> LocalParquet | None:
        return LocalParquet.of_listing(self.frame, self._listing, self._files_read, self.is_filtered)

    @cached_property
    def _zones(self) -> dict[str, dict[str, str]]:
        """By file and column. On a store, all footers are fetched only if the first or last names a zone."""
        files, fetch = self._files_read, partial(Footer.fetched, self._listing.spark)
        if not files[0].startswith("file:") and not any(fetch(file).zones for file in {files[0], files[-1]}):
            return {}
        return {file: fetch(file).zones for file in files}


def load_columnar(listing: Listing, files: list[str]) -> DataFrame:
    """The last file gives the columns and their types. Columns that only earlier files have follow."""
    paths = [for_spark_reader(unquote(file)) for file in files]
    try:
        schema = listing.spark.read.load(paths[-1], listing.format).schema
    except Exception as error:
        if listing.format != "parquet":
            raise unreadable(file_name(files[-1]), root_cause(error)) from None
        # The footer is damaged, or has a type that Spark lacks. Arrow can tell which.
        return _with_types_that_spark_lacks(listing, Footer.fetched(listing.spark, files[-1]))
    if len(files) > 1:
        # This fails if a column's type has changed, which the reader itself allows for.
        with suppress(Exception):
            if listing.format == "parquet" and _are_few_and_local(files):
                paths = _with_new_columns(files, paths, schema.names)
            merged = (
                listing.spark.read.load(paths, listing.format, mergeSchema="true").schema if paths else schema
            )
            known = {name.lower() for name in schema.names}
            schema = StructType([*schema, *(field for field in merged if field.name.lower() not in known)])
    return listing.load(listing.format, schema)


def _are_few_and_local(files: list[str]) -> bool:
    return len(files) <= sizing.ARROW_FILES and all(
        file.startswith("file:") and os.path.exists(file_path(file)) for file in files
    )


def _with_new_columns(files: list[str], paths: list[str], known: list[str]) -> list[str]:
    """The paths of the files that have other columns. Their footers show that far sooner than Spark would."""
    columns = (Footer.of_local_file(file_path(file)).schema.names for file in files)
    return [path for path, names in zip(paths, columns, strict=True) if not set(names) <= set(known)]


def _one_slash(file: str) -> str:
    scheme, _, rest = file.partition(":")
    return f"{scheme}:/{rest.lstrip('/')}"


def _with_types_that_spark_lacks(listing: Listing, footer: Footer) -> DataFrame:
    """Spark reads those as the numbers or bytes that are stored, which are then converted."""
    stored = pa.schema({field.name: nearest_spark_type(field.type, _as_stored) for field in footer.schema})
    frame = listing.load("parquet", from_arrow_schema(stored, prefer_timestamp_ntz=True))
    uuids = [leaf.path for leaf in footer.metadata.schema if leaf.logical_type.type == "UUID"]

    def converted(name: str) -> Column:
        kind = footer.schema.field(name).type if name in footer.schema.names else pa.null()
        if name in uuids:
            return _uuid_text(column(name))
        if f"{name}.list.element" in uuids:
            return F.transform(column(name), _uuid_text)
        if pa.types.is_time(kind):
            seconds = f"{quoted(name)} div {_PER_SECOND[kind.unit]}"
            return F.date_format(F.expr(clock_time_at(f"({seconds}) * 1000000")), "HH:mm:ss")
        if pa.types.is_timestamp(kind) and kind.unit == "ns":
            micros = f"({quoted(name)} div 1000)"
            return F.expr(f"timestamp_micros({micros})" if kind.tz else clock_time_at(micros))
        return column(name)

    return frame.select([converted(name).alias(name) for name in frame.columns])


def _as_stored(kind: pa.DataType) -> pa.DataType | None:
    """None for a type that Spark reads as it is."""
    if pa.types.is_time32(kind):
        return pa.int32()
    if pa.types.is_time64(kind) or (pa.types.is_timestamp(kind) and kind.unit == "ns"):
        return pa.int64()
    is_bytes = kind == pa.float16() or (pa.types.is_decimal(kind) and kind.precision > 38)
    return pa.binary() if is_bytes else None


def _uuid_text(value: Column) -> Column:
    return F.regexp_replace(F.lower(F.hex(value)), "(.{8})(.{4})(.{4})(.{4})(.{12})", "$1-$2-$3-$4-$5")
