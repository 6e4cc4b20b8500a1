"""A made-up outcome of sifting, of any size and with any item names, for tests of the report."""

import random
from collections import Counter

import numpy as np
import pyarrow as pa

from rulesift.measures.catalogue import DEFAULT
from rulesift.mining.mined import MiningSummary
from rulesift.sifting import sifted as found
from rulesift.sifting.settings import SiftSettings

N = 10_000


def assessed_rules(names, n_rules, length=3, seed=0):
    draw = random.Random(seed)
    rules = []
    for place in range(n_rules):
        consequent, *antecedent = draw.sample(names, draw.randint(min(length, max(2, length - 2)), length))
        n_both = draw.randint(20, 900)
        counts = (N, n_both + draw.randint(0, 900), n_both + draw.randint(0, 900), n_both)
        tests = (draw.uniform(1.2, 9), 10.0 ** -draw.randint(8, 400), 1e-7)
        rules.append(
            found.AssessedRule(f"r{place}", tuple(sorted(antecedent)), (consequent,), *counts, *tests)
        )
    return rules


def branch(name, measures, k, rules):
    draw = random.Random(k)
    values = [None, float("inf"), *range(13)][: len(rules)]
    lists = [found.RuleList(way, "lift", rules[:15], values, 12) for way in ("medoid", "common", "scaled")]
    clusters = [found.Cluster(measures[at], measures[at::k], lists) for at in range(k)]
    trials = [found.Trial(size, draw.random(), 1.0) for size in range(2, len(measures))]
    silhouettes = {measure: draw.uniform(-0.2, 1) for measure in measures}
    places = {measure: (at % k % 3 + draw.random() / 4, at % k % 2) for at, measure in enumerate(measures)}
    return found.Branch(name, k, 0.5, 1.0, clusters, trials, silhouettes, places, 0.6)


def atlas(rules):
    kinds = dict.fromkeys(vars(assessed_rules(["a", "b", "c"], 1)[0]), pa.float64())
    kinds |= {
        "rule_id": pa.string(),
        "antecedent": pa.list_(pa.string()),
        "consequent": pa.list_(pa.string()),
    }
    n_rules = Counter(item for rule in rules for side in rule.sides for item in side)
    products = {"code": pa.array(n_rules, pa.string()), "n_rules": list(n_rules.values())}
    cells = {"categories": [], "baskets": 1000, "customers": None, "value": None}
    products |= {name: [cell] * len(n_rules) for name, cell in cells.items()}
    products["is_searched"] = np.zeros(len(n_rules), bool)
    return found.Atlas(
        pa.Table.from_pylist(list(map(vars, rules)), pa.schema(kinds)), pa.table(products), None, None
    )


def sifted(rules, top=20, k=6, n_bands=9, unconfirmed=(), n_measures=40):
    measures = ([measure.name for measure in DEFAULT] + [f"own_{at}" for at in range(n_measures)])[
        :n_measures
    ]
    related = [found.Related(rule, "same_items") for rule in rules[top : top + 8]]
    picks = [found.Pick(rank, rule, "cosine", 0.7, related, 30) for rank, rule in enumerate(rules[:top], 1)]
    funnel = found.Funnel(90_000, 20_000, 9_000, len(rules))
    why_short = None if len(picks) == top else "Too few rules passed the test."
    shortlist = found.Shortlist(picks, why_short, list(unconfirmed), funnel, n_bands)
    matrix = np.corrcoef(np.random.default_rng(0).random((n_measures, 6))).tolist()
    matrix[0][1] = matrix[1][0] = None
    strong, weak = (branch(name, measures if k else [], k, rules) for name in ("strong", "weak"))
    correlation = found.Correlation(measures, matrix, [] if k else measures)
    return found.Sifted(
        SiftSettings(top=top), shortlist, correlation, strong, weak, find_atlas=lambda: atlas(rules)
    )


def record(**read):
    mining = MiningSummary(N, 300, 200, 20, "the budget of itemsets", 0.1, 5, True, 1, "all", [], [], 40_000)
    rows = {"rows": 31_000, "rows_used": 30_000, "rows_left_out": {"where": 900, "no_key": 100}, "counts": {}}
    facts = {"source": "data/sales/*.csv", "notices": [], "n": N, "sizes": [[1, 4000], [3, 5990], [70, 10]]}
    return {
        "input": rows | facts | read,
        "mining": mining,
        "settings": {"basket": ("order",), "out": "there"},
    }
