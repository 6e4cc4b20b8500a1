"""One customer, one vote, with dictionaries and loops.

A basket is (items, customer, store, month), and may go on with its day and hour.
"""

from collections import Counter, defaultdict
from math import prod
from statistics import mean, pvariance

from scipy.stats import beta


def band_of(basket):
    return max(j for j in range(40) if 1.25**j <= len(basket[0])), basket[1] is None


def chances(baskets, effect, by_margins=True, n_unshrunk=1):
    """Baskets that agree in one kind are taken as independent in the others if `by_margins`."""
    strata = [tuple(enumerate([band_of(basket), *basket[2:]])) for basket in baskets]
    members = defaultdict(list)
    for own in strata:
        for stratum in own:
            members[stratum].append(own)
    counts = Counter(
        each for basket, own in zip(baskets, strata, strict=True) if effect <= basket[0] for each in own
    )
    if not counts:
        return [0] * len(baskets)
    factors, kinds = dict.fromkeys(members, 1.0), list(range(len(strata[0])))

    def from_other_kinds(stratum):
        rows = [[factors[each] for each in own if each != stratum] for own in members[stratum]]
        if by_margins:
            return len(rows) * prod(sum(column) / len(rows) for column in zip(*rows, strict=True))
        return sum(map(prod, rows))

    for step, kind in enumerate([*kinds, *kinds, 0]):
        raw = {stratum: from_other_kinds(stratum) for stratum in members if stratum[0] == kind}
        n = sum(counts[each] for each in raw)
        expected = {each: raw[each] * n / sum(raw.values()) for each in raw}
        excess = sum((counts[each] - e) ** 2 - counts[each] for each, e in expected.items())
        spread = max(excess, 0) / sum(e**2 for e in expected.values())
        new = {
            each: (spread * counts[each] + 1) / (spread * e + 1) if kind >= n_unshrunk else counts[each] / e
            for each, e in expected.items()
        }
        total = sum(raw[each] * factors[each] for each in raw) if step else n
        level = total / sum(raw[each] * new[each] for each in raw)
        factors |= {each: level * new[each] for each in raw}
    return [prod(factors[each] for each in own) for own in strata]


def size_correction(band, popularity, given, cause, effect):
    """Hájek's, for the item sets of one band, by taking items out one by one. It is a function."""
    sizes, counts = list(map(len, band)), Counter(item for basket in band for item in basket)
    if len(set(sizes)) == 1 and sizes[0] < len(given | cause | effect):
        return lambda _: 0

    def commonest_first(items):
        return sorted(items, key=lambda item: (-popularity[item], item))

    factor, xs, ys = 1, commonest_first(cause), commonest_first(effect)
    for i, x in enumerate(xs):
        for j, y in enumerate(ys):
            taken = {*given, *xs[:i], *ys[:j]}
            places, others = (
                max(mean(sizes) - len(taken), 0),
                {item: n for item, n in counts.items() if item not in taken},
            )
            rates = {item: places * n / sum(others.values()) for item, n in others.items()}
            if (d := sum(rate * (1 - rate) for rate in rates.values())) > 1e-9:
                apart = (1 - rates.get(x, 0)) * (1 - rates.get(y, 0))
                factor *= max(1 - apart * (d - pvariance(sizes)) / d**2, 0)
    scale = max(mean(sizes) - len(given), 0) / max(
        sum(n for item, n in counts.items() if item not in given), 1e-9
    )
    rate = prod(scale * counts[y] for y in effect)
    slope = (1 - factor) / (1 - rate) if rate < 1 - 1e-9 else 0
    return lambda chance: min(chance * max(1 - (1 - chance) * slope, 0.01), 1)


def corrections_in(baskets, given, cause, effect):
    bands, popularity = defaultdict(list), Counter(item for basket in baskets for item in basket[0])
    for basket in baskets:
        bands[band_of(basket)].append(basket[0])
    return {band: size_correction(own, popularity, given, cause, effect) for band, own in bands.items()}


def evidence(baskets, given, cause, effect):
    """The fields of an Evidence."""
    corrections = corrections_in(baskets, given, cause, effect)
    among = [basket for basket in baskets if given <= basket[0]]
    trials = defaultdict(list)
    for number, (basket, chance) in enumerate(zip(among, chances(among, effect, not given), strict=True)):
        if cause <= basket[0]:
            voter = ("guest", number) if basket[1] is None else ("customer", basket[1])
            trials[voter].append((effect <= basket[0], corrections[band_of(basket)](min(chance, 1))))
    return (
        len(trials),
        sum(mean(hit for hit, _ in own) for own in trials.values()),
        sum(mean(chance for _, chance in own) for own in trials.values()),
        sum(chance for own in trials.values() for _, chance in own),
        sum(any(hit for hit, _ in own) for own in trials.values()),
        sum(map(len, trials.values())),
        sum(hit for own in trials.values() for hit, _ in own),
        sum(own[0][0] for (kind, _), own in trials.items() if kind == "guest"),
    )


def p_value(baskets, antecedent, consequent):
    x, y = set(antecedent), set(consequent)
    tests = [(x - {item}, {item}, y) for item in x] + [(y - {item}, x, {item}) for item in y if len(y) > 1]
    p_values = []
    for test in tests:
        voters, votes, expected, *_ = evidence(baskets, *test)
        p_values.append(beta.cdf(min(expected / voters, 1), votes, voters - votes + 1))
    return max(p_values)
