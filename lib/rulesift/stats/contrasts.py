"""Whether a share, a lift or an association differs between two sets of baskets by more than chance.

If one item merely sells more or less, the confidence moves in one direction only. If both do, the lift does
not go with them. So an association differs only if all three moved the same way.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_ndtr, rel_entr

from rulesift.log.block_kernels import Int64s
from rulesift.measures.tails import Floats, hypergeometric_log_tails
from rulesift.stats.questions import Evidence


class Association(NamedTuple):
    """Rules in one set of baskets."""

    forwards: Evidence
    # That the consequent raises the antecedent's rate.
    backwards: Evidence

    @property
    def adjusted_lift(self) -> Floats:
        return self.forwards.adjusted_lift


def log_p_of_confidences(old: Association, new: Association) -> Floats:
    """The logarithm of the p-value that the confidence moved both ways round, by customers' votes."""
    return np.maximum(
        log_p_of_move(*_votes(old.forwards, new.forwards)),
        log_p_of_move(*_votes(old.backwards, new.backwards)),
    )


def moved_together(old: Association, new: Association, min_ratio: float) -> NDArray[np.bool_]:
    """Whether the lifts and the confidences, by baskets and by votes, all rose or all fell by that factor."""
    before, after = old.forwards, new.forwards
    with np.errstate(divide="ignore", invalid="ignore"):
        by_baskets = np.log(new.adjusted_lift / old.adjusted_lift)
        by_votes = np.log(after.votes * before.expected_votes / (before.votes * after.expected_votes))
    counts = before.hits, before.trials, after.hits, after.trials
    shares = _votes(before, after), _votes(old.backwards, new.backwards), counts
    return agree(min_ratio, by_baskets, by_votes, *(log_odds_ratio(*each) for each in shares))


def log_p_of_stronger(old: Association, new: Association) -> Floats:
    """The p-value of the stronger side's association. To stop avoiding each other is none."""
    return np.where(new.adjusted_lift > old.adjusted_lift, new.forwards.log_p(), old.forwards.log_p())


def agree(min_ratio: float, *log_ratios: Floats) -> NDArray[np.bool_]:
    """Whether all rose, or all fell, by that factor."""
    moves, least = np.array(log_ratios), math.log(min_ratio)
    return np.asarray(
        ((moves > 0) & (moves >= least)).all(axis=0) | ((moves < 0) & (moves <= -least)).all(axis=0)
    )


def log_p_of_move(old_hits: Floats, old_trials: Floats, new_hits: Floats, new_trials: Floats) -> Floats:
    """Fisher's exact test of two shares, as the logarithm of twice the smaller tail."""
    hits, trials = old_hits + new_hits, old_trials + new_trials
    rose = new_hits * old_trials > old_hits * new_trials
    testable = (old_trials > 0) & (new_trials > 0) & (hits > 0) & (hits < trials)
    higher_side = np.where(rose, new_hits, old_hits), np.where(rose, new_trials, old_trials)
    log_p = np.zeros(len(hits))
    log_p[testable] = hypergeometric_log_tails(*(each[testable] for each in (*higher_side, hits, trials)))[1]
    return np.minimum(log_p + math.log(2), 0)


def log_p_of_shares(counts: Sequence[Floats], squares: Floats) -> Floats:
    """For an item's old baskets, all old baskets, and the same two for the new.

    `squares` adds up each customer's squared number of baskets with the item. Fifty baskets of one customer
    say no more than one, so the counts are divided by the design effect.
    """
    return log_p_of_move(*(np.rint(each * (counts[0] + counts[2]) / squares) for each in counts))


def without_echoes(
    subjects: Int64s, log_p: Floats, retest: Callable[[Int64s, Int64s], NDArray[np.bool_]]
) -> NDArray[np.bool_]:
    """Which differences from the rest remain, once each subject's surer groups have left the rest.

    One unusual group would otherwise make all the others differ. `retest` takes some differences, and for
    each the one whose group has just left its rest.
    """
    is_kept, order = np.zeros(len(log_p), bool), np.lexsort((log_p, subjects))
    while len(order):
        _, firsts, subject_of = np.unique(subjects[order], return_index=True, return_inverse=True)
        is_kept[order[firsts]] = True
        others, leaders = np.delete(order, firsts), np.delete(order[firsts][subject_of], firsts)
        order = others[retest(others, leaders)]
    return is_kept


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


def _votes(old: Evidence, new: Evidence) -> list[Floats]:
    """The old votes and voters, and the new. An exact test takes whole numbers."""
    return [np.rint(old.votes), old.voters, np.rint(new.votes), new.voters]
