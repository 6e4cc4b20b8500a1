"""Whether a rule also holds where nothing was on promotion.

A promotion is known only for what was bought, so it cannot be a stratum. The rule is instead tested again in
the log without its promoted lines.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rulesift.log.counter import BasketCounter
from rulesift.log.sides import Sides
from rulesift.measures.counts import Floats
from rulesift.stats.questions import Evidence
from rulesift.stats.tester import RuleTester

# Off promotion, a tie has to be significant at this part of alpha.
PART_OF_ALPHA = 0.01


class PromotionEvidence(NamedTuple):
    """One value for each rule."""

    # The baskets in which all its items were on promotion.
    n_promoted: Floats
    off_promotion: Evidence
    shows_tie: NDArray[np.bool_]

    def is_promotional(self, whole: Evidence) -> NDArray[np.bool_]:
        """Most of its baskets beyond chance were promoted, and the rest show no tie."""
        return ~self.shows_tie & (2 * self.n_promoted > whole.hits - whole.expected_count)

    def is_refuted(self, whole: Evidence) -> NDArray[np.bool_]:
        """Most of the evidence is off promotion, and shows no tie. Deals on other items caused it."""
        return ~self.shows_tie & (2 * self.off_promotion.expected_count >= whole.expected_count)


@dataclass(frozen=True)
class PromotionTester:
    promoted: BasketCounter
    off_promotion: RuleTester

    @classmethod
    def of(cls, counter: BasketCounter, common: pa.Array, columns: Sequence[str] | None) -> "PromotionTester":
        """The arguments are those of `RuleTester.on`."""
        return cls(
            counter.with_only(promoted=True),
            RuleTester.on(counter.with_only(promoted=False), common, columns),
        )

    def n_promoted(self, rules: Sides) -> Floats:
        counts, places = self.promoted.by_band(rules.vocabulary, rules.items)
        return counts.sum(axis=0)[places].astype(float)
