"""What Spark reads by itself: Parquet, ORC, JSON Lines, a catalog table or a caller's DataFrame."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, partial, reduce
from operator import and_
from typing import Any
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
    DoubleType,
    FloatType,
    IntegralType,
    NullType,
    StringType,
)

from rulesift.engine.materialise import can_cache
from rulesift.engine.one_state import in_one_state
from rulesift.engine.quoting import column
from rulesift.engine.transfer import collect_arrow
from rulesift.errors import InputError
from rulesift.reading.columns import listed
from rulesift.reading.rows import LINE, Rows
from rulesift.reading.sources.failures import file_name
from rulesift.reading.sources.local_parquet import LocalParquet
from rulesift.reading.sources.source import SAMPLE_ROWS, Source
from rulesift.results.locations import without_globs

_FILES_LOOKED_INTO = 10


class FrameSource(Source):
    def __init__(self, frame: DataFrame, facts: dict[str, Any], *, typed: bool = True) -> None:
        super().__init__({field.name: field.dataType for field in frame.schema}, facts, typed=typed)
        if repeated := [name for name, count in Counter(map(str.lower, frame.columns)).items() if count > 1]:
            raise InputError(
                f"The input has more than one column called '{repeated[0]}'. Rename one of them."
            )
        self._frame = self._unfiltered = frame
        self._conditions: dict[str, Column] = {}
        self._n_rows: int | None = None
        self._spelt: dict[str, Column] = {}
        self._local: LocalParquet | None = None
        self._item = ""

    @cached_property
    def sample(self) -> pa.Table:
        single = self.single_valued
        as_text = [column(name).cast("string").alias(self.field(name)) for name in single]
        return collect_arrow(self._frame.select(as_text).limit(SAMPLE_ROWS)).rename_columns(single)

    def spell_out(self, names: Sequence[str], *, arrays: bool = False) -> None:
        for name in names:
            kind = self.types[name]
            if arrays and isinstance(kind, ArrayType):
                if not _is_plain(kind.elementType):
                    self._spelt[name] = F.transform(column(name), partial(_as_text, name, kind.elementType))
            elif not _is_plain(kind):
                self._spelt[name] = _as_text(name, kind, column(name))

    def expect_items_in(self, name: str) -> None:
        # Tasks that open the files themselves could not tell that one was replaced between two steps.
        if can_cache(self._frame.sparkSession):
            self._local, self._item = LocalParquet.behind(self._frame), name

    def select(self, names: Sequence[str], *, numbered: bool = False) -> Rows:
        if self._local and not numbered and set(names) <= self._local.types.keys() - self._spelt.keys():
            return self._local.rows({self.field(name): name for name in names}, self._item)
        columns = [self._spelt.get(name, column(name)).alias(self.field(name)) for name in names]
        frame = in_one_state(self._frame.select(columns))
        if numbered:
            frame = frame.coalesce(1).withColumn(LINE, F.monotonically_increasing_id() + 1)
        return Rows.of(frame)

    def estimate_rows(self) -> int:
        if self._n_rows is None:
            self._n_rows = self._local.n_rows if self._local else self._frame.count()
        return self._n_rows

    @property
    def frame(self) -> DataFrame:
        return self._frame

    def keep_only(self, conditions: dict[str, Column]) -> None:
        """Filter in Spark, which pushes that into the scan. Counting reads only the conditions' columns."""
        reason = F.coalesce(*(F.when(met, None).otherwise(F.lit(why)) for why, met in conditions.items()))
        # One row per reason.
        counts = {row[0]: row[1] for row in self._frame.groupBy(reason.alias("reason")).count().collect()}
        self._n_rows = counts.pop(None, 0)
        self.left_out.update({"rows": sum(counts.values()), **counts})
        self._frame = self._frame.where(reduce(and_, conditions.values()))
        self._conditions = conditions

    @property
    def time_zone(self) -> str:
        return str(self._frame.sparkSession.conf.get("spark.sql.session.timeZone"))

    def require_in_every_file(self, name: str, reason: str) -> None:
        # A filter may have dropped every row of the very file that lacks it.
        if self._local and not self._local.is_filtered and name in self._local.types:
            return
        # Spark fills a column that a file lacks with nulls.
        files = self._unfiltered.inputFiles()
        if len(files) < 2 or not (file_format := _format_of(files[0], self.facts)):
            return
        is_lost = column(name).isNull()
        if "where" in self._conditions:
            met = self._conditions["where"]
            is_lost &= met.isNull() if reason == "where" else met
        by_file = self._unfiltered.groupBy(F.input_file_name().alias("file")).agg(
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

    def _is_stored_as(self, name: str, by_file: DataFrame, file_format: str) -> bool:
        """A caller's frame may have made the column, or renamed it."""
        filled = by_file.where("filled > 0").limit(1).collect()
        return any(_has(self._columns_of(row.file, file_format) or [name], name) for row in filled)

    def _columns_of(self, file: str, file_format: str) -> list[str] | None:
        with suppress(AnalysisException):
            return self._frame.sparkSession.read.load(without_globs(unquote(file)), file_format).columns
        return None


def _format_of(file: str, facts: dict[str, Any]) -> str | None:
    """Spark's name for it, if it is one whose files state their columns."""
    stated = {"parquet": "parquet", "orc": "orc", "jsonl": "json"}.get(facts.get("format", ""))
    return stated or next((each for each in ("parquet", "orc") if file.endswith(f".{each}")), None)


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
