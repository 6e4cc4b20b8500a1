"""Answering questions about the rules of a whole log."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rulesift.engine import sizing
from rulesift.engine.parts import Total
from rulesift.log.baskets import Baskets
from rulesift.log.counter import BasketCounter
from rulesift.log.roles import strata_of
from rulesift.log.sides import Sides
from rulesift.measures.tails import Floats
from rulesift.stats.questions import Evidence, Questions
from rulesift.stats.size_correction import COMMON_ITEMS, SizeCorrection, is_table_in_disguise, sums_by_band
from rulesift.stats.strata import Strata
from rulesift.stats.stratified import StratifiedTest
from rulesift.stats.vote_kernels import corrected_chances

_KEPT_BITS = 36


@dataclass(frozen=True)
class RuleTester:
    counter: BasketCounter
    # For the bands of the counter.
    correction: SizeCorrection
    # None for a log that has no customers, and no strata but its sizes. The counts by size then say it all.
    stratified: StratifiedTest | None = None

    @classmethod
    def of(cls, baskets: Baskets, n_items: int, *, with_money: bool = False) -> "RuleTester":
        counter = BasketCounter.of(baskets, n_items, with_money=with_money)
        return cls.on(counter, common_items(baskets), strata_columns(baskets))

    @classmethod
    def on(cls, counter: BasketCounter, common: pa.Array, columns: Sequence[str] | None) -> "RuleTester":
        """`columns` are those of the context that stratify. With None, not even customers count."""
        wanted: list[Total] = [Total(partial(sums_by_band, common, counter.band_starts))]
        wanted += [] if columns is None else [Strata.crosstabs(counter.band_starts, columns)]
        sums, *crosstabs = counter.blocks.totals(*wanted)
        is_table = counter.is_of_table or is_table_in_disguise(counter, common, sums)
        correction = SizeCorrection(None if is_table else common, sums)
        stratified = StratifiedTest.of(counter, crosstabs[0], correction) if crosstabs else None
        return cls(counter, correction.with_guests_merged(len(counter.band_starts)), stratified)

    @property
    def is_plain(self) -> bool:
        """Whether every basket has the same chance of an item, so that adjusted lift is lift."""
        return self.stratified is None and self.correction.items is None

    @property
    def by_size(self) -> "RuleTester":
        """One that allows for nothing but the baskets' sizes."""
        return replace(self, stratified=None)

    def evidence(self, vocabulary: pa.Array, questions: Questions, hits: NDArray | None = None) -> Evidence:
        """`hits` has the baskets with all of each question's items, if known. They cost most to count."""
        if self.stratified is not None:
            return Evidence(*rounded(self.stratified.ask(vocabulary, questions)))
        width = max(len(self.counter.band_starts), questions.causes.shape[1])
        size = max(sizing.COUNTS_AT_A_TIME // (4 * width), 1)
        runs = [slice(start, start + size) for start in range(0, len(questions), size)]
        answers = [
            self._by_counts(vocabulary, questions.take(rows), None if hits is None else hits[rows])
            for rows in runs
        ]
        return Evidence(*np.hstack([np.zeros((len(Evidence._fields), 0)), *answers]))

    def leading(
        self, rules: Sides, evidence: Evidence, n_consequent: NDArray
    ) -> tuple[NDArray[np.bool_], Evidence]:
        """Which rules are pairs with more confidence the other way round, and the leading way's evidence.

        With equal confidence, the item that sorts first leads.
        """
        left, right = (rules.vocabulary.take(side[:, 0]) for side in (rules.antecedents, rules.consequents))
        is_later = (evidence.trials == n_consequent) & np.asarray(pc.greater(left, right))
        is_reversed = (rules.lengths == 2) & ((evidence.trials > n_consequent) | is_later)
        fields = np.array(evidence)
        fields[:, is_reversed] = self.evidence(
            rules.vocabulary, Questions.about_rules(rules.take(is_reversed)).reversed()
        )
        return is_reversed, Evidence(*fields)

    def value(self, rules: Sides, leading: Evidence) -> tuple[Floats, Floats]:
        """What was spent beyond chance in a rule's baskets: on all its items, and on its consequent."""
        beyond_chance = np.maximum(1 - 1 / leading.adjusted_lift, 0)
        on_all, on_consequent = self.counter.spent(rules) if len(rules) else np.zeros((2, 0))
        return on_all * beyond_chance, on_consequent * beyond_chance

    def _by_counts(self, vocabulary: pa.Array, questions: Questions, hits: NDArray | None) -> Floats:
        # No two of the three have an item in the same column.
        with_cause = np.maximum(questions.given, questions.causes)
        with_effect = np.maximum(questions.given, questions.effects)
        itemsets = [
            questions.given,
            with_cause,
            with_effect,
            *([np.maximum(with_cause, with_effect)] if hits is None else []),
        ]
        counts, places = self.counter.by_band(vocabulary, np.concatenate(itemsets))
        given, with_cause, with_effect, *with_both = np.split(places.astype(np.intp), len(itemsets))
        expected = np.zeros(len(questions))
        for in_band, slopes in zip(counts, self.correction.slopes(vocabulary, questions).T, strict=True):
            rates = in_band[with_effect] / np.maximum(in_band[given], 1)
            expected += in_band[with_cause] * corrected_chances(rates, slopes.copy())
        totals = counts.sum(axis=0)
        trials, hits = totals[with_cause], totals[with_both[0]] if hits is None else hits
        return np.array([trials, hits, expected, expected, hits, trials, hits, np.zeros(len(hits))])


def common_items(baskets: Baskets) -> pa.Array:
    return baskets.commonest(COMMON_ITEMS)["item"].combine_chunks().cast(pa.string())


def strata_columns(baskets: Baskets) -> list[str] | None:
    return list(strata_of(baskets.facts)) if baskets.has_context else None


def rounded(sums: Floats) -> Floats:
    """Sums of fractions, which no longer depend on the order in which blocks were added."""
    fractions, exponents = np.frexp(sums)
    return np.ldexp(np.rint(np.ldexp(fractions, _KEPT_BITS)), exponents - _KEPT_BITS)


def reaches(adjusted_lifts: Floats, least: float) -> NDArray[np.bool_]:
    """A lift exactly at the threshold meets it, however the division was rounded."""
    return adjusted_lifts >= least * (1 - 1e-9)
