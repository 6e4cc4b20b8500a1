"""Keeping the rows, and reading only the partitions, that lie in the time window."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ByteType, DataType, DateType, TimestampNTZType, TimestampType

from rulesift.engine.transfer import Batches
from rulesift.errors import InputError
from rulesift.reading.columns import column
from rulesift.reading.filters.window import Window
from rulesift.reading.rows import FATE, Rows, Tallies, leave_out, live_values
from rulesift.reading.settings import TableSettings
from rulesift.reading.sources.listing import partition_values
from rulesift.reading.sources.source import Source
from rulesift.reading.values.dates import DAY_FIRST, EITHER, MONTH_FIRST, Moments, date_orders, parse_moments

TIME_TYPES = (DateType, TimestampType, TimestampNTZType)
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Pruning:
    """The files that remain, and the condition that spares Spark the others."""

    files: list[str]
    condition: Column | None = None

    def apply(self, frame: DataFrame) -> DataFrame:
        return frame if self.condition is None else frame.where(self.condition)


def prune_partitions(files: list[str], settings: TableSettings, facts: dict[str, Any]) -> Pruning:
    """Of a partitioned input's files, those in the window, if --time names a partition column."""
    window, name = settings.window, settings.time
    values = None if name is None else partition_values(files, name)
    if window is None or name is None or values is None:
        return Pruning(files)
    cells = pa.array([None if value == _NULL_PARTITION else value for value in values], pa.string())
    time_format = settings.time_format or _proven_order(date_orders(cells))
    inside = _inside(parse_moments(cells, time_format, name), window)
    if not inside.any():
        raise InputError(
            f"No partition lies in the window {window}: {name} runs from {min(values)} to {max(values)}. "
            "Change --since, --until or --as-of."
        )
    facts["files_outside_window"] = int(np.count_nonzero(~inside))
    condition = column(name).isin(cells.filter(pa.array(inside)).unique().to_pylist())
    return Pruning(list(compress(files, inside)), condition)


def window_conditions(name: str, kind: DataType, window: Window) -> dict[str, Column]:
    """For a date or timestamp column. Spark reads the bounds in the session's time zone."""
    moment = column(name)
    bound_type = TimestampType() if isinstance(kind, DateType) else kind
    inside = F.lit(True)
    if window.start is not None:
        inside &= moment >= F.lit(str(window.start)).cast(bound_type)
    if window.end is not None:
        inside &= moment < F.lit(str(window.end)).cast(bound_type)
    return {"no_time": moment.isNotNull(), "window": inside}


def within_window(rows: Rows, source: Source, name: str, settings: TableSettings, window: Window) -> Rows:
    """For a column of text or numbers."""
    time_format = settings.time_format or _date_order(source, name)
    step = partial(_mark_outside, source.field(name), name, time_format, window)
    return rows.then(step, rows.types | {FATE: ByteType()})


def _date_order(source: Source, name: str) -> str | None:
    """Day-first or month-first, from the sample if it proves one, and otherwise from the whole column."""
    orders = date_orders(source.sample[name].combine_chunks())
    if orders == {EITHER}:
        found = source.select([name]).then(partial(_orders_in, source.field(name))).frame("order string")
        # At most three rows per task.
        orders = {row.order for row in found.collect()}
    return _proven_order(orders)


def _proven_order(orders: set[str]) -> str | None:
    return next((order for order in (DAY_FIRST, MONTH_FIRST) if order in orders), None)


def _orders_in(field: str, batches: Batches, _tallies: Tallies) -> Iterator[pa.RecordBatch]:
    orders = set().union(*(date_orders(batch[field]) for batch in batches))
    yield pa.RecordBatch.from_pydict({"order": pa.array(sorted(orders), pa.string())})


def _mark_outside(
    field: str, name: str, time_format: str | None, window: Window, batches: Batches, _tallies: Tallies
) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        moments = parse_moments(live_values(batch, field), time_format, name)
        yield leave_out(leave_out(batch, np.isnat(moments), "no_time"), ~_inside(moments, window), "window")


def _inside(moments: Moments, window: Window) -> NDArray[np.bool_]:
    inside = ~np.isnat(moments)
    if window.start is not None:
        inside &= moments >= np.datetime64(window.start)
    if window.end is not None:
        inside &= moments < np.datetime64(window.end)
    return inside
