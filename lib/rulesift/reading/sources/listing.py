"""Which files an input names, and their format."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import unquote

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StringType, StructField, StructType

from rulesift.errors import InputError
from rulesift.reading.columns import listed
from rulesift.reading.settings import FORMATS
from rulesift.reading.sources.failures import file_name, root_cause
from rulesift.reading.sources.table_formats import refuse_files_of_tables
from rulesift.results.locations import for_spark, for_spark_reader, has_globs, local_path, resolve, shown
from rulesift.results.redaction import redact

_FORMAT_BY_EXTENSION = {
    **dict.fromkeys(("csv", "tsv", "tab", "psv"), "csv"),
    **dict.fromkeys(("jsonl", "ndjson", "json"), "jsonl"),
    **dict.fromkeys(("parquet", "parq", "pq"), "parquet"),
    **dict.fromkeys(("xlsx", "xlsm", "xlsb", "xls", "ods"), "xlsx"),
    "dat": "dat",
    "orc": "orc",
}
# Beside files of a known format, these are notes. On their own, they are delimited text.
_PLAIN_EXTENSIONS = ("txt", "data", "basket", "log", "")
# Hive, Trino and Hadoop number their files and give them no extension: 000000_0, part-00000.c000.
_PART = re.compile(r"/[^./]*\d[^./]*(?:\.c\d+)?(?:\.(?:gz|bz2))?$")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_LOSSLESS_VALUES = (r"0|-?[1-9]\d{0,17}", r"\d{4}-\d\d-\d\d")
_EXTENSION = re.compile(r"(?:\.([^./]*?))?(?:\.(?:gz|bz2))?$")


@dataclass(frozen=True)
class Listing:
    spark: SparkSession
    name: str
    path: str
    format: str
    # Spark's addresses of the files to read, and the names of those beside them that hold no data.
    files: list[str]
    passed_over: list[str]
    options: dict[str, str]
    # For each column that folders called name=value make, each file's value as it is written there.
    partitions: dict[str, list[str | None]]

    @property
    def padded_numbers(self) -> list[str]:
        """The partition columns of whole numbers that are read as text, such as month=03."""
        return [name for name in self._text_partitions if _all_match(self.partitions[name], r"\d{1,18}")]

    @property
    def _text_partitions(self) -> list[str]:
        """Spark would make 7 of both 007 and 7, so it may choose a type only where that loses nothing."""
        return [
            name
            for name, values in self.partitions.items()
            if not any(_all_match(values, pattern) for pattern in _LOSSLESS_VALUES)
        ]

    def load(self, spark_format: str, schema: StructType | None = None, **options: str) -> DataFrame:
        """`schema` has the files' own columns."""
        if schema is not None:
            own = {name.lower() for name in schema.names}
            texts = [
                StructField(name, StringType()) for name in self._text_partitions if name.lower() not in own
            ]
            schema = StructType([*schema, *texts])
        # A session may be set to skip damaged files, which would be a silent misread.
        strict = {"ignoreCorruptFiles": "false", "ignoreMissingFiles": "false"}
        # Only a list of its files leaves out the others in a folder.
        paths = [for_spark_reader(unquote(file)) for file in self.files] if self.passed_over else [self.path]
        return self.spark.read.load(paths, spark_format, schema, **strict, **self.options, **options)


def list_files(spark: SparkSession, source: str, stated_format: str | None) -> Listing:
    name, path = redact(source), _spark_path(source)
    try:
        found = spark.read.format("binaryFile").option("recursiveFileLookup", "true").load(path).inputFiles()
    except AnalysisException:
        raise InputError(f"{name} does not exist. Check the path; a catalog table is table:NAME.") from None
    except Exception as error:
        raise InputError(f"Spark cannot list {name}: {redact(root_cause(error))}") from None
    # Spark lists Parquet's summaries, which hold no rows.
    found = [file for file in found if not file.endswith(("/_metadata", "/_common_metadata"))]
    if not found:
        raise InputError(f"{name} holds no file to read. Spark passes over names that start with _ or a dot.")
    refuse_files_of_tables(spark, source, found)
    file_format, files = _choose_format(name, sorted(found), stated_format)
    options, partitions = _folder_layout(path, files)
    passed_over = sorted(set(found) - set(files))
    return Listing(spark, name, path, file_format, files, [*map(file_name, passed_over)], options, partitions)


