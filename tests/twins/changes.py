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


def tests_paid_for(n_items, left):
    return 2 * 2 ** (len(left) + 1) * comb(n_items, len(left)) * (n_items - len(left))


def changes_between(old, new, min_count, min_confidence, max_length, alpha):
    """For each rule whose tie changed: its kind, its corrected p-value, and its counts in both logs."""
    old_rules, new_rules = (rules_of(log, min_count, min_confidence, max_length) for log in (old, new))
    n_items = sum(max(count(old, [i]), count(new, [i])) >= min_count for i in set().union(*old, *new))
    moved = {}
    for rule in old_rules | new_rules:
        left, right = rule
        counts = [count(log, items) for log in (old, new) for items in (left, right, left + right)]
        old_left, old_right, old_both, new_left, new_right, new_both = counts
        if not old_left * new_left * old_right * new_right:
            continue
        p = tests_paid_for(n_items, left) * max(
            p_of_move(old_both, old_left, new_both, new_left),
            p_of_move(old_both, old_right, new_both, new_right),
        )
        rose = new_both / new_left > old_both / old_left
        if p <= alpha and rose == (new_both / new_right > old_both / old_right):
            moved[rule] = p, rose, counts

    n_suspects = len({item for left, right in moved for item in left + right})
    changes = {}
    for rule, (p_of_confidences, rose, counts) in moved.items():
        before, now = (
            evidence([(basket, None, None, None) for basket in log], set(), *map(set, rule))[:3]
            for log in (old, new)
        )
        p = max(p_of_confidences, comb(n_suspects, len(rule[0]) + 1) * p_of_lifts(before, now))
        if p > alpha or rose != (now[1] / now[2] > before[1] / before[2]):
            continue
        voters, votes, expected = now if rose else before
        if tests_paid_for(n_items, rule[0]) * binom.sf(votes - 1, voters, expected / voters) > alpha:
            continue
        if rose:
            changes[rule] = ("changed" if rule in old_rules else "appeared", p, counts)
        else:
            changes[rule] = ("changed" if rule in new_rules else "vanished", p, counts)
    return changes, old_rules ^ new_rules
