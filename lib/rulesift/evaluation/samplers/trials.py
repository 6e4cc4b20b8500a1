"""One fold of the experiment: every setting is scored on the test rows, and on folds of the training rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import product

import numpy as np
import pandas as pd
import sklearn

from rulesift.evaluation.samplers.judges import JUDGES, Iacd, Svm
from rulesift.evaluation.settings import ORIGINAL, THRESHOLD, ComparisonSettings
from rulesift.labelled.folds import deal_folds
from rulesift.labelled.rows import LabelledArrays
from rulesift.neighbours.metric import Floats, Integers
from rulesift.sampling.arrays import ResampledArrays, Resampler
from rulesift.sampling.settings import METHODS, SamplerSettings

# The threshold is moved until about this share of the other training rows are taken for the minority.
FALSE_ALARM_RATES = (0.005, 0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4)


@dataclass(frozen=True)
class GridPoint:
    method: str
    neighbors: int | None = None
    percent: float | None = None
    false_alarm_rate: float | None = None

    def for_sampler(self, seed: int) -> SamplerSettings:
        neighbours = self.neighbors or SamplerSettings.neighbors
        return SamplerSettings(method=self.method, neighbors=neighbours, percent=self.percent, seed=seed)


def settings_grid(settings: ComparisonSettings) -> list[GridPoint]:
    """Of equally good settings the earlier is chosen: it adds fewer rows."""
    grid = [GridPoint(ORIGINAL)]
    for name in settings.method:
        percents = [None] if METHODS[name].removes else sorted(settings.percent)
        ks = sorted(settings.neighbors) if METHODS[name].needs_neighbours else [None]
        grid += [GridPoint(name, k, percent) for percent, k in product(percents, ks)]
    return grid + [GridPoint(THRESHOLD, false_alarm_rate=rate) for rate in FALSE_ALARM_RATES]


@dataclass(frozen=True)
class Experiment:
    sample: LabelledArrays
    minority: list[int]
    # With `folds` and `repeats` as resolved.
    settings: ComparisonSettings

    def run_fold(self, repeat: int, fold: int, share: slice = slice(None)) -> pd.DataFrame:
        """A row of scores for each setting in that share of the grid."""
        settings, grid = self.settings, settings_grid(self.settings)
        numbers, chosen = np.arange(len(grid))[share], grid[share]
        draws = np.random.default_rng([settings.seed, repeat]).random(len(self.sample))
        is_test = deal_folds(self.sample.classes, draws, settings.folds) == fold
        rows, n_training = self.sample[np.argsort(is_test, kind="stable")], int((~is_test).sum())
        generator = np.random.default_rng([settings.seed, repeat, 1 + fold])
        # Every setting draws from one seed, so two values of k with the same border make the same rows.
        seed = int(generator.integers(2**63))
        classifier = JUDGES[settings.classifier](rows, n_training)
        predicted, generated = self._predict(
            classifier, np.arange(n_training), np.arange(n_training, len(rows)), chosen, seed
        )
        recalls = _recalls(predicted, rows.classes[n_training:])

        # A method with one setting has nothing to choose.
        methods = [setting.method for setting in grid]
        tuned = [at for at, setting in enumerate(chosen) if methods.count(setting.method) > 1]
        inner = np.zeros((len(chosen), n_training), np.int64)
        if tuned:
            folds = deal_folds(rows.classes[:n_training], generator.random(n_training), settings.inner_folds)
            inner[tuned] = self._predict_by_folds(classifier, folds, [chosen[at] for at in tuned], seed)
        return pd.DataFrame(
            {
                "repeat": repeat,
                "fold": fold,
                "setting": numbers,
                "g_mean": _geometric_mean(recalls),
                "inner_g_mean": _geometric_mean(_recalls(inner, rows.classes[:n_training])),
                "minority_recall": recalls[:, self.minority].mean(axis=1),
                "majority_recall": np.delete(recalls, self.minority, axis=1).mean(axis=1),
                "generated": generated,
            }
        )

    def _predict_by_folds(
        self, classifier: Svm | Iacd, folds: Integers, grid: Sequence[GridPoint], seed: int
    ) -> Integers:
        """For each setting, the class of each training row as predicted from the other inner folds."""
        predicted = np.empty((len(grid), len(folds)), np.int64)
        for fold in np.unique(folds):
            fitted, held_out = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
            predicted[:, held_out], _ = self._predict(classifier, fitted, held_out, grid, seed)
        return predicted

    def _predict(
        self,
        classifier: Svm | Iacd,
        fitted: Integers,
        held_out: Integers,
        grid: Sequence[GridPoint],
        seed: int,
    ) -> tuple[Integers, list[int]]:
        """For each setting, the classes predicted for the held-out rows, and how many rows it generated."""
        rows, predict = classifier.rows[fitted], classifier.splitting(fitted, held_out)
        depth = max(self.settings.neighbors)
        resampler = Resampler(rows, self.settings.scale, depth, self.minority)
        by_weights: dict[bytes, Integers] = {}
        predictions, generated = [], []
        scores = cache(partial(classifier.scores, fitted, held_out))
        for setting in grid:
            if setting.false_alarm_rate:
                predictions.append(
                    at_moved_threshold(*scores(), rows.classes, self.minority, setting.false_alarm_rate)
                )
                generated.append(0)
                continue
            resampled, interpolated = ResampledArrays(rows, np.arange(len(rows)), 0), False
            if setting.method != ORIGINAL:
                resampled = resampler.resample(setting.for_sampler(seed))
                interpolated = METHODS[setting.method].interpolates and resampled.n_generated > 0
            # The checks would read the whole kernel matrix again for every fit.
            with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
                if interpolated:
                    predictions.append(predict(resampled, True))
                else:
                    weights = np.bincount(resampled.origins, minlength=len(rows)).tobytes()
                    if weights not in by_weights:
                        by_weights[weights] = predict(resampled, False)
                    predictions.append(by_weights[weights])
            generated.append(resampled.n_generated)
        return np.array(predictions), generated


def at_moved_threshold(
    fitted: Floats, held_out: Floats, classes: Integers, minority: list[int], false_alarm_rate: float
) -> Integers:
    """The held-out rows' classes, from scores [row, class]. `classes` are those of the fitted rows."""
    is_minority = np.isin(np.arange(fitted.shape[1]), minority)

    def leads(scores: Floats) -> Floats:
        return scores[:, is_minority].max(axis=1) - scores[:, ~is_minority].max(axis=1)

    threshold = np.quantile(leads(fitted[~is_minority[classes]]), 1 - false_alarm_rate)
    is_allowed = (leads(held_out) > threshold)[:, None] == is_minority
    return np.where(is_allowed, held_out, -np.inf).argmax(axis=1)


def _recalls(predicted: Integers, classes: Integers) -> Floats:
    """A row for each row of predictions, and a column for each class."""
    return np.column_stack(
        [(predicted[:, classes == code] == code).mean(axis=1) for code in np.unique(classes)]
    )


def _geometric_mean(recalls: Floats) -> Floats:
    return recalls.prod(axis=1) ** (1 / recalls.shape[1])
