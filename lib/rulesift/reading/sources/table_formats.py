"""Delta, Iceberg and Hudi tables. Their files also hold deleted rows, so only their connectors read them."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from urllib.parse import unquote, unquote_plus

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from rulesift.engine.quoting import column, quoted
from rulesift.engine.sessions.facts import spark_errors
from rulesift.errors import InputError
from rulesift.reading.sources.failures import root_cause
from rulesift.records import InputFacts
from rulesift.results.locations import (
    for_spark,
    for_spark_reader,
    from_spark,
    has_globs,
    local_path,
    resolve,
    shown,
)


@dataclass(frozen=True)
class _Format:
    name: str
    # What only such a table has in its folder.
    marker: str
    # The connector's Maven coordinates for each release of Spark that has one, and its settings.
    packages: dict[str, str] = field(compare=False)
    settings: tuple[str, ...] = ()


_DELTA = _Format(
    "Delta",
    "_delta_log",
    {
        "3.5": "io.delta:delta-spark_2.12:3.3.3",
        "4.0": "io.delta:delta-spark_4.0_2.13:4.4.1",
        "4.1": "io.delta:delta-spark_4.1_2.13:4.4.1",
        "4.2": "io.delta:delta-spark_4.2_2.13:4.4.1",
        "4.3": "io.delta:delta-spark_4.3_2.13:4.5.0",
    },
    (
        "spark.sql.extensions=io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog=org.apache.spark.sql.delta.catalog.DeltaCatalog",
    ),
)
_ICEBERG = _Format(
    "Iceberg",
    "metadata/*.metadata.json*",
    {
        "3.5": "org.apache.iceberg:iceberg-spark-runtime-3.5_2.12:1.12.0",
        "4.0": "org.apache.iceberg:iceberg-spark-runtime-4.0_2.13:1.12.0",
        "4.1": "org.apache.iceberg:iceberg-spark-runtime-4.1_2.13:1.12.0",
    },
)
_HUDI = _Format(
    "Hudi",
    ".hoodie/hoodie.properties",
    {
        "3.5": "org.apache.hudi:hudi-spark3.5-bundle_2.12:1.0.2",
        "4.0": "org.apache.hudi:hudi-spark4.0-bundle_2.13:1.2.1",
    },
)
_FORMATS = (_DELTA, _ICEBERG, _HUDI)
_TABLE_FILE = re.compile(r"\.(parquet|orc|avro)$")
_OTHER_FILE = re.compile(r"\.(csv|tsv|txt|dat|jsonl|xlsx)(\.gz|\.bz2)?$")
_NULL_FOLDERS = {_DELTA: "__HIVE_DEFAULT_PARTITION__", _ICEBERG: "null", _HUDI: "__HIVE_DEFAULT_PARTITION__"}
_LOOKS_AT_ONCE = 16


@dataclass(frozen=True)
class _Table:
    format: _Format
    uri: str

    def __str__(self) -> str:
        return f"the {self.format.name} table {shown(self.uri)}"


def open_table_at(spark: SparkSession, source: str) -> tuple[DataFrame, InputFacts] | None:
    """The rows and the facts of the table that a path names or lies in. None if there is no such table."""
    uri = resolve(source)
    if _OTHER_FILE.search(uri):
        return None
    table = _outermost_table(spark, _folders_down_to(_before_globs(uri)))
    if table is None:
        return None
    rows, version = _load(spark, table)
    for condition in _partition_conditions(table, uri, rows):
        rows = rows.where(condition)
    return rows, {"source": shown(uri), "format": f"{table.format.name} table", **version}


def refuse_files_of_tables(spark: SparkSession, source: str, files: list[str]) -> None:
    """For the files of a folder or a glob that is not in a table, but may have tables in it."""
    n_above = len(_folders_down_to(_before_globs(resolve(source))))
    chains = [_folders_down_to(_unquoted(file))[n_above:-1] for file in files if _TABLE_FILE.search(file)]
    # A table is seldom called name=value, and partitions are many, so only one of those is looked into.
    folders = {folder for chain in chains for folder in chain if "=" not in folder.rpartition("/")[2]}
    if table := _outermost_table(spark, sorted(folders.union(*chains[:1]))):
        raise InputError(
            f"{shown(resolve(source))} takes in {table}, whose files also hold its deleted rows. "
            "Give that table's own folder, or table:NAME."
        )


def is_in_table(spark: SparkSession, file: str) -> bool:
    return _outermost_table(spark, _folders_down_to(_unquoted(file))[:-1]) is not None


def at_one_version(spark: SparkSession, name: str) -> tuple[DataFrame, InputFacts]:
    """A catalog table. Delta would give each query its newest rows, so it is held to those of now."""
    rows = _resolved(spark.table(name))
    # Some of Databricks' tables allow no time travel.
    with suppress(*spark_errors()):
        described = spark.sql(f"describe table extended {name}")
        if not described.where("col_name = 'Provider' and lower(data_type) = 'delta'").isEmpty():
            version = _delta_version(spark, name)
            return _resolved(spark.read.option("versionAsOf", version).table(name)), {"version": version}
    return rows, {}


def _before_globs(uri: str) -> str:
    if (path := local_path(uri)) and path.exists():
        return uri
    return next((folder.rpartition("/")[0] for folder in _folders_down_to(uri) if has_globs(folder)), uri)


def _folders_down_to(uri: str) -> list[str]:
    """From the store's root to the URI itself."""
    scheme, host, *names = uri.replace("://", "/", 1).rstrip("/").split("/")
    return ["/".join([f"{scheme}://{host}", *names[:depth]]) for depth in range(len(names) + 1)]


