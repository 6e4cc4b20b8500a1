"""Exact binomial and hypergeometric tails, as logarithms.

The smaller tail is summed outwards from its first term, which comes from Loader's saddle-point form
("Fast and accurate computation of binomial probabilities", 2000) and so stays accurate for any n.
"""

import math

import numpy as np
from numpy.typing import NDArray

from rulesift.engine.compiled import kernel

Floats = NDArray[np.float64]

_NEGLIGIBLE = 1e-16
_STIRLING_ERRORS = np.array(
    [0.0] + [math.lgamma(k + 1) - k * math.log(k) + k - math.log(2 * math.pi * k) / 2 for k in range(1, 32)]
)


def binomial_log_tails(k: Floats, trials: Floats, rate: Floats) -> Floats:
    """Two rows: log P(K < k) and log P(K ≥ k)."""
    tails = np.empty((2, len(k)))
    _binomial(np.array([k, trials, rate], np.float64), tails)
    return tails


def hypergeometric_log_tails(k: Floats, draws: Floats, marked: Floats, n: Floats) -> Floats:
    """Two rows: log P(K < k) and log P(K ≥ k), for K marked among `draws` from `n`."""
    tails = np.empty((2, len(k)))
    _hypergeometric(np.array([k, draws, marked, n], np.float64), tails)
    return tails


def hypergeometric_quantile(level: float, draws: Floats, marked: Floats, n: Floats) -> Floats:
    """The least k with P(K ≤ k) ≥ level."""
    mean = draws * marked / np.maximum(n, 1)
    # Cantelli's inequality brackets it, since the variance is at most the mean.
    low = np.maximum(np.floor(mean - np.sqrt(mean * (1 - level) / level)), 0)
    high = np.ceil(mean + np.sqrt(mean * level / (1 - level)))
    while (low < high).any():
        middle = (low + high) // 2
        # A probability exactly at the level reaches it, whichever way it was rounded.
        reached = hypergeometric_log_tails(middle + 1, draws, marked, n)[0] >= math.log(level) - 1e-13
        low, high = np.where(reached, low, middle + 1), np.where(reached, middle, high)
    return high


@kernel
def _stirling_error(k: float) -> float:
    if k < 32:
        return _STIRLING_ERRORS[int(k)]
    inverse_square = 1 / (k * k)
    return (1 / 12 - (1 / 360 - inverse_square / 1260) * inverse_square) / k


@kernel
def _log_term(k: float, trials: float, p: float, q: float) -> float:
    """log P(K = k) for a binomial with rate p and q = 1 − p."""
    if k == 0:
        return trials * (math.log1p(-p) if p < 0.5 else math.log(q))
    if k == trials:
        return trials * (math.log1p(-q) if q < 0.5 else math.log(p))
    rest = trials - k
    excess = k - trials * p if p < 0.5 else trials * q - rest
    deviance = k * math.log1p(excess / (trials * p)) + rest * math.log1p(-excess / (trials * q))
    errors = _stirling_error(trials) - _stirling_error(k) - _stirling_error(rest)
    return errors - deviance + 0.5 * math.log(trials / (2 * math.pi * k * rest))


@kernel
def _binomial(cases: Floats, tails: Floats) -> None:
    for i in range(cases.shape[1]):
        k, trials, p = cases[0, i], cases[1, i], cases[2, i]
        q = 1 - p
        side = 1 if k > trials * p else 0
        if side == 0:
            # Too few successes are too many failures.
            k, p, q = trials - k + 1, q, p
        smaller = -math.inf
        if k <= trials and p > 0:
            smaller = _log_term(k, trials, p, q)
            term = total = 1.0
            while term > _NEGLIGIBLE and k < trials:
                term *= (trials - k) * p / ((k + 1) * q)
                total += term
                k += 1
            smaller += math.log(total)
        tails[side, i] = smaller
        tails[1 - side, i] = math.log1p(-math.exp(smaller))


@kernel
def _hypergeometric(cases: Floats, tails: Floats) -> None:
    for i in range(cases.shape[1]):
        k, draws, marked, n = cases[0, i], cases[1, i], cases[2, i], cases[3, i]
        side = 1 if k * n > draws * marked else 0
        if side == 0:
            # Too few marked are too many unmarked.
            k, marked = draws - k + 1, n - marked
        smaller = -math.inf
        if k <= draws and k <= marked:
            p, q = draws / n, (n - draws) / n
            b, c = draws - k, marked - k
            d = n - marked - b
            smaller = _log_term(k, marked, p, q) + _log_term(b, b + d, p, q) - _log_term(draws, n, p, q)
            term = total = 1.0
            while term > _NEGLIGIBLE:
                k, d = k + 1, d + 1
                term *= b * c / (k * d)
                total += term
                b, c = b - 1, c - 1
            smaller += math.log(total)
        tails[side, i] = smaller
        tails[1 - side, i] = math.log1p(-math.exp(smaller))
