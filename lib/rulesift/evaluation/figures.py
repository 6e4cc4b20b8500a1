"""Figures from a confusion matrix [true class, predicted class], and from rows counted by probability."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

_CURVE_POINTS = 50


def totals_of(confusion: ArrayLike) -> NDArray:
    """For each class, the rows that are right, that are of it, and that are predicted as it."""
    counts = np.asarray(confusion)
    return np.array([counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0)])


def overall_figures(confusion: ArrayLike) -> dict[str, float]:
    return figures_of_totals(*totals_of(confusion))


def figures_of_totals(right: NDArray, true: NDArray, predicted: NDArray) -> dict[str, float]:
    """G-mean is over the classes that have rows, and macro F1 over those that have rows or predictions."""
    recalls = right[true > 0] / true[true > 0]
    seen = true + predicted > 0
    return {
        "accuracy": float(right.sum() / true.sum()),
        "g_mean": float(np.exp(np.log(recalls).mean())) if recalls.all() else 0.0,
        "macro_f1": float((2 * right[seen] / (true + predicted)[seen]).mean()),
    }


def class_figures(confusion: ArrayLike, classes: Sequence[str]) -> list[dict[str, Any]]:
    """A figure that would be 0/0 is None."""
    return [
        {
            "class": name,
            "precision": right / predicted if predicted else None,
            "recall": right / true if true else None,
            "f1": 2 * right / (true + predicted) if true + predicted else None,
        }
        for name, right, true, predicted in zip(classes, *totals_of(confusion).tolist(), strict=True)
    ]


def ranking_figures(counts: NDArray, probabilities: NDArray) -> dict[str, Any]:
    """From the rows of other classes and of the class itself that got each probability, in rising order."""
    of_others, of_own = counts
    if not of_own.any() or not of_others.any():
        return {"roc_auc": None, "average_precision": None, "curve": None}
    steps = np.flatnonzero(of_others + of_own)[::-1]
    found, alarms = np.cumsum(of_own[steps]), np.cumsum(of_others[steps])
    recall, alarm_rate, precision = found / found[-1], alarms / alarms[-1], found / (found + alarms)
    # Points that lie about evenly along the ROC curve.
    shown = np.unique(np.searchsorted(recall + alarm_rate, np.linspace(0, 2, _CURVE_POINTS)))
    curve = {
        "probability": probabilities[steps],
        "recall": recall,
        "precision": precision,
        "false_alarm_rate": alarm_rate,
    }
    return {
        "roc_auc": float((of_others[steps] / alarms[-1] * (found - of_own[steps] / 2)).sum() / found[-1]),
        "average_precision": float((of_own[steps] * precision).sum() / found[-1]),
        "curve": {name: [float(f"{value:.4g}") for value in values[shown]] for name, values in curve.items()},
    }
