"""Keeping the rows, and reading only the partitions, that lie in the time window."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import compress

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ByteType, DataType, DateType, TimestampNTZType, TimestampType

from rulesift.engine.batches import Batches
from rulesift.engine.quoting import column
from rulesift.engine.rows import SparkRows
from rulesift.engine.transfer import collect_arrow
from rulesift.errors import InputError
from rulesift.reading.filters.window import Window
from rulesift.reading.rows import DROP_REASON, leave_out, live_values
from rulesift.reading.settings import TableSettings
from rulesift.reading.sources.source import Source
from rulesift.reading.values.dates import (
    DAY_FIRST,
    EITHER,
    MONTH_FIRST,
    Datetimes,
    date_orders,
    distinct_days,
    parse_moments,
    proven_order,
)
from rulesift.records import InputFacts

TIME_TYPES = (DateType, TimestampType, TimestampNTZType)
_MOST_DAYS = 100_000


@dataclass(frozen=True)
class Pruning:
    """The files that remain, and the condition that spares Spark the others."""

    files: list[str]
    condition: Column | None = None

    def apply(self, frame: DataFrame) -> DataFrame:
        return frame if self.condition is None else frame.where(self.condition)


def prune_partitions(
    files: list[str], name: str, values: list[str | None], settings: TableSettings, facts: InputFacts
) -> Pruning:
    """The files in the window, where --time is the partition column that has these values for them."""
    if (window := settings.window) is None:
        return Pruning(files)
    cells = pa.array(values, pa.string())
    time_format = settings.time_format or proven_order(date_orders(cells))
    inside = _inside(parse_moments(cells, time_format, name), window)
    if not inside.any():
        named = sorted(filter(None, values)) or ["nothing"]
        raise InputError(
            f"No partition lies in the window {window}: {name} runs from {named[0]} to {named[-1]}. "
            "Change --since, --until or --as-of."
        )
    facts["files_outside_window"] = int(np.count_nonzero(~inside))
    outside = cells.filter(pa.array(~inside)).drop_null().unique().to_pylist()
    condition = column(name).isNotNull() & ~column(name).isin(outside)
    return Pruning(list(compress(files, inside)), condition)


def window_conditions(moment: Column, bound_type: DataType, window: Window) -> dict[str, Column]:
    """For dates or times. Where they are instants, Spark reads the bounds in the session's time zone."""
    inside = F.lit(True)
    if window.start is not None:
        inside &= moment >= F.lit(str(window.start)).cast(bound_type)
    if window.end is not None:
        inside &= moment < F.lit(str(window.end)).cast(bound_type)
    return {"no_time": moment.isNotNull(), "window": inside}


def within_window(
    rows: SparkRows, source: Source, name: str, settings: TableSettings, window: Window
) -> SparkRows:
    """For a column that Spark cannot test in its scan."""
    time_format = settings.time_format
    if time_format is None and not isinstance(source.types[name], TIME_TYPES):
        time_format = date_order(source, name, name, may_choose=False)
    step = partial(_mark_outside, source.field(name), name, time_format, window)
    return rows.map(step, rows.types | {DROP_REASON: ByteType()})


def date_order(source: Source, name: str, beside: str, *, may_choose: bool) -> str | None:
    """Day-first or month-first, from the sample if it proves one, and otherwise from the whole column.

    `beside` is a column that every file has. If nothing proves the order and `may_choose`, it is the one
    that puts the days closest together: twelve days running are likelier than the first of each month.
    """
    sample = source.sample
    orders = date_orders(sample[name].combine_chunks()) if name in sample.column_names else {EITHER}
    if orders != {EITHER}:
        return proven_order(orders)
    rows = source.select(list(dict.fromkeys([name, beside]))).map(
        partial(_days_in, source.field(name)), "day string"
    )
    days = collect_arrow(rows.frame().distinct().orderBy("day").limit(_MOST_DAYS))["day"]
    proven = proven_order(date_orders(days.combine_chunks()))
    if proven or not may_choose or not len(days):
        return proven
    return min((DAY_FIRST, MONTH_FIRST), key=partial(_days_covered, days.combine_chunks()))


def _days_covered(days: pa.Array, order: str) -> int:
    moments = parse_moments(days, order, None)
    moments = moments[~np.isnat(moments)].astype(np.int64)
    return int(np.ptp(moments)) if len(moments) else 0


def _days_in(field: str, batches: Batches) -> Iterator[pa.RecordBatch]:
    return (pa.record_batch([distinct_days(batch[field])], ["day"]) for batch in batches)


def _mark_outside(
    field: str, name: str, time_format: str | None, window: Window, batches: Batches
) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        moments = parse_moments(live_values(batch, field), time_format, name)
        yield leave_out(leave_out(batch, np.isnat(moments), "no_time"), ~_inside(moments, window), "window")


def _inside(moments: Datetimes, window: Window) -> NDArray[np.bool_]:
    inside = ~np.isnat(moments)
    if window.start is not None:
        inside &= moments >= np.datetime64(window.start)
    if window.end is not None:
        inside &= moments < np.datetime64(window.end)
    return inside
