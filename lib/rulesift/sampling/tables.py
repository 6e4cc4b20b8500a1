"""Carrying out a sampler's draws on a DataFrame of any size.

A class's sources are put in the order of their ids, which are hashes of their content. So a draw finds the
same row however the table is partitioned.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from rulesift.engine.batches import Batches
from rulesift.engine.placement import parallelism
from rulesift.engine.transfer import map_batches
from rulesift.errors import InputError
from rulesift.labelled.features import Kind, TableColumn, as_doubles, is_vector
from rulesift.labelled.identifiers import is_named_as_id
from rulesift.labelled.inspection import table_for_distances
from rulesift.labelled.rows import CLASS
from rulesift.labelled.table import LabelledTable, label_table
from rulesift.neighbours.border import Neighbourhoods
from rulesift.neighbours.distributed import answers_frame
from rulesift.neighbours.lookups import Surroundings, find_surroundings
from rulesift.progress import log
from rulesift.reading.columns import listed
from rulesift.sampling.samplers import BATCH_ROWS, Drawing, part_way, plan_drawings, sources_among
from rulesift.sampling.settings import SamplerSettings

GENERATED = "is_generated"
_ROWS_PER_BUCKET = 250_000


@dataclass(frozen=True)
class ClassChange:
    label: str
    before: int
    after: int
    # None unless the sampler looked for this class's border.
    neighbourhoods: Neighbourhoods | None


@dataclass(frozen=True)
class ResampledTable:
    # The source's columns, and is_generated. Lazy: it reads the source again, but searches no more.
    frame: DataFrame
    classes: list[ClassChange]
    n_unlabelled: int
    # The classes that were to grow, but have no row to draw from.
    without_sources: list[ClassChange]

    @property
    def neighbourhoods(self) -> Neighbourhoods | None:
        counted = [change.neighbourhoods for change in self.classes if change.neighbourhoods]
        return sum(counted, Neighbourhoods()) if counted else None


def resample_table(frame: DataFrame, label: str, settings: SamplerSettings) -> ResampledTable:
    """Rebalance a user's table, and say why if that could not be done in full."""
    if GENERATED in (name.lower() for name in frame.columns):
        raise InputError(
            f"The table already has the column {GENERATED}, as if it had been resampled before. "
            "Start from the original table, or drop or rename that column."
        )
    if settings.sampler.needs_neighbours:
        resampled = rebalance(*table_for_distances(frame, label, settings))
    else:
        resampled = rebalance(label_table(frame, label), settings)
    _explain_obstacles(resampled, settings)
    _explain_outcome(resampled.classes, settings)
    return resampled


def rebalance(table: LabelledTable, settings: SamplerSettings) -> ResampledTable:
    sampler, minority, features = (
        settings.sampler,
        table.minority(settings.minority),
        table.features(settings),
    )
    found: list[Surroundings] = []
    if minority and sampler.needs_neighbours:
        found += find_surroundings(
            table, minority, settings, border=sampler.from_border, partners=sampler.interpolates
        )
    borders: dict[int, Neighbourhoods] = {}
    if sampler.from_border:
        for part in found:
            borders[part.code] = borders.get(part.code, Neighbourhoods()) + part.neighbourhoods
    drawings = plan_drawings(settings, table.sizes, minority, borders)

    kept = thinned(table, drawings) if sampler.removes else table.rows
    rows = kept.select(*table.fields, F.lit(False))
    if additions := [drawing for drawing in drawings if drawing.amount and not drawing.thins]:
        rows = rows.union(_generated(table, features, additions, found).select(*table.fields, F.lit(True)))

    after = list(table.sizes)
    for drawing in drawings:
        after[drawing.code] = drawing.amount if drawing.thins else after[drawing.code] + drawing.amount
    classes = [
        ClassChange(name, table.sizes[code], after[code], borders.get(code))
        for code, name in enumerate(table.classes)
    ]
    without_sources = [classes[drawing.code] for drawing in drawings if drawing.n_sources == 0]
    return ResampledTable(rows.toDF(*table.columns, GENERATED), classes, table.n_unlabelled, without_sources)


