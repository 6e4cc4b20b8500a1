"""One customer, one vote, against what a basket's size, store and month lead one to expect.

A basket's chance of an effect is the product of a factor for each of its three levels, capped at 1. The
factors come from iterative proportional fitting (Deming and Stephan 1940) to the effect's counts. Crossing
the three into cells would leave most cells with one basket, and nothing to compare it with.
"""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from rulesift.engine.compiled import kernel

Int32s = NDArray[np.int32]
Floats = NDArray[np.float64]

_ROUNDS = 2
N_ANSWERS = 5


class Index(NamedTuple):
    """Baskets in the order of their voters."""

    # Basket i holds codes[offsets[i]:offsets[i + 1]], which ascend.
    offsets: Int32s
    codes: Int32s
    # Item j is in the baskets holders[bounds[j]:bounds[j + 1]], which ascend.
    bounds: Int32s
    holders: Int32s
    # Three for each basket.
    levels: Int32s
    voters: Int32s


@kernel
def count_by_level(index: Index, itemsets: Int32s, n_levels: int) -> Floats:
    """For each itemset, the baskets of each level that hold it. Itemsets are padded with -1."""
    counts = np.zeros((len(itemsets), n_levels))
    found = np.empty(len(index.voters), np.int32)
    for row in range(len(itemsets)):
        _tally(index.levels, _holding(index, itemsets[row], found), counts[row])
    return counts


@kernel
def fit_factors(cells: Int32s, cell_sizes: Floats, counts: Floats) -> Floats:
    """For each row of counts by level, a factor for each level."""
    factors = np.zeros_like(counts)
    expected = np.zeros(counts.shape[1])
    used = _levels_of(cells, np.zeros(counts.shape[1], np.bool_))
    for row in range(len(counts)):
        _fit(cells, cell_sizes, used, counts[row], expected, factors[row])
    return factors


@kernel
def vote_among_all(
    index: Index, causes: Int32s, effect_of: Int32s, effects: Int32s, factors: Floats
) -> Floats:
    """The evidence that causes[i] raises effects[effect_of[i]], whose factors are given.

    Questions with one effect stand together.
    """
    answers = np.zeros((len(causes), N_ANSWERS))
    found = np.empty(len(index.voters), np.int32)
    marks = np.full(len(index.voters), -1, np.int32)
    for row in range(len(causes)):
        effect = effect_of[row]
        if row == 0 or effect != effect_of[row - 1]:
            for basket in _holding(index, effects[effect], found):
                marks[basket] = effect
        _vote(index, _holding(index, causes[row], found), marks, effect, factors[effect], answers[row])
    return answers


@kernel
def vote_among_some(index: Index, given: Int32s, causes: Int32s, effects: Int32s, n_levels: int) -> Floats:
    """The same among the baskets that hold given[i], to which the factors are fitted.

    Questions stand in order of what is given, and then of their effect.
    """
    n = len(index.voters)
    answers = np.zeros((len(causes), N_ANSWERS))
    room, found = np.empty(n, np.int32), np.empty(n, np.int32)
    member_marks, effect_marks = np.full(n, -1, np.int32), np.full(n, -1, np.int32)
    counts, expected, factors = np.zeros(n_levels), np.zeros(n_levels), np.zeros(n_levels)
    ones, is_used = np.ones(n), np.zeros(n_levels, np.bool_)
    members, cells = room[:0], index.levels[:0]
    used = _levels_of(cells, is_used)
    member_mark = effect_mark = np.int32(-1)
    for row in range(len(causes)):
        is_new = row == 0 or _differ(given[row], given[row - 1])
        if is_new:
            members, member_mark = _holding(index, given[row], room), np.int32(row)
            cells = np.empty((len(members), 3), np.int32)
            for at in range(len(members)):
                member_marks[members[at]] = member_mark
                for kind in range(3):
                    cells[at, kind] = index.levels[members[at], kind]
            used = _levels_of(cells, is_used)
        if is_new or _differ(effects[row], effects[row - 1]):
            hits = _members_holding(index, members, member_marks, member_mark, effects[row], found)
            effect_mark = np.int32(row)
            for basket in hits:
                effect_marks[basket] = effect_mark
            for level in used[0]:
                counts[level] = 0
            _tally(index.levels, hits, counts)
            _fit(cells, ones, used, counts, expected, factors)
        trials = _members_holding(index, members, member_marks, member_mark, causes[row], found)
        _vote(index, trials, effect_marks, effect_mark, factors, answers[row])
    return answers


