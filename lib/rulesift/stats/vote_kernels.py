"""One customer, one vote, against what a basket's strata lead one to expect.

A basket's chance of an effect is the product of a factor for each of its strata, and of one for the places
that the cause has filled, capped at 1. The strata's factors come from iterative proportional fitting (Deming
and Stephan 1940) to the effect's counts. Crossing the kinds of strata would leave most cells with one basket,
and nothing to compare it with.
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
_N_ROUNDS = 2
_TINY = 1e-150
# In place of a size correction's slope. Where a basket has room, the correction must not rule a meeting out.
NO_ROOM, _LEAST_CORRECTION = np.inf, 0.01
# So many effects are fitted side by side, which the processor does with one instruction for several.
_EFFECTS_AT_ONCE = 32
# The fields of an Evidence.
N_ANSWERS = 8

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
    # Guests are in this band and those after it.
    first_guest_band: int


class Margins(NamedTuple):
    """How the baskets of each stratum are shared among the strata of each other kind."""

    # The strata of kind k are numbered from starts[k]. The factors of the first few kinds are not shrunk.
    starts: Int32s
    n_unshrunk: int
    # The baskets of each stratum.
    sizes: Floats
    # With i = stratum * kinds + kind, others[bounds[i]:bounds[i + 1]] have those `shares` of its baskets.
    bounds: Int32s
    others: Int32s
    shares: Floats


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
def fitting_steps(n_kinds: int) -> Int32s:
    """The kind that each step rescales. The bands come last too, since their counts matter most."""
    return (np.arange(_N_ROUNDS * n_kinds + 1) % n_kinds).astype(np.int32)


@kernel
def rescale(
    strata: Int32s, step: int, is_shrunk: bool, counts: Floats, fitted: Floats, factors: Floats
) -> None:
    """One step of the fitting, for the strata of one kind. Each array is by stratum and effect.

    `fitted` has the counts that the factors now give. It is left with what each factor was multiplied by.
    A rare item's own purchases would decide a plain factor, and explain every tie away. So it is shrunk by
    the variance between the strata that exceeds Poisson's, as the mean of a gamma posterior.
    """
    for effect in range(factors.shape[1]):
        n_observed = n_fitted = n_expected = 0.0
        for stratum in strata:
            n_observed += counts[stratum, effect]
            n_fitted += fitted[stratum, effect]
            # From here on, the count that the other kinds alone give.
            fitted[stratum, effect] /= max(factors[stratum, effect], _TINY)
            n_expected += fitted[stratum, effect]
        scale, excess, squares = n_observed / max(n_expected, _TINY), 0.0, 0.0
        for stratum in strata:
            observed, expected = counts[stratum, effect], scale * fitted[stratum, effect]
            excess, squares = excess + (observed - expected) ** 2 - observed, squares + expected**2
        weight, prior = (max(excess, 0.0) / max(squares, _TINY), 1.0) if is_shrunk else (1.0, 0.0)
        total = 0.0
        for stratum in strata:
            expected = scale * fitted[stratum, effect]
            total += fitted[stratum, effect] * _posterior(counts[stratum, effect], expected, weight, prior)
        # After the first step, a step only moves counts between its strata.
        level = (n_fitted if step else n_observed) / max(total, _TINY)
        for stratum in strata:
            new = level * _posterior(counts[stratum, effect], scale * fitted[stratum, effect], weight, prior)
            fitted[stratum, effect] = new / max(factors[stratum, effect], _TINY)
            factors[stratum, effect] = new


@kernel
def fit_factors(margins: Margins, counts: Floats) -> Floats:
    """For each row of counts by stratum, a factor for each stratum.

    Within a stratum, the other kinds are taken as independent. The work then does not grow with the baskets.
    """
    factors, n_kinds = np.ones_like(counts), len(margins.starts) - 1
    for first in range(0, len(counts), _EFFECTS_AT_ONCE):
        some = counts[first : first + _EFFECTS_AT_ONCE].T.copy()
        own, fitted, means = np.ones_like(some), np.empty_like(some), np.empty(some.shape[1])
        for step, kind in enumerate(fitting_steps(n_kinds)):
            strata = np.arange(margins.starts[kind], margins.starts[kind + 1]).astype(np.int32)
            for stratum in strata:
                for effect in range(len(means)):
                    fitted[stratum, effect] = margins.sizes[stratum] * own[stratum, effect]
                # Kinds that have had no step yet have factors of 1.
                for other in range(min(step, n_kinds)):
                    if other != kind:
                        _mean_factors(margins, int(stratum) * n_kinds + other, own, means)
                        for effect in range(len(means)):
                            fitted[stratum, effect] *= means[effect]
            rescale(strata, step, kind >= margins.n_unshrunk, some, fitted, own)
        factors[first : first + _EFFECTS_AT_ONCE] = own.T
    return factors


@kernel
def fitted_by_stratum(index: Index, given: Int32s, factors: Floats, kind: int) -> Floats:
    """One step's sums over the baskets that hold given[i]. Equal rows of `given` stand together."""
    fitted, room = np.zeros_like(factors), np.empty(len(index.voters), np.int32)
    members = room[:0]
    for row in range(len(given)):
        if row == 0 or _differ(given[row], given[row - 1]):
            members = _holding(index, given[row], room)
        own = factors[row]
        for basket in members:
            fitted[row, index.strata[basket, kind]] += _product(index.strata, basket, own)
    return fitted


