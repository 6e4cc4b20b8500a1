"""Cross-validation: folds as parallel tasks, and their figures."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import SparkSession

from rulesift.classify.blocks import LocalRows
from rulesift.classify.distributed import SparkRows
from rulesift.classify.distributed_folds import run_repeat, train_resampled
from rulesift.classify.folds import FoldResult, LocalFolds
from rulesift.classify.labelled import LabelledTable
from rulesift.classify.metrics import class_figures, overall_figures
from rulesift.classify.model import RuleClassifier
from rulesift.engine.folding import VALUE_SCHEMA, collect_values, value_batch
from rulesift.engine.placement import one_row_per_task, parallelism
from rulesift.errors import InputError, LimitError
from rulesift.evaluation.settings import ValidationSettings
from rulesift.progress import log
from rulesift.reading.columns import listed
from rulesift.sampling.settings import SamplerSettings

FIGURES = ("accuracy", "g_mean", "macro_f1", "rules")
# Over the confusion matrices of all folds.
_MAX_COUNTS = 30_000_000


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
            "oversample": self.sampler and self.sampler.method,
            "classes": [figures | {"rows": n_rows} for figures, n_rows in classes],
            "confusion": confusion.tolist(),
            "folds": folds,
        }


def run_folds(table: LabelledTable, folds: ValidationSettings, sampler: SamplerSettings | None) -> Validation:
    _check_sizes(table, folds)
    rows = table.rows()
    if isinstance(rows, LocalRows):
        local = LocalFolds(rows, table.layout, table.settings, folds, sampler)
        model, results = _run_as_tasks(table.frame.sparkSession, local)
    else:
        assert isinstance(rows, SparkRows)
        model = train_resampled(rows, table, sampler)
        repeats = range(1, folds.repeats + 1)
        results = [result for repeat in repeats for result in run_repeat(table, folds.folds, repeat, sampler)]
    model = table.finish(model)
    if sampler:
        _check_resampling(table, results, sampler)
    return Validation(results, model, table.class_counts.tolist(), sampler)


def _run_as_tasks(spark: SparkSession, local: LocalFolds) -> tuple[RuleClassifier, list[FoldResult]]:
    """Job 0 trains on all rows, and each further job is a fold."""
    n_jobs = 1 + local.folds.folds * local.folds.repeats
    n_tasks = min(n_jobs, 2 * parallelism(spark))
    done = one_row_per_task(spark, n_tasks).mapInArrow(
        partial(_run_jobs, local, n_jobs, n_tasks), VALUE_SCHEMA
    )
    # One model, and at most _MAX_COUNTS counts.
    by_job = dict(collect_values(done))
    return by_job[0], [by_job[job] for job in range(1, n_jobs)]


def _run_jobs(
    local: LocalFolds, n_jobs: int, n_tasks: int, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    for task in (task for batch in batches for task in batch["id"].to_pylist()):
        for job in range(task, n_jobs, n_tasks):
            repeat, fold = divmod(job - 1, local.folds.folds)
            yield value_batch((job, local.run(repeat + 1, fold + 1) if job else local.train(local.rows)))


def _check_sizes(table: LabelledTable, folds: ValidationSettings) -> None:
    n_rows, classes = int(table.class_counts.sum()), table.layout.classes
    if folds.folds > n_rows:
        raise InputError(
            f"folds is {folds.folds}, but only {n_rows} rows have a label. Use --folds {n_rows}."
        )
    if folds.folds * folds.repeats * len(classes) ** 2 > _MAX_COUNTS:
        raise LimitError(
            f"With {len(classes):,} classes, folds times repeats can be at most "
            f"{_MAX_COUNTS // len(classes) ** 2:,}. Lower --folds or --repeats."
        )
    small = [
        f"'{name}' ({n})" for name, n in zip(classes, table.class_counts, strict=True) if n < folds.folds
    ]
    if small:
        log.warning(
            "These classes have fewer rows than the %d folds: %s. Each row is still tested once in a repeat, "
            "and a fold's G-mean is over the classes that it holds.",
            folds.folds,
            listed(small, 10),
        )


def _check_resampling(table: LabelledTable, results: list[FoldResult], sampler: SamplerSettings) -> None:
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
