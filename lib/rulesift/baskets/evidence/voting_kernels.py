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
# Those of an Evidence, and then the trials and those of them that hold the effect.
N_GROUP_ANSWERS = N_ANSWERS + 2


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


@kernel
def vote_by_group(
    group_of: Int32s, index: Index, causes: Int32s, effect_of: Int32s, effects: Int32s, factors: Floats
) -> Floats:
    """As `vote_among_all`, for each group and for the rest beside it: answers[question, group, 0 or 1].

    `group_of` gives the group of each store's level. A customer of several groups has one vote in the rest.
    """
    n_groups = group_of.max() + 1
    answers = np.zeros((len(causes), n_groups, 2, N_GROUP_ANSWERS))
    found = np.empty(len(index.voters), np.int32)
    marks = np.full(len(index.voters), -1, np.int32)
    # The trials, hits and chances of one customer in each group, and the groups that they have been in.
    own, visited = np.zeros((n_groups, 3)), np.empty(n_groups, np.int32)
    for row in range(len(causes)):
        effect = effect_of[row]
        if row == 0 or effect != effect_of[row - 1]:
            for basket in _holding(index, effects[effect], found):
                marks[basket] = effect
        trials = _holding(index, causes[row], found)
        whole = np.zeros(N_GROUP_ANSWERS)
        n_visited = 0
        n_trials = n_hits = chances = 0.0
        for at in range(len(trials)):
            basket = trials[at]
            group, chance = group_of[index.levels[basket, 1]], _chance(index, basket, factors[effect])
            is_hit = marks[basket] == effect
            if own[group, 0] == 0:
                visited[n_visited] = group
                n_visited += 1
            own[group, 0] += 1
            own[group, 1] += is_hit
            own[group, 2] += chance
            n_trials, n_hits, chances = n_trials + 1, n_hits + is_hit, chances + chance
            if at + 1 < len(trials) and index.voters[trials[at + 1]] == index.voters[basket]:
                continue
            _cast(whole, 1.0, n_trials, n_hits, chances)
            for group in visited[:n_visited]:
                _cast(answers[row, group, 0], 1.0, own[group, 0], own[group, 1], own[group, 2])
                # The rest is the whole, with this customer's vote replaced by that of their other baskets.
                rest = answers[row, group, 1]
                _cast(rest, -1.0, n_trials, n_hits, chances)
                _cast(rest, 1.0, n_trials - own[group, 0], n_hits - own[group, 1], chances - own[group, 2])
                own[group] = 0
            n_visited = 0
            n_trials = n_hits = chances = 0.0
        for other in range(n_groups):
            for place in range(N_GROUP_ANSWERS):
                answers[row, other, 1, place] += whole[place]
    return answers


@kernel
def count_meetings(
    index: Index, causes: Int32s, effect_of: Int32s, effects: Int32s, factors: Floats
) -> Floats:
    """Among the customers who bought both of two items: how often those meet, and how often they should.

    A customer's purchases of the effect are shared out among their baskets by its chances there. The columns
    are those customers, the baskets with both, the expected number, and those two again with no customer
    expecting more than 1.
    """
    answers = np.zeros((len(causes), 5))
    firsts = np.searchsorted(index.voters, np.arange(index.voters[-1] + 2))
    for row in range(len(causes)):
        cause, effect, rates = causes[row, 0], effects[effect_of[row], 0], factors[effect_of[row]]
        with_cause = index.holders[index.bounds[cause] : index.bounds[cause + 1]]
        with_effect = index.holders[index.bounds[effect] : index.bounds[effect + 1]]
        start = 0
        while start < len(with_effect):
            voter = index.voters[with_effect[start]]
            first, end = firsts[voter], firsts[voter + 1]
            own_effects = with_effect[start : np.searchsorted(with_effect, end)]
            own_causes = with_cause[np.searchsorted(with_cause, first) : np.searchsorted(with_cause, end)]
            start += len(own_effects)
            # An item that is in all of a customer's baskets leaves nothing to chance.
            if len(own_causes) == 0 or max(len(own_causes), len(own_effects)) == end - first:
                continue
            in_all = 0.0
            for basket in range(first, end):
                in_all += _chance(index, basket, rates)
            for basket in own_causes:
                in_all -= _chance(index, basket, rates) / _size(index, basket)
            met = expected = 0.0
            for basket in own_causes:
                # The cause has taken one of the basket's places.
                chance = _chance(index, basket, rates) * (1 - 1 / _size(index, basket))
                expected += min(len(own_effects) * chance / in_all, 1.0) if chance > 0 else 0.0
                met += _holds(index, basket, effects[effect_of[row]])
            answers[row, 0] += 1
            answers[row, 1] += met
            answers[row, 2] += expected
            answers[row, 3] += met / max(expected, 1.0)
            answers[row, 4] += min(expected, 1.0)
    return answers


@register_jitable
def _size(index: Index, basket: int) -> int:
    return index.offsets[basket + 1] - index.offsets[basket]


@register_jitable
def _chance(index: Index, basket: int, factors: Floats) -> float:
    levels = index.levels[basket]
    return min(factors[levels[0]] * factors[levels[1]] * factors[levels[2]], 1.0)


@register_jitable
def _cast(answer: Floats, sign: float, n_trials: float, n_hits: float, chances: float) -> None:
    """Add one customer's vote to a group's answers, or take it away."""
    if n_trials > 0:
        answer[0] += sign
        answer[1] += sign * n_hits / n_trials
        answer[2] += sign * chances / n_trials
        answer[3] += sign * chances
        answer[4] += sign * (n_hits > 0)
        answer[5] += sign * n_trials
        answer[6] += sign * n_hits


@register_jitable
def _vote(
    index: Index, trials: Int32s, marks: Int32s, mark: np.int32, factors: Floats, answer: Floats
) -> None:
    """Fill in the fields of an Evidence. A trial holds the effect where it has the mark."""
    n_trials = n_hits = 0
    chances = 0.0
    for at in range(len(trials)):
        basket = trials[at]
        chances += _chance(index, basket, factors)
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
