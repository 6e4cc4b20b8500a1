"""From the scores of every fold and setting to each method's G-mean and the tests between methods."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

from rulesift.evaluation.samplers.trials import GridPoint
from rulesift.evaluation.settings import ORIGINAL, THRESHOLD, method_title
from rulesift.neighbours.metric import Floats

SIGNIFICANCE = 0.05
_NO_G_MEAN = 0.02


@dataclass(frozen=True)
class Score:
    """Means over all test folds, as fractions."""

    g_mean: float
    minority_recall: float
    majority_recall: float
    generated_rows: float
    # The setting used; for nested choice, the one chosen most often.
    neighbors: int | None
    percent: float | None
    # The G-mean of each fold, in a list for each repeat.
    folds: list[list[float]]


@dataclass(frozen=True)
class MethodScores:
    # The paper's figure: the setting that did best on the test folds.
    best_on_test: Score
    # In each fold, the setting that did best on folds of its training rows.
    nested: Score


@dataclass(frozen=True)
class Difference:
    """`method` minus `baseline`. A p-value is None where one repeat, or no variation, allows no test."""

    method: str
    baseline: str
    best_on_test: float
    # Welch's test over the repeats' means, as in the paper.
    paper_p_value: float | None
    nested: float
    corrected_p_value: float | None

    @property
    def is_clear(self) -> bool:
        return self.corrected_p_value is not None and self.corrected_p_value <= SIGNIFICANCE

    @property
    def verdict(self) -> str:
        if not self.is_clear:
            return "no clear difference"
        return "better" if self.nested > 0 else "worse"


def score_methods(trials: pd.DataFrame, grid: Sequence[GridPoint]) -> dict[str, MethodScores]:
    trials = trials.sort_values(["repeat", "fold", "setting"], ignore_index=True)
    scores = {}
    for method, own in trials.groupby(trials["setting"].map(lambda at: grid[at].method), sort=False):
        best = own.groupby("setting")["g_mean"].mean().idxmax()
        chosen = own.groupby(["repeat", "fold"])["inner_g_mean"].idxmax()
        scores[method] = MethodScores(
            _score(own[own["setting"] == best], grid), _score(own.loc[chosen], grid)
        )
    return scores


def differences(scores: dict[str, MethodScores]) -> list[Difference]:
    found = []
    for (baseline, old), (method, new) in combinations(scores.items(), 2):
        repeats = [np.mean(side.best_on_test.folds, axis=1) for side in (new, old)]
        found.append(
            Difference(
                method,
                baseline,
                new.best_on_test.g_mean - old.best_on_test.g_mean,
                welch_p_value(*repeats),
                new.nested.g_mean - old.nested.g_mean,
                corrected_p_value(np.subtract(new.nested.folds, old.nested.folds)),
            )
        )
    return found


def welch_p_value(first: Floats, second: Floats) -> float | None:
    if np.ptp(first) == 0 and np.ptp(second) == 0:
        return None
    summaries = [value for side in (first, second) for value in (side.mean(), side.std(ddof=1), len(side))]
    return float(stats.ttest_ind_from_stats(*summaries, equal_var=False).pvalue)


def corrected_p_value(gaps: Floats) -> float | None:
    """Nadeau and Bengio's resampled t-test, two-sided, on differences with a row for each repeat.

    Training sets overlap, so the variance of the mean is widened by the ratio of test rows to training rows.
    """
    if np.ptp(gaps) == 0:
        return None if gaps.flat[0] == 0 else 0.0
    variance = gaps.var(ddof=1) * (1 / gaps.size + 1 / (gaps.shape[1] - 1))
    return float(2 * stats.t.sf(abs(gaps.mean()) / math.sqrt(variance), gaps.size - 1))


def _score(trials: pd.DataFrame, grid: Sequence[GridPoint]) -> Score:
    setting = grid[trials["setting"].mode().iloc[0]]
    means = trials[["g_mean", "minority_recall", "majority_recall", "generated"]].mean().tolist()
    folds = trials["g_mean"].to_numpy().reshape(trials["repeat"].nunique(), -1).tolist()
    return Score(means[0], means[1], means[2], means[3], setting.neighbors, setting.percent, folds)


def advice(scores: dict[str, MethodScores], gaps: Sequence[Difference]) -> str:
    """What to use. A sampler has to be clearly better than moving the threshold, which adds no rows."""
    g_means = {name: each.nested.g_mean for name, each in scores.items()}
    plain = max((ORIGINAL, THRESHOLD), key=g_means.__getitem__)
    leader = max(g_means, key=g_means.__getitem__)
    is_clear = any(gap.is_clear for gap in gaps if {gap.method, gap.baseline} == {leader, plain})
    if g_means[leader] < _NO_G_MEAN:
        return (
            "Nothing can be advised: some class is never found, so every G-mean is about 0. "
            "Set one class against the rest with --minority, or merge the smallest classes."
        )
    if is_clear or g_means[plain] < _NO_G_MEAN:
        reason = (
            "which clearly beats doing without a sampler"
            if is_clear
            else "as without a sampler a class is never found"
        )
        chosen = scores[leader].nested
        options = [f"--oversample {leader}"]
        options += [f"--neighbors {chosen.neighbors}"] if chosen.neighbors else []
        options += [f"--percent {chosen.percent:g}"] if chosen.percent else []
        return f"Use {method_title(leader)}, {reason}. For rulesift train, that is {' '.join(options)}."
    if plain == ORIGINAL:
        return "Use the rows as they are. No sampler is clearly better, and nor is moving the threshold."
    return (
        "Move the decision threshold, and use no sampler: none is clearly better. "
        "For rulesift train, that is --class-weight balanced."
    )
