from dataclasses import astuple

import numpy as np
import pytest

from rulesift.measures.scoring import add_measures
from rulesift.mining.mined import Mined, MiningSummary
from rulesift.reading.packing.collecting import pack_baskets

RULE_SCHEMA = (
    "rule_id string, antecedent array<string>, consequent array<string>, "
    "n long, n_antecedent long, n_consequent long, n_both long"
)


@pytest.fixture(scope="session")
def shop():
    """Baskets of uneven size over 22 items, with overlapping patterns of differing strength."""
    random = np.random.default_rng(11)
    held = random.random((3000, 22)) < 0.07 * random.choice([0.5, 1, 2], (3000, 1))
    patterns = [(0, 1), (2, 3, 4), (5, 6, 7, 8), (0, 9), (0, 10), (11, 12), (12, 13), (14, 15), (16, 17)]
    for pattern in patterns:
        buyers = random.random((3000, 1)) < random.uniform(0.03, 0.08)
        held[:, pattern] |= buyers & (random.random((3000, len(pattern))) < 0.9)
    return [{f"i{item:02}" for item in np.flatnonzero(row)} for row in held if row.any()]


@pytest.fixture(scope="session")
def mined_from(spark):
    """Baskets and ready-made rules, as mining would hand them over."""

    def make(baskets, rules, measures=None, partitions=2):
        frame = spark.createDataFrame([(sorted(basket),) for basket in baskets], "items array<string>")
        rows = spark.createDataFrame([astuple(rule)[:7] for rule in rules], RULE_SCHEMA)
        summary = MiningSummary(
            n=len(baskets),
            n_items=len(set().union(*baskets)),
            n_frequent_items=0,
            min_count=1,
            min_count_reason=None,
            min_confidence=0,
            max_length=3,
            length_limit_reached=False,
            max_consequent=2,
            itemsets="all",
            consequents=[],
            excluded=[],
            n_itemsets=0,
        )
        scored = add_measures(rows.repartition(partitions).cache(), measures)
        return Mined(rows, scored, pack_baskets(frame), summary)

    return make