@kernel
def corrected_chances(chances: Floats, slopes: Floats) -> Floats:
    return np.array([_corrected(chances[at], slopes[at]) for at in range(len(chances))])


@kernel
def vote_among_all(
    index: Index, causes: Int32s, effect_of: Int32s, effects: Int32s, factors: Floats, slopes: Floats
) -> Floats:
    """The evidence that causes[i] raises effects[effect_of[i]], whose factors are given.

    slopes[i] has the question's size correction, by band. Questions with one effect stand together.
    """
    answers = np.zeros((len(causes), N_ANSWERS))
    found = np.empty(len(index.voters), np.int32)
    marks = np.full(len(index.voters), -1, np.int32)
    for row in range(len(causes)):
        effect = _marked_effect(index, row, effect_of, effects, marks, found)
        trials = _holding(index, causes[row], found)
        _vote(index, trials, marks, effect, factors[effect], slopes[row], answers[row])
    return answers


@kernel
def vote_among_some(
    index: Index, given: Int32s, causes: Int32s, effects: Int32s, slopes: Floats, n_strata: int
) -> Floats:
    """The same among the baskets that hold given[i], to which the factors are fitted.

    Questions stand in order of what is given, and then of their effect.
    """
    n = len(index.voters)
    answers = np.zeros((len(causes), N_ANSWERS))
    room, found = np.empty(n, np.int32), np.empty(n, np.int32)
    member_marks, effect_marks = np.full(n, -1, np.int32), np.full(n, -1, np.int32)
    counts, fitted, factors = np.zeros(n_strata), np.zeros(n_strata), np.zeros(n_strata)
    is_used, weights, steps = np.zeros(n_strata, np.bool_), np.empty(n), fitting_steps(index.strata.shape[1])
    members, cells = room[:0], _cells_of(index.strata, room[:0])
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
                counts[stratum], factors[stratum] = 0, 1
            _tally(index.strata, hits, counts)
            _fit_to_baskets(cells, used, steps, weights[: len(members)], counts, fitted, factors)
        trials = _members_holding(index, members, member_marks, member_mark, causes[row], found)
        _vote(index, trials, effect_marks, effect_mark, factors, slopes[row], answers[row])
    return answers


@kernel
def vote_by_group(
    kind: int,
    group_of: Int32s,
    index: Index,
    causes: Int32s,
    effect_of: Int32s,
    effects: Int32s,
    factors: Floats,
    slopes: Floats,
) -> Floats:
    """As `vote_among_all`, for each group and for the rest beside it: answers[question, group, 0 or 1].

    `group_of` gives each stratum of that kind the number of its group. A customer of
    several groups has one vote in the rest.
    """
    n_groups = group_of.max() + 1
    answers = np.zeros((len(causes), n_groups, 2, N_ANSWERS))
    found = np.empty(len(index.voters), np.int32)
    marks = np.full(len(index.voters), -1, np.int32)
    # The trials, hits and chances of one customer in each group, and the groups that they have been in.
    own, visited = np.zeros((n_groups, 3)), np.empty(n_groups, np.int32)
    for row in range(len(causes)):
        effect = _marked_effect(index, row, effect_of, effects, marks, found)
        trials = _holding(index, causes[row], found)
        strata, rates, by_band, whole = index.strata, factors[effect], slopes[row], np.zeros(N_ANSWERS)
        n_visited = 0
        n_trials = n_hits = chances = 0.0
        for at in range(len(trials)):
            basket = trials[at]
            group, chance = group_of[strata[basket, kind]], _chance(strata, basket, rates, by_band)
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
            is_guest = strata[basket, 0] >= index.first_guest_band
            _cast(whole, 1.0, is_guest, n_trials, n_hits, chances)
            for group in visited[:n_visited]:
                _cast(answers[row, group, 0], 1.0, is_guest, own[group, 0], own[group, 1], own[group, 2])
                # The rest is the whole, with this customer's vote replaced by that of their other baskets.
                rest = answers[row, group, 1]
                _cast(rest, -1.0, is_guest, n_trials, n_hits, chances)
                _cast(
                    rest,
                    1.0,
                    is_guest,
                    n_trials - own[group, 0],
                    n_hits - own[group, 1],
                    chances - own[group, 2],
                )
                own[group] = 0
            n_visited = 0
            n_trials = n_hits = chances = 0.0
        for other in range(n_groups):
            for place in range(N_ANSWERS):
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
                        all_chances[voter] += min(_product(strata, other, rates), 1.0)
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
                in_all -= min(_product(strata, basket, rates), 1.0) / (offsets[basket + 1] - offsets[basket])
            for at in range(start, end):
                basket = with_cause[at]
                # The cause has taken one of the basket's places.
                chance = min(_product(strata, basket, rates), 1.0) * (
                    1 - 1 / (offsets[basket + 1] - offsets[basket])
                )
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
def _product(strata: Int32s, basket: int, factors: Floats) -> float:
    product = 1.0
    for kind in range(strata.shape[1]):
        product *= factors[np.uint32(strata[np.uint32(basket), kind])]
    return product


