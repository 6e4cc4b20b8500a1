"""Polishing: each condition of each rule gives way to the best one that could stand in its place.

With its strength held, what a rule gains by matching a row is known exactly. So the best condition on a
column is the set of levels whose gains add up highest, less a toll for each thing that a reader must take in.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulesift.classify.bins import BinnedFeature
from rulesift.classify.refined.growth import narrow
from rulesift.classify.refined.teacher import TargetRows
from rulesift.classify.rules import MISSING, N_CODES, Matches, PackedRules
from rulesift.engine.compiled import kernel

# As shares of the toll of a condition: a further category, bound or `or missing`, and a digit of a cut.
_DETAIL, _DIGIT = 0.5, 0.5


class Tolls(NamedTuple):
    """What the parts of a rule cost, in log likelihood."""

    condition: float
    cuts: NDArray  # [column, level]: of a bound just above that level
    n_levels: NDArray
    is_ordered: NDArray


def tolls_for(features: Sequence[BinnedFeature], condition: float) -> Tolls:
    cuts = np.zeros((len(features), N_CODES))
    for column, feature in enumerate(features):
        for level, cut in enumerate(feature.cuts or (), 1):
            digits = f"{abs(cut):.14e}".partition("e")[0].replace(".", "").rstrip("0")
            # A last digit of 5 is half as hard as another.
            cuts[column, level] = condition * _DIGIT * (len(digits) - 0.5 * digits.endswith("5"))
    n_levels = np.array([feature.n_levels for feature in features], np.int64)
    return Tolls(condition, cuts, n_levels, np.array([feature.is_number for feature in features]))


@kernel
def polish(rows: TargetRows, odds: NDArray, votes: Matches, rules: PackedRules, tolls: Tolls) -> None:
    """Change the rules in place, in turn. `odds` are the shares [class, row] that their `votes` give."""
    n_rows = len(rows.weights)
    total_odds, gains, matched = np.ones(n_rows), np.empty(n_rows), np.empty(n_rows, np.uint32)
    for rule in range(len(rules.labels)):
        label, strength = rules.labels[rule], rules.strengths[rule]
        columns, accepts = rules.columns[rule], rules.accepts[rule]
        _add_vote(odds[label], total_odds, votes.rows[votes.starts[rule] : votes.starts[rule + 1]], -strength)
        rise = math.exp(strength) - 1
        for row in range(n_rows):
            cost = math.log1p(rise * odds[label, row] / total_odds[row])
            gains[row] = rows.weights[row] * (rows.targets[label, row] * strength - cost)
        for position in range(len(columns)):
            was_free = columns[position] < 0
            columns[position] = -1
            size = _find_matched(rows.codes, columns, accepts, matched)
            _fill_position(rows.codes, gains, matched[:size], tolls, columns, accepts, position)
            if was_free and columns[position] < 0:
                break
        size = _find_matched(rows.codes, columns, accepts, matched)
        _add_vote(odds[label], total_odds, matched[:size], strength)


@kernel
def _add_vote(odds: NDArray, total_odds: NDArray, voted: NDArray, strength: float) -> None:
    rise = math.exp(strength) - 1
    for row in voted:
        total_odds[row] += odds[row] * rise
        odds[row] *= 1 + rise


@kernel
def _find_matched(codes: NDArray, columns: NDArray, accepts: NDArray, matched: NDArray) -> int:
    size = len(matched)
    for row in range(size):
        matched[row] = row
    for position in range(len(columns)):
        if columns[position] >= 0:
            size = narrow(matched, size, codes[columns[position]], accepts[position])
    return size


@kernel
def _fill_position(
    codes: NDArray,
    gains: NDArray,
    matched: NDArray,
    tolls: Tolls,
    columns: NDArray,
    accepts: NDArray,
    position: int,
) -> None:
    """With the best condition on a column that the rule does not test, unless it does better without any."""
    best, is_alone = 0.0, True
    for row in matched:
        best += gains[row]
    is_tested = np.zeros(len(codes), np.bool_)
    for column in columns:
        if column >= 0:
            is_tested[column], is_alone = True, False
    if is_alone:
        best = -math.inf
    sums, accepted = np.empty(N_CODES), np.empty(N_CODES, np.bool_)
    for column in range(len(codes)):
        if is_tested[column]:
            continue
        for code in range(N_CODES):
            sums[code], accepted[code] = 0.0, False
        cells = codes[column]
        for row in matched:
            sums[cells[row]] += gains[row]
        gain = best_condition(sums, tolls, column, accepted)
        if gain > best:
            best, columns[position] = gain, column
            for code in range(N_CODES):
                accepts[position, code] = accepted[code]


@kernel
def best_condition(sums: NDArray, tolls: Tolls, column: int, accepted: NDArray) -> float:
    """Mark the codes whose sums, less the tolls, add up highest, and give that gain."""
    n_levels, detail = tolls.n_levels[column], _DETAIL * tolls.condition
    if tolls.is_ordered[column]:
        gain = _best_range(sums, n_levels, tolls.cuts[column], detail, accepted)
    else:
        gain = _best_categories(sums, n_levels, detail, accepted)
    if sums[MISSING] > detail:
        gain += sums[MISSING] - detail
        accepted[MISSING] = True
    if sums[MISSING] > max(gain, 0.0):
        gain = sums[MISSING]
        for code in range(n_levels + 1):
            accepted[code] = code == MISSING
    return gain - tolls.condition


@kernel
def _best_range(sums: NDArray, n_levels: int, cuts: NDArray, detail: float, accepted: NDArray) -> float:
    """A run from the first level, or the best run that starts later and ends here (Kadane's algorithm)."""
    best, first, last = -math.inf, 0, 0
    from_first, from_later, start = 0.0, -math.inf, 0
    for level in range(1, n_levels + 1):
        if level > 1 and -cuts[level - 1] > from_later:
            from_later, start = -cuts[level - 1], level
        from_first += sums[level]
        from_later += sums[level]
        if from_first - cuts[level] > best:
            best, first, last = from_first - cuts[level], 1, level
        gain = from_later - cuts[level] - (detail if level < n_levels else 0.0)
        if gain > best:
            best, first, last = gain, start, level
    for level in range(first, last + 1):
        accepted[level] = True
    return best


@kernel
def _best_categories(sums: NDArray, n_levels: int, detail: float, accepted: NDArray) -> float:
    """A condition names the categories that it accepts, or those that it does not. The first is free."""
    highest = lowest = 1
    for level in range(1, n_levels + 1):
        if sums[level] > sums[highest]:
            highest = level
        if sums[level] < sums[lowest]:
            lowest = level
    naming_accepted = naming_others = 0.0
    for level in range(1, n_levels + 1):
        naming_accepted += sums[level] if level == highest else max(sums[level] - detail, 0.0)
        naming_others += 0.0 if level == lowest else max(sums[level], -detail)
    names_others = naming_others > naming_accepted and lowest != highest
    for level in range(1, n_levels + 1):
        if names_others:
            accepted[level] = level == highest or (level != lowest and sums[level] > -detail)
        else:
            accepted[level] = level == highest or sums[level] > detail
    return naming_others if names_others else naming_accepted
