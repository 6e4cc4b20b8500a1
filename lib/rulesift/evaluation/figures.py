"""Figures from a confusion matrix [true class, predicted class]."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def overall_figures(confusion: ArrayLike) -> dict[str, float]:
    """G-mean is over the classes that have rows, and macro F1 over those that have rows or predictions."""
    counts = np.asarray(confusion)
    right, true, predicted = counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0)
    recalls = right[true > 0] / true[true > 0]
    seen = true + predicted > 0
    return {
        "accuracy": float(right.sum() / counts.sum()),
        "g_mean": float(np.exp(np.log(recalls).mean())) if recalls.all() else 0.0,
        "macro_f1": float((2 * right[seen] / (true + predicted)[seen]).mean()),
    }


def class_figures(confusion: ArrayLike, classes: Sequence[str]) -> list[dict[str, Any]]:
    """A figure that would be 0/0 is None."""
    counts = np.asarray(confusion)
    totals = counts.diagonal().tolist(), counts.sum(axis=1).tolist(), counts.sum(axis=0).tolist()
    return [
        {
            "class": name,
            "precision": right / predicted if predicted else None,
            "recall": right / true if true else None,
            "f1": 2 * right / (true + predicted) if true + predicted else None,
        }
        for name, right, true, predicted in zip(classes, *totals, strict=True)
    ]
