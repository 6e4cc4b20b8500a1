"""Entropies in bits, written to keep their digits near 0 and near 1."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_LN2 = np.log(2)


def weighted_log(weight: Floats, excess: Floats) -> Floats:
    """weight · log2(1 + excess), where a term of weight 0 is 0."""
    return np.where(weight == 0, 0, weight * np.log1p(excess)) / _LN2


def entropy(k: Floats, m: Floats) -> Floats:
    """H(k/m)."""
    rarer = np.minimum(k, m - k) / m
    return -np.where(rarer == 0, 0, rarer * np.log(rarer) + (1 - rarer) * np.log1p(-rarer)) / _LN2


class Certainty(NamedTuple):
    """G(k, m), which is H(k/m) where k is the majority of m and otherwise 1; and 1 − G(k, m)."""

    doubt: Floats
    sureness: Floats

    @classmethod
    def of(cls, k: Floats, m: Floats) -> "Certainty":
        majority = np.flatnonzero(2 * k > m)
        doubt = np.ones(len(k))
        doubt[majority] = entropy(k[majority], m[majority])
        sureness = 1 - doubt
        # Just above k = m/2, that difference has lost its digits.
        close = majority[sureness[majority] < 1e-4]
        lead = (2 * k[close] - m[close]) / m[close]
        sureness[close] = (2 * lead * np.arctanh(lead) + np.log1p(-lead * lead)) / (2 * _LN2)
        return cls(doubt, sureness)

    def gain_over(self, prior: "Certainty") -> Floats:
        """The share of the prior's doubt that is gone."""
        gone = np.where(prior.doubt < 0.5, prior.doubt - self.doubt, self.sureness - prior.sureness)
        return gone / prior.doubt
