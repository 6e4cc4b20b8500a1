"""What a Parquet file says of itself: its columns, its row groups and its time zones."""

import base64
import os
import struct
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from rulesift.engine.sessions.facts import has_jvm
from rulesift.reading.sources.failures import file_name, file_path, unreadable
from rulesift.results.hadoop import HadoopFileSystem
from rulesift.results.locations import for_spark_reader

# pandas, Polars and Arrow keep their own schema under this key. Spark ignores it, and Arrow fails on some of
# its types, such as Polars' Int128. Under another name Arrow ignores it too, so both see the same columns.
_ARROW_SCHEMA, _IGNORED_SCHEMA = b"ARROW:schema", b"arrow:schema"
_USUAL_FOOTER_BYTES = 65_536
# From Arrow's Schema.fbs.
_TIMESTAMP_TYPE = 10


@dataclass(frozen=True)
class Footer:
    metadata: pq.FileMetaData
    checksum: int

    @classmethod
    def of_local_file(cls, path: str) -> "Footer":
        """Raises OSError or an ArrowException for a file that has none."""
        return cls._read(partial(_local_tail, path))

    @classmethod
    def fetched(cls, spark: SparkSession, file: str) -> "Footer":
        """Of one of Spark's file addresses, on any store."""
        try:
            if file.startswith("file:") and os.path.exists(file_path(file)):
                return cls.of_local_file(file_path(file))
            if has_jvm(spark):
                return cls._read(partial(HadoopFileSystem(spark, unquote(file)).last_bytes, unquote(file)))
            return cls._read(partial(_tail_from_server, spark, file))
        except (OSError, pa.ArrowException) as error:
            raise unreadable(file_name(file), " ".join(str(error).split())) from None

    @classmethod
    def _read(cls, last_bytes: Callable[[int], bytes]) -> "Footer":
        tail = last_bytes(_USUAL_FOOTER_BYTES)
        n_bytes = int.from_bytes(tail[-8:-4], "little") + 8
        if n_bytes > len(tail) and tail.endswith(b"PAR1"):
            tail = last_bytes(n_bytes)
        footer = tail[-n_bytes:].replace(_ARROW_SCHEMA, _IGNORED_SCHEMA)
        return cls(pq.read_metadata(pa.BufferReader(footer)), zlib.crc32(footer))

    @cached_property
    def schema(self) -> pa.Schema:
        """Spark's INT96 is an instant, which Arrow would take for nanoseconds with no zone."""
        int96 = {leaf.path for leaf in self.metadata.schema if leaf.physical_type == "INT96"}
        return pa.schema(
            field.with_type(pa.timestamp("us", "UTC")) if field.name in int96 else field
            for field in self.metadata.schema.to_arrow_schema()
        )

    @cached_property
    def zones(self) -> dict[str, str]:
        """For each column of times that says so, the zone whose clock they were written by.

        A time with no zone is stored as if it were UTC. Spark and DuckDB store instants, and name no zone.
        """
        if stored := (self.metadata.metadata or {}).get(_IGNORED_SCHEMA):
            return _zones_in(base64.b64decode(stored))
        times = [field for field in self.schema if pa.types.is_timestamp(field.type)]
        return {field.name: "UTC" for field in times if field.type.tz is None}

    @property
    def has_julian_dates(self) -> bool:
        """Spark 2, and later ones in legacy mode, wrote days before 1582 by the Julian calendar."""
        keys = self.metadata.metadata or {}
        is_legacy = any(key.startswith(b"org.apache.spark.legacy") for key in keys)
        return is_legacy or keys.get(b"org.apache.spark.version", b"3") < b"3"


def _local_tail(path: str, n_bytes: int) -> bytes:
    with open(path, "rb") as file:
        file.seek(max(os.fstat(file.fileno()).st_size - n_bytes, 0))
        return file.read()


def _tail_from_server(spark: SparkSession, file: str, n_bytes: int) -> bytes:
    """A client of Spark Connect may have no way of its own to the file."""
    content = spark.read.load(for_spark_reader(unquote(file)), "binaryFile")
    # One row, or none for an empty file.
    rows = content.select(F.expr(f"substring(content, -least(length, {n_bytes}))")).collect()
    return b"".join(bytes(row[0]) for row in rows)


def _zones_in(message: bytes) -> dict[str, str]:
    """From an Arrow schema message, which is a FlatBuffer. Arrow reads either all its fields or none."""
    data = message.removeprefix(b"\xff\xff\xff\xff")[4:]

    def number(at: int, kind: str = "<i") -> int:
        return struct.unpack_from(kind, data, at)[0]

    def slot(table: int, index: int) -> int:
        """Where a table's field lies, or 0 if it is absent."""
        slots = table - number(table)
        offset = number(slots + 4 + 2 * index, "<H") if 4 + 2 * index < number(slots, "<H") else 0
        return offset and table + offset

    def followed(at: int) -> int:
        return at and at + number(at)

    def text(at: int) -> str:
        return data[at + 4 : at + 4 + number(at)].decode() if at else ""

    schema = followed(slot(number(0), 2))
    fields = followed(slot(schema, 1))
    zones = {}
    for field in (followed(fields + 4 + 4 * at) for at in range(number(fields))):
        if number(slot(field, 2), "B") == _TIMESTAMP_TYPE:
            zone = text(followed(slot(followed(slot(field, 3)), 1)))
            zones[text(followed(slot(field, 0)))] = zone or "UTC"
    return zones