@register_jitable
def _vote(
    index: Index, trials: Int32s, marks: Int32s, mark: np.int32, factors: Floats, answer: Floats
) -> None:
    """Fill in the fields of an Evidence. A trial holds the effect where it has the mark."""
    n_trials = n_hits = 0
    chances = 0.0
    for at in range(len(trials)):
        basket = trials[at]
        levels = index.levels[basket]
        chances += min(factors[levels[0]] * factors[levels[1]] * factors[levels[2]], 1.0)
        n_trials += 1
        n_hits += marks[basket] == mark
        if at + 1 == len(trials) or index.voters[trials[at + 1]] != index.voters[basket]:
            answer[0] += 1
            answer[1] += n_hits / n_trials
            answer[2] += chances / n_trials
            answer[3] += chances
            answer[4] += n_hits > 0
            n_trials = n_hits = 0
            chances = 0.0


@register_jitable
def _fit(
    cells: Int32s,
    sizes: Floats,
    used: tuple[Int32s, Int32s],
    counts: Floats,
    expected: Floats,
    factors: Floats,
) -> None:
    """Scale the bands, the stores and the months in turn, so that each expects its own count."""
    levels, starts = used
    for level in levels:
        factors[level] = 1
    for step in range(3 * _ROUNDS):
        kind = step % 3
        # After any step the total is right, and so is a kind that has one level.
        if step > 0 and starts[kind + 1] - starts[kind] == 1:
            continue
        for level in levels[starts[kind] : starts[kind + 1]]:
            expected[level] = 0
        second, third = (kind + 1) % 3, (kind + 2) % 3
        for at in range(len(cells)):
            expected[cells[at, kind]] += sizes[at] * factors[cells[at, second]] * factors[cells[at, third]]
        for level in levels[starts[kind] : starts[kind + 1]]:
            factors[level] = counts[level] / expected[level] if expected[level] > 0 else 0.0


@register_jitable
def _levels_of(cells: Int32s, is_used: NDArray[np.bool_]) -> tuple[Int32s, Int32s]:
    """The levels that occur, by kind, and where each kind starts. `is_used` is False before and after."""
    levels, starts = np.empty(len(is_used), np.int32), np.zeros(4, np.int32)
    size = 0
    for kind in range(3):
        for at in range(len(cells)):
            if not is_used[cells[at, kind]]:
                is_used[cells[at, kind]] = True
                levels[size] = cells[at, kind]
                size += 1
        starts[kind + 1] = size
    for level in levels[:size]:
        is_used[level] = False
    return levels[:size], starts


@register_jitable
def _tally(levels: Int32s, baskets: Int32s, counts: Floats) -> None:
    for basket in baskets:
        for kind in range(3):
            counts[levels[basket, kind]] += 1


@register_jitable
def _holding(index: Index, items: Int32s, room: Int32s) -> Int32s:
    """The baskets that hold one or more items."""
    candidates = _holders_of_rarest(index, items)
    if len(items) == 1 or items[1] < 0:
        return candidates
    size = 0
    for basket in candidates:
        room[size] = basket
        size += _holds(index, basket, items)
    return room[:size]


@register_jitable
def _members_holding(
    index: Index, members: Int32s, marks: Int32s, mark: np.int32, items: Int32s, room: Int32s
) -> Int32s:
    """Those of the members, which have the mark, that hold the items."""
    holders = _holders_of_rarest(index, items)
    is_one_item = len(items) == 1 or items[1] < 0
    # Reading a mark is several times faster than searching a basket.
    by_holders = len(holders) < 4 * len(members)
    size = 0
    for basket in holders if by_holders else members:
        if marks[basket] == mark and ((by_holders and is_one_item) or _holds(index, basket, items)):
            room[size] = basket
            size += 1
    return room[:size]


@register_jitable
def _holders_of_rarest(index: Index, items: Int32s) -> Int32s:
    holders = index.holders[index.bounds[items[0]] : index.bounds[items[0] + 1]]
    for item in items[1:]:
        if item >= 0 and index.bounds[item + 1] - index.bounds[item] < len(holders):
            holders = index.holders[index.bounds[item] : index.bounds[item + 1]]
    return holders


@register_jitable
def _holds(index: Index, basket: int, items: Int32s) -> bool:
    for item in items:
        if item < 0:
            break
        low, high = index.offsets[basket], index.offsets[basket + 1]
        while high - low > 1:
            middle = (low + high) >> 1
            if index.codes[middle] <= item:
                low = middle
            else:
                high = middle
        if index.codes[low] != item:
            return False
    return True


@register_jitable
def _differ(one: Int32s, other: Int32s) -> bool:
    for at in range(len(one)):  # noqa: SIM110 (numba has no `any` over a generator.)
        if one[at] != other[at]:
            return True
    return False
