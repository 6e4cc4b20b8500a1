"""A table's rows as points, with the metric that their sums and exact medians give."""

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass
from fractions import Fraction
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from rulesift.engine.placement import parallelism
from rulesift.engine.transfer import map_batches
from rulesift.errors import InputError
from rulesift.labelled.rows import CLASS
from rulesift.neighbours.coordinates import Coordinates
from rulesift.neighbours.metric import ColumnSums, Floats, Metric, Points
from rulesift.progress import log
from rulesift.reading.columns import listed

# Squares of numbers up to this size, and their sums, fit a double.
LARGEST_NUMBER = 1e100
_ROWS_PER_TASK = 4_000_000
# Below this, a shuffle costs more than an idle core.
_ROWS_WORTH_SPREADING = 50_000
_ACCURACY = 10_000
# Several times the sketch's error, so that the wanted ranks are sure to lie inside its bracket.
_MARGIN = 5 / _ACCURACY


@dataclass(frozen=True)
class Space:
    coordinates: Coordinates
    metric: Metric
    n_rows: int
    largest_partition: int
    n_tasks: int

    def points(self, rows: DataFrame) -> DataFrame:
        """What `blocks` reads, from rows in positional form with CLASS and `id`."""
        return self.coordinates.points(rows, CLASS, "id")

    def spread(self, points: DataFrame) -> DataFrame:
        """On few, long tasks, since what a search learns from one block shortens its work on the next."""
        uneven = self.largest_partition > max(_ROWS_WORTH_SPREADING, 1.3 * self.n_rows / self.n_tasks)
        return points.repartition(self.n_tasks) if uneven else points.coalesce(self.n_tasks)

    def blocks(self, batches: Iterable[pa.RecordBatch]) -> Iterator[Points]:
        for block in self.coordinates.blocks(batches):
            yield Points.of(self.metric, *block)


def measure_space(rows: DataFrame, coordinates: Coordinates, scale: str) -> Space:
    points = coordinates.points(rows, f"0 as {CLASS}", "0 as id")
    summaries = map_batches(points, partial(_summarise, coordinates=coordinates), "n_rows long, sums string")
    # One row per partition, with five numbers per column.
    partitions = summaries.collect()
    n_rows = sum(partition.n_rows for partition in partitions)
    if n_rows == 0:
        raise InputError("The table has no rows.")
    by_column = zip(*(_decode(partition.sums) for partition in partitions), strict=True)
    sums = [sum(parts, ColumnSums()) for parts in by_column]
    check_columns(coordinates, sums, n_rows)
    numbers = sums[: len(coordinates.number_names)]
    metric = Metric.from_sums(numbers, _medians(points, coordinates, numbers, n_rows), n_rows, scale)
    n_tasks = max(parallelism(rows.sparkSession), math.ceil(n_rows / _ROWS_PER_TASK))
    return Space(coordinates, metric, n_rows, max(partition.n_rows for partition in partitions), n_tasks)


def column_sums(points: Floats) -> list[ColumnSums]:
    """A column with a number too large to use keeps only that fact, as its `high`."""
    return [
        ColumnSums(high=math.inf) if (np.abs(column) > LARGEST_NUMBER).any() else ColumnSums.of(column)
        for column in points.T
    ]


def check_columns(coordinates: Coordinates, sums: Sequence[ColumnSums], n_rows: int) -> None:
    names = coordinates.number_names + [feature.name for feature in coordinates.categories]
    columns = list(zip(names, sums, strict=True))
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


def _numbers_the_rows(column: ColumnSums, n_rows: int) -> bool:
    """Whether it has the range and variance of n consecutive whole numbers."""
    if n_rows < 20 or column.high - column.low != n_rows - 1:
        return False
    return math.isclose(column.variance(n_rows, column.low), (n_rows**2 - 1) / 12)


def _medians(points: DataFrame, coordinates: Coordinates, sums: Sequence[ColumnSums], n_rows: int) -> Floats:
    """Of the columns that have gaps. The others' are never used."""
    gappy = [at for at, column in enumerate(sums) if 0 < column.count < n_rows]
    medians = np.zeros(len(sums))
    if gappy:
        values = coordinates.single_numbers()
        counts = [column.count for column in sums]
        wanted = [Ranks(values[at], counts[at], ((counts[at] - 1) // 2, counts[at] // 2)) for at in gappy]
        medians[gappy] = np.mean(values_at(points, wanted), axis=1)
    return medians


def _summarise(batches: Iterable[pa.RecordBatch], coordinates: Coordinates) -> Iterator[pa.RecordBatch]:
    n_rows, sums = 0, [ColumnSums()] * coordinates.width
    for points, _, _ in coordinates.blocks(batches):
        n_rows += len(points)
        sums = [old + new for old, new in zip(sums, column_sums(points), strict=True)]
    encoded = json.dumps([astuple(column) for column in sums], default=str)
    yield pa.RecordBatch.from_pydict({"n_rows": [n_rows], "sums": [encoded]})


def _decode(encoded: str) -> list[ColumnSums]:
    return [
        ColumnSums(count, Fraction(total), Fraction(squares), low, high)
        for count, total, squares, low, high in json.loads(encoded)
    ]


@dataclass(frozen=True)
class Ranks:
    """Neighbouring places, counted from 0, among the `count` values of a column that are not null."""

    values: Column
    count: int
    places: tuple[int, ...]


def values_at(frame: DataFrame, wanted: Sequence[Ranks]) -> list[list[float]]:
    """A sketch brackets the places; then the few values inside the bracket are sorted."""
    if not wanted:
        return []
    # One row of two numbers per column.
    [brackets] = frame.select([_bracket(ranks) for ranks in wanted]).collect()
    around = [
        F.struct(
            F.count_if(ranks.values <= low),
            F.collect_list(F.when((ranks.values > low) & (ranks.values < high), ranks.values)),
        )
        for ranks, (low, high) in zip(wanted, brackets, strict=True)
    ]
    # One row, with about a thousandth of each column's values.
    [counted] = frame.select(around).collect()
    found = []
    for ranks, (low, high), (n_below, inside) in zip(wanted, brackets, counted, strict=True):
        ordered = [low, *sorted(inside), high]
        found.append([ordered[min(max(place - n_below + 1, 0), len(inside) + 1)] for place in ranks.places])
    return found


def _bracket(ranks: Ranks) -> Column:
    low = (min(ranks.places) - 1) / ranks.count - _MARGIN
    high = (max(ranks.places) + 2) / ranks.count + _MARGIN
    return F.percentile_approx(ranks.values, [max(low, 0.0), min(high, 1.0)], _ACCURACY)
