"""From the name of an input to a Source."""

from typing import Any

from pyspark.errors import AnalysisException, ParseException
from pyspark.sql import DataFrame, SparkSession

from rulesift.errors import InputError
from rulesift.reading.columns import listed
from rulesift.reading.failures import Lessons, file_name, reading_errors
from rulesift.reading.listing import Listing, list_files
from rulesift.reading.settings import InputSettings
from rulesift.reading.source import FrameSource, Source
from rulesift.reading.text.files import TextFiles
from rulesift.reading.text.sources import LinesSource, TableSource
from rulesift.reading.time_filter import prune_partitions
from rulesift.reading.workbook import WorkbookSource

Input = str | DataFrame


def open_source(spark: SparkSession, source: Input, settings: InputSettings, lessons: Lessons) -> Source:
    if not isinstance(source, str):
        return _frame_source(source, settings, {"format": "DataFrame"})
    if source.startswith("table:"):
        table = _catalog_table(spark, source.removeprefix("table:"))
        return _frame_source(table, settings, {"source": source, "format": "catalog table"})
    listing = list_files(spark, source, settings.format)
    opened = _open_files(listing, settings, lessons)
    if listing.passed_over:
        opened.notices.append(
            f"Not read, as they are not {listing.format}: {listed(listing.passed_over, 5)}."
        )
    return opened


def _open_files(listing: Listing, settings: InputSettings, lessons: Lessons) -> Source:
    facts = {"source": listing.name, "format": listing.format, "files": len(listing.files)}
    if listing.format == "xlsx":
        return WorkbookSource(listing, settings, facts)
    if listing.format == "jsonl":
        return _frame_source(_json_lines(listing, settings), settings, facts, typed=False)
    if listing.format in ("parquet", "orc"):
        # Without merging, the columns that one arbitrary file lacks would be missing from them all.
        merge = str(len(listing.files) > 1)
        return _frame_source(_columnar(listing, merge), settings, facts)
    files = TextFiles(listing, settings, lessons, facts)
    has_no_columns = listing.format == "dat" and settings.layout is None and not settings.named_columns
    return LinesSource(files) if settings.layout == "lines" or has_no_columns else TableSource(files)


def _frame_source(
    frame: DataFrame, settings: InputSettings, facts: dict[str, Any], typed: bool = True
) -> Source:
    if settings.layout == "lines":
        raise InputError(f"--layout lines is for text files, not {facts['format']}. Use --items COL.")
    in_window = prune_partitions(frame, settings, facts)
    return FrameSource(frame if in_window is None else frame.where(in_window), facts, typed=typed)


def _catalog_table(spark: SparkSession, name: str) -> DataFrame:
    try:
        table = spark.table(name)
        table.schema  # noqa: B018 (Spark Connect looks a table up only when asked about it.)
    except (AnalysisException, ParseException):
        raise InputError(
            f"The catalog has no table '{name}'. Write table:NAME or table:DATABASE.NAME, "
            "and check that Spark is set up for your catalog."
        ) from None
    return table


def _columnar(listing: Listing, merge: str) -> DataFrame:
    try:
        with reading_errors():
            frame = listing.load(listing.format, mergeSchema=merge)
            frame.schema  # noqa: B018
    except InputError:
        raise
    except Exception as error:
        lines = str(error).splitlines()
        causes = [line for line in lines if "merge incompatible" in line or "Exception: " in line] or lines
        raise InputError(
            f"The {listing.format} files of {listing.name} cannot be read as one table: {causes[-1][:300]}"
        ) from None
    return frame


def _json_lines(listing: Listing, settings: InputSettings) -> DataFrame:
    """Numbers are kept as written, so that long ids stay whole."""
    options = {"primitivesAsString": "true", "mode": "FAILFAST"}
    if settings.encoding is not None:
        options |= {"encoding": settings.encoding, "lineSep": "\n"}
    frame = listing.load("json", **options | {"mode": "PERMISSIVE", "columnNameOfCorruptRecord": "_broken"})
    if "_broken" in frame.columns:
        raise InputError(
            f"{_first_broken(listing)} is not a JSON object on one line. "
            'JSON Lines has one per line, such as {"order": 1, "items": ["tea", "milk"]}.'
        )
    return listing.load("json", frame.schema, **options)


def _first_broken(listing: Listing) -> str:
    # Spark refuses a query of the broken records alone.
    schema = "_other string, _broken string"
    lines = listing.load("json", schema, columnNameOfCorruptRecord="_broken")
    broken = lines.where("_broken is not null").select("_metadata.file_path", "_broken", "_other").first()
    return f"The line {broken[1][:80]!r} of {file_name(broken[0])}" if broken else f"A line of {listing.name}"
