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
import pandas as pd
from numpy.typing import NDArray
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from rulesift.classify.model import RuleClassifier
from rulesift.classify.raw_rows import RawRows
from rulesift.classify.training import TrainingTable
from rulesift.engine.materialise import materialised
from rulesift.engine.placement import run_jobs
from rulesift.engine.transfer import collect_arrow
from rulesift.errors import InputError, LimitError
from rulesift.evaluation.assessment import Assessment, assess, overall_figures
from rulesift.evaluation.grouped_folds import BUCKET, GroupedFolds, grouped_folds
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
    sampler: SamplerSettings | None
    grouping: str | None  # how the folds were made, unless single rows were dealt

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
        tested = pooled.confusion.sum(axis=1) // self.folds[-1].repeat
        return {
            **{name: float(np.mean([fold[name] for fold in folds])) for name in FIGURES},
            "std": {
                name: float(np.std([fold[name] for fold in folds], ddof=min(len(folds) - 1, 1)))
                for name in FIGURES
            },
            "pooled": overall_figures(pooled.confusion),
            "oversample": None if self.sampler is None else self.sampler.method,
            **pooled.metrics(self.model.classes, tested.tolist()),
            "grouping": self.grouping,
            "folds": folds,
        }


def run_fold(trainer: Trainer, repeat: int, fold: int, training: RawRows, test: RawRows) -> FoldResult:
    model, by_length, n_resampled = trainer.train(training)
    return FoldResult(
        repeat, fold, assess(model, by_length, trainer.layout, test), len(model.vote.rules), n_resampled
    )


def run_fold_in_memory(trainer: Trainer, rows: RawRows, n_folds: int, repeat: int, fold: int) -> FoldResult:
    folds = folds_by_content(rows.table, n_folds, trainer.settings.seed, repeat)
    return _run_held_fold(trainer, rows, folds, False, repeat, fold)


def run_folds(table: TrainingTable, settings: ValidationSettings, time_format: str | None) -> Validation:
    _check_sizes(table, settings)
    sampler = settings.sampler_settings(table.settings.seed)
    trainer, rows = Trainer(table.layout, table.settings, sampler), table.rows()
    grouped = grouped_folds(table, rows, settings, time_format)
    n_folds = grouped.n_folds if grouped else settings.folds
    if rows.is_held:
        model, results = _run_as_tasks(table, trainer, rows, n_folds, settings.repeats, grouped)
    else:
        model = trainer.train(rows).model
        results = list(_run_in_turn(table, trainer, n_folds, settings.repeats, grouped))
    model = table.finish(model)
    if sampler:
        check_resampling(table, [result.n_resampled for result in results], sampler)
    return Validation(results, model, sampler, grouped.description if grouped else None)


def _sides(folds: Any, fold: int, is_by_time: bool) -> tuple[Any, Any]:
    """Which rows a fold trains on, and which it tests. `folds` is an array or a Spark column."""
    return folds < fold - 1 if is_by_time else folds != fold - 1, folds == fold - 1


def _run_held_fold(
    trainer: Trainer, rows: RawRows, folds: NDArray, is_by_time: bool, repeat: int, fold: int
) -> FoldResult:
    sides = _sides(folds, fold, is_by_time)
    return run_fold(
        trainer, repeat, fold, *(RawRows.held(rows.table.filter(side), rows.n_classes) for side in sides)
    )


def _run_as_tasks(
    table: TrainingTable,
    trainer: Trainer,
    rows: RawRows,
    n_folds: int,
    repeats: int,
    grouped: GroupedFolds | None,
) -> tuple[RuleClassifier, list[FoldResult]]:
    """The model of all rows, and every fold."""
    places = list(product(range(1, repeats + 1), range(1, n_folds + 1)))
    jobs: list[Callable[[], Any]] = [
        partial(run_fold_in_memory, trainer, rows, n_folds, *place) for place in places
    ]
    if grouped:
        # At most ONE_PROCESS_CELLS cells, and a column more.
        with_buckets = collect_arrow(table.frame(grouped.bucket)).combine_chunks()
        rows = RawRows.held(with_buckets.drop_columns(BUCKET), rows.n_classes)
        dealt = list(grouped.folds[:, with_buckets[BUCKET].to_numpy()])
        jobs = [
            partial(_run_held_fold, trainer, rows, dealt[repeat - 1], grouped.is_by_time, repeat, fold)
            for repeat, fold in places
        ]
    spark = table.labelled.rows.sparkSession
    # One model, at most _MAX_COUNTS counts of confusion, and up to 8,002 counts for each class of each fold.
    trained, *results = run_jobs(spark, [partial(trainer.train, rows), *jobs], tasks_per_core=2)
    return trained.model, results


def _run_in_turn(
    table: TrainingTable, trainer: Trainer, n_folds: int, repeats: int, grouped: GroupedFolds | None
) -> Iterator[FoldResult]:
    n_rows, n_classes = int(table.class_counts.sum()), len(table.class_counts)
    for repeat in range(1, repeats + 1):
        if grouped:
            dealt = _with_folds_of_buckets(table.frame(grouped.bucket), grouped.folds[repeat - 1])
        else:
            dealt = with_folds(table.frame(), n_rows, n_folds, trainer.settings.seed, repeat)
        with materialised(dealt) as dealt:
            for fold in range(1, n_folds + 1):
                log.info("Repeat %d, fold %d of %d", repeat, fold, n_folds)
                sides = _sides(F.col("fold"), fold, grouped is not None and grouped.is_by_time)
                training, test = (counted(dealt.where(side).drop("fold"), n_classes) for side in sides)
                yield run_fold(trainer, repeat, fold, training, test)


def _with_folds_of_buckets(rows: DataFrame, folds: NDArray) -> DataFrame:
    def fold_of(buckets: pd.Series) -> pd.Series:
        return pd.Series(folds[buckets.to_numpy()])

    return rows.withColumn("fold", F.pandas_udf(fold_of, "short")(BUCKET)).drop(BUCKET)  # type: ignore[call-overload]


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
