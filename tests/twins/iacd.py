"""The paper's IACD and Fayyad and Irani's cuts, with sets, loops and fractions."""

import math
from collections import Counter
from fractions import Fraction
from itertools import combinations


def paper_rules(rows, labels, support, confidence, cosine, max_length):
    """The pruned rules, strongest first, as (conditions, class, n_antecedent, n_both, strength)."""
    varying = [at for at in range(len(rows[0])) if len({row[at] for row in rows}) > 1]
    items = [{(at, row[at]) for at in varying if row[at] is not None} for row in rows]
    itemsets = {
        itemset
        for held in items
        for length in range(1, max_length + 1)
        for itemset in combinations(sorted(held), length)
    }
    ranked = []
    for itemset in itemsets:
        covered = {at for at, held in enumerate(items) if held >= set(itemset)}
        for label, n_class in Counter(labels).items():
            right = {at for at in covered if labels[at] == label}
            share = Fraction(len(right), len(covered))
            squared_cosine = Fraction(len(right) ** 2, len(covered) * n_class)
            if (
                right
                and len(right) >= support * len(rows)
                and share >= confidence
                and squared_cosine >= cosine**2
            ):
                order = (-(share**2) * squared_cosine, -len(right), len(itemset), itemset, label)
                ranked.append((order, covered, right))
    kept, settled = [], set()
    for (squared_strength, _, _, itemset, label), covered, right in sorted(ranked):
        if not covered <= settled:
            kept.append((itemset, label, len(covered), len(right), math.sqrt(-squared_strength)))
        settled |= right
    return kept


def paper_predictions(rules, rows, labels, asked, top_rules):
    def matching(row):
        return [rule for rule in rules if all(row[at] == value for at, value in rule[0])]

    uncovered = Counter(label for row, label in zip(rows, labels, strict=True) if not matching(row))
    default = max(sorted(set(labels)), key=lambda label: (uncovered[label], labels.count(label)))
    predictions = []
    for row in asked:
        strengths = {}
        for _, label, _, _, strength in matching(row)[:top_rules]:
            strengths.setdefault(label, []).append(strength)
        means = {label: round(sum(found) / len(found), 12) for label, found in sorted(strengths.items())}
        predictions.append(max(means, key=means.get) if means else default)
    return predictions


def mdl_boundaries(pairs):
    """For (value, class) pairs, the values that stand just below a cut."""

    def entropy(some):
        shares = [count / len(some) for count in Counter(label for _, label in some).values()]
        return -sum(share * math.log2(share) for share in shares)

    def halves(value):
        return [p for p in pairs if p[0] <= value], [p for p in pairs if p[0] > value]

    def bits(value):
        return sum(len(half) * entropy(half) for half in halves(value))

    values = sorted({value for value, _ in pairs})[:-1]
    if not values:
        return []
    best = min(values, key=lambda value: round(bits(value), 7))
    low, high = halves(best)
    k, k_low, k_high = (len({label for _, label in some}) for some in (pairs, low, high))
    delta = math.log2(3**k - 2) - (k * entropy(pairs) - k_low * entropy(low) - k_high * entropy(high))
    if len(pairs) * entropy(pairs) - bits(best) <= math.log2(len(pairs) - 1) + delta + 1e-9:
        return []
    return [*mdl_boundaries(low), best, *mdl_boundaries(high)]


def stored_prediction(stored, row):
    """What docs/classifier.md says that a model.json means, for the summed vote."""

    def holds(condition):
        value = row[condition["column"]]
        if value is None:
            return condition["missing"]
        if "above" in condition:
            above, up_to = condition["above"], condition["up_to"]
            return (above is None or value > above) and (up_to is None or value <= up_to)
        return value in condition.get("one_of", ())

    sums, voters = {}, {}
    for name, head_start in zip(stored["classes"], stored["vote"]["head_starts"], strict=True):
        matching = [r for r in stored["rules"] if r["class"] == name and all(map(holds, r["conditions"]))]
        voters[name] = matching[: stored["vote"]["top_rules"]]
        sums[name] = round(head_start + sum(rule["strength"] for rule in voters[name]), 9)
    weights = dict(zip(sums, stored["vote"].get("class_weights", [1] * len(sums)), strict=True))
    winner = max(sums, key=lambda name: weights[name] * math.exp(sums[name]))
    return winner, [rule["rule_id"] for rule in voters[winner]]
