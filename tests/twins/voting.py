"""One customer, one vote, with dictionaries and loops. A basket is (items, customer, store, month)."""

from collections import defaultdict
from statistics import mean

from scipy.stats import beta


def levels_of(basket):
    items, customer, store, month = basket
    band = max(j for j in range(40) if 1.25**j <= len(items))
    return ("band", band, customer is None), ("store", store), ("month", month)


def chances(baskets, effect):
    levels = list(map(levels_of, baskets))
    factors = defaultdict(lambda: 1.0)

    def product(three):
        return factors[three[0]] * factors[three[1]] * factors[three[2]]

    for kind in (0, 1, 2, 0, 1, 2):
        observed, expected = defaultdict(float), defaultdict(float)
        for basket, three in zip(baskets, levels, strict=True):
            observed[three[kind]] += effect <= basket[0]
            expected[three[kind]] += product(three)
        for level, total in expected.items():
            factors[level] *= observed[level] / total if total else 0
    return [min(product(three), 1) for three in levels]


def evidence(baskets, given, cause, effect):
    """The voters, their votes, the votes expected, the count expected, and the supporters."""
    among = [basket for basket in baskets if given <= basket[0]]
    trials = defaultdict(list)
    for number, (basket, chance) in enumerate(zip(among, chances(among, effect), strict=True)):
        if cause <= basket[0]:
            trials[("guest", number) if basket[1] is None else basket[1]].append(
                (effect <= basket[0], chance)
            )
    return (
        len(trials),
        sum(mean(hit for hit, _ in own) for own in trials.values()),
        sum(mean(chance for _, chance in own) for own in trials.values()),
        sum(chance for own in trials.values() for _, chance in own),
        sum(any(hit for hit, _ in own) for own in trials.values()),
    )


def p_value(baskets, antecedent, consequent):
    x, y = set(antecedent), set(consequent)
    tests = [(x - {item}, {item}, y) for item in x] + [(y - {item}, x, {item}) for item in y if len(y) > 1]
    p_values = []
    for test in tests:
        voters, votes, expected, *_ = evidence(baskets, *test)
        p_values.append(beta.cdf(min(expected / voters, 1), votes, voters - votes + 1))
    return max(p_values)
