"""The rows of a source that --where and the time window keep."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql.types import AtomicType, ByteType, DoubleType, StringType, TimestampNTZType, TimestampType

from rulesift.engine.batches import Batches, with_columns
from rulesift.engine.quoting import quoted
from rulesift.engine.rows import SparkRows
from rulesift.errors import InputError
from rulesift.reading.filters.time_filter import TIME_TYPES, window_conditions, within_window
from rulesift.reading.filters.where import Condition, condition_errors, parse_condition
from rulesift.reading.rows import DROP_CODES, DROP_REASON, live_values
from rulesift.reading.settings import TableSettings
from rulesift.reading.sources.frames import FrameSource
from rulesift.reading.sources.source import Source
from rulesift.reading.values.cleaning import clean_text
from rulesift.reading.values.numbers import parse_numbers, require_numbers

_QUOTE_IT = "--where uses it as one. Correct the cell, or compare it as text: code = '123'."


class Selection:
    """What Spark can filter by itself is pushed into the scan. The rest is marked as the rows pass."""

    def __init__(self, source: Source, settings: TableSettings) -> None:
        self.source, self._settings = source, settings
        self._window = settings.window
        self.time = None if settings.time is None else source.find(settings.time, "--time")
        self._condition = None if settings.where is None else self._parse(settings.where)
        self.condition_columns = self._condition.columns if self._condition else []
        # Those by which rows are kept.
        self.columns = [*self.condition_columns, *([self.time] if self._window and self.time else [])]
        source.facts |= {"where": settings.where, "window": str(self._window) if self._window else None}
        # A catalog may keep a partition in a folder that names another day, or none.
        if "files_outside_window" in source.facts and source.facts["format"] != "catalog table":
            self._window = None
        if self.time is not None and not isinstance(source.types[self.time], AtomicType):
            raise InputError(f"--time is '{self.time}', which holds no single dates. Name another column.")
        if isinstance(frame := source.owner_of([]), FrameSource):
            self._push_down(frame)

    @property
    def asks_spark_midway(self) -> bool:
        """Whether the rows go from Python back to Spark, for a condition that the scan cannot test."""
        return self._condition is not None

    def rows(self, names: Sequence[str], *, numbered: bool = False) -> SparkRows:
        """Those columns, perhaps with more. Follow with `kept_rows`."""
        for_window = [self.time] if self._window and self.time else []
        for_condition = self._condition.columns if self._condition else []
        for name in for_window:
            self.source.read_by_clock(name)
        rows = self.source.select([*dict.fromkeys([*names, *for_window, *for_condition])], numbered=numbered)
        if self._condition is not None:
            rows = self._mark_unmet(rows, self._condition)
        if self._window and self.time:
            rows = within_window(rows, self.source, self.time, self._settings, self._window)
        return rows

    def _parse(self, text: str) -> Condition:
        source = self.source
        as_text = {source.find(name, "--as-text") for name in self._settings.as_text}

        def holds_numbers(name: str) -> bool:
            if source.owner_of([name]).typed or name in as_text or name not in source.sample.column_names:
                return False
            numbers = parse_numbers(source.sample[name].combine_chunks(), self._settings.decimal)
            return int(np.count_nonzero(~np.isnan(numbers.values))) > len(numbers.others)

        def is_text(name: str) -> bool:
            # Spark compares those with a number by itself, and so skips their folders.
            is_padded = isinstance(log, FrameSource) and name in log.padded_numbers
            return source.types[name] == StringType() and not is_padded

        log = source.owner_of([])
        condition = parse_condition(text, source.columns, is_text, holds_numbers, quoted)
        if (
            isinstance(log, FrameSource)
            and source.owner_of(condition.columns) is log
            and not condition.numbers
        ):
            return parse_condition(text, source.columns, is_text, holds_numbers, log.clock_sql)
        for name in condition.columns if self._settings.has_seasons else []:
            source.read_by_clock(name)
        return condition

    def _push_down(self, source: FrameSource) -> None:
        conditions: dict[str, Column] = {}
        is_own = self.source.owner_of(self.condition_columns) is source
        if self._condition is not None and not self._condition.numbers and is_own:
            with condition_errors(self._condition.as_typed, source.columns):
                conditions["where"] = F.expr(self._condition.sql)
                source.frame.where(conditions["where"]).schema  # noqa: B018 (Spark Connect checks only now.)
            self._condition = None
        if self._window and self.time and isinstance(source.types.get(self.time), TIME_TYPES):
            is_instant = source.types[self.time] == TimestampType() and not source.stated_zone(self.time)
            bound_type = TimestampType() if is_instant else TimestampNTZType()
            conditions |= window_conditions(F.expr(source.clock_sql(self.time)), bound_type, self._window)
            self._window = None
        if conditions:
            source.keep_only(
                conditions, [name for name in dict.fromkeys(self.columns) if name in source.types]
            )

    def _mark_unmet(self, rows: SparkRows, condition: Condition) -> SparkRows:
        source = self.source
        texts = (
            [] if source.typed else [name for name in condition.columns if source.types[name] == StringType()]
        )
        marks = source.decimal_marks(list(condition.numbers), self._settings.decimal)
        numbers = {new: (source.field(name), name, marks[name]) for name, new in condition.numbers.items()}
        added = {f"_text{source.field(name)}": StringType() for name in texts} | dict.fromkeys(
            numbers, DoubleType()
        )
        step = partial(_add_operands, [*map(source.field, texts)], numbers)
        operands = [
            F.col(("_text" if name in texts else "") + source.field(name)).alias(name)
            for name in condition.columns
        ]
        frame = rows.map(step, rows.types | added).frame().select("*", *operands)
        drop_reason = F.col(DROP_REASON) if DROP_REASON in rows.types else F.lit(0)
        with condition_errors(condition.as_typed, source.columns):
            drop_reason = (
                F.when(drop_reason != 0, drop_reason)
                .when(F.expr(condition.sql), 0)
                .otherwise(DROP_CODES["where"])
            )
            kept = [name for name in rows.types if name != DROP_REASON]
            return rows.continued_in(frame.select(*kept, drop_reason.cast(ByteType()).alias(DROP_REASON)))


def _add_operands(
    texts: list[str], numbers: dict[str, tuple[str, str, str | None]], batches: Batches
) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        added = {f"_text{field}": clean_text(batch[field]) for field in texts}
        for new, (field, name, decimal) in numbers.items():
            values = require_numbers(live_values(batch, field), decimal, name, _QUOTE_IT)
            added[new] = pa.array(values, from_pandas=True)
        yield with_columns(batch, added)
