"""Entropies in bits, written to keep their digits near 0 and near 1."""

import numpy as np

from rulesift.measures.counts import Floats

_LN2 = np.log(2)


def weighted_log(weight: Floats, excess: Floats) -> Floats:
    """weight · log2(1 + excess), where a term of weight 0 is 0."""
    return np.where(weight == 0, 0, weight * np.log1p(excess)) / _LN2


def entropy(k: Floats, m: Floats) -> Floats:
    """H(k/m)."""
    rarer = np.minimum(k, m - k) / m
    return -np.where(rarer == 0, 0, rarer * np.log(rarer) + (1 - rarer) * np.log1p(-rarer)) / _LN2


def doubt(k: Floats, m: Floats) -> Floats:
    """G(k, m): H(k/m) where k is the majority of m, and otherwise 1."""
    return np.where(2 * k > m, entropy(k, m), 1)


def sureness(k: Floats, m: Floats) -> Floats:
    """1 − G(k, m), which as a difference would lose every digit just above k = m/2."""
    lead = np.where(2 * k > m, (2 * k - m) / m, 0)
    near_even = (2 * lead * np.arctanh(lead) + np.log1p(-lead * lead)) / (2 * _LN2)
    return np.where(lead < 0.5, near_even, 1 - entropy(k, m))


def doubt_removed(k: Floats, m: Floats, prior_k: Floats, prior_m: Floats) -> Floats:
    """1 − G(k, m) / G(prior_k, prior_m)."""
    prior = doubt(prior_k, prior_m)
    return np.where(prior < 0.5, prior - doubt(k, m), sureness(k, m) - sureness(prior_k, prior_m)) / prior
