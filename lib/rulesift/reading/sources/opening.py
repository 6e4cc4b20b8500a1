"""From the name of an input to a Source."""

import os
from typing import Any
from urllib.parse import unquote

from pyspark.errors import AnalysisException, ParseException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StringType, StructField, StructType

from rulesift.errors import InputError
from rulesift.reading.columns import listed, loosely
from rulesift.reading.filters.time_filter import Pruning, prune_partitions
from rulesift.reading.settings import TableSettings
from rulesift.reading.sources.columnar import ParquetSource, load_columnar
from rulesift.reading.sources.failures import ReadHints, file_name, reading_errors
from rulesift.reading.sources.frames import FrameSource
from rulesift.reading.sources.listing import Listing, list_files, partition_values
from rulesift.reading.sources.local_frames import open_frame
from rulesift.reading.sources.source import Source
from rulesift.reading.sources.table_formats import at_one_version, open_table_at
from rulesift.reading.sources.text.files import TextFiles
from rulesift.reading.sources.text.sources import LinesSource, TableSource
from rulesift.reading.sources.workbook import WorkbookSource
from rulesift.records import InputFacts
from rulesift.results.locations import for_spark_reader

# A path, `table:NAME`, or a Spark, pandas, Polars or Arrow frame.
Input = Any
_BROKEN = "_broken"


def open_source(spark: SparkSession, source: Input, settings: TableSettings, hints: ReadHints) -> Source:
    if isinstance(source, os.PathLike):
        source = os.fspath(source)
    if not isinstance(source, str):
        opened: Source = open_frame(spark, source)
    elif source.startswith("table:"):
        opened = _catalog_table(spark, source, settings)
    elif table := open_table_at(spark, source):
        opened = FrameSource(*table)
    else:
        listing = list_files(spark, source, settings.format)
        with reading_errors(listing.files):
            opened = _open_files(listing, settings, hints)
        opened.files = listing.files
        if others := listing.passed_over:
            opened.notices.append(f"Not read, as they are not {listing.format}: {listed(others, 5)}.")
    if isinstance(opened, FrameSource):
        if settings.layout == "lines":
            raise InputError(f"--layout lines is for text, not {opened.facts['format']}. Use --items COL.")
        opened.may_use_arrow = not hints.without_arrow
    return opened


def _open_files(listing: Listing, settings: TableSettings, hints: ReadHints) -> Source:
    facts: InputFacts = {"source": listing.name, "format": listing.format, "files": len(listing.files)}
    if listing.format == "xlsx":
        return WorkbookSource(listing, settings, facts)
    pruning = Pruning(listing.files)
    for name, values in listing.partitions.items():
        if loosely(name) == loosely(settings.time or ""):
            pruning = prune_partitions(listing.files, name, values, settings, facts)
    if listing.format in ("jsonl", "parquet", "orc"):
        source = _open_with_spark(listing, pruning, settings, facts)
        source.padded_numbers = listing.padded_numbers
        return source
    files = TextFiles(listing, pruning, settings, hints, facts)
    has_no_columns = listing.format == "dat" and settings.layout is None and not settings.named_columns
    return LinesSource(files) if settings.layout == "lines" or has_no_columns else TableSource(files)


def _open_with_spark(
    listing: Listing, pruning: Pruning, settings: TableSettings, facts: InputFacts
) -> FrameSource:
    if listing.format == "jsonl":
        return FrameSource(pruning.apply(_json_lines(listing, pruning, settings)), facts, typed=False)
    frame = pruning.apply(load_columnar(listing, pruning.files))
    if listing.format == "orc":
        return FrameSource(frame, facts)
    return ParquetSource(frame, facts, listing, pruning.files)


def _catalog_table(spark: SparkSession, source: str, settings: TableSettings) -> Source:
    name, facts = source.removeprefix("table:"), InputFacts(source=source, format="catalog table")
    try:
        table, version = at_one_version(spark, name)
    except (AnalysisException, ParseException):
        raise InputError(
            f"The catalog has no table '{name}'. Write table:NAME or table:DATABASE.NAME, "
            "and check that Spark is set up for your catalog."
        ) from None
    if settings.time is not None:
        partitions = [each.name.lower() for each in spark.catalog.listColumns(name) if each.isPartition]
        if settings.time.lower() in partitions:
            table = _partitions_in_window(table, settings.time, settings, facts)
    return FrameSource(table, facts | version)


def _partitions_in_window(
    table: DataFrame, name: str, settings: TableSettings, facts: InputFacts
) -> DataFrame:
    files = table.inputFiles()
    values = partition_values(files, name)
    return table if values is None else prune_partitions(files, name, values, settings, facts).apply(table)


def _json_lines(listing: Listing, pruning: Pruning, settings: TableSettings) -> DataFrame:
    """Numbers are kept as written, so that long ids stay whole."""
    options = {"primitivesAsString": "true", "columnNameOfCorruptRecord": _BROKEN}
    if settings.encoding is not None:
        options |= {"encoding": settings.encoding, "lineSep": "\n"}
    # Finding the columns takes a pass, which need not go outside the window.
    paths = [for_spark_reader(unquote(file)) for file in pruning.files]
    whole = (
        listing.load("json", None, **options)
        if pruning.condition is None
        else listing.spark.read.load(paths, "json", **options)
    )
    if _BROKEN in whole.columns and _starts_an_array(listing):
        options = {name: value for name, value in options.items() if name != "lineSep"} | {
            "multiLine": "true"
        }
        whole = listing.load("json", None, **options)
    if _BROKEN in whole.columns:
        # Spark refuses a query of the broken lines alone.
        schema = StructType([StructField(name, StringType()) for name in ("_other", _BROKEN)])
        lines = pruning.apply(listing.load("json", schema, **options))
        broken = (
            lines.where(f"{_BROKEN} is not null").select("_metadata.file_path", _BROKEN, "_other").first()
        )
        place = (
            f"The line {broken[1][:80]!r} of {file_name(broken[0])}"
            if broken
            else f"A line of {listing.name}"
        )
        raise InputError(
            f"{place} is not a JSON object. JSON Lines has one on each line, "
            'such as {"order": 1, "items": ["tea", "milk"]}.'
        )
    if not whole.columns:
        raise InputError(f"{listing.name} has no rows. Check that it is the input that you meant.")
    in_files = StructType([field for field in whole.schema if field.name not in listing.partitions])
    return listing.load("json", in_files, mode="FAILFAST", **options)


def _starts_an_array(listing: Listing) -> bool:
    """Whether every file does. Of any other, Spark would read the first object alone."""
    texts = listing.load("text", None, wholetext="true")
    return texts.where(~F.col("value").rlike(r"^[\s\uFEFF]*\[")).isEmpty()
