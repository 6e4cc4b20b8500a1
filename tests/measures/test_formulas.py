import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from rulesift.errors import InputError
from rulesift.measures.catalogue import DEFAULT, FURTHER, find_measure
from rulesift.measures.counts import Counts, Parameters
from rulesift.measures.scoring import score_rows
from rulesift.measures.tails import binomial_log_tails, hypergeometric_log_tails
from twins import measures as twin


@st.composite
def tables(draw, most=60):
    a, b, c, d = (draw(st.integers(least, most) | st.just(least)) for least in (1, 0, 0, 0))
    return a + b + c + d, a + b, a + c, a


def one(*counts, **options):
    return Counts(*([count] for count in counts), **options)


def test_the_default_measures_match_80_digit_arithmetic(shared):
    expected = pd.read_csv(shared / "expected" / "measures.csv")
    values = score_rows(expected.iloc[:, :4].to_numpy(float), DEFAULT, Parameters())
    assert [measure.name for measure in DEFAULT] == list(expected.columns[4:])
    for measure, found in zip(DEFAULT, values, strict=True):
        np.testing.assert_allclose(found, expected[measure.name], 1e-6, 1e-9, err_msg=measure.name)


@given(tables(), st.integers(0, 100), st.integers(0, 100), st.sampled_from([50, 90, 99]))
def test_the_further_measures_match_exact_fractions(table, s_percent, t_percent, level_percent):
    n, nx, _, a = table
    s, t = min(Fraction(s_percent, 100), Fraction(a, n)), min(Fraction(t_percent, 100), Fraction(a, nx))
    level = Fraction(level_percent, 100)
    counts = one(*table, parameters=Parameters(float(s), float(t), float(level)))
    for name, expected in twin.further(*table, s, t, level).items():
        assert find_measure(name)(counts)[0] == pytest.approx(float(expected), 1e-6, 1e-9, nan_ok=True), name


@given(tables(most=10**11))
def test_the_determinant_survives_overflow_and_cancellation(table):
    n, nx, ny, a = table
    assert one(*table).D[0] == pytest.approx(n * a - nx * ny, rel=1e-15)


@given(tables(most=10**6))
def test_values_keep_to_the_ranges_in_the_catalogue(table):
    names = {"n": table[0], "inf": math.inf, "root": math.sqrt(table[0])}
    for measure in DEFAULT + FURTHER:
        low, high = eval(measure.bounds[1:-1].replace("−", "-").replace("√n", "root"), names)
        value = measure(one(*table))[0]
        assert measure.undefined if math.isnan(value) else low - 1e-3 <= value <= high + 1e-3, measure.name


@given(tables(most=150))
def test_hypergeometric_tails_are_exact_on_both_sides(table):
    n, nx, ny, a = table
    upper = twin.hypergeometric_from(a, nx, ny, n)
    tails = np.exp(hypergeometric_log_tails([a], [nx], [ny], [n]))[:, 0]
    assert tails == pytest.approx([float(1 - upper), float(upper)], rel=1e-10, abs=0)


@given(st.integers(0, 120), st.integers(0, 120), st.integers(0, 64))
def test_binomial_tails_are_exact_on_both_sides(k, rest, sixty_fourths):
    upper = twin.binomial_from(k, k + rest, sixty_fourths / 64)
    tails = np.exp(binomial_log_tails([k], [k + rest], [sixty_fourths / 64]))[:, 0]
    assert tails == pytest.approx([float(1 - upper), float(upper)], rel=1e-10, abs=0)


def test_binomial_tails_hold_for_billions_of_trials_and_past_underflow():
    k, trials, rate = np.array([3_000_200_000, 40]), np.array([1e10, 1e10]), np.array([0.3, 1e-9])
    assert np.exp(binomial_log_tails(k, trials, rate)[1]) == pytest.approx(
        stats.binom.sf(k - 1, trials, rate)
    )
    assert binomial_log_tails([5000], [5000], [0.01])[1, 0] == pytest.approx(5000 * math.log(0.01))


def test_no_measure_raises_on_a_side_that_never_occurs():
    rows = np.array([[10, 0, 4, 0], [10, 4, 0, 0], [0, 0, 0, 0]], float)
    values = score_rows(rows, DEFAULT + FURTHER, Parameters())
    confidence = values[DEFAULT.index(find_measure("confidence"))]
    np.testing.assert_array_equal(confidence, [np.nan, 0, np.nan])


@pytest.mark.parametrize(
    "row", [(10, 4, 5, 6), (10, 8, 8, 2), (10, 4, 5, -1), (1, 0.4, 0.5, 0.3), (math.inf, 4, 5, 3)]
)
def test_counts_that_no_baskets_give_are_refused(row):
    with pytest.raises(InputError, match="No set of baskets gives"):
        score_rows(np.array([row], float), DEFAULT, Parameters())
