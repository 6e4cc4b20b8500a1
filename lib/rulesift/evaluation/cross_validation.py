"""Cross-validation of the classifier.

The folds of a table that one process holds run as parallel tasks. Those of a larger one run in turn, each on
the whole cluster.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from itertools import product
from operator import add
from typing import Any, NamedTuple

import numpy as np
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from rulesift.classify.model import RuleClassifier
from rulesift.classify.raw_rows import RawRows
from rulesift.classify.training import TrainingTable
from rulesift.engine.materialise import materialised
from rulesift.engine.placement import run_jobs
from rulesift.errors import InputError, LimitError
from rulesift.evaluation.assessment import Assessment, assess, overall_figures
from rulesift.evaluation.settings import ValidationSettings
from rulesift.evaluation.trainer import Trainer, check_resampling, counted
from rulesift.labelled.folds import folds_by_content, with_folds
from rulesift.progress import log
from rulesift.reading.columns import listed
from rulesift.sampling.settings import SamplerSettings

FIGURES = ("accuracy", "g_mean", "macro_f1", "rules")
# Over the confusion matrices of all folds.
_MAX_COUNTS = 30_000_000


class FoldResult(NamedTuple):
    repeat: int  # from 1, as is fold
    fold: int
    assessment: Assessment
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
                "rows": int(result.assessment.confusion.sum()),
                **overall_figures(result.assessment.confusion),
                "rules": result.n_rules,
                "resampled_rows": result.n_resampled,
            }
            for result in self.folds
        ]
        pooled = reduce(add, (result.assessment for result in self.folds))
        return {
            **{name: float(np.mean([fold[name] for fold in folds])) for name in FIGURES},
            "std": {name: float(np.std([fold[name] for fold in folds], ddof=1)) for name in FIGURES},
            "pooled": overall_figures(pooled.confusion),
            "oversample": None if self.sampler is None else self.sampler.method,
            **pooled.metrics(self.model.classes, self.class_counts),
            "folds": folds,
        }


def run_fold(trainer: Trainer, repeat: int, fold: int, training: RawRows, test: RawRows) -> FoldResult:
    model, by_length, n_resampled = trainer.train(training)
    return FoldResult(
        repeat, fold, assess(model, by_length, trainer.layout, test), len(model.vote.rules), n_resampled
    )


def run_fold_in_memory(trainer: Trainer, rows: RawRows, n_folds: int, repeat: int, fold: int) -> FoldResult:
    is_test = folds_by_content(rows.table, n_folds, trainer.settings.seed, repeat) == fold - 1
    training, test = (RawRows.held(rows.table.filter(side), rows.n_classes) for side in (~is_test, is_test))
    return run_fold(trainer, repeat, fold, training, test)


def run_folds(table: TrainingTable, settings: ValidationSettings) -> Validation:
    _check_sizes(table, settings)
    sampler = settings.sampler_settings(table.settings.seed)
    trainer, rows = Trainer(table.layout, table.settings, sampler), table.rows()
    if rows.is_held:
        model, results = _run_as_tasks(table.frame.sparkSession, trainer, rows, settings)
    else:
        model, results = trainer.train(rows).model, list(_run_in_turn(trainer, rows, settings))
    model = table.finish(model)
    if sampler:
        check_resampling(table, [result.n_resampled for result in results], sampler)
    return Validation(results, model, table.class_counts.tolist(), sampler)


def _run_as_tasks(
    spark: SparkSession, trainer: Trainer, rows: RawRows, settings: ValidationSettings
) -> tuple[RuleClassifier, list[FoldResult]]:
    """The model of all rows, and every fold."""
    folds = product(range(1, settings.repeats + 1), range(1, settings.folds + 1))
    jobs: list[Callable[[], Any]] = [partial(trainer.train, rows)]
    jobs += [partial(run_fold_in_memory, trainer, rows, settings.folds, *fold) for fold in folds]
    # One model, at most _MAX_COUNTS counts of confusion, and up to 8,002 counts for each class of each fold.
    trained, *results = run_jobs(spark, jobs, tasks_per_core=2)
    return trained.model, results


def _run_in_turn(trainer: Trainer, rows: RawRows, settings: ValidationSettings) -> Iterator[FoldResult]:
    n_rows, n_classes = int(rows.class_counts.sum()), len(rows.class_counts)
    for repeat in range(1, settings.repeats + 1):
        dealt = with_folds(rows.frame, n_rows, settings.folds, trainer.settings.seed, repeat)
        with materialised(dealt) as dealt:
            for fold in range(1, settings.folds + 1):
                log.info("Repeat %d, fold %d of %d", repeat, fold, settings.folds)
                is_test = F.col("fold") == fold - 1
                training = counted(dealt.where(~is_test).drop("fold"), n_classes)
                test = RawRows.of_frame(
                    dealt.where(is_test).drop("fold"), rows.class_counts - training.class_counts
                )
                yield run_fold(trainer, repeat, fold, training, test)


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
