from functools import reduce

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulesift.sifting.clustering.survey import Moments


def correlation(values, weights, cuts):
    pieces = zip(np.split(values, cuts, axis=1), np.split(weights, cuts), strict=True)
    return reduce(Moments.merged, [Moments.of(*piece) for piece in pieces]).correlation()


@given(st.integers(0, 10**6), st.lists(st.integers(1, 29), max_size=6, unique=True))
def test_any_grouping_gives_pearsons_r_over_the_rules_where_both_are_finite(seed, cuts):
    random = np.random.default_rng(seed)
    values, weights = random.normal(size=(5, 30)).cumsum(axis=0), random.integers(1, 4, 30)
    values[1, random.random(30) < 0.4] = np.inf
    values[2, random.random(30) < 0.4] = np.nan
    expected = pd.DataFrame(values.repeat(weights, axis=1).T).replace(np.inf, np.nan).corr()
    np.testing.assert_allclose(correlation(values, weights * 1.0, sorted(cuts)), expected, atol=1e-8)


def test_a_large_mean_does_not_swamp_a_small_spread():
    spread = np.random.default_rng(0).normal(size=1000)
    found = correlation(np.array([1e8 + spread, -spread]), np.ones(1000), [10, 500])
    assert found[0, 1] == pytest.approx(-1, abs=1e-8)


def test_a_measure_that_is_constant_on_the_shared_rules_has_no_correlation():
    confidence = [0.1, 0.1, 0.1, 0.1, 0.1, 1, 1]
    conviction = [3, 1, 4, 1, 5, np.inf, np.inf]
    rounding_only = [0.3, 0.1 + 0.2, 0.3, 0.3, 0.1 * 3, 0.3, 0.3]
    values = np.array([confidence, conviction, rounding_only, [np.nan] * 7])
    expected = np.full((4, 4), np.nan)
    expected[0, 0] = expected[1, 1] = 1
    np.testing.assert_array_equal(correlation(values, np.ones(7), [3]), expected)
