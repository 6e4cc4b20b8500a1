"""Training as `train` and every fold do it: rebalancing first, where that is asked for."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from pyspark.sql import DataFrame

from rulesift.classify.binning import fit_bins
from rulesift.classify.bins import RowLayout
from rulesift.classify.model import RuleClassifier
from rulesift.classify.raw_rows import RawRows
from rulesift.classify.settings import TrainSettings
from rulesift.classify.training import RealRows, TrainingTable, fit
from rulesift.classify.voting import Vote
from rulesift.engine.materialise import materialised
from rulesift.errors import InputError
from rulesift.evaluation.assessment import assess, overall_figures
from rulesift.labelled.rows import CLASS
from rulesift.labelled.table import label_table
from rulesift.progress import log
from rulesift.sampling.arrays import resample_raw_rows
from rulesift.sampling.settings import SamplerSettings
from rulesift.sampling.tables import GENERATED, rebalance


class Trained(NamedTuple):
    model: RuleClassifier
    by_length: dict[int, Vote]
    n_resampled: int = 0  # rows that the sampler added or removed


@dataclass(frozen=True)
class Trainer:
    layout: RowLayout
    settings: TrainSettings
    sampler: SamplerSettings | None = None

    def train(self, rows: RawRows) -> Trained:
        if self.sampler is None:
            return Trained(*fit(rows, self.layout, self.settings))
        # An identifier must stay out of the distance, and resampled it might no longer look like one.
        binning = fit_bins(rows, self.layout, self.settings)
        if not (features := binning.features):
            return Trained(*fit(rows, self.layout, self.settings))
        real = narrowed(rows, self.layout.positions(features))
        with _resampled(real, self.sampler) as resampled:
            fitted = fit(resampled, self.layout.narrowed(features), self.settings, RealRows(real, binning))
        return Trained(*fitted, abs(int(resampled.class_counts.sum() - rows.class_counts.sum())))


def train_and_assess(
    table: TrainingTable, sampler: SamplerSettings | None
) -> tuple[RuleClassifier, dict[str, Any]]:
    """The model, and its figures on the rows that it was given."""
    with table.rows().cached() as rows:
        model, by_length, n_resampled = Trainer(table.layout, table.settings, sampler).train(rows)
        model = table.finish(model)
        if sampler:
            check_resampling(table, [n_resampled], sampler)
        metrics = assess(model, by_length, table.layout, rows).metrics(model.classes, model.class_counts)
    return model, overall_figures(model.confusion) | {"oversample": sampler and sampler.method} | metrics


def check_resampling(table: TrainingTable, n_resampled: list[int], sampler: SamplerSettings) -> None:
    """Given how many rows the sampler changed in each fold, or in the whole table."""
    n_idle = n_resampled.count(0)
    if not n_idle:
        return
    balanced = table.class_counts.min() == table.class_counts.max()
    lacks_border = sampler.sampler.from_border and not balanced
    cause = "the smaller classes have no border row" if lacks_border else "there is nothing to rebalance"
    is_whole = len(n_resampled) == 1
    if n_idle == len(n_resampled) and lacks_border:
        raise InputError(
            f"--oversample {sampler.method} changed {'nothing' if is_whole else 'no training fold'}, "
            f"as {cause}. Try another --neighbors, use --oversample ros, or leave it out."
        )
    where = "the table" if is_whole else f"{n_idle} of the {len(n_resampled)} folds"
    log.warning("The sampler changed nothing in %s: %s there.", where, cause)


def counted(frame: DataFrame, n_classes: int) -> RawRows:
    counts = np.zeros(n_classes, np.int64)
    # A row for each class.
    for code, count in frame.groupBy(CLASS).count().collect():
        counts[code] = count
    return RawRows.of_frame(frame, counts)


def narrowed(rows: RawRows, positions: list[int]) -> RawRows:
    if rows.is_held:
        return RawRows.held(rows.table.select([*positions, rows.table.num_columns - 1]), rows.n_classes)
    return RawRows.of_frame(
        rows.frame.select(*(rows.frame.columns[at] for at in positions), CLASS), rows.class_counts
    )


@contextmanager
def _resampled(rows: RawRows, sampler: SamplerSettings) -> Iterator[RawRows]:
    if rows.is_held:
        yield RawRows.held(resample_raw_rows(rows.table, sampler), rows.n_classes)
        return
    resampled = rebalance(label_table(rows.frame, CLASS), sampler).frame
    with materialised(resampled.drop(GENERATED)) as kept:
        yield counted(kept, len(rows.class_counts))
