"""Polishing, against trying every condition."""

from itertools import compress, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulesift.classify.bins import BinnedFeature
from rulesift.classify.refined.polishing import best_condition, polish, tolls_for
from rulesift.classify.refined.teacher import TargetRows
from rulesift.classify.refined.weighing import Weighing
from rulesift.classify.rules import N_CODES, ClassRule, Condition, pack, softmax, unpack

FEATURES = BinnedFeature("number", cuts=(0, 2.5, 13, 100)), BinnedFeature("kind", categories=tuple("abcde"))
# With a toll of 4 for a condition, a digit costs 2 and a last digit of 5 half of that.
BOUNDS = [0, 0, 3, 4, 2, 0]


def toll(column, codes):
    """None for what a condition cannot say."""
    levels = [code for code in codes if code]
    if not levels:
        return 4 if codes else None
    if column == 1:
        named = min(len(levels), 5 - len(levels))
        return 4 + 2 * (named - 1) + 2 * (0 in codes) if named else None
    if levels != list(range(levels[0], levels[-1] + 1)):
        return None
    has_two_bounds = levels[0] > 1 and levels[-1] < 5
    return 4 + BOUNDS[levels[0] - 1] + BOUNDS[levels[-1]] + 2 * has_two_bounds + 2 * (0 in codes)


@given(st.integers(0, 1), st.lists(st.integers(-9, 9), min_size=6, max_size=6))
def test_the_best_condition_equals_brute_force(column, gains):
    sums, accepted = np.zeros(N_CODES), np.zeros(N_CODES, bool)
    sums[:6] = gains
    found = best_condition(sums, tolls_for(FEATURES, 4.0), column, accepted)
    subsets = (list(compress(range(6), marks)) for marks in product((0, 1), repeat=6))
    values = {
        tuple(codes): sums[codes].sum() - toll(column, codes) for codes in subsets if toll(column, codes)
    }
    # A condition that gains nothing is never taken, so it need not be the best.
    if max(values.values()) > -4:
        assert found == values[tuple(np.flatnonzero(accepted))] == max(values.values())
    assert found <= max(values.values())


@given(st.integers(0, 10**6))
def test_polishing_never_raises_the_loss_and_keeps_the_odds_true(seed):
    chance = np.random.default_rng(seed)
    rows = TargetRows(
        chance.integers(6, size=(2, 80), dtype=np.uint8),
        softmax(3 * chance.normal(size=(3, 80))),
        chance.random(80),
    )
    rules = [ClassRule((Condition(at % 2, (1 + at,)),), at % 3, 0.2 + chance.random()) for at in range(4)]
    before, packed = Weighing(rows, rules, np.zeros(3)), pack(rules, 2)
    odds = before.shares()
    polish(rows, odds, before.votes, packed, tolls_for(FEATURES, 0.0))
    after = Weighing(rows, unpack(packed), np.zeros(3))
    assert after.loss() <= before.loss() + 1e-9
    assert odds / odds.sum(axis=0) == pytest.approx(after.shares())
