"""Whether a share moved by more than chance."""

import math

import numpy as np

from rulesift.measures.tails import Floats, hypergeometric_log_tails


def log_p_of_move(old_hits: Floats, old_trials: Floats, new_hits: Floats, new_trials: Floats) -> Floats:
    """Fisher's exact test of two shares, as the logarithm of twice the smaller tail."""
    hits, trials = old_hits + new_hits, old_trials + new_trials
    rose = new_hits * old_trials > old_hits * new_trials
    testable = (old_trials > 0) & (new_trials > 0) & (hits > 0) & (hits < trials)
    higher_side = np.where(rose, new_hits, old_hits), np.where(rose, new_trials, old_trials)
    log_p = np.zeros(len(hits))
    log_p[testable] = hypergeometric_log_tails(*(each[testable] for each in (*higher_side, hits, trials)))[1]
    return np.minimum(log_p + math.log(2), 0)


def log_odds_ratio(old_hits: Floats, old_trials: Floats, new_hits: Floats, new_trials: Floats) -> Floats:
    """Above 0 for a rise. Half a basket in each cell keeps it finite."""
    old_odds = (old_hits + 0.5) / (old_trials - old_hits + 0.5)
    new_odds = (new_hits + 0.5) / (new_trials - new_hits + 0.5)
    return np.log(new_odds / old_odds)


def log_tests_paid_for(n_items: int, antecedent_sizes: Floats, consequent_sizes: Floats) -> Floats:
    """By how much a rule's p-value is multiplied, as a logarithm.

    Rules are mined where their counts happen to be high, so their number is no honest count of the tests.
    Each shape of rule pays for all that could have been formed (Webb's layered critical values), from a part
    of alpha that halves with each item. Each rule takes two tests.
    """
    shapes, shape_of = np.unique(
        np.array([antecedent_sizes, consequent_sizes], int), axis=1, return_inverse=True
    )
    costs = [
        math.log(2 * 2 ** (left + right) * math.comb(n_items, left) * math.comb(n_items - left, right))
        for left, right in shapes.T.tolist()
    ]
    return np.array(costs)[shape_of.ravel()]
