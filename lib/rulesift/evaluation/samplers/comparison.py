"""The RBOS paper's experiment, with folds and settings spread over Spark tasks."""

import math
from dataclasses import asdict, dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame, SparkSession

from rulesift.engine.placement import parallelism, run_jobs
from rulesift.errors import LimitError
from rulesift.evaluation.samplers.preparing import ClassSize, prepare_experiment
from rulesift.evaluation.samplers.significance import (
    Difference,
    MethodScores,
    advice,
    differences,
    score_methods,
)
from rulesift.evaluation.samplers.trials import Experiment, settings_grid
from rulesift.evaluation.settings import ComparisonSettings
from rulesift.neighbours.border import Neighbourhoods
from rulesift.neighbours.lookups import check_enough_rows
from rulesift.progress import log, stage
from rulesift.sampling.arrays import Resampler
from rulesift.sampling.settings import METHODS

MAX_TRIALS = 1_000_000
# A task holds a training fold with its generated rows.
MAX_RESAMPLED_VALUES = 50_000_000
_TASKS_PER_CORE = 5


@dataclass(frozen=True)
class ComparedSamplers:
    label: str
    classes: list[ClassSize]
    experiment: Experiment
    methods: dict[str, MethodScores]
    differences: list[Difference]
    # For each k, over all the rows used.
    borders: dict[int, Neighbourhoods]
    # Each setting's method, neighbors, percent, false_alarm_rate and mean g_mean.
    grid: list[dict[str, Any]]

    @property
    def advice(self) -> str:
        return advice(self.methods, self.differences)

    def metrics(self) -> dict[str, Any]:
        """What metrics.json holds."""
        settings = self.experiment.settings
        return {
            "label": self.label,
            "classes": [asdict(size) for size in self.classes],
            **{name: getattr(settings, name) for name in ("classifier", "repeats", "folds", "inner_folds")},
            "advice": self.advice,
            "methods": {name: asdict(scores) for name, scores in self.methods.items()},
            "tests": [{**asdict(gap), "verdict": gap.verdict} for gap in self.differences],
            "borders": [{"neighbors": k, **asdict(counts)} for k, counts in self.borders.items()],
            "grid": self.grid,
        }


def run_comparison(frame: DataFrame, label: str, settings: ComparisonSettings) -> ComparedSamplers:
    with stage("Gathering the rows"):
        experiment, classes = prepare_experiment(frame, label, settings)
        _check_size(experiment)
        borders = _border_table(experiment)
    settings, grid = experiment.settings, settings_grid(settings)
    with stage(f"Trying {len(grid)} settings on {settings.repeats} × {settings.folds} folds"):
        trials = _run_trials(frame.sparkSession, experiment).sort_values(["repeat", "fold", "setting"])
    methods = score_methods(trials, grid)
    means = trials.groupby("setting")["g_mean"].mean()
    scored_grid = [{**asdict(setting), "g_mean": mean} for setting, mean in zip(grid, means, strict=True)]
    return ComparedSamplers(label, classes, experiment, methods, differences(methods), borders, scored_grid)


def whole_sample_resampler(experiment: Experiment) -> Resampler:
    settings = experiment.settings
    return Resampler(experiment.sample, settings.scale, max(settings.neighbors), experiment.minority)


def plan_jobs(repeats: int, folds: int, n_settings: int, cores: int) -> list[tuple[int, int, slice]]:
    """Each job's repeat, fold and share of the grid.

    A fold stays whole, to share its kernel matrix, unless that would leave cores idle.
    """
    n_shares = min(n_settings, math.ceil(cores / (repeats * folds)))
    shares = [slice(first, None, n_shares) for first in range(n_shares)]
    return list(product(range(repeats), range(folds), shares))


def _run_trials(spark: SparkSession, experiment: Experiment) -> pd.DataFrame:
    settings = experiment.settings
    plan = plan_jobs(settings.repeats or 1, settings.folds, len(settings_grid(settings)), parallelism(spark))
    jobs = [partial(experiment.run_fold, *job) for job in plan]
    # At most MAX_TRIALS rows.
    return pd.concat(run_jobs(spark, jobs, _TASKS_PER_CORE), ignore_index=True)


def _check_size(experiment: Experiment) -> None:
    settings, sample = experiment.settings, experiment.sample
    n_trials = len(settings_grid(settings)) * settings.folds * (settings.repeats or 1)
    if n_trials > MAX_TRIALS:
        raise LimitError(
            f"Repeats, folds and settings come to {n_trials:,} trials, and the limit is {MAX_TRIALS:,}. "
            "Use fewer --repeats, --folds, --neighbors or --percent values."
        )
    row_values = 1 + sample.numbers.shape[1] + sample.categories.shape[1]
    most_generated = np.isin(sample.classes, experiment.minority).sum() * max(settings.percent) / 100
    if most_generated * row_values > MAX_RESAMPLED_VALUES:
        raise LimitError(
            f"--percent {max(settings.percent):g} would add more than the {MAX_RESAMPLED_VALUES:,} values "
            "that a fold can hold. Give a lower --percent or --max-rows."
        )


def _border_table(experiment: Experiment) -> dict[int, Neighbourhoods]:
    settings, resampler = experiment.settings, whole_sample_resampler(experiment)
    check_enough_rows(len(experiment.sample), max(settings.neighbors))
    borders = {k: resampler.neighbourhoods(k) for k in sorted(settings.neighbors)}
    needing = [METHODS[name].title for name in settings.method if METHODS[name].from_border]
    if needing and not any(counts.border for counts in borders.values()):
        log.warning(
            "The table has no border row at any k, so expect no effect from %s. Try more --neighbors.",
            " or ".join(needing),
        )
    return borders
