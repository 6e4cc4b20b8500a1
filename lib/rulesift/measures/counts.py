"""The 2×2 tables that measures are formulas over."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rulesift.errors import InputError
from rulesift.measures.tails import hypergeometric_log_tails

Floats = NDArray[np.float64]

_LN2 = np.log(2)
COUNT_COLUMNS = ["n", "n_antecedent", "n_consequent", "n_both"]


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


@dataclass(frozen=True)
class Parameters:
    """What two measures need beyond the table: std_lift the mining thresholds, hyper_lift a level."""

    min_support: float = 0.0
    min_confidence: float = 0.0
    level: float = 0.99

    def __post_init__(self) -> None:
        for name in ("min_support", "min_confidence"):
            if not 0 <= getattr(self, name) <= 1:
                raise InputError(f"{name} is {getattr(self, name)}, but it is a fraction. For 5%, use 0.05.")
        if not 0 < self.level < 1:
            raise InputError(f"level is {self.level}, but it lies between 0 and 1. For 99%, use 0.99.")


class Counts:
    """The tables of many rules X → Y, as arrays of whole numbers held in doubles.

    `n` counts all baskets; `nx` and `ny` those with X and with Y; `mx` and `my` those without.
    The cells are `a` (X and Y), `b` (X without Y), `c` (Y without X) and `d` (neither).
    """

    def __init__(
        self,
        n: ArrayLike,
        nx: ArrayLike,
        ny: ArrayLike,
        a: ArrayLike,
        sub_rule_confidence: ArrayLike = np.nan,
        parameters: Parameters | None = None,
    ) -> None:
        self.n, self.nx, self.ny, self.a = (np.array(count, np.float64) for count in (n, nx, ny, a))
        self.mx, self.my = self.n - self.nx, self.n - self.ny
        self.b, self.c = self.nx - self.a, self.ny - self.a
        self.d = self.my - self.b
        self.sub_rule_confidence = np.asarray(sub_rule_confidence, np.float64)
        self.parameters = parameters or Parameters()

    @cached_property
    def D(self) -> Floats:
        """a·d − b·c, without the cancellation of doubles or the overflow of integers."""
        a, b, c, d = (cell.astype(np.int64) for cell in (self.a, self.b, self.c, self.d))
        # Integers give it modulo 2^64, and doubles are close enough to tell how often it wrapped.
        wrapped = (a * d - b * c).astype(np.float64)
        return wrapped + 2.0**64 * np.rint((self.a * self.d - self.b * self.c - wrapped) / 2.0**64)

    @cached_property
    def chance_tails(self) -> tuple[Floats, Floats]:
        """P(A < a) and P(A ≥ a), where A is the overlap of X and Y placed at random."""
        below, from_a = np.exp(hypergeometric_log_tails(self.a, self.nx, self.ny, self.n))
        return below, from_a

    @cached_property
    def certainties(self) -> tuple[Certainty, Certainty]:
        """Of the rule, and of its contrapositive."""
        return Certainty.of(self.a, self.nx), Certainty.of(self.d, self.my)