def _unquoted(file: str) -> str:
    """One of Spark's file addresses as a URI like those of `resolve`."""
    return re.sub(r"^(\w+):/(?!/)", r"\1:///", from_spark(unquote(file)))


def _outermost_table(spark: SparkSession, folders: list[str]) -> _Table | None:
    """A folder comes before those inside it. Hudi keeps a table of its own within each table."""
    with ThreadPoolExecutor(_LOOKS_AT_ONCE) as threads:
        return next(filter(None, threads.map(partial(_table_in, spark), folders)), None)


def _table_in(spark: SparkSession, folder: str) -> _Table | None:
    if folder.startswith("file:"):
        path = local_path(f"{folder}/")
        found = [str(file) for each in _FORMATS if path for file in path.glob(each.marker)]
    else:
        markers = ",".join(each.marker for each in _FORMATS)
        try:
            # Through Spark's reader, since a client of Spark Connect may have no other way to the store.
            found = spark.read.load(f"{for_spark_reader(folder)}/{{{markers}}}", "binaryFile").inputFiles()
        except spark_errors():
            # Nothing is there, or the folder is above those that this user may list.
            return None
    for each in _FORMATS:
        marker = re.escape(each.marker).replace(r"\*", "[^/]*")
        if any(re.search(rf"/{marker}(/[^/]+)?$", file) for file in found):
            return _Table(each, folder)
    return None


def _load(spark: SparkSession, table: _Table) -> tuple[DataFrame, InputFacts]:
    reader = spark.read.format(table.format.name.lower())
    try:
        rows = _resolved(reader.load(for_spark(table.uri)))
        if table.format != _DELTA:
            return rows, {}
        version = _delta_version(spark, f"delta.{quoted(for_spark(table.uri))}")
        return reader.option("versionAsOf", version).load(for_spark(table.uri)), {"version": version}
    except spark_errors() as error:
        raise InputError(
            f"Spark cannot open {table} ({root_cause(error)}). Its files also hold its deleted rows, so only "
            f"its connector may read it. {_advice_on_connector(table.format, spark.version)}\n"
            "A table that a catalog keeps is table:NAME."
        ) from None


def _resolved(rows: DataFrame) -> DataFrame:
    rows.schema  # noqa: B018 (Spark Connect looks a table up only when asked about it.)
    return rows


def _delta_version(spark: SparkSession, name: str) -> int:
    # One row.
    [newest] = spark.sql(f"describe history {name} limit 1").collect()
    return newest.version


def _advice_on_connector(table_format: _Format, spark_version: str) -> str:
    release, advice = ".".join(spark_version.split(".")[:2]), "Add it with:"
    if release not in table_format.packages:
        release = max(table_format.packages)
        advice = (
            f"None is known for Spark {spark_version}. Use Spark {release}, as with "
            f"pip install 'pyspark=={release}.*', and add:"
        )
    settings = f"spark.jars.packages={table_format.packages[release]}", *table_format.settings
    return f"{advice}\n  " + " ".join(f"--conf {each}" for each in settings)


def _partition_conditions(table: _Table, uri: str, rows: DataFrame) -> list[Column]:
    """What a path or glob within a table's folder asks for, as conditions on its rows."""
    names = uri.removeprefix(table.uri).split("/")[1:]
    columns = {name.lower(): name for name in rows.columns}
    conditions = []
    for depth, name in enumerate(names):
        if name in ("*", "*=*", "*.parquet") or (table.format, depth, name) == (_ICEBERG, 0, "data"):
            continue
        key, equals, _ = name.partition("=")
        if not equals or key.lower() not in columns:
            raise InputError(
                f"{shown(uri)} is a part of {table}, whose files also hold its deleted rows. "
                "Give the table's own folder, and choose rows with --where."
            )
        values = _partition_values(rows.sparkSession, table, uri, depth)
        conditions.append(_is_among(rows, columns[key.lower()], values))
    return conditions


def _partition_values(spark: SparkSession, table: _Table, uri: str, depth: int) -> set[str | None]:
    """Those of the folders at one depth that the path names. Spark's listing works out its globs."""
    pattern = for_spark_reader(table.uri) + uri.removeprefix(table.uri)
    try:
        files = spark.read.load(pattern, "binaryFile", recursiveFileLookup="true").inputFiles()
    except spark_errors():
        raise InputError(f"{shown(uri)} names no folder of {table}. Choose rows with --where.") from None
    at = len(_folders_down_to(table.uri)) + depth
    written = {_folders_down_to(_unquoted(file))[at].rpartition("/")[2].partition("=")[2] for file in files}
    decode = unquote_plus if table.format == _ICEBERG else unquote
    return {None if value == _NULL_FOLDERS[table.format] else decode(value) for value in written}


def _is_among(rows: DataFrame, name: str, values: set[str | None]) -> Column:
    kind = rows.schema[name].dataType
    is_listed = column(name).isin([F.lit(value).cast(kind) for value in sorted(values - {None}, key=str)])
    return is_listed | column(name).isNull() if None in values else is_listed
