"""What `compare` should list, by sets, loops and SciPy."""

from itertools import combinations
from math import comb

from scipy.stats import fisher_exact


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


def changes_between(old, new, min_count, min_confidence, max_length, alpha):
    """For each rule that is news: its kind, its corrected p-value, and its counts in both logs."""
    old_rules, new_rules = (rules_of(log, min_count, min_confidence, max_length) for log in (old, new))
    n_items = sum(max(count(old, [i]), count(new, [i])) >= min_count for i in set().union(*old, *new))
    changes = {}
    for rule in old_rules | new_rules:
        left, right = rule
        counts = [count(log, items) for log in (old, new) for items in (left, right, left + right)]
        tests = [(counts[2], counts[0], counts[5], counts[3]), (counts[2], len(old), counts[5], len(new))]
        cost = 2 * 2 ** (len(left) + 1) * comb(n_items, len(left)) * (n_items - len(left))
        passed = {test: p for test in tests if (p := cost * p_of_move(*test)) <= alpha}
        rises = {new_hits / new_n > old_hits / old_n for old_hits, old_n, new_hits, new_n in passed}
        if True in rises and rule not in old_rules:
            changes[rule] = ("appeared", min(passed.values()), counts)
        elif False in rises and rule not in new_rules:
            changes[rule] = ("vanished", min(passed.values()), counts)
        elif passed:
            changes[rule] = ("changed", min(passed.values()), counts)
    return changes, old_rules ^ new_rules
