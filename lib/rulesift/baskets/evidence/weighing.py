"""Answering questions about a whole log."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from rulesift.baskets.baskets import Baskets, HeldBaskets
from rulesift.baskets.counter import BasketCounter
from rulesift.baskets.evidence.questions import Evidence, Questions
from rulesift.baskets.evidence.voting import Poll
from rulesift.measures.tails import Floats

# How many counts, or items of itemsets, one round of counting may hold.
_CELLS = 12_000_000
_KEPT_BITS = 36


@dataclass(frozen=True)
class Scales:
    """Weighs the evidence in a log."""

    counter: BasketCounter
    # None for a log that knows no customer, store or month. The counts by size then say it all.
    poll: Poll | None = None

    @classmethod
    def of(cls, baskets: Baskets | HeldBaskets, n_items: int, *, with_money: bool = False) -> "Scales":
        counter = BasketCounter.of(baskets, n_items, with_money=with_money)
        return cls(counter, Poll.of(counter) if baskets.has_context else None)

    @property
    def is_plain(self) -> bool:
        """Whether every basket has the same chance of an item, so that adjusted lift is lift."""
        return self.poll is None and len(self.counter.band_starts) == 1

    def weigh(self, vocabulary: pa.Array, questions: Questions) -> Evidence:
        if self.poll is not None:
            return Evidence(*rounded(self.poll.ask(vocabulary, questions)))
        width = max(len(self.counter.band_starts), questions.causes.shape[1])
        size = max(_CELLS // (4 * width), 1)
        parts = [questions.take(slice(start, start + size)) for start in range(0, len(questions), size)]
        answers = [self._by_counts(vocabulary, part) for part in parts]
        return Evidence(*np.hstack([np.zeros((len(Evidence._fields), 0)), *answers]))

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
