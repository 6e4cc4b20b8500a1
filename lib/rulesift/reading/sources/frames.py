"""What Spark reads by itself: Parquet, ORC, JSON Lines, a catalog table or a caller's DataFrame."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, partial, reduce
from operator import and_
from urllib.parse import unquote

import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import (
    ArrayType,
    AtomicType,
    BinaryType,
    BooleanType,
    DataType,
    DateType,
    DoubleType,
    FloatType,
    IntegralType,
    NullType,
    StringType,
    TimestampType,
)

from rulesift.engine.materialise import can_cache
from rulesift.engine.one_state import in_one_state
from rulesift.engine.quoting import column, quoted
from rulesift.engine.rows import SparkRows
from rulesift.engine.sessions.facts import spark_errors
from rulesift.errors import InputError
from rulesift.reading.columns import listed
from rulesift.reading.rows import LINE
from rulesift.reading.sources.failures import file_name
from rulesift.reading.sources.local_parquet import LocalParquet
from rulesift.reading.sources.source import SAMPLE_ROWS, Source
from rulesift.reading.sources.table_formats import is_in_table
from rulesift.records import InputFacts
from rulesift.results.locations import for_spark_reader

_FILES_LOOKED_INTO = 10


class FrameSource(Source):
    def __init__(self, frame: DataFrame, facts: InputFacts, *, typed: bool = True) -> None:
        require_distinct_names(frame.columns)
        super().__init__({field.name: field.dataType for field in frame.schema}, facts, typed=typed)
        # The rows that the conditions keep. Of a local frame, it has only the first.
        self.frame = self._whole = frame
        self.may_use_arrow = True
        # Partition columns of whole numbers that are text for their leading zeros, such as month=03.
        self.padded_numbers: list[str] = []
        self._conditions: dict[str, Column] = {}
        self._condition_columns: list[str] = []
        self._n_rows: int | None = None
        # The columns that arrive as text, and those that arrive as clock times.
        self._as_text: dict[str, Column] = {}
        self._by_clock: dict[str, Column] = {}
        self._local: LocalParquet | None = None
        self._item = ""

    @cached_property
    def sample(self) -> pa.Table:
        single = self.single_valued
        with suppress(*spark_errors()):
            return self._sample_of(single)
        # A column that Spark cannot read is empty here, so it stops only a job that needs it.
        readable = {}
        for name in single:
            with suppress(*spark_errors()):
                readable[name] = self._sample_of([name])[name]
        if not readable:
            return self._sample_of(single)
        nothing = pa.nulls(len(next(iter(readable.values()))), pa.string())
        return pa.table({name: readable.get(name, nothing) for name in single})

    def stated_zone(self, name: str) -> str | None:
        """SQL for the time zone that the input gives a column. Spark's own types have none."""
        return None

    def clock_sql(self, name: str) -> str:
        """SQL for a column in which times with a stated zone are what its clocks showed."""
        zone = self.stated_zone(name)
        if zone is None:
            return quoted(name)
        return f"({clock_time_at(f'unix_micros(from_utc_timestamp({quoted(name)}, {zone}))')})"

    def unfiltered(self, names: Sequence[str]) -> DataFrame:
        """All rows, with at least those columns."""
        return self._whole

    def read_by_arrow(self) -> LocalParquet | None:
        return LocalParquet.behind(self.frame)

    def spell_out(self, names: Sequence[str], *, arrays: bool = False) -> None:
        for name in names:
            kind = self.types[name]
            if arrays and isinstance(kind, ArrayType):
                if not _is_plain(kind.elementType):
                    self._as_text[name] = F.transform(column(name), partial(_as_text, name, kind.elementType))
            elif not _is_plain(kind):
                self._as_text[name] = self._text_of(name)

    def read_by_clock(self, name: str) -> None:
        if self.types[name] == TimestampType():
            self._by_clock[name] = F.expr(self.clock_sql(name)).cast("timestamp_ntz")

    def expect_items_in(self, name: str) -> None:
        # Tasks that open the files themselves could not tell that one was replaced between two steps.
        if self.may_use_arrow and can_cache(self.frame.sparkSession):
            self._local, self._item = self.read_by_arrow(), name

    def select(self, names: Sequence[str], *, numbered: bool = False) -> SparkRows:
        if self._local and not numbered and all(map(self._suits_arrow, names)):
            return self._local.rows({self.field(name): name for name in names}, self._item, self._as_text)
        converted = self._by_clock | self._as_text
        rows = self.unfiltered([*dict.fromkeys([*names, *self._condition_columns])])
        if self._conditions:
            rows = rows.where(reduce(and_, self._conditions.values()))
        frame = rows.select([converted.get(name, column(name)).alias(self.field(name)) for name in names])
        if self.may_change:
            frame = in_one_state(frame)
        if numbered:
            frame = frame.coalesce(1).withColumn(LINE, F.monotonically_increasing_id() + 1)
        return SparkRows.of(frame, may_change=self.may_change)

    def estimate_rows(self) -> int:
        if self._n_rows is None:
            self._n_rows = self._local.n_rows if self._local else self.frame.count()
        return self._n_rows

    @property
    def is_filtered(self) -> bool:
        return bool(self._conditions)

    def keep_only(self, conditions: dict[str, Column], columns: list[str]) -> None:
        """Filter in Spark, which pushes that into the scan. Counting reads only the conditions' columns."""
        reason = F.coalesce(*(F.when(met, None).otherwise(F.lit(why)) for why, met in conditions.items()))
        # One row per reason.
        counts = dict(map(tuple, self.unfiltered(columns).groupBy(reason.alias("reason")).count().collect()))
        self._n_rows = counts.pop(None, 0)
        self.left_out.update({"rows": sum(counts.values()), **counts})
        self.frame = self.frame.where(reduce(and_, conditions.values()))
        self._conditions, self._condition_columns = conditions, columns

    def require_in_every_file(self, name: str, reason: str) -> None:
        # A filter may have dropped every row of the very file that lacks it.
        if self._local and not self._local.is_filtered and name in self._local.types:
            return
        # Spark fills a column that a file lacks with nulls. In a table, that is how a column is added.
        files = self._whole.inputFiles()
        if len(files) < 2 or not (file_format := self._format_of_loose_files(files[0])):
            return
        is_lost = column(name).isNull()
        if "where" in self._conditions:
            met = self._conditions["where"]
            is_lost &= met.isNull() if reason == "where" else met
        by_file = self._whole.groupBy(F.col("_metadata.file_path").alias("file")).agg(
            F.count(column(name)).alias("filled"), F.count_if(is_lost).alias("lost")
        )
        suspects = by_file.where("filled = 0 and lost > 0").orderBy(F.desc("lost"), "file")
        for file, _, n_lost in suspects.limit(_FILES_LOOKED_INTO).collect():
            own = self._columns_of(file, file_format)
            if own is not None and not _has(own, name) and self._is_stored_as(name, by_file, file_format):
                raise InputError(
                    f"{file_name(file)} has no column {name!r}, so its {n_lost:,} rows would be left out. "
                    f"Its columns are {listed(own)}. Give every file the same names, or read them apart."
                    + (f" To keep such rows, add `OR {name} IS NULL`." if reason == "where" else "")
                )

    def _sample_of(self, names: list[str]) -> pa.Table:
        as_text = [_as_text(name, self.types[name], column(name)).alias(self.field(name)) for name in names]
        # By way of Arrow, Spark would open every partition for it.
        rows = self.frame.select(as_text).take(SAMPLE_ROWS)
        return pa.table(
            {name: pa.array([row[at] for row in rows], pa.string()) for at, name in enumerate(names)}
        )

    def _text_of(self, name: str) -> Column:
        if self.stated_zone(name) is None:
            return _as_text(name, self.types[name], column(name))
        # With its offset from UTC, the text is both the clock time and the instant.
        clock = F.expr(self.clock_sql(name))
        shifted = F.expr(f"from_utc_timestamp({quoted(name)}, {self.stated_zone(name)})")
        minutes = ((F.unix_seconds(shifted) - F.unix_seconds(column(name))) / 60).cast("int")
        offset = F.format_string("%+03d:%02d", (minutes / 60).cast("int"), F.abs(minutes) % 60)
        return F.concat(clock.cast("string"), offset)

    def _suits_arrow(self, name: str) -> bool:
        assert self._local is not None
        kind = self.types[name]
        if name in self._as_text and kind != DateType():
            return False
        # Arrow gives every instant as its clock time.
        return name in self._local.types and (kind != TimestampType() or name in self._by_clock)

    def _format_of_loose_files(self, file: str) -> str | None:
        """Spark's name for it, if the files state their columns, and belong to no table."""
        if self.facts.get("format", "DataFrame") != "DataFrame":
            return {"parquet": "parquet", "orc": "orc", "jsonl": "json"}.get(self.facts["format"])
        file_format = next((each for each in ("parquet", "orc") if file.endswith(f".{each}")), None)
        try:
            self._whole.select("_metadata.file_path").schema  # noqa: B018 (Spark Connect checks only now.)
        except AnalysisException:
            return None
        return None if file_format is None or is_in_table(self.frame.sparkSession, file) else file_format

    def _is_stored_as(self, name: str, by_file: DataFrame, file_format: str) -> bool:
        """A caller's frame may have made the column, or renamed it."""
        filled = by_file.where("filled > 0").limit(1).collect()
        return any(_has(self._columns_of(row.file, file_format) or [name], name) for row in filled)

    def _columns_of(self, file: str, file_format: str) -> list[str] | None:
        with suppress(AnalysisException):
            return self.frame.sparkSession.read.load(for_spark_reader(unquote(file)), file_format).columns
        return None


def clock_time_at(micros: str) -> str:
    """SQL for the time with no zone that lies so many microseconds after the start of 1970."""
    return f"timestamp_ntz '1970-01-01 00:00:00' + interval '0.000001' second * {micros}"


def require_distinct_names(names: Sequence[str]) -> None:
    if repeated := [name for name, count in Counter(map(str.lower, names)).items() if count > 1]:
        raise InputError(f"The input has more than one column called '{repeated[0]}'. Rename one of them.")


def _has(columns: list[str], name: str) -> bool:
    return name.lower() in map(str.lower, columns)


def _is_plain(kind: DataType) -> bool:
    return isinstance(kind, StringType | IntegralType | FloatType | DoubleType | BooleanType)


def _as_text(name: str, kind: DataType, values: Column) -> Column:
    if not isinstance(kind, AtomicType | NullType):
        raise InputError(
            f"Column '{name}' holds {kind.simpleString()[:80]}, not single values. "
            "Name another column, or leave this one out with --ignore."
        )
    return F.hex(values) if kind == BinaryType() else values.cast("string")
