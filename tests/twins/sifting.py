"""The shortlist and the clusters' rules with sets, loops and full sorts."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import combinations

from scipy.stats import binom

from twins.voting import size_correction


@dataclass(frozen=True)
class Rule:
    rule_id: str
    antecedent: tuple
    consequent: tuple
    n: int
    n_antecedent: int
    n_consequent: int
    n_both: int


def rules_of(baskets, min_count, max_length, max_consequent=1):
    counts = defaultdict(int)
    for basket in baskets:
        for length in range(1, max_length + 1):
            for itemset in combinations(sorted(basket), length):
                counts[itemset] += 1
    rules = []
    for itemset, count in counts.items():
        for right in range(1, min(max_consequent, len(itemset) - 1) + 1) if count >= min_count else ():
            for y in combinations(itemset, right):
                x = tuple(item for item in itemset if item not in y)
                rule_id = f"{'+'.join(x)}>{'+'.join(y)}"
                rules.append(Rule(rule_id, x, y, len(baskets), counts[x], counts[y], count))
    return rules


def items_of(rule):
    return {*rule.antecedent, *rule.consequent}


def in_order(rules, merit):
    def key(rule):
        value = -math.inf if math.isnan(merit[rule]) else merit[rule]
        return -value, -rule.n_both, len(items_of(rule)), rule.rule_id

    return sorted(rules, key=key)


class Log:
    def __init__(self, baskets, max_length, max_consequent=1, one_band=False):
        self.n, self.max_length, self.max_consequent = len(baskets), max_length, max_consequent
        self.with_item, bands = defaultdict(set), defaultdict(set)
        for number, basket in enumerate(baskets):
            bands[one_band or max(j for j in range(40) if 1.25**j <= len(basket))].add(number)
            for item in basket:
                self.with_item[item].add(number)
        self.bands, self.baskets, self.is_table = list(bands.values()), baskets, one_band
        self.popularity = Counter(item for basket in baskets for item in basket)

    def holding(self, items, among=None):
        return (among or set(range(self.n))).intersection(*(self.with_item[item] for item in items))

    def expected(self, context, cause, effect):
        total = 0
        for band in self.bands:
            if alike := self.holding(context, band):
                rate = len(self.holding(effect, alike)) / len(alike)
                if not self.is_table:
                    own = [self.baskets[number] for number in band]
                    rate = size_correction(own, self.popularity, *map(set, (context, cause, effect)))(rate)
                total += len(self.holding(cause, alike)) * rate
        return total

    def adjusted_lift(self, rule):
        return rule.n_both / self.expected((), rule.antecedent, rule.consequent)

    def p_value(self, rule):
        x, y = set(rule.antecedent), set(rule.consequent)
        tests = [(x - {item}, {item}, y) for item in x] + [
            (y - {item}, x, {item}) for item in y if len(y) > 1
        ]
        p_values = []
        for context, cause, effect in tests:
            trials = len(self.holding(context | cause))
            rate = min(self.expected(context, cause, effect) / trials, 1)
            p_values.append(binom.sf(rule.n_both - 1, trials, rate))
        return max(p_values)

    def critical_value(self, rule):
        length = len(items_of(rule))
        splits = sum(math.comb(length, right) for right in range(1, min(self.max_consequent, length - 1) + 1))
        return 0.05 / (self.max_length - 1) / (math.comb(len(self.with_item), length) * splits)

    def is_sound(self, rule):
        critical = self.critical_value(rule)
        plain = binom.sf(rule.n_both - 1, rule.n_antecedent, rule.n_consequent / rule.n)
        is_worth_testing = len(items_of(rule)) == 2 or plain <= math.sqrt(critical)
        return is_worth_testing and self.adjusted_lift(rule) >= 1.1 and self.p_value(rule) <= critical

    def is_reversed(self, rule):
        """Whether it is a pair that is sound and surer the other way round."""
        reverse = Rule(
            "", rule.consequent, rule.antecedent, rule.n, rule.n_consequent, rule.n_antecedent, rule.n_both
        )
        is_lesser = (rule.n_antecedent, rule.antecedent) > (rule.n_consequent, rule.consequent)
        return len(items_of(rule)) == 2 and is_lesser and self.is_sound(reverse)

    def resemble(self, one, other):
        ours, theirs = items_of(one), items_of(other)
        a, b = self.holding(ours), self.holding(theirs)
        spread = math.sqrt(len(a) * (self.n - len(a)) * len(b) * (self.n - len(b)))
        return (
            len(ours & theirs) > min(len(ours), len(theirs)) / 2
            or len(a & b) / len(a | b) >= 0.8
            or (
                (self.n * len(a & b) - len(a) * len(b)) / spread > 0.5
                and self.n * len(a & b) >= 3 * len(a) * len(b)
            )
        )

    def picks(self, sound, merits, top):
        """`merits` holds, for each chooser, a merit by rule."""
        picks, all_sound, reversed_pairs = [], sound, set(filter(self.is_reversed, sound))
        while sound and len(picks) < top:
            merit = merits[len(picks) % len(merits)]
            merit = {rule: merit[rule] if rule.n_both >= 20 else -1e300 for rule in all_sound}
            merit |= dict.fromkeys(reversed_pairs, math.nan)
            chosen = in_order(sound, merit)[0]
            simpler = [
                rule
                for rule in in_order(all_sound, merit)
                for left, right in [(rule.antecedent, rule.consequent), (rule.consequent, rule.antecedent)][
                    : 1 + (len(items_of(rule)) == 2)
                ]
                if set(left) <= set(chosen.antecedent) and set(right) <= set(chosen.consequent)
            ]
            if not set(simpler) <= set(sound):
                sound = [rule for rule in sound if rule != chosen]
                continue
            picks.append(min(simpler, key=lambda rule: len(items_of(rule))))
            used = [item for pick in picks for item in items_of(pick)]
            sound = [
                rule
                for rule in sound
                if not self.resemble(rule, picks[-1]) and all(used.count(item) < 2 for item in items_of(rule))
            ]
        return picks


def common_rules(rules, merits):
    """Deepen the top lists one step at a time. Returns the first 15 common rules, and the depth."""
    depth_of = dict.fromkeys(rules, 0)
    for merit in merits:
        falling = sorted((value for value in merit.values() if not math.isnan(value)), reverse=True)
        first_place = {value: place for place, value in reversed(list(enumerate(falling, 1)))}
        depth_of = {
            rule: max(depth, first_place.get(merit[rule], math.inf)) for rule, depth in depth_of.items()
        }
    depth = sorted(depth_of.values())[4]
    common = [rule for rule in rules if depth_of[rule] <= depth]
    return in_order(common, {rule: -depth_of[rule] for rule in common})[:15], depth


def scaled_rules(rules, merit):
    """The rules in [0.9, 1] once the best finite merit is 1, best first."""
    top = max(value for value in merit.values() if math.isfinite(value))
    least = 0.9 * top if top > 0 else top / 0.9
    return in_order([rule for rule in rules if least <= merit[rule] <= top], merit)


def silhouettes(distances, labels):
    widths = []
    for point, label in enumerate(labels):
        to = defaultdict(list)
        for other, other_label in enumerate(labels):
            if other != point:
                to[other_label].append(distances[point][other])
        means = {cluster: sum(values) / len(values) for cluster, values in to.items()}
        within = means.pop(label, None)
        between = min(means.values(), default=None)
        undefined = within is None or between is None or within == between == 0
        widths.append(0 if undefined else (between - within) / max(within, between))
    return widths
