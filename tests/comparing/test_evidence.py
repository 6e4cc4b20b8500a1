import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulesift.comparing.evidence import log_p_of_move
from rulesift.comparing.headlines import headlines
from rulesift.comparing.settings import CompareSettings
from rulesift.errors import InputError
from twins.changes import p_of_move

shares = st.integers(0, 300).flatmap(lambda trials: st.tuples(st.integers(0, trials), st.just(trials)))


@given(shares, shares)
def test_the_p_value_of_a_move_is_fishers(old, new):
    [log_p] = log_p_of_move(*np.array([[*old, *new]], float).T)
    assert math.exp(log_p) == pytest.approx(p_of_move(*old, *new), rel=1e-9)


def test_moves_too_sure_for_a_double_are_still_ranked():
    trials = np.full(2, 1e9)
    sure, surer = log_p_of_move(np.array([1e8, 1e8]), trials, np.array([2e8, 3e8]), trials)
    assert -math.inf < surer < sure < -1000


def change(rule, old, new):
    """From (n_antecedent, n_consequent, n_both) among 10,000 baskets."""
    names = ("n", "n_antecedent", "n_consequent", "n_both")
    return {
        "antecedent": list(rule[:-1]),
        "consequent": [rule[-1]],
        **{f"old_{name}": value for name, value in zip(names, (10_000, *old), strict=True)},
        **{f"new_{name}": value for name, value in zip(names, (10_000, *new), strict=True)},
    }


def test_echoes_fold_under_the_change_that_causes_them():
    new_tie = (1000, 1000, 100), (1000, 2000, 900)
    same_lift = (1000, 1000, 100), (1000, 2000, 200)
    first, reverse, longer, other = (change(rule, *new_tie) for rule in ("ab", "ba", "axb", "cb"))
    follower, unrelated = change("yb", *same_lift), change("pq", *same_lift)
    found = headlines([first, reverse, other, unrelated, longer, follower], top=2)
    assert [(each.change, each.echoes) for each in found] == [
        (first, [reverse, longer, follower]),
        (other, []),
    ]


@pytest.mark.parametrize("setting", [{"alpha": 5}, {"alpha": math.nan}, {"min_ratio": 0.1}, {"top": 0}])
def test_a_setting_out_of_range_is_named(setting):
    with pytest.raises(InputError, match=f"{next(iter(setting)).replace('_', '-')} is"):
        CompareSettings(**setting)
