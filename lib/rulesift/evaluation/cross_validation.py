"""Cross-validation of the classifier.

The folds of a table that one process holds run as parallel tasks. Those of a larger one run in turn, each on
the whole cluster.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from rulesift.classify.binning import fit_bins
from rulesift.classify.bins import RowLayout
from rulesift.classify.blocks import LocalRows, RawRows, SparkRows, add_up
from rulesift.classify.model import RuleClassifier
from rulesift.classify.settings import TrainSettings
from rulesift.classify.training import TrainingTable, classify_rows, fit
from rulesift.engine.materialise import materialised
from rulesift.errors import InputError, LimitError
from rulesift.evaluation.figures import class_figures, overall_figures
from rulesift.evaluation.jobs import run_jobs
from rulesift.evaluation.settings import ValidationSettings
from rulesift.labelled.folds import folds_by_content, with_folds
from rulesift.labelled.rows import CLASS
from rulesift.labelled.table import label_table
from rulesift.progress import log
from rulesift.reading.columns import listed
from rulesift.sampling.arrays import resample_raw_rows
from rulesift.sampling.settings import SamplerSettings
from rulesift.sampling.tables import GENERATED, rebalance

FIGURES = ("accuracy", "g_mean", "macro_f1", "rules")
# Over the confusion matrices of all folds.
_MAX_COUNTS = 30_000_000


class FoldResult(NamedTuple):
    repeat: int  # from 1, as is fold
    fold: int
    confusion: NDArray
    n_rules: int
    n_resampled: int  # training rows that the sampler added or removed


@dataclass(frozen=True)
class Validation:
    folds: list[FoldResult]
    model: RuleClassifier  # trained on all rows; no figure comes from it
    class_counts: list[int]
    sampler: SamplerSettings | None

    def metrics(self) -> dict[str, Any]:
        """The content of metrics.json."""
        folds = [
            {
                "repeat": result.repeat,
                "fold": result.fold,
                "rows": int(result.confusion.sum()),
                **overall_figures(result.confusion),
                "rules": result.n_rules,
                "resampled_rows": result.n_resampled,
            }
            for result in self.folds
        ]
        confusion = np.sum([result.confusion for result in self.folds], axis=0)
        classes = zip(class_figures(confusion, self.model.classes), self.class_counts, strict=True)
        return {
            **{name: float(np.mean([fold[name] for fold in folds])) for name in FIGURES},
            "std": {name: float(np.std([fold[name] for fold in folds], ddof=1)) for name in FIGURES},
            "pooled": overall_figures(confusion),
            "majority_accuracy": max(self.class_counts) / sum(self.class_counts),
            "oversample": None if self.sampler is None else self.sampler.method,
            "classes": [figures | {"rows": n_rows} for figures, n_rows in classes],
            "confusion": confusion.tolist(),
            "folds": folds,
        }


@dataclass(frozen=True)
class FoldTrainer:
    """What every fold is trained with."""

    layout: RowLayout
    settings: TrainSettings
    sampler: SamplerSettings | None = None

    def train(self, rows: LocalRows | SparkRows) -> RuleClassifier:
        if self.sampler is None:
            return fit(rows, self.layout, self.settings)
        # An identifier must stay out of the distance, and resampled it might no longer look like one.
        features, left_out, _ = fit_bins(rows, self.layout, self.settings)
        if not features:
            return fit(rows, self.layout, self.settings)
        with _resampled(rows, self.layout.positions(features), self.sampler) as resampled:
            return fit(resampled, self.layout.narrowed(features), self.settings, left_out)

    def run(self, repeat: int, fold: int, training: LocalRows | SparkRows, test: RawRows) -> FoldResult:
        model = self.train(training)
        (confusion,) = test.summarise(partial(_confusion, model, self.layout), add_up)
        n_resampled = abs(sum(model.class_counts) - int(training.class_counts.sum()))
        return FoldResult(repeat, fold, confusion, len(model.vote.rules), n_resampled)

    def run_in_memory(self, rows: LocalRows, n_folds: int, repeat: int, fold: int) -> FoldResult:
        is_test = folds_by_content(rows.table, n_folds, self.settings.seed, repeat) == fold - 1
        training, test = (LocalRows(rows.table.filter(side), rows.n_classes) for side in (~is_test, is_test))
        return self.run(repeat, fold, training, test)


def run_folds(table: TrainingTable, settings: ValidationSettings) -> Validation:
    _check_sizes(table, settings)
    sampler = settings.sampler_settings(table.settings.seed)
    trainer, rows = FoldTrainer(table.layout, table.settings, sampler), table.rows()
    if isinstance(rows, LocalRows):
        model, results = _run_as_tasks(table.frame.sparkSession, trainer, rows, settings)
    else:
        model, results = trainer.train(rows), list(_run_in_turn(trainer, rows, settings))
    model = table.finish(model)
    if sampler:
        _check_resampling(table, results, sampler)
    return Validation(results, model, table.class_counts.tolist(), sampler)


def _run_as_tasks(
    spark: SparkSession, trainer: FoldTrainer, rows: LocalRows, settings: ValidationSettings
) -> tuple[RuleClassifier, list[FoldResult]]:
    """The model of all rows, and every fold."""
    folds = product(range(1, settings.repeats + 1), range(1, settings.folds + 1))
    jobs: list[Callable[[], Any]] = [partial(trainer.train, rows)]
    jobs += [partial(trainer.run_in_memory, rows, settings.folds, *fold) for fold in folds]
    # One model, and at most _MAX_COUNTS counts.
    model, *results = run_jobs(spark, jobs, tasks_per_core=2)
    return model, results


def _run_in_turn(trainer: FoldTrainer, rows: SparkRows, settings: ValidationSettings) -> Iterator[FoldResult]:
    n_rows, n_classes = int(rows.class_counts.sum()), len(rows.class_counts)
    for repeat in range(1, settings.repeats + 1):
        dealt = with_folds(rows.frame, n_rows, settings.folds, trainer.settings.seed, repeat)
        with materialised(dealt) as dealt:
            for fold in range(1, settings.folds + 1):
                log.info("Repeat %d, fold %d of %d", repeat, fold, settings.folds)
                is_test = F.col("fold") == fold - 1
                training = _counted(dealt.where(~is_test).drop("fold"), n_classes)
                test = SparkRows(dealt.where(is_test).drop("fold"), rows.class_counts - training.class_counts)
                yield trainer.run(repeat, fold, training, test)


@contextmanager
def _resampled(
    rows: LocalRows | SparkRows, positions: list[int], sampler: SamplerSettings
) -> Iterator[RawRows]:
    """The features at these positions, rebalanced."""
    if isinstance(rows, LocalRows):
        table = rows.table.select([*positions, rows.table.num_columns - 1])
        yield LocalRows(resample_raw_rows(table, sampler), rows.n_classes)
        return
    frame = rows.frame.select(*(rows.frame.columns[at] for at in positions), CLASS)
    resampled = rebalance(label_table(frame, CLASS), sampler).frame
    with materialised(resampled.drop(GENERATED)) as kept:
        yield _counted(kept, len(rows.class_counts))


def _counted(frame: DataFrame, n_classes: int) -> SparkRows:
    counts = np.zeros(n_classes, np.int64)
    # A row for each class.
    for code, count in frame.groupBy(CLASS).count().collect():
        counts[code] = count
    return SparkRows(frame, counts)


def _confusion(model: RuleClassifier, layout: RowLayout, rows: pa.Table) -> tuple[NDArray]:
    n = len(layout.classes)
    pairs = rows[CLASS].to_numpy().astype(np.int64) * n + classify_rows(model, layout, rows)
    return (np.bincount(pairs, minlength=n * n).reshape(n, n),)


def _check_sizes(table: TrainingTable, settings: ValidationSettings) -> None:
    n_rows, classes = int(table.class_counts.sum()), table.layout.classes
    if settings.folds > n_rows:
        raise InputError(
            f"--folds is {settings.folds}, but only {n_rows} rows have a label. Use --folds {n_rows}."
        )
    if settings.folds * settings.repeats * len(classes) ** 2 > _MAX_COUNTS:
        raise LimitError(
            f"With {len(classes):,} classes, folds times repeats can be at most "
            f"{_MAX_COUNTS // len(classes) ** 2:,}. Lower --folds or --repeats."
        )
    small = [
        f"'{name}' ({n})" for name, n in zip(classes, table.class_counts, strict=True) if n < settings.folds
    ]
    if small:
        log.warning(
            "These classes have fewer rows than the %d folds: %s. Each row is still tested once in a repeat, "
            "and a fold's G-mean is over the classes that it holds.",
            settings.folds,
            listed(small, 10),
        )


def _check_resampling(table: TrainingTable, results: list[FoldResult], sampler: SamplerSettings) -> None:
    n_idle = sum(result.n_resampled == 0 for result in results)
    if not n_idle:
        return
    balanced = table.class_counts.min() == table.class_counts.max()
    lacks_border = sampler.sampler.from_border and not balanced
    cause = "the smaller classes have no border row" if lacks_border else "there is nothing to rebalance"
    if n_idle == len(results) and lacks_border:
        raise InputError(
            f"--oversample {sampler.method} changed no training fold, as {cause}. "
            "Try another --neighbors, use --oversample ros, or leave it out."
        )
    log.warning("The sampler changed nothing in %d of the %d folds: %s there.", n_idle, len(results), cause)