@_innermost
def _chance(strata: Int32s, basket: int, factors: Floats, slopes: Floats) -> float:
    return _corrected(_product(strata, basket, factors), slopes[np.uint32(strata[np.uint32(basket), 0])])


@_innermost
def _corrected(chance: float, slope: float) -> float:
    chance = min(chance, 1.0)
    return 0.0 if slope == NO_ROOM else min(chance * max(1 - (1 - chance) * slope, _LEAST_CORRECTION), 1.0)


@_innermost
def _cast(
    answer: Floats, sign: float, is_guest: bool, n_trials: float, n_hits: float, chances: float
) -> None:
    """Add one customer's vote to the fields of an Evidence, or take it away."""
    if n_trials > 0:
        answer[0] += sign
        answer[1] += sign * n_hits / n_trials
        answer[2] += sign * chances / n_trials
        answer[3] += sign * chances
        answer[4] += sign * (n_hits > 0)
        answer[5] += sign * n_trials
        answer[6] += sign * n_hits
        answer[7] += sign * n_hits * is_guest


@_innermost
def _vote(
    index: Index,
    trials: Int32s,
    marks: Int32s,
    mark: np.int32,
    factors: Floats,
    slopes: Floats,
    answer: Floats,
) -> None:
    """Fill in the fields of an Evidence. A trial holds the effect where it has the mark."""
    n_trials = n_hits = 0
    chances = 0.0
    for at in range(len(trials)):
        basket = np.uint32(trials[at])
        chances += _chance(index.strata, trials[at], factors, slopes)
        n_trials += 1
        n_hits += marks[basket] == mark
        if at + 1 == len(trials) or index.voters[np.uint32(trials[at + 1])] != index.voters[basket]:
            _cast(answer, 1.0, index.strata[basket, 0] >= index.first_guest_band, n_trials, n_hits, chances)
            n_trials = n_hits = 0
            chances = 0.0


@_innermost
def _posterior(observed: float, expected: float, weight: float, prior: float) -> float:
    return (weight * observed + prior) / max(weight * expected + prior, _TINY)


@_innermost
def _mean_factors(margins: Margins, row: int, factors: Floats, means: Floats) -> None:
    for effect in range(len(means)):
        means[effect] = 0.0
    for at in range(margins.bounds[row], margins.bounds[row + 1]):
        other, share = np.uint32(margins.others[at]), margins.shares[at]
        for effect in range(len(means)):
            means[effect] += share * factors[other, effect]


@register_jitable
def _fit_to_baskets(
    cells: Int32s,
    used: tuple[Int32s, Int32s],
    steps: Int32s,
    weights: Floats,
    counts: Floats,
    fitted: Floats,
    factors: Floats,
) -> None:
    """Fit one effect's factors of the strata that are used. `weights` is room for each basket's product."""
    strata, starts = used
    as_columns = counts.reshape(-1, 1), fitted.reshape(-1, 1), factors.reshape(-1, 1)
    weights[:] = 1
    for step, kind in enumerate(steps):
        own = strata[starts[kind] : starts[kind + 1]]
        # After any step the total is right, and so is a kind that has one stratum.
        if step and len(own) == 1:
            continue
        for stratum in own:
            fitted[stratum] = 0
        for at in range(len(weights)):
            fitted[np.uint32(cells[kind, at])] += weights[at]
        rescale(own, step, kind > 0, *as_columns)
        for at in range(len(weights)):
            weights[at] *= fitted[np.uint32(cells[kind, at])]


@register_jitable
def _cells_of(strata: Int32s, baskets: Int32s) -> Int32s:
    """Their strata, by kind and basket."""
    cells = np.empty((strata.shape[1], len(baskets)), np.int32)
    for at in range(len(baskets)):
        for kind in range(strata.shape[1]):
            cells[kind, at] = strata[np.uint32(baskets[at]), kind]
    return cells


@register_jitable
def _strata_of(cells: Int32s, is_used: NDArray[np.bool_]) -> tuple[Int32s, Int32s]:
    """The strata that occur, by kind, and where each kind starts. `is_used` is False before and after."""
    strata, starts = np.empty(len(is_used), np.int32), np.zeros(len(cells) + 1, np.int32)
    size = 0
    for kind in range(len(cells)):
        for stratum in cells[kind]:
            if not is_used[stratum]:
                is_used[stratum] = True
                strata[size] = stratum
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
