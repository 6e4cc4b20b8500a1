"""Fitting rules' strengths, so that the vote gives rows their target shares."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rulesift.classify.refined.teacher import TargetRows
from rulesift.classify.rules import (
    ClassRule,
    Matches,
    add_votes,
    best_matches,
    find_matches,
    pack,
    softmax,
    sum_matched,
)
from rulesift.engine.compiled import kernel

_RIDGE = 0.02


class Weighing:
    """Multinomial logistic regression on the rules, with no strength below zero.

    `values` holds each class's head start and then each rule's strength. A rule at zero is out for good.
    """

    def __init__(self, rows: TargetRows, rules: Sequence[ClassRule], head_starts: NDArray) -> None:
        self._rows, self._rules, self._n_classes = rows, rules, len(head_starts)
        packed = pack(rules)
        self._labels = packed.labels
        self._matches = self.votes = find_matches(rows.codes, packed)
        self.values = np.concatenate([head_starts, packed.strengths])

    @property
    def strengths(self) -> NDArray:
        return self.values[self._n_classes :]

    def result(self) -> tuple[list[ClassRule], NDArray]:
        """The rules still in, and the head starts."""
        weighed = zip(self._rules, self.strengths.tolist(), strict=True)
        rules = [replace(rule, strength=strength) for rule, strength in weighed if strength > 0]
        return rules, self.values[: self._n_classes].copy()

    def limit_votes(self, top_rules: int) -> None:
        """Let only each class's strongest matching rules vote on a row, by the present strengths."""
        n_rows = len(self._rows.weights)
        self.votes = best_matches(self._matches, self.strengths, self._labels, n_rows, top_rules)

    def shares(self) -> NDArray:
        scores = np.repeat(self.values[: self._n_classes, None], len(self._rows.weights), axis=1)
        add_votes(self.votes, self._labels, self.strengths, scores)
        return softmax(scores)

    def loss(self) -> float:
        return -float((self._rows.targets * np.log(self.shares() + 1e-300) * self._rows.weights).sum())

    def fit(self, sweeps: int) -> None:
        penalties = np.zeros((len(self.values), 2))
        penalties[self._n_classes :, 1] = _RIDGE
        _descend(self._rows, self.votes, self._labels, self.shares(), penalties, self.values, sweeps)

    def follow(self, slopes: NDArray, damping: float, sweeps: int) -> None:
        """Step up these slopes of another table's likelihood, with the curvature of the rows at hand."""
        shares = self.shares()
        penalties = np.column_stack([-slopes - damping * self.values, np.full(len(slopes), damping)])
        settled = self._rows._replace(targets=shares.copy())
        _descend(settled, self.votes, self._labels, shares, penalties, self.values, sweeps)

    def keep_most_useful(self, n_rules: int) -> None:
        """Drop the rules whose loss would cost least, to second order."""
        shares = self.shares()
        uncertainty = sum_matched(self.votes, self._labels, shares * (1 - shares) * self._rows.weights)
        self.strengths[np.argsort(-uncertainty * self.strengths**2, kind="stable")[n_rules:]] = 0


@kernel
def _descend(
    rows: TargetRows,
    votes: Matches,
    labels: NDArray,
    odds: NDArray,
    penalties: NDArray,
    values: NDArray,
    sweeps: int,
) -> None:
    """Newton steps on one value at a time, under a penalty of linear * value + ridge * value^2 / 2."""
    n_classes, n_rows = odds.shape
    weights, total_odds, every_row = rows.weights, np.empty(n_rows), np.empty(n_rows, np.uint32)
    for at in range(n_rows):
        total_odds[at], every_row[at] = 1.0, at
    for turn in range(sweeps * len(values)):
        which = turn % len(values)
        rule = which - n_classes
        if rule >= 0 and values[which] == 0:
            continue
        label = which if rule < 0 else labels[rule]
        voted = every_row if rule < 0 else votes.rows[votes.starts[rule] : votes.starts[rule + 1]]
        class_odds, targets = odds[label], rows.targets[label]
        slope = -penalties[which, 0] - penalties[which, 1] * values[which]
        curvature = penalties[which, 1] + 1e-3
        for row in voted:
            share = class_odds[row] / total_odds[row]
            slope += weights[row] * (targets[row] - share)
            curvature += weights[row] * share * (1 - share)
        step = min(max(slope / curvature, -1.0), 1.0)
        if rule >= 0:
            step = max(step, -values[which])
        values[which] += step
        rise = math.exp(step) - 1
        for row in voted:
            total_odds[row] += class_odds[row] * rise
            class_odds[row] *= 1 + rise
