"""How a classifier does on some rows, as counts that add up over blocks and folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray
from scipy import sparse, special

from rulesift.classify.bins import RowLayout, encode_rows
from rulesift.classify.blocks import BinnedBlock, merge_blocks
from rulesift.classify.model import RuleClassifier
from rulesift.classify.raw_rows import RawRows
from rulesift.classify.voting import Vote

_CURVE_POINTS = 50
# Probabilities are counted by their log odds, in steps of 0.01 from -20 to 20.
_STEP, _N_STEPS = 0.01, 4_001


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


def calibration_figures(counts: NDArray, probabilities: NDArray) -> dict[str, Any]:
    """In each tenth of probability: the rows, their mean probability, and the share that are of the class."""
    tenths, n_rows = np.minimum(probabilities * 10, 9).astype(int), counts.sum(axis=0)
    rows, predicted, observed = (
        np.bincount(tenths, each, 10) for each in (n_rows, n_rows * probabilities, counts[1])
    )
    return {
        "calibration_error": float(np.abs(predicted - observed).sum() / rows.sum()),
        "calibration": [
            {"rows": int(n), "predicted": round(float(mean / n), 6), "observed": round(float(found / n), 6)}
            for n, mean, found in zip(rows, predicted, observed, strict=True)
            if n
        ],
    }


@dataclass(frozen=True)
class Assessment:
    confusion: NDArray
    # A row for each class, which counts rows by its probability: first those of other classes, then its own.
    by_probability: sparse.csr_matrix
    # For each length of the list of rules: the rows right, true and predicted of each class.
    by_length: dict[int, NDArray]

    def __add__(self, other: "Assessment") -> "Assessment":
        by_length = {
            n: totals + other.by_length[n] for n, totals in self.by_length.items() if n in other.by_length
        }
        return Assessment(
            self.confusion + other.confusion, self.by_probability + other.by_probability, by_length
        )

    def metrics(self, classes: Sequence[str], class_counts: Sequence[int]) -> dict[str, Any]:
        probabilities = special.expit(_STEP * (np.arange(_N_STEPS) - _N_STEPS // 2))
        rankings = (
            ranking_figures(counts, probabilities) | calibration_figures(counts, probabilities)
            for counts in (row.toarray().reshape(2, -1) for row in self.by_probability)
        )
        return {
            "majority_accuracy": max(class_counts) / sum(class_counts),
            "classes": [
                figures | {"rows": n_rows} | ranking
                for figures, n_rows, ranking in zip(
                    class_figures(self.confusion, classes), class_counts, rankings, strict=True
                )
            ],
            "confusion": self.confusion.tolist(),
            "lengths": [
                {"max_rules": n, **figures_of_totals(*totals)} for n, totals in sorted(self.by_length.items())
            ],
        }


def assess(model: RuleClassifier, by_length: dict[int, Vote], layout: RowLayout, rows: RawRows) -> Assessment:
    return rows.tables.total(partial(_assess_rows, model, by_length, layout), add)


def _assess_rows(
    model: RuleClassifier, by_length: dict[int, Vote], layout: RowLayout, rows: pa.Table
) -> Assessment:
    block = merge_blocks(encode_rows(model.features, layout.positions(model.features), rows))
    cells_per_row = max(vote.cells_per_row for vote in [model.vote, *by_length.values()])
    return reduce(add, (_assess_piece(model.vote, by_length, piece) for piece in block.pieces(cells_per_row)))


def _assess_piece(vote: Vote, by_length: dict[int, Vote], piece: BinnedBlock) -> Assessment:
    n, decisions = vote.n_classes, vote.decide(piece.codes)
    log_odds = special.logit(decisions.probabilities().clip(1e-12, 1 - 1e-12))
    steps = (np.rint(log_odds / _STEP).astype(int) + _N_STEPS // 2).clip(0, _N_STEPS - 1)
    classes = np.arange(n)[:, None]
    places = classes.repeat(len(piece.labels)), (steps + _N_STEPS * (classes == piece.labels)).ravel()
    return Assessment(
        piece.confusion(decisions.labels, n),
        sparse.csr_matrix((np.tile(piece.copies, n), places), (n, 2 * _N_STEPS)),
        {
            length: totals_of(piece.confusion(each.decide(piece.codes).labels, n))
            for length, each in by_length.items()
        },
    )
