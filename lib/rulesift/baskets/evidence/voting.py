"""Putting questions to a log that knows its customers, stores or months.

A block holds all of a customer's baskets, so votes add up across blocks. A question about all baskets takes
two passes: one counts its effect by level, and one votes. A question about the baskets that hold certain
items is fitted to those alone, so in a large log they are first brought together on one task.
Where they are too many for that, the fitting takes a pass for each of its steps.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rulesift.baskets.block import Block
from rulesift.baskets.block_kernels import Int32s
from rulesift.baskets.counter import BasketCounter, distinct_itemsets, padded_last
from rulesift.baskets.evidence import gathering
from rulesift.baskets.evidence import voting_kernels as kernels
from rulesift.baskets.evidence.electorate import Ballot, Electorate
from rulesift.baskets.evidence.levels import Levels
from rulesift.baskets.evidence.questions import Questions
from rulesift.baskets.evidence.voting_kernels import N_ANSWERS
from rulesift.baskets.sides import NO_ITEM
from rulesift.engine.placement import parallelism
from rulesift.measures.tails import Floats

# How many factors the driver and each task hold at a time.
_MOST_FACTORS = 6_000_000


@dataclass(frozen=True)
class Poll:
    counter: BasketCounter
    levels: Levels

    @classmethod
    def of(cls, counter: BasketCounter) -> "Poll":
        return cls(counter, Levels.of(counter))

    def __reduce__(self) -> tuple:
        # A task makes its own index, which is twice the size of the log.
        return Poll, (self.counter, self.levels)

    def ask(self, vocabulary: pa.Array, questions: Questions) -> Floats:
        """A row for each field of an Evidence."""
        answers = np.zeros((len(questions), N_ANSWERS))
        among_all = (questions.given == NO_ITEM).all(axis=1)
        if among_all.any():
            answers[among_all] = self.among_all(vocabulary, questions.take(among_all), _plain_vote)
        if not among_all.all():
            answers[~among_all] = self._among_some(vocabulary, questions.take(~among_all))
        return np.ascontiguousarray(answers.T)

    @cached_property
    def _electorate(self) -> Electorate:
        assert isinstance(self.counter.log, Block)
        return Electorate.of(self.levels.look_up(self.counter.log))

    def _total(self, of_electorate: Callable[[Electorate], Floats]) -> Floats:
        if self.counter.portable:
            return of_electorate(self._electorate)
        return self.counter.total(partial(_on_block, self.levels, of_electorate))

    def among_all(self, vocabulary: pa.Array, questions: Questions, ballot: Ballot) -> Floats:
        """The ballot's sums for one or more questions in which nothing is given."""
        effects, effect_of = distinct_itemsets(questions.effects)
        causes, cause_of = distinct_itemsets(questions.causes)
        order = np.argsort(effect_of, kind="stable")
        answers = []
        for first in range(0, len(effects), self._effects_at_a_time):
            some = effects[first : first + self._effects_at_a_time]
            rows = order[slice(*np.searchsorted(effect_of[order], [first, first + len(some)]))]
            counts = self._counts_by_level(vocabulary, some)
            factors = kernels.fit_factors(self.levels.cells, self.levels.cell_sizes, counts)
            answers.append(
                self._vote(ballot, vocabulary, causes[cause_of[rows]], effect_of[rows] - first, some, factors)
            )
        return np.concatenate(answers)[np.argsort(order)]

    def _among_some(self, vocabulary: pa.Array, questions: Questions) -> Floats:
        blocks = self.counter.log
        if isinstance(blocks, Block):
            return self._electorate.vote_among_some(vocabulary, questions, len(self.levels))
        loads = self.counter.total(partial(gathering.purchases_beside, vocabulary))
        is_heavy = loads[gathering.keys_of(questions, loads)] > gathering.GATHERED_PURCHASES
        answers = np.zeros((len(questions), N_ANSWERS))
        if not is_heavy.all():
            light, cores = questions.take(~is_heavy), parallelism(blocks.sparkSession)
            gathered = gathering.Gathering.of(self.levels, vocabulary, light, loads, cores)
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
        causes = padded_last(np.maximum(questions.given, questions.causes))
        effects = padded_last(np.maximum(questions.given, questions.effects))
        counts = self._counts_by_level(vocabulary, effects)
        factors = np.ones_like(counts)
        expect = partial(Electorate.expect_by_level, vocabulary=vocabulary, given=given)
        for step in range(kernels.N_STEPS):
            own = self.levels.numbers_of(list(self.levels.values)[step % 3])
            expected = self._total(partial(expect, factors=factors, kind=step % 3))[:, own]
            factors[:, own] = counts[:, own] / np.where(expected > 0, expected, np.inf)
        return self._vote(_plain_vote, vocabulary, causes, np.arange(len(causes)), effects, factors)

    @property
    def _effects_at_a_time(self) -> int:
        return max(_MOST_FACTORS // len(self.levels), 1)

    def _counts_by_level(self, vocabulary: pa.Array, effects: Int32s) -> Floats:
        return self._total(
            partial(
                Electorate.count_by_level, vocabulary=vocabulary, effects=effects, n_levels=len(self.levels)
            )
        )

    def _vote(
        self,
        ballot: Ballot,
        vocabulary: pa.Array,
        causes: Int32s,
        effect_of: NDArray,
        effects: Int32s,
        factors: Floats,
    ) -> Floats:
        asked = causes, effect_of.astype(np.int32), effects, factors
        return self._total(lambda electorate: electorate.vote_among_all(ballot, vocabulary, *asked))


def _plain_vote(*arguments: Any) -> Floats:
    """A function travels to a task by its name, while a kernel would be copied and compiled again."""
    return kernels.vote_among_all(*arguments)


def _on_block(levels: Levels, of_electorate: Callable[[Electorate], Floats], block: Block) -> Floats:
    return of_electorate(Electorate.of(levels.look_up(block)))