def partition_values(files: list[str], name: str) -> list[str | None] | None:
    """For each file, the value in its innermost folder called name=value. None if a file has none."""
    folder = re.compile(rf".*/{re.escape(name)}=([^/]*)/", re.IGNORECASE)
    found = [folder.match(unquote(file)) for file in files]
    if not files or not all(found):
        return None
    return [_partition_value(match[1]) for match in found if match]


def _partition_value(written: str) -> str | None:
    return None if written == _NULL_PARTITION else unquote(written)


def _all_match(values: Sequence[str | None], pattern: str) -> bool:
    return all(re.fullmatch(pattern, value) for value in set(values) if value is not None)


def _spark_path(source: str) -> str:
    if re.match(r"[A-Za-z][\w+.-]+:/", source) and not source.startswith("file:"):
        return source
    uri = resolve(source)
    return for_spark_reader(uri) if os.path.exists(local_path(uri) or "") else for_spark(uri)


def _choose_format(name: str, files: list[str], stated: str | None) -> tuple[str, list[str]]:
    extensions = {file: (_EXTENSION.search(file)[1] or "").lower() for file in files}  # type: ignore[index]
    formats = Counter(filter(None, map(_FORMAT_BY_EXTENSION.get, extensions.values())))
    if stated is None and len(formats) > 1:
        kinds = " and ".join(f"{count:,} {kind}" for kind, count in formats.most_common())
        raise InputError(f"{name} holds {kinds} files. Choose with --format, or with a glob such as *.csv.")
    chosen = stated or next(iter(formats), None)
    if chosen in formats:
        return str(chosen), [
            file
            for file in files
            if _FORMAT_BY_EXTENSION.get(extensions[file]) == chosen or _PART.search(file)
        ]
    if stated is not None:
        return stated, files
    if unknown := [
        file for file in files if extensions[file] not in _PLAIN_EXTENSIONS and not _PART.search(file)
    ]:
        raise InputError(
            f"The format of {listed([*map(file_name, unknown)], 3)} is not known. Unpack an archive first, "
            f"or give --format: {', '.join(FORMATS)}."
        )
    return "csv", files


def _folder_layout(path: str, files: list[str]) -> tuple[dict[str, str], dict[str, list[str | None]]]:
    """The reader's options, and the partitions below the path.

    Spark reads either name=value folders, as columns, or other nested folders, but not both.
    """
    segments = path.rstrip("/").split("/")
    globbed = (at for at, segment in enumerate(segments) if has_globs(re.sub(r"\\.", "", segment)))
    root = re.sub(r"\\(.)", r"\1", "/".join(segments[: next(globbed, len(segments))]))
    below = [
        file_name(file).removeprefix(file_name(root.replace("%", "%25"))).split("/")[1:-1] for file in files
    ]
    names = {tuple(folder.partition("=")[0] if "=" in folder else None for folder in each) for each in below}
    if len(names) == 1 and (only := next(iter(names))) and None not in only:
        return {"basePath": root}, {
            unquote(str(name)): [_partition_value(each[depth].partition("=")[2]) for each in below]
            for depth, name in enumerate(only)
        }
    in_partitions = [each for each in below if each and all("=" in folder for folder in each)]
    if in_partitions and (strays := [file for file, each in zip(files, below, strict=True) if not each]):
        raise InputError(
            f"{file_name(strays[0])} lies beside folders such as {in_partitions[0][0]}, so it may repeat "
            f"their rows. Move it away, or read only the folders: {shown(root)}/*=*"
        )
    return {"recursiveFileLookup": "true"}, {}
