"""Answering questions about the rules of a whole log."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rulesift.engine import sizing
from rulesift.log.baskets import Baskets
from rulesift.log.counter import BasketCounter
from rulesift.log.roles import strata_of
from rulesift.log.sides import Sides
from rulesift.measures.tails import Floats
from rulesift.stats.questions import Evidence, Questions
from rulesift.stats.stratified import StratifiedTest

_KEPT_BITS = 36


@dataclass(frozen=True)
class RuleTester:
    counter: BasketCounter
    # None for a log that has no customers, and no strata but its sizes. The counts by size then say it all.
    stratified: StratifiedTest | None = None

    @classmethod
    def of(cls, baskets: Baskets, n_items: int, *, with_money: bool = False) -> "RuleTester":
        return cls.on(BasketCounter.of(baskets, n_items, with_money=with_money), baskets)

    @classmethod
    def on(cls, counter: BasketCounter, baskets: Baskets) -> "RuleTester":
        """For a counter of these baskets, whose items may have been changed."""
        return cls(
            counter, StratifiedTest.of(counter, [*strata_of(baskets.roles)]) if baskets.has_context else None
        )

    @property
    def is_plain(self) -> bool:
        """Whether every basket has the same chance of an item, so that adjusted lift is lift."""
        return self.stratified is None and len(self.counter.band_starts) == 1

    def evidence(self, vocabulary: pa.Array, questions: Questions) -> Evidence:
        if self.stratified is not None:
            return Evidence(*rounded(self.stratified.ask(vocabulary, questions)))
        width = max(len(self.counter.band_starts), questions.causes.shape[1])
        size = max(sizing.COUNTS_AT_A_TIME // (4 * width), 1)
        parts = [questions.take(slice(start, start + size)) for start in range(0, len(questions), size)]
        answers = [self._by_counts(vocabulary, part) for part in parts]
        return Evidence(*np.hstack([np.zeros((len(Evidence._fields), 0)), *answers]))

    def value(self, rules: Sides, adjusted_lifts: Floats) -> Floats:
        """What was spent on each rule's items in the baskets that hold them all, beyond chance."""
        return self.counter.spent(rules.vocabulary, rules.items) * (1 - 1 / adjusted_lifts)

    def _by_counts(self, vocabulary: pa.Array, questions: Questions) -> Floats:
        # No two of the three have an item in the same column.
        with_cause = np.maximum(questions.given, questions.causes)
        with_effect = np.maximum(questions.given, questions.effects)
        itemsets = [questions.given, with_cause, with_effect, np.maximum(with_cause, with_effect)]
        counts, places = self.counter.by_band(vocabulary, np.concatenate(itemsets))
        given, with_cause, with_effect, with_both = np.split(places.astype(np.intp), 4)
        expected = np.zeros(len(questions))
        for in_band in counts:
            expected += in_band[with_cause] * (in_band[with_effect] / np.maximum(in_band[given], 1))
        totals = counts.sum(axis=0)
        return np.array([totals[with_cause], totals[with_both], expected, expected, totals[with_both]])


def rounded(sums: Floats) -> Floats:
    """Sums of fractions, which no longer depend on the order in which blocks were added."""
    fractions, exponents = np.frexp(sums)
    return np.ldexp(np.rint(np.ldexp(fractions, _KEPT_BITS)), exponents - _KEPT_BITS)


def reaches(adjusted_lifts: Floats, least: float) -> NDArray[np.bool_]:
    """A lift exactly at the threshold meets it, however the division was rounded."""
    return adjusted_lifts >= least * (1 - 1e-9)