def thinned(table: LabelledTable, drawings: Sequence[Drawing]) -> DataFrame:
    """The table's rows, of which the drawings' classes keep only the drawn ones."""
    if not drawings:
        return table.rows
    codes = [drawing.code for drawing in drawings]
    untouched = table.rows.where(~F.col(CLASS).isin(codes))
    return untouched.union(_drawn(table.rows_of(codes), drawings).select(untouched.columns))


def _generated(
    table: LabelledTable,
    features: Sequence[TableColumn],
    drawings: Sequence[Drawing],
    found: Sequence[Surroundings],
) -> DataFrame:
    sources = minority = table.rows_of(drawing.code for drawing in drawings)
    if found:
        lists = [
            (part.ids[sources_among(part.kinds)], part.partners[sources_among(part.kinds)]) for part in found
        ]
        answers = answers_frame(minority.sparkSession, lists, id="long", partners="array<long>")
        sources = minority.join(answers, "id", "inner")
    drawn = _drawn(sources, drawings)
    if not any(drawing.n_partners for drawing in drawings):
        return drawn
    return _interpolated(drawn, minority, table.fields, list(filter(_is_interpolated, features)))


def _interpolated(
    drawn: DataFrame, minority: DataFrame, fields: list[str], moved: Sequence[TableColumn]
) -> DataFrame:
    """The columns of one type move as one array, since Spark plans each expression slowly."""
    by_type: dict[T.DataType, list[str]] = defaultdict(list)
    for each in moved:
        if each.kind is Kind.NUMBER:
            by_type[each.data_type].append(each.field)
    # What moves, as its SQL and its type, and each moved field as a part of the outcome.
    wholes: list[tuple[str, T.DataType]] = [
        (f"array({', '.join(names)})", T.ArrayType(kind)) for kind, names in by_type.items()
    ]
    parts = {
        name: f"moved{at}[{place}]"
        for at, names in enumerate(by_type.values())
        for place, name in enumerate(names)
    }
    for each in moved:
        if each.kind is Kind.VECTOR:
            parts[each.field] = f"moved{len(wholes)}"
            wholes.append((each.field, each.data_type))
    ends = [f"{whole} as end{at}" for at, (whole, _) in enumerate(wholes)]
    partners = minority.selectExpr("id as partner_id", *ends).dropDuplicates(["partner_id"])
    paired = drawn.withColumn("partner_id", F.col("partners")[F.col("partner").cast("int")])
    between = {
        f"moved{at}": _between(F.expr(whole), F.col(f"end{at}"), kind)
        for at, (whole, kind) in enumerate(wholes)
    }
    joined = paired.join(partners, "partner_id", "inner").withColumns(between)
    return joined.selectExpr(*(f"{parts.get(name, name)} as {name}" for name in fields))


def _is_interpolated(feature: TableColumn) -> bool:
    """Text, categories, dates and numeric codes stay as the source has them."""
    is_code = isinstance(feature.data_type, T.IntegralType) and is_named_as_id(feature.name)
    is_text = isinstance(feature.data_type, T.StringType)
    return feature.kind in (Kind.NUMBER, Kind.VECTOR) and not is_code and not is_text


def _drawn(sources: DataFrame, drawings: Sequence[Drawing]) -> DataFrame:
    """A row for each draw: its source, with its `partner` and `gap`."""
    spark = sources.sparkSession
    batches = [(drawing, batch) for drawing in drawings for batch in range(drawing.n_batches)]
    tasks = spark.range(0, len(batches), 1, min(len(batches), parallelism(spark)))
    draws = map_batches(tasks, partial(_draw, batches), f"{CLASS} int, place long, partner long, gap double")
    if sum(drawing.amount for drawing in drawings) > BATCH_ROWS:
        # Spark takes the draws to be as few as the tasks, and would broadcast them.
        draws = draws.hint("merge")
    return _with_places(sources, drawings).join(draws, [CLASS, "place"], "inner")


