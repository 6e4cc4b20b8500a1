"""Substitutes: items that the same customers buy, but seldom in one basket."""

from typing import Any

import numpy as np
import pyarrow as pa
from scipy.special import gammaincc

from rulesift.log.sides import Sides
from rulesift.measures.tails import Floats
from rulesift.stats import vote_kernels as vote_kernels
from rulesift.stats.questions import Questions
from rulesift.stats.stratified import StratifiedTest
from rulesift.stats.tester import rounded

# Substitutes share at most this part of the baskets that chance would give them.
_SELDOM = 0.5


def substitutes_among(stratified: StratifiedTest, pairs: Sides, critical_p: Floats | float) -> pa.Table:
    """Those pairs whose `other` item, the consequent, is bought instead of their `item`."""
    sums = np.zeros((0, 5))
    if len(pairs):
        sums = stratified.among_all(
            pairs.vocabulary, Questions.about_rules(pairs), _count_meetings, is_corrected=False
        )
    customers, met, expected, votes, expected_votes = rounded(sums).T
    # The lower tail of Poisson's distribution, for votes that are no whole number.
    p = gammaincc(votes + 1, expected_votes)
    is_seldom = (votes <= _SELDOM * expected_votes) & (met <= _SELDOM * expected)
    rows = np.flatnonzero(is_seldom & (p <= critical_p))
    return pa.table(
        {
            "item": pairs.vocabulary.take(pairs.antecedents[rows, 0]),
            "other": pairs.vocabulary.take(pairs.consequents[rows, 0]),
            "customers": customers[rows].astype(np.int64),
            "n_both": met[rows].astype(np.int64),
            "expected": expected[rows],
            "p_value": p[rows],
        }
    ).sort_by([("p_value", "ascending"), ("item", "ascending"), ("other", "ascending")])


def _count_meetings(*arguments: Any) -> Floats:
    return vote_kernels.count_meetings(*arguments)
