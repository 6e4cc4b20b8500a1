"""A made-up outcome of sifting, of any size and with any item names, for tests of the report."""

import random
from collections import Counter
from itertools import product

import numpy as np
import pyarrow as pa

from rulesift.measures.catalogue import DEFAULT
from rulesift.mining.mined import MiningSummary
from rulesift.sifting import sifted as found
from rulesift.sifting.clustering.branches import Branch, Cluster, Correlation, Trial
from rulesift.sifting.clustering.cluster_rules import CLUSTER_RULE_COLUMNS
from rulesift.sifting.columns import LISTED_COLUMNS
from rulesift.sifting.settings import SiftSettings

N = 10_000


def rule(rule_id, antecedent, consequent, n_antecedent, n_consequent, n_both, adjusted_lift, p_value):
    return found.Rule(**locals(), n=N, critical_value=1e-7)


def assessed_rules(names, n_rules, length=3, seed=0):
    draw = random.Random(seed)
    rules = []
    for place in range(n_rules):
        consequent, *antecedent = draw.sample(names, draw.randint(min(length, max(2, length - 2)), length))
        n_both = draw.randint(20, 900)
        counts = (n_both + draw.randint(0, 900), n_both + draw.randint(0, 900), n_both)
        tests = (draw.uniform(1.2, 9), 10.0 ** -draw.randint(8, 400))
        rules.append(rule(f"r{place}", tuple(sorted(antecedent)), (consequent,), *counts, *tests))
    return rules


def table_of(rows, columns=LISTED_COLUMNS):
    return columns.filled(pa.Table.from_struct_array(pa.array(rows))) if rows else columns.empty()


def branch(name, measures, k):
    draw = random.Random(k)
    clusters = [Cluster(measures[at], measures[at::k], {"common": 12, "scaled": 12}) for at in range(k)]
    trials = [Trial(size, draw.random(), 1.0) for size in range(2, len(measures))]
    silhouettes = {measure: draw.uniform(-0.2, 1) for measure in measures}
    places = {measure: [at % k % 3 + draw.random() / 4, at % k % 2] for at, measure in enumerate(measures)}
    return Branch(name, k, 0.5, 1.0, clusters, trials, silhouettes, places, 0.6)


def report_tables(rules):
    n_rules = Counter(item for rule in rules for side in rule.sides for item in side)
    products = dict.fromkeys(("code", "name"), pa.array(n_rules, pa.string()))
    cells = {"categories": [], "baskets": 1000, "customers": None, "value": None}
    products |= {name: [cell] * len(n_rules) for name, cell in cells.items()}
    products |= {"n_rules": list(n_rules.values()), "is_searched": np.zeros(len(n_rules), bool)}
    return found.ReportTables(table_of(list(map(vars, rules))), pa.table(products), None)


def sifted(rules, top=20, k=6, n_bands=9, unconfirmed=(), n_measures=40):
    measures = ([measure.name for measure in DEFAULT] + [f"own_{at}" for at in range(n_measures)])[
        :n_measures
    ]
    listed = [vars(rule) | {"list": "unconfirmed"} for rule in unconfirmed]
    for rank, pick in enumerate(rules[:top], 1):
        related = {"list": "related", "under": pick.rule_id, "resemblance": "same_items"}
        own = {"list": "shortlist", "rank": rank, "chosen_by": "cosine", "score": 0.7}
        listed.append(vars(pick) | own | {"related_ids": [rule.rule_id for rule in rules[top : top + 30]]})
        listed += [vars(rule) | related for rule in rules[top : top + 8]]
    why_short = None if len(rules) >= top else "Too few rules passed the test."
    shortlist = found.Shortlist(
        table_of(listed), found.Funnel(90_000, 20_000, len(rules)), why_short, n_bands
    )
    matrix = np.corrcoef(np.random.default_rng(0).random((n_measures, 6))).tolist()
    matrix[0][1] = matrix[1][0] = None
    branches = [branch(name, measures if k else [], k) for name in ("strong", "weak")]
    cluster_rules = [
        vars(rule) | {"branch": name, "medoid": medoid, "way": way, "measure": "lift", "value": value}
        for name, medoid, way in product(("strong", "weak"), measures[:k], ("medoid", "common", "scaled"))
        for rule, value in zip(rules, [None, float("inf"), *range(13)], strict=False)
    ]
    return found.Sifted(
        SiftSettings(top=top),
        shortlist,
        Correlation(measures, matrix if k else [[None] * n_measures] * n_measures),
        *branches,
        table_of(cluster_rules, CLUSTER_RULE_COLUMNS),
        find_report_tables=lambda: report_tables(rules),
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
