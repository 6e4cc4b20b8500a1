"""Putting questions to a log that knows its customers, or has strata beside its sizes.

A block holds all of a customer's baskets, so votes add up across blocks. A question about all baskets takes
two passes: one counts its effect by stratum, and one votes. A question about the baskets that hold certain
items is fitted to those alone, so in a large log they are first brought together on one task.
Where they are too many for that, the fitting takes a pass for each of its steps.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rulesift.engine import sizing
from rulesift.engine.parts import Parts
from rulesift.log.block_kernels import Int32s
from rulesift.log.counter import BasketCounter, distinct_itemsets, padded_last
from rulesift.log.sides import NO_ITEM
from rulesift.measures.tails import Floats
from rulesift.stats import gathering
from rulesift.stats import vote_kernels as kernels
from rulesift.stats.basket_index import BasketIndex, VoteKernel
from rulesift.stats.questions import Questions
from rulesift.stats.size_correction import SizeCorrection
from rulesift.stats.strata import Crosstabs, Strata
from rulesift.stats.vote_kernels import N_ANSWERS


@dataclass(frozen=True)
class StratifiedTest:
    counter: BasketCounter
    strata: Strata
    indexes: Parts[BasketIndex]
    correction: SizeCorrection

    @classmethod
    def of(cls, counter: BasketCounter, crosstabs: Crosstabs, correction: SizeCorrection) -> "StratifiedTest":
        strata = Strata.of(counter.band_starts, len(correction.sums), crosstabs)
        indexes = counter.blocks.map(strata.look_up).map(partial(BasketIndex.of, len(counter.band_starts)))
        return cls(counter, strata, indexes, correction)

    def ask(self, vocabulary: pa.Array, questions: Questions) -> Floats:
        """A row for each field of an Evidence."""
        answers = np.zeros((len(questions), N_ANSWERS))
        among_all = (questions.given == NO_ITEM).all(axis=1)
        if among_all.any():
            answers[among_all] = self.among_all(vocabulary, questions.take(among_all), _plain_vote)
        if not among_all.all():
            answers[~among_all] = self._among_some(vocabulary, questions.take(~among_all))
        return np.ascontiguousarray(answers.T)

    def among_all(
        self, vocabulary: pa.Array, questions: Questions, vote: VoteKernel, *, is_corrected: bool = True
    ) -> Floats:
        """The kernel's sums for one or more questions in which nothing is given."""
        effects, effect_of = distinct_itemsets(questions.effects)
        order = np.argsort(effect_of, kind="stable")
        answers = []
        for first in range(0, len(effects), self._effects_at_a_time):
            some = effects[first : first + self._effects_at_a_time]
            rows = order[slice(*np.searchsorted(effect_of[order], [first, first + len(some)]))]
            counts = self._counts_by_stratum(vocabulary, some)
            factors = kernels.fit_factors(self.strata.margins, counts)
            answers.append(
                self._vote(
                    vote,
                    vocabulary,
                    questions.take(rows),
                    effect_of[rows] - first,
                    some,
                    factors,
                    is_corrected,
                )
            )
        return np.concatenate(answers)[np.argsort(order)]

    def vote_by_group(self, kind: str, groups: NDArray) -> VoteKernel:
        """For `among_all`. `groups` has a number for each value of that kind of stratum."""
        group_of = np.zeros(len(self.strata), np.int32)
        group_of[self.strata.numbers_of(kind)] = groups
        return partial(_vote_by_group, list(self.strata.values).index(kind), group_of)

    def _among_some(self, vocabulary: pa.Array, questions: Questions) -> Floats:
        if self.counter.is_held:
            return self.indexes.total(
                lambda index: index.vote_among_some(vocabulary, questions, self.correction, len(self.strata))
            )
        blocks = self.counter.blocks
        loads = blocks.total(partial(gathering.purchases_beside, vocabulary))
        is_heavy = loads[gathering.keys_of(questions, loads)] > sizing.GATHERED_PURCHASES
        answers = np.zeros((len(questions), N_ANSWERS))
        if not is_heavy.all():
            light, cores = questions.take(~is_heavy), blocks.rows.count_tasks()
            gathered = gathering.Gathering.of(self.strata, self.correction, vocabulary, light, loads, cores)
            answers[~is_heavy] = gathered.answers(blocks)
        by_given = np.argsort(distinct_itemsets(questions.given)[1], kind="stable")
        heavy = by_given[is_heavy[by_given]]
        for first in range(0, len(heavy), self._effects_at_a_time):
            rows = heavy[first : first + self._effects_at_a_time]
            answers[rows] = self._among_many(vocabulary, questions.take(rows))
        return answers

    def _among_many(self, vocabulary: pa.Array, questions: Questions) -> Floats:
        """Where the baskets that hold what is given are too many for one task, each step is a pass."""
        given = padded_last(questions.given)
        # No two of the three have an item in the same column.
        effects = padded_last(np.maximum(questions.given, questions.effects))
        counts = self._counts_by_stratum(vocabulary, effects)
        factors = np.ones_like(counts)
        fit = partial(BasketIndex.fitted_by_stratum, vocabulary=vocabulary, given=given)
        kinds = list(self.strata.values)
        for step, kind in enumerate(kernels.fitting_steps(len(kinds)).tolist()):
            fitted = self.indexes.total(partial(fit, factors=factors, kind=kind))
            kernels.rescale(
                self.strata.numbers_of(kinds[kind]), step, kind > 0, counts.T, fitted.T, factors.T
            )
        return self._vote(_plain_vote, vocabulary, questions, np.arange(len(given)), effects, factors, True)

    @property
    def _effects_at_a_time(self) -> int:
        return max(sizing.FACTORS_AT_A_TIME // len(self.strata), 1)

    def _counts_by_stratum(self, vocabulary: pa.Array, effects: Int32s) -> Floats:
        return self.indexes.total(
            partial(
                BasketIndex.count_by_stratum,
                vocabulary=vocabulary,
                effects=effects,
                n_strata=len(self.strata),
            )
        )

    def _vote(
        self,
        vote: VoteKernel,
        vocabulary: pa.Array,
        questions: Questions,
        effect_of: NDArray,
        effects: Int32s,
        factors: Floats,
        is_corrected: bool,
    ) -> Floats:
        asked = (
            questions,
            effect_of.astype(np.int32),
            effects,
            factors,
            self.correction if is_corrected else None,
        )
        return self.indexes.total(lambda index: index.vote_among_all(vote, vocabulary, *asked))


def _plain_vote(*arguments: Any) -> Floats:
    """A function is sent to a task by its name, while a kernel would be copied and compiled again."""
    return kernels.vote_among_all(*arguments)


def _vote_by_group(*arguments: Any) -> Floats:
    return kernels.vote_by_group(*arguments)
