"""One customer, one vote, against what a basket's strata lead one to expect.

A basket's chance of an effect is the product of a factor for each of its strata, capped at 1. The factors
come from iterative proportional fitting (Deming and Stephan 1940) to the effect's counts. Crossing the kinds
of strata would leave most cells with one basket, and nothing to compare it with.
"""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from rulesift.engine.compiled import kernel
from rulesift.engine.intrinsics import lowest_bit

Int32s = NDArray[np.int32]
Floats = NDArray[np.float64]

# A round of the fitting rescales each kind of stratum in turn.
N_ROUNDS = 2
# So many effects are fitted side by side, which the processor does with one instruction for several.
_EFFECTS_AT_ONCE = 32
N_ANSWERS = 5
# Those of an Evidence, and then the trials and those of them that hold the effect.
N_GROUP_ANSWERS = N_ANSWERS + 2

# With no counting of references, which would cost more than such a function's work.
_innermost = register_jitable(_nrt=False, error_model="numpy")


class Index(NamedTuple):
    """Baskets in the order of their voters."""

    # Basket i holds codes[offsets[i]:offsets[i + 1]], which ascend.
    offsets: Int32s
    codes: Int32s
    # Item j is in the baskets holders[bounds[j]:bounds[j + 1]], which ascend.
    bounds: Int32s
    holders: Int32s
    # A common item j also has a bit for each basket, in bits[bit_rows[j]]. The others have -1.
    bit_rows: Int32s
    bits: NDArray[np.int64]
    # For each basket, one of each kind.
    strata: Int32s
    voters: Int32s


@kernel
def bitsets_of(bounds: Int32s, holders: Int32s, items: Int32s, n_baskets: int) -> NDArray[np.int64]:
    bits = np.zeros((len(items), (n_baskets + 63) >> 6), np.int64)
    for row in range(len(items)):
        for basket in holders[bounds[items[row]] : bounds[items[row] + 1]]:
            bits[row, basket >> 6] |= np.int64(1) << (basket & 63)
    return bits


@kernel
def count_by_stratum(index: Index, itemsets: Int32s, n_strata: int) -> Floats:
    """For each itemset, the baskets of each stratum that hold it. Itemsets are padded with -1."""
    counts = np.zeros((len(itemsets), n_strata))
    found = np.empty(len(index.voters), np.int32)
    for row in range(len(itemsets)):
        _tally(index.strata, _holding(index, itemsets[row], found), counts[row])
    return counts


@kernel
def fit_factors(cells: Int32s, cell_sizes: Floats, counts: Floats) -> Floats:
    """For each row of counts by stratum, a factor for each stratum."""
    factors = np.ones_like(counts)
    used = _strata_of(cells, np.zeros(counts.shape[1], np.bool_))
    for first in range(0, len(counts), _EFFECTS_AT_ONCE):
        some = counts[first : first + _EFFECTS_AT_ONCE].T.copy()
        own = np.ones_like(some)
        _fit(cells, cell_sizes, used, some, np.zeros_like(some), own)
        factors[first : first + _EFFECTS_AT_ONCE] = own.T
    return factors


@kernel
def expect_by_stratum(index: Index, given: Int32s, factors: Floats, kind: int) -> Floats:
    """One step's sums over the baskets that hold given[i]. Equal rows of `given` stand together."""
    expected, ones = np.zeros_like(factors), np.ones(len(index.voters))
    room, cells = np.empty(len(index.voters), np.int32), index.strata[:0]
    for row in range(len(given)):
        if row == 0 or _differ(given[row], given[row - 1]):
            cells = _cells_of(index.strata, _holding(index, given[row], room))
        _add_expected(cells, ones, kind, factors[row].reshape(-1, 1), expected[row].reshape(-1, 1))
    return expected


@kernel
def rescale(strata: Int32s, counts: Floats, expected: Floats, factors: Floats) -> None:
    """One step of the fitting, for the strata of one kind. Each array is by stratum and effect."""
    for stratum in strata:
        for effect in range(factors.shape[1]):
            without_own = expected[stratum, effect]
            factors[stratum, effect] = counts[stratum, effect] / without_own if without_own > 0 else 0.0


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
        effect = _marked_effect(index, row, effect_of, effects, marks, found)
        _vote(index, _holding(index, causes[row], found), marks, effect, factors[effect], answers[row])
    return answers


