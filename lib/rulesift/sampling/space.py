"""A table's rows as points, with the metric that one pass over them gives."""

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass
from fractions import Fraction
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from rulesift.engine.placement import parallelism
from rulesift.errors import InputError
from rulesift.progress import log
from rulesift.reading.columns import listed
from rulesift.sampling.features import Features
from rulesift.sampling.metric import Floats, Metric, Moments
from rulesift.sampling.order_statistics import Ranks, values_at
from rulesift.sampling.rows import Rows

# Squares of numbers up to this size, and their sums, fit a double.
LARGEST_NUMBER = 1e100
_ROWS_PER_TASK = 4_000_000
# Below this, a shuffle costs more than an idle core.
_ROWS_WORTH_SPREADING = 50_000


@dataclass(frozen=True)
class Space:
    features: Features
    metric: Metric
    n_rows: int
    largest_partition: int
    n_tasks: int

    def points(self, rows: DataFrame) -> DataFrame:
        """What `blocks` reads, from rows in positional form with `class` and `id`."""
        return rows.select(*self.features.columns(), "class", "id")

    def spread(self, points: DataFrame) -> DataFrame:
        """On few, long tasks, since what a search learns from one block shortens its work on the next."""
        uneven = self.largest_partition > max(_ROWS_WORTH_SPREADING, 1.3 * self.n_rows / self.n_tasks)
        return points.repartition(self.n_tasks) if uneven else points.coalesce(self.n_tasks)

    def blocks(self, batches: Iterable[pa.RecordBatch]) -> Iterator[Rows]:
        for block in self.features.blocks(batches):
            yield Rows.of(self.metric, *block)


def measure_space(rows: DataFrame, features: Features, scale: str) -> Space:
    points = rows.select(*features.columns(), F.lit(0).alias("class"), F.lit(0).alias("id"))
    summaries = points.mapInArrow(partial(_summarise, features=features), "n_rows long, moments string")
    # One row per partition, with five numbers per column.
    partitions = summaries.collect()
    n_rows = sum(partition.n_rows for partition in partitions)
    if n_rows == 0:
        raise InputError("The table has no rows.")
    by_column = zip(*(_decode(partition.moments) for partition in partitions), strict=True)
    moments = [sum(parts, Moments()) for parts in by_column]
    check_columns(features, moments, n_rows)
    numbers = moments[: len(features.number_names)]
    metric = Metric.from_moments(numbers, _medians(points, features, numbers, n_rows), n_rows, scale)
    n_tasks = max(parallelism(rows.sparkSession), math.ceil(n_rows / _ROWS_PER_TASK))
    return Space(features, metric, n_rows, max(partition.n_rows for partition in partitions), n_tasks)


def column_moments(points: Floats) -> list[Moments]:
    """A column with a number too large to use keeps only that fact, as its `high`."""
    return [
        Moments(high=math.inf) if (np.abs(column) > LARGEST_NUMBER).any() else Moments.of(column)
        for column in points.T
    ]


def check_columns(features: Features, moments: Sequence[Moments], n_rows: int) -> None:
    names = features.number_names + [feature.name for feature in features.categories]
    columns = list(zip(names, moments, strict=True))
    if unusable := [name for name, column in columns if column.high > LARGEST_NUMBER]:
        raise InputError(
            f"There is no distance to a number that is infinite or beyond ±{LARGEST_NUMBER:g}, as in: "
            f"{listed(unusable)}. Make those values missing, or leave the column out with --ignore."
        )
    constant = [name for name, column in columns if not column.varies]
    if len(constant) == len(columns):
        raise InputError(
            f"Every feature is constant ({listed(constant)}), so no row is nearer than another. "
            "Give a column that varies, or use --method ros, which needs no distance."
        )
    if constant:
        log.info("Constant columns add nothing to the distance: %s.", listed(constant))
    for name, column in columns:
        if _numbers_the_rows(column, n_rows):
            log.warning("'%s' looks like a row number. If it is, keep it out with --ignore '%s'.", name, name)


def _numbers_the_rows(column: Moments, n_rows: int) -> bool:
    """Whether it has the range and variance of n consecutive whole numbers."""
    if n_rows < 20 or column.high - column.low != n_rows - 1:
        return False
    return math.isclose(column.variance(n_rows, column.low), (n_rows**2 - 1) / 12)


def _medians(points: DataFrame, features: Features, moments: Sequence[Moments], n_rows: int) -> Floats:
    """Of the columns that have gaps. The others' are never used."""
    gappy = [at for at, column in enumerate(moments) if 0 < column.count < n_rows]
    medians = np.zeros(len(moments))
    if gappy:
        values = features.single_numbers()
        counts = [column.count for column in moments]
        wanted = [Ranks(values[at], counts[at], ((counts[at] - 1) // 2, counts[at] // 2)) for at in gappy]
        medians[gappy] = np.mean(values_at(points, wanted), axis=1)
    return medians


def _summarise(batches: Iterable[pa.RecordBatch], features: Features) -> Iterator[pa.RecordBatch]:
    n_rows, moments = 0, [Moments()] * features.width
    for points, _, _ in features.blocks(batches):
        n_rows += len(points)
        moments = [old + new for old, new in zip(moments, column_moments(points), strict=True)]
    encoded = json.dumps([astuple(column) for column in moments], default=str)
    yield pa.RecordBatch.from_pydict({"n_rows": [n_rows], "moments": [encoded]})


def _decode(encoded: str) -> list[Moments]:
    return [
        Moments(count, Fraction(total), Fraction(squares), low, high)
        for count, total, squares, low, high in json.loads(encoded)
    ]
