"""Webb's layered critical values: alpha is shared among the lengths, then among each one's possible rules.

Rules are mined where their counts happen to be high, so their number is no honest count of the tests. Each
shape of rule is corrected for all that could have been formed.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rulesift.measures.counts import Floats


@dataclass(frozen=True)
class RuleSpace:
    """The rules that could have been formed."""

    n_items: int
    # How many items may stand on the right. 0 for all.
    n_consequents: int = 0
    # How many items were asked for on the left, of which a rule holds one. 0 if none were.
    n_antecedents: int = 0

    def count(self, n_left: int, n_right: int) -> int:
        """Those with so many items on each side."""
        n_others = self.n_items - n_right
        lacking = math.comb(max(n_others - self.n_antecedents, 0), n_left) if self.n_antecedents else 0
        n_right_sides = math.comb(min(self.n_consequents or self.n_items, self.n_items), n_right)
        return n_right_sides * (math.comb(n_others, n_left) - lacking)


@dataclass(frozen=True)
class CriticalValues:
    """For the rules of one log. Each length has an equal part of alpha."""

    alpha: float
    space: RuleSpace
    max_length: int
    max_consequent: int

    def logs(self, lengths: NDArray) -> Floats:
        """Logarithms, since a long rule's critical value can be too small for a double."""
        by_length = np.zeros(lengths.max(initial=0) + 1)
        for length in np.flatnonzero(np.bincount(lengths)).tolist():
            rights = range(1, min(self.max_consequent, length - 1) + 1)
            n_tests = (self.max_length - 1) * sum(self.space.count(length - right, right) for right in rights)
            by_length[length] = math.log(self.alpha) - math.log(n_tests)
        return by_length[lengths]


def log_correction_factor(n_items: int, antecedent_sizes: NDArray, consequent_sizes: NDArray) -> Floats:
    """The logarithm of what a rule's p-value is multiplied by, where two sets of baskets are compared.

    They may have been mined to different lengths, so a shape's part of alpha halves with each item. The rules
    have half of alpha, and the items the rest.
    """
    if not len(antecedent_sizes):
        return np.zeros(0)
    shapes, shape_of = np.unique(
        np.array([antecedent_sizes, consequent_sizes], int), axis=1, return_inverse=True
    )
    space = RuleSpace(n_items)
    factors = [
        math.log(2 * 2 ** (left + right) * space.count(left, right)) for left, right in shapes.T.tolist()
    ]
    return np.array(factors)[shape_of.ravel()]