@kernel
def vote_among_some(index: Index, given: Int32s, causes: Int32s, effects: Int32s, n_strata: int) -> Floats:
    """The same among the baskets that hold given[i], to which the factors are fitted.

    Questions stand in order of what is given, and then of their effect.
    """
    n = len(index.voters)
    answers = np.zeros((len(causes), N_ANSWERS))
    room, found = np.empty(n, np.int32), np.empty(n, np.int32)
    member_marks, effect_marks = np.full(n, -1, np.int32), np.full(n, -1, np.int32)
    counts, expected, factors = np.zeros(n_strata), np.zeros(n_strata), np.zeros(n_strata)
    as_columns = counts.reshape(-1, 1), expected.reshape(-1, 1), factors.reshape(-1, 1)
    is_used, ones = np.zeros(n_strata, np.bool_), np.ones(n)
    members, cells = room[:0], index.strata[:0]
    used = _strata_of(cells, is_used)
    member_mark = effect_mark = np.int32(-1)
    for row in range(len(causes)):
        is_new = row == 0 or _differ(given[row], given[row - 1])
        if is_new:
            members, member_mark = _holding(index, given[row], room), np.int32(row)
            for basket in members:
                member_marks[basket] = member_mark
            cells = _cells_of(index.strata, members)
            used = _strata_of(cells, is_used)
        if is_new or _differ(effects[row], effects[row - 1]):
            hits = _members_holding(index, members, member_marks, member_mark, effects[row], found)
            effect_mark = np.int32(row)
            for basket in hits:
                effect_marks[basket] = effect_mark
            for stratum in used[0]:
                counts[stratum] = 0
            _tally(index.strata, hits, counts)
            _fit(cells, ones, used, *as_columns)
        trials = _members_holding(index, members, member_marks, member_mark, causes[row], found)
        _vote(index, trials, effect_marks, effect_mark, factors, answers[row])
    return answers


@kernel
def vote_by_group(
    group_of: Int32s, index: Index, causes: Int32s, effect_of: Int32s, effects: Int32s, factors: Floats
) -> Floats:
    """As `vote_among_all`, for each group and for the rest beside it: answers[question, group, 0 or 1].

    The groups are the kind of stratum that follows the bands, and `group_of` numbers them. A customer of
    several groups has one vote in the rest.
    """
    n_groups = group_of.max() + 1
    answers = np.zeros((len(causes), n_groups, 2, N_GROUP_ANSWERS))
    found = np.empty(len(index.voters), np.int32)
    marks = np.full(len(index.voters), -1, np.int32)
    # The trials, hits and chances of one customer in each group, and the groups that they have been in.
    own, visited = np.zeros((n_groups, 3)), np.empty(n_groups, np.int32)
    for row in range(len(causes)):
        effect = _marked_effect(index, row, effect_of, effects, marks, found)
        trials = _holding(index, causes[row], found)
        strata, rates, whole = index.strata, factors[effect], np.zeros(N_GROUP_ANSWERS)
        n_visited = 0
        n_trials = n_hits = chances = 0.0
        for at in range(len(trials)):
            basket = trials[at]
            group, chance = group_of[strata[basket, 1]], _chance(strata, basket, rates)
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
    offsets, strata, voters = index.offsets, index.strata, index.voters
    n_voters = voters[-1] + 1
    firsts = np.searchsorted(voters, np.arange(n_voters + 1))
    found, marks = np.empty(len(voters), np.int32), np.full(len(voters), -1, np.int32)
    # For each voter: the last effect that they bought, how often, and its chances over all their baskets.
    last_bought, n_bought, all_chances = (
        np.full(n_voters, -1),
        np.zeros(n_voters, np.int64),
        np.zeros(n_voters),
    )
    for row in range(len(causes)):
        effect = _marked_effect(index, row, effect_of, effects, marks, found)
        rates = factors[effect]
        if row == 0 or effect != effect_of[row - 1]:
            for basket in _holding(index, effects[effect], found):
                voter = voters[basket]
                if last_bought[voter] != effect:
                    last_bought[voter], n_bought[voter], all_chances[voter] = effect, 0, 0.0
                    for other in range(firsts[voter], firsts[voter + 1]):
                        all_chances[voter] += _chance(strata, other, rates)
                n_bought[voter] += 1
        with_cause, end = _holding(index, causes[row], found), 0
        while end < len(with_cause):
            start, voter = end, voters[with_cause[end]]
            while end < len(with_cause) and with_cause[end] < firsts[voter + 1]:
                end += 1
            # An item that is in all of a customer's baskets leaves nothing to chance.
            n_baskets = firsts[voter + 1] - firsts[voter]
            if last_bought[voter] != effect or max(end - start, n_bought[voter]) == n_baskets:
                continue
            in_all, met, expected = all_chances[voter], 0.0, 0.0
            for at in range(start, end):
                basket = with_cause[at]
                in_all -= _chance(strata, basket, rates) / (offsets[basket + 1] - offsets[basket])
            for at in range(start, end):
                basket = with_cause[at]
                # The cause has taken one of the basket's places.
                chance = _chance(strata, basket, rates) * (1 - 1 / (offsets[basket + 1] - offsets[basket]))
                expected += min(n_bought[voter] * chance / in_all, 1.0) if chance > 0 else 0.0
                met += marks[basket] == effect
            answers[row, 0] += 1
            answers[row, 1] += met
            answers[row, 2] += expected
            answers[row, 3] += met / max(expected, 1.0)
            answers[row, 4] += min(expected, 1.0)
    return answers


