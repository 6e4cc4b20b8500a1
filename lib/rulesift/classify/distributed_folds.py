"""Folds of a table that is too large for one task. They run in turn, each on the whole cluster."""

from functools import partial

import numpy as np
from numpy.typing import NDArray
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from rulesift.classify.binning import fit_bins
from rulesift.classify.blocks import LABEL, add_up
from rulesift.classify.distributed import SparkRows
from rulesift.classify.fitting import fit
from rulesift.classify.folds import FoldResult, confusion_on
from rulesift.classify.labelled import LabelledTable
from rulesift.classify.model import RuleClassifier
from rulesift.engine.materialise import materialised
from rulesift.progress import log
from rulesift.sampling.resampling import GENERATED, resample_table
from rulesift.sampling.settings import SamplerSettings

_ROWS_PER_DECK = 250_000


def run_repeat(
    table: LabelledTable, n_folds: int, repeat: int, sampler: SamplerSettings | None
) -> list[FoldResult]:
    results = []
    with materialised(with_folds(table, n_folds, repeat)) as dealt:
        for fold in range(n_folds):
            log.info("Repeat %d, fold %d of %d", repeat, fold + 1, n_folds)
            training = _counted(dealt.where(F.col("fold") != fold).drop("fold"), table)
            test_counts = table.class_counts - training.class_counts
            test = SparkRows(dealt.where(F.col("fold") == fold).drop("fold"), test_counts)
            model = train_resampled(training, table, sampler)
            (confusion,) = test.summarise(partial(confusion_on, model, table.layout), add_up)
            n_resampled = abs(sum(model.class_counts) - int(training.class_counts.sum()))
            results.append(FoldResult(repeat, fold + 1, confusion, len(model.vote.rules), n_resampled))
    return results


def with_folds(table: LabelledTable, n_folds: int, repeat: int) -> DataFrame:
    """Each class is cut into decks that one task can sort, and each deck is shuffled and dealt out."""
    frame = table.frame
    shuffled = F.xxhash64(F.lit(table.settings.seed), F.lit(repeat), *frame.columns)
    deck = F.pmod(shuffled, _by_class(table.class_counts // _ROWS_PER_DECK + 1))
    # The hash skips nulls, so the cells themselves settle ties.
    place = F.row_number().over(Window.partitionBy(LABEL, deck).orderBy(shuffled, *frame.columns))
    rows_before = _by_class(np.cumsum(table.class_counts) - table.class_counts)
    return frame.withColumn("fold", (place + deck + rows_before) % n_folds)


def _by_class(values: NDArray) -> Column:
    return F.array(*map(F.lit, values.tolist()))[F.col(LABEL)]


def train_resampled(rows: SparkRows, table: LabelledTable, sampler: SamplerSettings | None) -> RuleClassifier:
    if sampler is None:
        return fit(rows, table.layout, table.settings)
    binning = fit_bins(rows, table.layout, table.settings)
    columns = [rows.frame.columns[at] for at in table.layout.positions(binning.features)]
    resampled = resample_table(rows.frame.select(*columns, LABEL), LABEL, sampler).frame
    with materialised(resampled.drop(GENERATED)) as kept:
        layout = table.layout.narrowed(binning.features)
        return fit(_counted(kept, table), layout, table.settings, binning.left_out)


def _counted(frame: DataFrame, table: LabelledTable) -> SparkRows:
    counts = np.zeros_like(table.class_counts)
    # A row for each class.
    for label, count in frame.groupBy(LABEL).count().collect():
        counts[label] = count
    return SparkRows(frame, counts)
