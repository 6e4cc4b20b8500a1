"""The result that a command is writing."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from rulesift.records import Record
from rulesift.results.encoding import csv_text, json_text, plain
from rulesift.results.folder import FORMAT, FORMAT_VERSION, RECORD, Folder
from rulesift.results.locations import for_spark_reader
from rulesift.results.parquet import require_shared, write_checked
from rulesift.results.redaction import redact

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa
    from pyspark.sql import DataFrame, SparkSession
    from pyspark.sql.types import StructType


class ResultWriter:
    """Nothing written here is seen under `out` until the result is published. `record` becomes run.json."""

    def __init__(self, out: Folder, staging: Folder, command: str) -> None:
        self.out = out
        self._staging = staging
        self._schemas: dict[str, StructType] = {}
        self.record: Record = {"format": FORMAT, "format_version": FORMAT_VERSION, "command": command}

    def require_lasting_place(self, spark: "SparkSession") -> None:
        require_shared(spark, self._staging, self.out)

    def write_table(self, name: str, frame: "DataFrame") -> None:
        write_checked(frame, self._staging / name, self.out)
        self._schemas[name] = frame.schema

    def write_arrow(self, name: str, table: "pa.Table") -> None:
        """A table that is on the driver, which takes no Spark job."""
        import pyarrow.parquet as pq

        content, folder = io.BytesIO(), self._staging / name
        pq.write_table(table, content, store_schema=False)
        folder.fs.makedirs(folder.path, exist_ok=True)
        folder.fs.pipe_file(folder.at("part-00000.parquet"), content.getvalue())

    def has_table(self, name: str) -> bool:
        return name in self._schemas

    def read_table(self, spark: "SparkSession", name: str) -> "DataFrame":
        """A table just written. It can be read until the result is published."""
        # Given the schema, Spark needs no job to find it.
        return spark.read.schema(self._schemas[name]).parquet(for_spark_reader((self._staging / name).uri))

    def write_text(self, name: str, text: str) -> None:
        self._staging.write_text(name, text)

    def write_bytes(self, name: str, content: bytes) -> None:
        self._staging.fs.makedirs(self._staging.path, exist_ok=True)
        self._staging.fs.pipe_file(self._staging.at(name), content)

    def write_json(self, name: str, data: Any) -> None:
        self.write_text(name, json_text(data))

    def write_csv(self, name: str, table: "pd.DataFrame") -> None:
        self.write_text(name, csv_text(table))

    @contextmanager
    def level(self, column: str) -> Iterator["ResultWriter"]:
        """The result inside this one for a level of --category, in the folder that the record names."""
        path = self.record["levels"][column]
        inner = ResultWriter(self.out / path, self._staging / path, self.record["command"])
        yield inner
        inner.seal()

    def seal(self) -> None:
        """Write run.json, with the list of all other files."""
        self.record["files"] = self._staging.file_sizes()
        self.write_json(RECORD, plain(self.record, redact))
