"""Whether a share or a lift moved by more than chance."""

import math

import numpy as np
from scipy.special import log_ndtr, rel_entr

from rulesift.baskets.evidence.questions import Evidence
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


def log_p_of_lifts(old: Evidence, new: Evidence) -> Floats:
    """A two-sided likelihood-ratio test that the votes are one multiple of those expected, in both logs."""
    votes, voters, expected = (
        np.array([getattr(each, name) for each in (old, new)])
        for name in ("votes", "voters", "expected_votes")
    )
    testable = (expected > 0).all(axis=0) & (votes.sum(axis=0) > 0)
    votes, voters, expected = (each[:, testable] for each in (votes, voters, expected))
    chances = expected / voters
    # The likeliest common lift is the smaller root of a quadratic.
    square = chances.prod(axis=0) * voters.sum(axis=0)
    linear = (chances * (voters + votes[::-1])).sum(axis=0)
    root = np.sqrt(np.maximum(linear**2 - 4 * square * votes.sum(axis=0), 0))
    fitted = np.minimum(2 * votes.sum(axis=0) / (linear + root) * expected, voters * (1 - 1e-12))
    deviance = 2 * (rel_entr(votes, fitted) + rel_entr(voters - votes, voters - fitted)).sum(axis=0)
    log_p = np.zeros(len(testable))
    log_p[testable] = log_ndtr(-np.sqrt(np.maximum(deviance, 0))) + math.log(2)
    return log_p


def log_odds_ratio(old_hits: Floats, old_trials: Floats, new_hits: Floats, new_trials: Floats) -> Floats:
    """Above 0 for a rise. Half a basket in each cell keeps it finite."""
    old_odds = (old_hits + 0.5) / (old_trials - old_hits + 0.5)
    new_odds = (new_hits + 0.5) / (new_trials - new_hits + 0.5)
    return np.log(new_odds / old_odds)


def log_tests_paid_for(n_items: int, antecedent_sizes: Floats, consequent_sizes: Floats) -> Floats:
    """By how much a rule's p-value is multiplied, as a logarithm.

    Rules are mined where their counts happen to be high, so their number is no honest count of the tests.
    Each shape of rule pays for all that could have been formed (Webb's layered critical values), from a part
    of alpha that halves with each item. The rules have half of alpha, and the items the rest.
    """
    if not len(antecedent_sizes):
        return np.zeros(0)
    shapes, shape_of = np.unique(
        np.array([antecedent_sizes, consequent_sizes], int), axis=1, return_inverse=True
    )
    costs = [
        math.log(2 * 2 ** (left + right) * math.comb(n_items, left) * math.comb(n_items - left, right))
        for left, right in shapes.T.tolist()
    ]
    return np.array(costs)[shape_of.ravel()]