@register_jitable
def _marked_effect(
    index: Index, row: int, effect_of: Int32s, effects: Int32s, marks: Int32s, room: Int32s
) -> np.int32:
    """The row's effect, whose number every basket that holds it then has as its mark."""
    effect = effect_of[row]
    if row == 0 or effect != effect_of[row - 1]:
        for basket in _holding(index, effects[effect], room):
            marks[basket] = effect
    return effect


@_innermost
def _chance(strata: Int32s, basket: int, factors: Floats) -> float:
    chance = 1.0
    for kind in range(strata.shape[1]):
        chance *= factors[np.uint32(strata[np.uint32(basket), kind])]
    return min(chance, 1.0)


@_innermost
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


@_innermost
def _vote(
    index: Index, trials: Int32s, marks: Int32s, mark: np.int32, factors: Floats, answer: Floats
) -> None:
    """Fill in the fields of an Evidence. A trial holds the effect where it has the mark."""
    n_trials = n_hits = n_voters = n_supporters = 0
    chances = votes = expected_votes = expected_count = 0.0
    for at in range(len(trials)):
        basket = np.uint32(trials[at])
        chances += _chance(index.strata, trials[at], factors)
        n_trials += 1
        n_hits += marks[basket] == mark
        if at + 1 == len(trials) or index.voters[np.uint32(trials[at + 1])] != index.voters[basket]:
            n_voters, n_supporters = n_voters + 1, n_supporters + (n_hits > 0)
            votes += n_hits / n_trials
            expected_votes += chances / n_trials
            expected_count += chances
            n_trials = n_hits = 0
            chances = 0.0
    answer[0], answer[1], answer[2] = n_voters, votes, expected_votes
    answer[3], answer[4] = expected_count, n_supporters


@register_jitable
def _fit(
    cells: Int32s,
    sizes: Floats,
    used: tuple[Int32s, Int32s],
    counts: Floats,
    expected: Floats,
    factors: Floats,
) -> None:
    """Fit the factors of the strata that are used. The last three arrays are by stratum and effect."""
    strata, starts = used
    _fill(factors, strata, 1.0)
    for step in range(N_ROUNDS * cells.shape[1]):
        kind = step % cells.shape[1]
        own = strata[starts[kind] : starts[kind + 1]]
        # After any step the total is right, and so is a kind that has one stratum.
        if step == 0 or len(own) > 1:
            _fill(expected, own, 0.0)
            _add_expected(cells, sizes, kind, factors, expected)
            rescale(own, counts, expected, factors)


@_innermost
def _fill(values: Floats, strata: Int32s, value: float) -> None:
    for stratum in strata:
        for effect in range(values.shape[1]):
            values[stratum, effect] = value


@register_jitable
def _add_expected(cells: Int32s, sizes: Floats, kind: int, factors: Floats, expected: Floats) -> None:
    """For each stratum of one kind, the count that the factors of the other kinds alone would give."""
    n_kinds, n_effects = cells.shape[1], factors.shape[1]
    if n_effects == 1:
        # Loops over one effect would cost more than their work.
        for at in range(len(cells)):
            weight = sizes[at]
            for other in range(n_kinds):
                weight *= 1.0 if other == kind else factors[np.uint32(cells[at, other]), 0]
            expected[np.uint32(cells[at, kind]), 0] += weight
        return
    weights = np.empty(n_effects)
    for at in range(len(cells)):
        for effect in range(n_effects):
            weights[effect] = sizes[at]
        for other in range(n_kinds):
            stratum = np.uint32(cells[at, other])
            for effect in range(n_effects if other != kind else 0):
                weights[effect] *= factors[stratum, effect]
        stratum = np.uint32(cells[at, kind])
        for effect in range(n_effects):
            expected[stratum, effect] += weights[effect]


