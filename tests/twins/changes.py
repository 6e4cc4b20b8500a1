"""What `compare` should list, by sets, loops and SciPy."""

from itertools import combinations
from math import comb

from scipy.optimize import minimize_scalar
from scipy.stats import binom, chi2, fisher_exact

from twins.voting import evidence


def count(baskets, items):
    return sum(set(items) <= basket for basket in baskets)


def rules_of(baskets, min_count, min_confidence, max_length):
    items = sorted(set().union(*baskets))
    return {
        (tuple(item for item in itemset if item != last), (last,))
        for length in range(2, max_length + 1)
        for itemset in combinations(items, length)
        if (both := count(baskets, itemset)) >= min_count
        for last in itemset
        if both / count(baskets, set(itemset) - {last}) >= min_confidence
    }


def p_of_move(old_hits, old_trials, new_hits, new_trials):
    table = [[old_hits, old_trials - old_hits], [new_hits, new_trials - new_hits]]
    return min(1, *(2 * fisher_exact(table, side).pvalue for side in ("less", "greater")))


def p_of_lifts(old, new):
    """Each is (voters, votes, votes expected), with whole votes."""

    def surprise(lift, *logs):
        return -sum(
            binom.logpmf(votes, voters, min(lift * expected / voters, 1)) for voters, votes, expected in logs
        )

    lifts = sorted(votes / expected for _, votes, expected in (old, new))
    highest = min(lifts[1], *(voters / expected for voters, _, expected in (old, new)))
    common = minimize_scalar(surprise, bounds=(lifts[0], highest), args=(old, new), options={"xatol": 1e-12})
    apart = sum(surprise(log[1] / log[2], log) for log in (old, new))
    return chi2.sf(2 * (common.fun - apart), 1)


def changes_between(old, new, min_count, min_confidence, max_length, alpha):
    """For each rule whose tie changed: its kind, its corrected p-value, and its counts in both logs."""
    old_rules, new_rules = (rules_of(log, min_count, min_confidence, max_length) for log in (old, new))
    n_items = sum(max(count(old, [i]), count(new, [i])) >= min_count for i in set().union(*old, *new))
    changes = {}
    for rule in old_rules | new_rules:
        left, right = rule
        counts = [count(log, items) for log in (old, new) for items in (left, right, left + right)]
        old_left, old_right, old_both, new_left, new_right, new_both = counts
        cost = 2 * 2 ** (len(left) + 1) * comb(n_items, len(left)) * (n_items - len(left))
        p = p_of_move(old_both, old_left, new_both, new_left)
        if cost * p > alpha or not old_right * new_right:
            continue
        before, now = (
            evidence([(basket, None, None, None) for basket in log], set(), set(left), set(right))[:3]
            for log in (old, new)
        )
        p = cost * max(p, p_of_lifts(before, now))
        rises = {
            new_both / new_left > old_both / old_left,
            (new_both + 0.5) / (new_right - new_both + 0.5) > (old_both + 0.5) / (old_right - old_both + 0.5),
            now[1] / now[2] > before[1] / before[2],
        }
        if p > alpha or len(rises) > 1:
            continue
        if rises == {True}:
            changes[rule] = ("changed" if rule in old_rules else "appeared", p, counts)
        else:
            changes[rule] = ("changed" if rule in new_rules else "vanished", p, counts)
    return changes, old_rules ^ new_rules
