"""Opening a result that an earlier command wrote."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rulesift import __version__
from rulesift.errors import InputError
from rulesift.records import Record
from rulesift.results.encoding import csv_table
from rulesift.results.folder import FORMAT, FORMAT_VERSION, RECORD, STAGING_PREFIX, Folder
from rulesift.results.journal import read_journal
from rulesift.results.locations import for_spark_reader, resolve

if TYPE_CHECKING:
    import pyarrow as pa
    from pyspark.sql import DataFrame, SparkSession


@dataclass(frozen=True)
class StoredResult:
    """A whole result. `record` is its run.json."""

    folder: Folder
    record: Record

    def __str__(self) -> str:
        return str(self.folder)

    def has(self, name: str) -> bool:
        """Whether the command wrote this file or table."""
        return any(path.partition("/")[0] == name for path in self.record["files"])

    def read_table(self, spark: "SparkSession", name: str) -> "DataFrame":
        self._files_of(name)
        return spark.read.parquet(for_spark_reader((self.folder / name).uri))

    def read_arrow(self, name: str) -> "pa.Table":
        """A table that was written from the driver, and so fits there."""
        import pyarrow as pa
        import pyarrow.parquet as pq

        contents = (self.folder.read_bytes(path) for path in self._files_of(name))
        return pa.concat_tables(pq.ParquetFile(pa.BufferReader(content)).read() for content in contents)

    def read_text(self, name: str) -> str:
        self._require(name)
        try:
            return self.folder.read_text(name)
        except (FileNotFoundError, UnicodeDecodeError):
            raise self._damaged(f"{name} is missing or is not UTF-8 text") from None

    def read_csv(self, name: str) -> "pa.Table":
        return csv_table(self.read_text(name))

    def levels(self) -> dict[str, "StoredResult"]:
        """The results inside it, by their category's column."""
        return {
            level: open_result((self.folder / path).uri)
            for level, path in self.record.get("levels", {}).items()
        }

    def _files_of(self, table: str) -> list[str]:
        self._require(table)
        found = {f"{table}/{path}": size for path, size in (self.folder / table).file_sizes().items()}
        written = {path: size for path, size in self.record["files"].items() if path.startswith(f"{table}/")}
        if differing := sorted(found.items() ^ written.items()):
            raise self._damaged(f"{differing[0][0]} was added, removed or changed after it was written")
        return sorted(found)

    def _require(self, name: str) -> None:
        if not self.has(name):
            raise InputError(f"{self} has no {name}: that `rulesift {self.record['command']}` wrote none.")

    def _damaged(self, cause: str) -> InputError:
        return InputError(f"The result in {self} is damaged: {cause}. Restore it, or run the job again.")


def open_result(path: str | os.PathLike[str], commands: Sequence[str] = ()) -> StoredResult:
    """Open the `--out` folder of an earlier command, which must be one of `commands` if any are given."""
    folder = Folder(resolve(path))
    try:
        if not folder.has(RECORD) and (journal := read_journal(folder)):
            folder = folder / journal.whole_copy
        record = folder.read_record()
    except OSError as error:
        raise InputError(
            f"{folder} cannot be read ({error}). Check the address and the credentials."
        ) from None
    if record.get("format") != FORMAT:
        raise InputError(_why_no_result(folder))
    check_format_version(folder, record)
    if not isinstance(record.get("files"), dict) or "command" not in record:
        raise InputError(f"The result in {folder} is damaged: {RECORD} lacks `files` or `command`.")
    if commands and record["command"] not in commands:
        wanted = " or ".join(f"`rulesift {command}`" for command in commands)
        raise InputError(
            f"{folder} was written by `rulesift {record['command']}`. Give the --out folder of {wanted}."
        )
    return StoredResult(folder, record)


def check_format_version(folder: Folder, record: Record) -> None:
    version = record.get("format_version")
    if not isinstance(version, int) or version > FORMAT_VERSION:
        raise InputError(
            f"{folder} has result format {version}, which is newer than rulesift {__version__} reads "
            f"(up to {FORMAT_VERSION}). Upgrade rulesift."
        )


def _why_no_result(folder: Folder) -> str:
    way_out = "Give the --out folder of an earlier rulesift command."
    if not folder.fs.exists(folder.path):
        return f"{folder} does not exist. {way_out}"
    if not folder.fs.isdir(folder.path):
        return f"{folder} is a file. {way_out}"
    names = folder.names()
    if RECORD in names:
        return f"{folder}/{RECORD} is damaged, or is not rulesift's. {way_out}"
    if any(name.startswith(STAGING_PREFIX) for name in names):
        return (
            f"{folder} is unfinished: it has no {RECORD}, as its job is still running or was stopped. "
            "Wait for that job, or run it again."
        )
    return f"{folder} has no {RECORD}, so it is unfinished or is not a rulesift result. {way_out}"
