import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulesift.comparing.headlines import headlines
from rulesift.comparing.settings import CompareSettings
from rulesift.errors import InputError
from rulesift.stats.contrasts import log_p_of_lifts, log_p_of_move
from rulesift.stats.questions import Evidence
from twins.changes import p_of_lifts, p_of_move

shares = st.integers(0, 300).flatmap(lambda trials: st.tuples(st.integers(0, trials), st.just(trials)))


@given(shares, shares)
def test_the_p_value_of_a_move_is_fishers(old, new):
    [log_p] = log_p_of_move(*np.array([[*old, *new]], float).T)
    assert math.exp(log_p) == pytest.approx(p_of_move(*old, *new), rel=1e-9)


def test_moves_too_sure_for_a_double_are_still_ranked():
    trials = np.full(2, 1e9)
    sure, surer = log_p_of_move(np.array([1e8, 1e8]), trials, np.array([2e8, 3e8]), trials)
    assert -math.inf < surer < sure < -1000


@given(*[st.tuples(st.integers(1, 200), st.integers(1, 200), st.floats(0.01, 0.5))] * 2)
def test_the_p_value_of_two_lifts_is_the_likelihood_ratio_tests(old, new):
    logs = [(votes + others, votes, (votes + others) * chance) for votes, others, chance in (old, new)]
    [log_p] = log_p_of_lifts(*(Evidence(*np.array([[*log, 0, 0, 0, 0, 0]], float).T) for log in logs))
    assert math.exp(log_p) == pytest.approx(p_of_lifts(*logs), rel=1e-4, abs=1e-200)


def test_echoes_fold_under_the_simplest_change_that_causes_them():
    longer, first, reverse, other, last = (
        {"antecedent": list(rule[:-1]), "consequent": [rule[-1]]} for rule in ("axb", "ab", "ba", "cb", "pq")
    )
    found = headlines([longer, other, first, last, reverse], top=2)
    assert [(each.change, each.echoes) for each in found] == [(first, [longer, reverse]), (other, [])]


@pytest.mark.parametrize("setting", [{"alpha": 5}, {"alpha": math.nan}, {"min_ratio": 0.1}, {"top": 0}])
def test_a_setting_out_of_range_is_named(setting):
    with pytest.raises(InputError, match=f"{next(iter(setting)).replace('_', '-')} is"):
        CompareSettings(**setting)
