"""Webb's layered critical values: alpha is shared among the lengths, then among each one's possible rules."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rulesift.measures.counts import Floats
from rulesift.mining.mined import MiningSummary


@dataclass(frozen=True)
class CriticalValues:
    alpha: float
    n_items: int
    max_length: int
    max_consequent: int
    # How many items may stand on the right.
    n_targets: int
    # How many items were asked for on the left, of which a rule holds one.
    n_antecedents: int = 0

    @classmethod
    def of(cls, summary: MiningSummary, largest_basket: int, alpha: float) -> "CriticalValues":
        max_length = min(summary.max_length or largest_basket, largest_basket)
        n_targets = min(len(summary.consequents) or summary.n_items, summary.n_items)
        max_consequent = summary.max_consequent or max_length
        return cls(alpha, summary.n_items, max_length, max_consequent, n_targets, len(summary.antecedents))

    def n_possible(self, length: int) -> int:
        """How many rules of this many items could have been formed."""
        return sum(
            math.comb(self.n_targets, right) * self._n_left_sides(self.n_items - right, length - right)
            for right in range(1, min(self.max_consequent, length - 1) + 1)
        )

    def logs(self, lengths: NDArray) -> Floats:
        """Logarithms, since a long rule's critical value can be too small for a double."""
        by_length = np.zeros(lengths.max(initial=0) + 1)
        for length in np.flatnonzero(np.bincount(lengths)).tolist():
            n_tests = (self.max_length - 1) * self.n_possible(length)
            by_length[length] = math.log(self.alpha) - math.log(n_tests)
        return by_length[lengths]

    def _n_left_sides(self, n_items: int, size: int) -> int:
        lacking = math.comb(max(n_items - self.n_antecedents, 0), size) if self.n_antecedents else 0
        return math.comb(n_items, size) - lacking
