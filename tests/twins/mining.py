"""Itemsets and rules by counting every subset of every basket."""

from collections import Counter
from fractions import Fraction
from itertools import combinations


def count_subsets(baskets):
    counts = Counter()
    for basket in baskets:
        items = sorted(set(basket))
        for length in range(1, len(items) + 1):
            counts.update(combinations(items, length))
    return counts


def itemsets(baskets, min_count, max_length=0, kind="all", targets=(), excluded=()):
    counts = count_subsets([set(basket) - set(excluded) for basket in baskets])
    frequent = {items: count for items, count in counts.items() if count >= min_count}
    outgrown = {
        subset
        for items, count in frequent.items()
        for subset in combinations(items, len(items) - 1)
        if kind == "maximal" or (kind == "closed" and counts[subset] == count)
    }
    return {
        items: count
        for items, count in frequent.items()
        if items not in outgrown
        and len(items) <= (max_length or len(items))
        and (not targets or set(targets) & set(items))
    }


def rules(baskets, found, min_confidence, max_consequent=1, targets=()):
    """{(antecedent, consequent): (n, n_antecedent, n_consequent, n_both)}"""
    counts = count_subsets(baskets)
    n = sum(1 for basket in baskets if basket)
    made = {}
    for items, n_both in found.items():
        for size in range(1, min(len(items) - 1, max_consequent or len(items)) + 1):
            for right in combinations(items, size):
                left = tuple(item for item in items if item not in right)
                confident = Fraction(n_both, counts[left]) >= Fraction(str(min_confidence))
                if confident and (not targets or set(right) <= set(targets)):
                    made[left, right] = (n, counts[left], counts[right], n_both)
    return made