@register_jitable
def _cells_of(strata: Int32s, baskets: Int32s) -> Int32s:
    cells = np.empty((len(baskets), strata.shape[1]), np.int32)
    for at in range(len(baskets)):
        for kind in range(strata.shape[1]):
            cells[at, kind] = strata[np.uint32(baskets[at]), kind]
    return cells


@register_jitable
def _strata_of(cells: Int32s, is_used: NDArray[np.bool_]) -> tuple[Int32s, Int32s]:
    """The strata that occur, by kind, and where each kind starts. `is_used` is False before and after."""
    strata, starts = np.empty(len(is_used), np.int32), np.zeros(cells.shape[1] + 1, np.int32)
    size = 0
    for kind in range(cells.shape[1]):
        for at in range(len(cells)):
            if not is_used[cells[at, kind]]:
                is_used[cells[at, kind]] = True
                strata[size] = cells[at, kind]
                size += 1
        starts[kind + 1] = size
    for stratum in strata[:size]:
        is_used[stratum] = False
    return strata[:size], starts


@_innermost
def _tally(strata: Int32s, baskets: Int32s, counts: Floats) -> None:
    for basket in baskets:
        for kind in range(strata.shape[1]):
            counts[strata[basket, kind]] += 1


@register_jitable
def _holding(index: Index, items: Int32s, room: Int32s) -> Int32s:
    """The baskets that hold one or more items."""
    rarest = _rarest(index, items)
    candidates = index.holders[index.bounds[rarest] : index.bounds[rarest + 1]]
    if len(items) == 1 or items[1] < 0:
        return candidates
    if index.bit_rows[rarest] < 0:
        return room[: _those_holding(index, candidates, items, rarest, room)]
    joint = index.bits[index.bit_rows[rarest]].copy()
    for item in items:
        if item >= 0 and item != rarest:
            own = index.bits[index.bit_rows[item]]
            for word in range(len(joint)):
                joint[word] &= own[word]
    size = 0
    for word in range(len(joint)):
        left = joint[word]
        while left:
            room[np.uint64(size)] = 64 * word + lowest_bit(left)
            left &= left - 1
            size += 1
    return room[:size]


@register_jitable
def _members_holding(
    index: Index, members: Int32s, marks: Int32s, mark: np.int32, items: Int32s, room: Int32s
) -> Int32s:
    """Those of the members, which have the mark, that hold the items."""
    rarest = _rarest(index, items)
    holders = index.holders[index.bounds[rarest] : index.bounds[rarest + 1]]
    # Reading a mark or a bit is several times faster than searching a basket.
    if len(holders) > (1 if index.bit_rows[rarest] >= 0 else 8) * len(members):
        return room[: _those_holding(index, members, items, -1, room)]
    size = 0
    for basket in holders:
        room[np.uint64(size)] = basket
        size += marks[np.uint32(basket)] == mark
    return room[: _those_holding(index, room[:size], items, rarest, room)]


@_innermost
def _rarest(index: Index, items: Int32s) -> int:
    rarest, fewest = -1, len(index.voters) + 1
    for item in items:
        if item >= 0 and index.bounds[item + 1] - index.bounds[item] < fewest:
            rarest, fewest = item, index.bounds[item + 1] - index.bounds[item]
    return rarest


@_innermost
def _those_holding(index: Index, baskets: Int32s, items: Int32s, held_by_all: int, room: Int32s) -> int:
    """How many. They are put into `room`, which `baskets` may be a part of."""
    size = len(baskets)
    for at in range(size):
        room[at] = baskets[at]
    for item in items:
        if item < 0 or item == held_by_all:
            continue
        row, n_left, size = index.bit_rows[item], size, 0
        for at in range(n_left):
            basket = room[at]
            room[np.uint64(size)] = basket
            size += (
                index.bits[row, basket >> 6] >> (basket & 63) & 1 if row >= 0 else _holds(index, basket, item)
            )
    return size


@_innermost
def _holds(index: Index, basket: int, item: int) -> int:
    low, n_left = index.offsets[basket], index.offsets[basket + 1] - index.offsets[basket]
    while n_left > 1:
        half = n_left >> 1
        low += half * (index.codes[np.uint32(low + half)] <= item)
        n_left -= half
    return int(index.codes[low] == item)


@_innermost
def _differ(one: Int32s, other: Int32s) -> bool:
    for at in range(len(one)):  # noqa: SIM110 (numba has no `any` over a generator.)
        if one[at] != other[at]:
            return True
    return False
