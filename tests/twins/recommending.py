"""Recommending by trying every rule on every basket."""

from itertools import combinations


def rules_of(baskets, max_length=3, max_consequent=1):
    """Every rule that holds in some basket, as a row of rules/ with confidence as its only measure."""
    counts = {}
    for basket in baskets:
        for size in range(1, max_length + 1):
            for itemset in combinations(sorted(set(basket)), size):
                counts[itemset] = counts.get(itemset, 0) + 1
    rules = []
    for itemset, count in counts.items():
        for size in range(1, min(max_consequent, len(itemset) - 1) + 1):
            for consequent in combinations(itemset, size):
                antecedent = tuple(item for item in itemset if item not in consequent)
                rules.append(
                    {
                        "rule_id": f"{antecedent}{consequent}",
                        "antecedent": list(antecedent),
                        "consequent": list(consequent),
                        "n": len(baskets),
                        "n_antecedent": counts[antecedent],
                        "n_consequent": counts[consequent],
                        "n_both": count,
                        "confidence": count / counts[antecedent],
                    }
                )
    return rules


def recommendations(rules, basket, top, score, lower_is_better=False, popular=()):
    """(item, score, rule_id), best first. `score` is a function of a rule."""

    def order(rule):
        length = len(rule["antecedent"]) + len(rule["consequent"])
        return score(rule) if lower_is_better else -score(rule), -rule["n_both"], length, rule["rule_id"]

    matching = sorted((rule for rule in rules if set(rule["antecedent"]) <= set(basket)), key=order)
    offers = [
        (item, score(rule), rule["rule_id"]) for rule in matching for item in sorted(rule["consequent"])
    ]
    best = {}
    for offer in offers + [(item, None, None) for item in popular]:
        if offer[0] not in basket:
            best.setdefault(offer[0], offer)
    return list(best.values())[:top]


def consequents(rules, basket):
    if basket is None:
        return []
    matching = [rule for rule in rules if set(rule["antecedent"]) <= set(basket)]
    return sorted({item for rule in matching for item in rule["consequent"]} - set(basket))


def by_popularity(baskets):
    items = [item for basket in baskets for item in set(basket)]
    return sorted(set(items), key=lambda item: (-items.count(item), item))
