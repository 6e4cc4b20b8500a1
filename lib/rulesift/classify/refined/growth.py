"""Kernels that grow rules one after another, each guided by cosine.

The paper's cosine n(X and c) / sqrt(n(X) n(c)) is the cosine between two vectors over the rows: "X matches"
and "the class is c". Here the second vector is the residual, the part of "the class is c" that the rules so
far leave unexplained, and rows count by their uncertainty p(1 - p). Up to a factor that all rules share, the
squared cosine is then (sum of residuals)^2 / (sum of uncertainties) over the matched rows.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulesift.classify.rules import MISSING, N_CODES, PackedRules
from rulesift.engine.compiled import kernel

# A column with more categories than this is tested against sets of them, not against one at a time.
FEW_CATEGORIES = 10
_JITTER = 1e-6
# The four forms of a condition are the sums of these. The last two need a column with missing cells.
_COMPLEMENT, _OR_MISSING = 1, 2


class Boldness(NamedTuple):
    """How boldly rules are grown."""

    shrinkage: float  # the share of its best strength that a new rule gets
    row_share: float  # of the rows, drawn afresh for each rule
    n_columns: int  # drawn afresh for each condition
    cut_share: float  # of a column's cuts, likewise
    ridge: float  # in rows of average uncertainty
    toll: float  # what a further condition must add, in units of what chance would add


class Boosting(NamedTuple):
    """The rows to be explained, and how far that has come."""

    codes: NDArray
    n_codes: NDArray
    is_ordered: NDArray
    labels: NDArray
    targets: NDArray  # [class, row]
    weights: NDArray  # a row of weight 0 is held out
    odds: NDArray  # [class, row], the exponential of the votes so far
    total_odds: NDArray
    random: NDArray  # the generator's state, one integer


class Scratch(NamedTuple):
    rows: NDArray
    residuals: NDArray  # [row, (residual, uncertainty)]
    sums: NDArray  # the same by code
    levels: NDArray
    columns: NDArray
    accepts: NDArray
    class_errors: NDArray


def scratch_for(boosting: Boosting) -> Scratch:
    n_columns, n_rows = boosting.codes.shape
    return Scratch(
        np.empty(n_rows, np.uint32),
        np.empty((n_rows, 2)),
        np.empty((N_CODES, 2)),
        np.empty(N_CODES, np.int64),
        np.arange(n_columns, dtype=np.int64),
        np.empty(N_CODES, np.bool_),
        np.empty(len(boosting.odds)),
    )


@kernel
def grow_rules(boosting: Boosting, boldness: Boldness, scratch: Scratch, rules: PackedRules) -> None:
    """Fill the blank rules in turn, adding each one's vote to the odds. A failed one keeps strength 0."""
    rows, residuals, weights = scratch.rows, scratch.residuals, boosting.weights
    for rule in range(len(rules.labels)):
        label = rules.labels[rule] = _draw_class(boosting, scratch.class_errors)
        odds, targets = boosting.odds[label], boosting.targets[label]
        size, squares, uncertainty = 0, 0.0, 1e-12
        for row in range(len(rows)):
            share = odds[row] / boosting.total_odds[row]
            residuals[row, 0] = (targets[row] - share) * weights[row]
            residuals[row, 1] = share * (1 - share) * weights[row]
            squares += residuals[row, 0] * residuals[row, 0]
            uncertainty += residuals[row, 1]
            # Every row is written, and only a drawn one is kept: a branch here would be mispredicted.
            rows[size] = row
            size += (_uniform(boosting.random) < boldness.row_share) & (weights[row] > 0)
        # The minimum keeps strengths from growing without end where the classes separate.
        ridge = boldness.ridge * (4 * uncertainty / len(rows) + 1e-4)
        columns, accepts = rules.columns[rule], rules.accepts[rule]
        _grow(boosting, boldness, scratch, size, (ridge, squares / uncertainty), columns, accepts)
        if columns[0] >= 0:
            rules.strengths[rule] = _cast_vote(boosting, boldness, scratch, odds, ridge, columns, accepts)