def _draw(batches: Sequence[tuple[Drawing, int]], tasks: Batches) -> Iterator[pa.RecordBatch]:
    for task in tasks:
        for number in task["id"].to_pylist():
            drawing, batch = batches[number]
            draws = drawing.draw(batch)
            codes = np.full(len(draws.sources), drawing.code, np.int32)
            yield pa.record_batch([codes, *draws], [CLASS, "place", "partner", "gap"])


def _with_places(sources: DataFrame, drawings: Sequence[Drawing]) -> DataFrame:
    """With each source's `place` in its class, from 0. Each bucket of ids is sorted by a task of its own."""
    n_buckets = math.ceil(max(drawing.n_sources for drawing in drawings) / _ROWS_PER_BUCKET)
    sources = sources.withColumn("bucket", F.pmod("id", F.lit(n_buckets)))
    within = F.row_number().over(Window.partitionBy(CLASS, "bucket").orderBy("id")).cast("long") - 1
    if n_buckets == 1:
        return sources.withColumn("place", within)
    starts, n_before = [], Counter[int]()
    # One row per class and bucket.
    for code, bucket, count in sorted(sources.groupBy(CLASS, "bucket").count().collect()):
        starts.append((code, bucket, n_before[code]))
        n_before[code] += count
    offsets = sources.sparkSession.createDataFrame(starts, f"{CLASS} int, bucket long, start long")
    placed = sources.join(F.broadcast(offsets), [CLASS, "bucket"], "inner")
    return placed.withColumn("place", F.col("start") + within)


def _between(start: Column, end: Column, kind: T.DataType) -> Column:
    """A value of the column's own type. Where either end is missing, the drawn row's value stands."""
    if is_vector(kind):
        from pyspark.ml.functions import array_to_vector

        values = _between(as_doubles(start, kind), as_doubles(end, kind), T.ArrayType(T.DoubleType()))
        return F.when(start.isNotNull(), array_to_vector(values))
    if isinstance(kind, T.ArrayType):
        return F.coalesce(
            F.zip_with(start, end, lambda one, other: _between(one, other, kind.elementType)), start
        )
    value = part_way(start.cast("double"), end.cast("double"), F.col("gap"))
    rounded = F.rint(value) if isinstance(kind, T.IntegralType) else value
    low, high = F.least(start, end), F.greatest(start, end)
    # The ends stay as they are: a double cannot hold every long or decimal, and casting back may overflow.
    return (
        F.when(value.isNull() | F.isnan(value), start)
        .when(rounded <= low.cast("double"), low)
        .when(rounded >= high.cast("double"), high)
        .otherwise(rounded.cast(kind))
    )


def _explain_obstacles(resampled: ResampledTable, settings: SamplerSettings) -> None:
    """It is an error if no class could grow."""
    obstacles = []
    for change in resampled.without_sources:
        counts = change.neighbourhoods
        if counts and counts.border == 0:
            obstacles.append(
                f"'{change.label}' has no border row among {settings.neighbors} neighbours ({counts})"
            )
        else:
            obstacles.append(f"'{change.label}' has one row, and no other to interpolate towards")
    way_out = "--method ros copies any row of a class."
    if settings.sampler.from_border:
        way_out = "Try more --neighbors, or --method ros, which draws from all rows of a class."
    if obstacles and all(change.after == change.before for change in resampled.classes):
        raise InputError(f"{settings.sampler.title} has nothing to draw from: {listed(obstacles)}. {way_out}")
    for obstacle in obstacles:
        log.warning("The class %s, so it stays as it is. %s", obstacle, way_out)


def _explain_outcome(classes: Sequence[ClassChange], settings: SamplerSettings) -> None:
    largest = max(change.before for change in classes)
    if all(change.after == change.before for change in classes):
        if all(change.before == largest for change in classes) and not settings.minority:
            reason = (
                "the classes are the same size. To change one, name it with --minority and give --percent"
            )
        else:
            reason = "the amount comes to no rows. Give a higher --percent"
        log.warning("No row was added or removed: %s.", reason)
    short = [change.label for change in classes if change.before < change.after < largest]
    if short and settings.percent is None:
        log.info(
            "Stopped short of balance at %d%% of the border rows: %s. --percent asks for more.",
            settings.sampler.default_percent_limit,
            listed(short),
        )
