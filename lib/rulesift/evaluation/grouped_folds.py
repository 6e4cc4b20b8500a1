"""Folds that keep a group of rows together, or that test only on later rows.

Groups are hashed into a bounded number of buckets, and time is cut into as many. The driver deals those.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql import Column
from pyspark.sql import functions as F

from rulesift.classify.binning import fit_bins
from rulesift.classify.raw_rows import RawRows
from rulesift.classify.samples import class_quotas, sample_raw
from rulesift.classify.training import TrainingTable
from rulesift.engine.transfer import collect_arrow
from rulesift.errors import InputError
from rulesift.evaluation.settings import ValidationSettings
from rulesift.evaluation.trainer import narrowed
from rulesift.labelled.features import Kind, TableColumn
from rulesift.labelled.rows import CLASS, hash_rows
from rulesift.progress import log
from rulesift.reading.columns import find_column
from rulesift.reading.values.dates import date_orders, parse_moments, proven_order

BUCKET = "bucket"
_N_BUCKETS = 100_000
# Equal rows are repeats of one case if they are this many times commoner than the columns' values explain,
_TIMES_CHANCE = 10
# and if there are this many for each row, and this many distinct rows.
_LEAST_REPEATS, _LEAST_DISTINCT = 0.02, 100


@dataclass(frozen=True)
class GroupedFolds:
    description: str
    bucket: Column  # of the labelled table's rows
    n_folds: int
    # [repeat, bucket]. A fold tests the rows that have its number, from 0.
    folds: NDArray
    # A fold then trains only on lower numbers, and -1 is never tested.
    is_by_time: bool = False


def grouped_folds(
    table: TrainingTable, rows: RawRows, settings: ValidationSettings, time_format: str | None
) -> GroupedFolds | None:
    """None where single rows may be dealt."""
    columns = table.labelled.columns
    if settings.fold_by_time:
        name = find_column(list(columns), settings.fold_by_time, "--fold-by-time")
        return _by_time(table, columns[name], settings.folds, time_format)
    if settings.fold_by:
        found = columns[find_column(list(columns), settings.fold_by, "--fold-by")]
        # A row without a group is a group of its own.
        key = F.coalesce(found.as_category(), F.xxhash64(*table.features).cast("string"))
        return _by_group(table, [key], settings, f"Rows with the same '{found.name}' stay in one fold.")
    positions = table.layout.positions(fit_bins(rows, table.layout, table.settings).features)
    if not positions or not has_repeats(narrowed(rows, positions), len(positions)):
        return None
    key_parts = [part for at in positions for part in (table.features[at].isNull(), table.features[at])]
    return _by_group(table, key_parts, settings, "Many rows repeat another, so equal rows stay in one fold.")


def has_repeats(rows: RawRows, n_features: int) -> bool:
    """A table of few columns has equal rows by nature, and so will new rows: those inflate nothing."""
    sample = sample_raw(rows, class_quotas(rows.class_counts, n_features), seed=0)
    copies, chance = sample.copies, 1.0
    for at in range(n_features):
        _, values = np.unique(hash_rows(sample.rows.select([at]), 0), return_inverse=True)
        chance *= np.square(np.bincount(values, copies) / copies.sum()).sum()
    repeats = (copies * (copies - 1.0)).sum() / copies.sum()
    by_chance = chance * rows.class_counts.sum()
    return len(copies) >= _LEAST_DISTINCT and repeats > max(_TIMES_CHANCE * by_chance, _LEAST_REPEATS)


def deal_groups(sizes: NDArray, strata: NDArray, n_folds: int, random: np.random.Generator) -> NDArray:
    """Each group goes to the fold with the fewest rows of its stratum, the largest groups first."""
    folds, totals = np.empty(len(sizes), np.int64), np.zeros(n_folds)
    order = np.lexsort((random.random(len(sizes)), -sizes, strata))
    for members in np.split(order, np.flatnonzero(np.diff(strata[order])) + 1):
        # Under 1, so that earlier strata only break ties.
        loads = totals / (totals.max() + 1)
        for group in members.tolist():
            fold = folds[group] = loads.argmin()
            loads[fold] += sizes[group]
            totals[fold] += sizes[group]
    return folds


def cut_periods(sizes: NDArray, n_periods: int) -> NDArray:
    """The period, from 0, of each of some moments in order. The periods have about as many rows."""
    middles = (np.cumsum(sizes) - sizes / 2) / sizes.sum()
    periods = np.unique((middles * n_periods).astype(int), return_inverse=True)[1]
    return np.arange(len(sizes)) if len(sizes) <= n_periods else periods


def _by_group(
    table: TrainingTable, key: list[Column], settings: ValidationSettings, description: str
) -> GroupedFolds:
    bucket = F.pmod(F.xxhash64(*key), F.lit(_N_BUCKETS)).alias(BUCKET)
    buckets, sizes, strata = _count_buckets(table, bucket)
    if len(buckets) < 2:
        raise InputError(
            f"All rows have the same '{settings.fold_by}', so --fold-by leaves none to train on."
        )
    n_folds, folds = min(settings.folds, len(buckets)), np.zeros((settings.repeats, _N_BUCKETS), np.int16)
    for repeat, of_repeat in enumerate(folds):
        random = np.random.default_rng([table.settings.seed, repeat])
        of_repeat[buckets] = deal_groups(sizes, strata, n_folds, random)
    return GroupedFolds(description, bucket, n_folds, folds)


def _by_time(table: TrainingTable, found: TableColumn, n_folds: int, time_format: str | None) -> GroupedFolds:
    moment = _moments(table, found, time_format).alias("moment")
    figures = F.min("moment"), F.max("moment"), F.count_if(F.col("moment").isNull())
    # One row.
    ((first, last, n_missing),) = table.frame(moment).select(*figures).collect()
    if first == last:
        raise InputError(
            f"--fold-by-time needs earlier and later rows, but '{found.name}' has no two values."
        )
    if n_missing:
        log.warning("Rows that are in no fold, as they have no '%s': %s.", found.name, f"{n_missing:,}")
    place = F.floor((moment - first) / (last - first) * (_N_BUCKETS - 1))
    bucket = F.coalesce(place, F.lit(_N_BUCKETS)).alias(BUCKET)
    buckets, sizes, _ = _count_buckets(table, bucket)
    is_timed = buckets < _N_BUCKETS
    periods = cut_periods(sizes[is_timed], n_folds + 1)
    folds = np.full((1, _N_BUCKETS + 1), n_folds, np.int16)
    folds[0, buckets[is_timed]] = periods - 1
    description = f"Each fold is a period of '{found.name}', predicted from the rows before it."
    return GroupedFolds(description, bucket, int(periods.max()), folds, is_by_time=True)


def _count_buckets(table: TrainingTable, bucket: Column) -> list[NDArray]:
    """In order: each bucket, its rows, and the size of its rarest class."""
    class_size = F.lit(table.class_counts.tolist())[F.col(CLASS)]
    counted = table.frame(bucket).groupBy(BUCKET).agg(F.count("*"), F.min(class_size))
    # At most _N_BUCKETS rows, and one more.
    return [column.to_numpy() for column in collect_arrow(counted).sort_by(BUCKET).columns]


def _moments(table: TrainingTable, found: TableColumn, time_format: str | None) -> Column:
    if found.kind in (Kind.NUMBER, Kind.TIME):
        return F.when(~F.isnan(found.as_numbers()), found.as_numbers())
    text = found.as_category()
    days = table.labelled.rows.select(F.regexp_extract(text, r"^\d\d?[-/. ]+\d\d?[-/. ]+\d+", 0).alias("day"))
    # At most _N_BUCKETS rows.
    spelt = collect_arrow(days.dropna().distinct().orderBy("day").limit(_N_BUCKETS))["day"].combine_chunks()
    order, name = time_format or proven_order(date_orders(spelt)), found.name

    def seconds(cells: pd.Series) -> pd.Series:
        moments = parse_moments(pa.array(cells.to_numpy(object), pa.string(), from_pandas=True), order, name)
        return pd.Series(np.where(np.isnat(moments), np.nan, moments.astype(np.int64)))

    return F.pandas_udf(seconds, "double")(text)  # type: ignore[call-overload]