@kernel
def _uniform(state: NDArray) -> float:
    """Knuth's 64-bit linear congruential generator, of which the high bits serve."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64(state[0] >> np.uint64(11)) / 9007199254740992.0


@kernel
def _draw_class(boosting: Boosting, errors: NDArray) -> int:
    """A class, with a chance in proportion to the error left on its rows and the mean over classes.

    Without the mean, boosting would stop before a small class has had its turns.
    """
    for label in range(len(errors)):
        errors[label] = 0.0
    total = 0.0
    for row in range(len(boosting.labels)):
        label = boosting.labels[row]
        share = boosting.odds[label, row] / boosting.total_odds[row]
        error = boosting.weights[row] * abs(boosting.targets[label, row] - share)
        errors[label] += error
        total += error
    left = _uniform(boosting.random) * 2 * total
    for label in range(len(errors) - 1):
        left -= errors[label] + total / len(errors)
        if left < 0:
            return label
    return len(errors) - 1


@kernel
def _grow(
    boosting: Boosting,
    boldness: Boldness,
    scratch: Scratch,
    size: int,
    scales: tuple[float, float],
    columns: NDArray,
    accepts: NDArray,
) -> None:
    """Add the condition that raises the cosine most, for as long as the gain is above the toll.

    `scales` are the ridge, and the squared cosine that chance alone would give a condition.
    """
    pool, rows, sums, residuals = scratch.columns, scratch.rows, scratch.sums, scratch.residuals
    _, chance = scales
    best = 0.0
    for position in range(len(columns)):
        best *= 1 + 2 * _JITTER
        if position > 0:
            best += boldness.toll * chance
        for tried in range(min(len(pool), 2 * boldness.n_columns)):
            if tried >= boldness.n_columns and columns[position] >= 0:
                break
            drawn = tried + int(_uniform(boosting.random) * (len(pool) - tried))
            pool[tried], pool[drawn] = pool[drawn], pool[tried]
            column = pool[tried]
            cells = boosting.codes[column]
            for code in range(boosting.n_codes[column]):
                sums[code, 0] = sums[code, 1] = 0.0
            for index in range(size):
                row = rows[index]
                sums[cells[row], 0] += residuals[row, 0]
                sums[cells[row], 1] += residuals[row, 1]
            score = _best_condition(boosting, boldness, scratch, column, scales)
            if score > best:
                best, columns[position] = score, column
                for code in range(N_CODES):
                    accepts[position, code] = code < boosting.n_codes[column] and scratch.accepts[code]
        if columns[position] < 0:
            return
        size = narrow(rows, size, boosting.codes[columns[position]], accepts[position])


@kernel
def _best_condition(
    boosting: Boosting, boldness: Boldness, scratch: Scratch, column: int, scales: tuple[float, float]
) -> float:
    """Try runs of levels, or single ones, and their complements, with and without the missing cells."""
    ridge, chance = scales
    sums, levels, n_codes = scratch.sums, scratch.levels, boosting.n_codes[column]
    is_ordered = boosting.is_ordered[column]
    in_sets = not is_ordered and n_codes > FEW_CATEGORIES + 1
    in_runs = is_ordered or in_sets
    all_residual = all_uncertainty = run_residual = run_uncertainty = 0.0
    for code in range(1, n_codes):
        all_residual += sums[code, 0]
        all_uncertainty += sums[code, 1]
        levels[code] = code
    if in_sets:
        _sort_by_promise(levels, n_codes, sums, ridge)
    best, best_end, best_form = 0.0, 0, 0
    for end in range(n_codes):
        if end > 0:
            if not in_runs:
                run_residual = run_uncertainty = 0.0
            run_residual += sums[levels[end], 0]
            run_uncertainty += sums[levels[end], 1]
            if is_ordered and (end == n_codes - 1 or _uniform(boosting.random) > boldness.cut_share):
                continue
        # Each further category of a set could fit by chance.
        charge = max(min(end, n_codes - 1 - end) - 1, 0) * chance if in_sets else 0.0
        for form in range(4 if sums[MISSING, 1] > 0 else 2):
            residual = all_residual - run_residual if form & _COMPLEMENT else run_residual
            uncertainty = all_uncertainty - run_uncertainty if form & _COMPLEMENT else run_uncertainty
            if form & _OR_MISSING:
                residual += sums[MISSING, 0]
                uncertainty += sums[MISSING, 1]
            accepts_all = (end == 0 and form == _COMPLEMENT + _OR_MISSING) or (in_sets and end == n_codes - 1)
            if residual > 0 and not accepts_all:
                score = residual * residual / (uncertainty + ridge) - charge
                # Cuts that the drawn rows cannot tell apart have the same chance.
                score *= 1 + _JITTER * _uniform(boosting.random)
                if score > best:
                    best, best_end, best_form = score, end, form
    scratch.accepts[MISSING] = bool(best_form & _OR_MISSING)
    for place in range(1, n_codes):
        in_run = place == best_end or (in_runs and place < best_end)
        scratch.accepts[levels[place]] = not in_run if best_form & _COMPLEMENT else in_run
    return best


@kernel
def _sort_by_promise(levels: NDArray, n_codes: int, sums: NDArray, ridge: float) -> None:
    for code in range(2, n_codes):
        promise = sums[code, 0] / (sums[code, 1] + ridge)
        place = code
        while place > 1 and sums[levels[place - 1], 0] < promise * (sums[levels[place - 1], 1] + ridge):
            levels[place] = levels[place - 1]
            place -= 1
        levels[place] = code


@kernel
def narrow(rows: NDArray, size: int, cells: NDArray, accepts: NDArray) -> int:
    left = 0
    for index in range(size):
        row = rows[index]
        rows[left] = row
        left += accepts[cells[row]]
    return left


@kernel
def _cast_vote(
    boosting: Boosting,
    boldness: Boldness,
    scratch: Scratch,
    odds: NDArray,
    ridge: float,
    columns: NDArray,
    accepts: NDArray,
) -> float:
    """The rule's strength, a shrunk Newton step over all rows, which it adds to the odds."""
    rows = scratch.rows
    size = len(rows)
    for row in range(size):
        rows[row] = row
    for position in range(len(columns)):
        if columns[position] >= 0:
            size = narrow(rows, size, boosting.codes[columns[position]], accepts[position])
    residual, uncertainty = 0.0, ridge
    for index in range(size):
        residual += scratch.residuals[rows[index], 0]
        uncertainty += scratch.residuals[rows[index], 1]
    strength = boldness.shrinkage * min(max(residual / uncertainty, 0.0), 4.0)
    rise = math.exp(strength) - 1
    for index in range(size):
        boosting.total_odds[rows[index]] += odds[rows[index]] * rise
        odds[rows[index]] *= 1 + rise
    return strength
