"""Putting questions to a log that knows its customers, stores or months.

A block holds all of a customer's baskets, so votes add up across blocks. A question about all baskets takes
two passes: one counts its effect by level, and one votes. A question about the baskets that hold certain
items is fitted to those alone, so in a large log they are first brought together on one task.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame

from rulesift.baskets.block import ADDRESSED_SCHEMA, Block, blocks_in, joined
from rulesift.baskets.block_kernels import Int32s, Int64s, group_lines
from rulesift.baskets.counter import BasketCounter, distinct_itemsets
from rulesift.baskets.evidence import voting_kernels as kernels
from rulesift.baskets.evidence.levels import LEVEL_COLUMNS, Levels
from rulesift.baskets.evidence.questions import Questions
from rulesift.baskets.evidence.voting_kernels import N_ANSWERS, Index
from rulesift.baskets.sides import NO_ITEM
from rulesift.engine.folding import VALUE_SCHEMA, collect_values, value_batch
from rulesift.engine.placement import parallelism, place
from rulesift.engine.transfer import Batches
from rulesift.measures.tails import Floats

# How many factors the driver and each task hold at a time.
_MOST_FACTORS = 6_000_000
# How many baskets one task aims to be brought.
_GATHERED_BASKETS = 3_000_000

# A kernel that is called as `voting_kernels.vote_among_all` is, and gives sums for each cause.
Ballot = Callable[..., Floats]


@dataclass(frozen=True)
class Electorate:
    """Baskets in one process, indexed for voting."""

    items: pa.Array
    index: Index

    @classmethod
    def of(cls, block: Block) -> "Electorate":
        """The block's levels have been looked up."""
        block = block.take(np.argsort(block.voters(), kind="stable"))
        # One more item, which no basket holds, stands for those that the block lacks.
        bounds, holders = group_lines(block.codes, block.owners.astype(np.int32), len(block.items) + 1)
        held = np.repeat(np.arange(len(bounds) - 1, dtype=np.int32), np.diff(bounds))
        offsets, codes = group_lines(holders, held, len(block))
        levels = np.column_stack([np.asarray(block.known(name)) for name in LEVEL_COLUMNS])
        return cls(block.items, Index(offsets, codes, bounds, holders, levels, block.voters()))

    def coded(self, vocabulary: pa.Array, itemsets: Int32s) -> Int32s:
        codes = pc.index_in(vocabulary, value_set=self.items).fill_null(len(self.items))
        return np.append(codes, NO_ITEM).astype(np.int32)[itemsets]

    def count_by_level(self, vocabulary: pa.Array, effects: Int32s, n_levels: int) -> Floats:
        return kernels.count_by_level(self.index, self.coded(vocabulary, effects), n_levels)

    def vote_among_all(
        self,
        ballot: Ballot,
        vocabulary: pa.Array,
        causes: Int32s,
        effect_of: Int32s,
        effects: Int32s,
        factors: Floats,
    ) -> Floats:
        causes, effects = (self.coded(vocabulary, each) for each in (causes, effects))
        return ballot(self.index, causes, effect_of, effects, factors)

    def vote_among_some(self, vocabulary: pa.Array, questions: Questions, n_levels: int) -> Floats:
        parts = [distinct_itemsets(each) for each in (questions.given, questions.causes, questions.effects)]
        order = np.lexsort((parts[2][1], parts[0][1]))
        given, causes, effects = (
            self.coded(vocabulary, distinct[places[order]]) for distinct, places in parts
        )
        answers = np.empty((len(questions), N_ANSWERS))
        answers[order] = kernels.vote_among_some(self.index, given, causes, effects, n_levels)
        return answers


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

    def _total(self, of_electorate: partial) -> Floats:
        if self.counter.portable:
            return of_electorate(self._electorate)
        return self.counter.total(partial(_on_block, self.levels, of_electorate))

    def among_all(self, vocabulary: pa.Array, questions: Questions, ballot: Ballot) -> Floats:
        """The ballot's sums for one or more questions in which nothing is given."""
        effects, effect_of = distinct_itemsets(questions.effects)
        causes, cause_of = distinct_itemsets(questions.causes)
        order = np.argsort(effect_of, kind="stable")
        answers = []
        step = max(_MOST_FACTORS // len(self.levels), 1)
        for first in range(0, len(effects), step):
            start, end = np.searchsorted(effect_of[order], [first, first + step])
            rows, shared = (
                order[start:end],
                {"vocabulary": vocabulary, "effects": effects[first : first + step]},
            )
            counts = self._total(partial(Electorate.count_by_level, **shared, n_levels=len(self.levels)))
            found = self._total(
                partial(
                    Electorate.vote_among_all,
                    ballot=ballot,
                    **shared,
                    causes=causes[cause_of[rows]],
                    effect_of=(effect_of[rows] - first).astype(np.int32),
                    factors=kernels.fit_factors(self.levels.cells, self.levels.cell_sizes, counts),
                )
            )
            answers.append(found)
        return np.concatenate(answers)[np.argsort(order)]

    def _among_some(self, vocabulary: pa.Array, questions: Questions) -> Floats:
        blocks = self.counter.log
        if isinstance(blocks, Block):
            return self._electorate.vote_among_some(vocabulary, questions, len(self.levels))
        gathering = _Gathering.of(self.counter, blocks, self.levels, vocabulary, questions)
        pieces = blocks.mapInArrow(gathering.cut, ADDRESSED_SCHEMA).drop("counts")
        answered = place(pieces, "task", gathering.n_tasks).mapInArrow(gathering.answer, VALUE_SCHEMA)
        answers = np.zeros((len(questions), N_ANSWERS))
        # Five numbers for each question.
        for rows, found in collect_values(answered):
            answers[rows] = found
        return answers


@dataclass(frozen=True)
class _Gathering:
    """A question goes to the task of its *key*, the rarest item given. So does every basket with that key."""

    levels: Levels
    vocabulary: pa.Array
    questions: Questions
    keys: Int32s
    tasks: Int64s
    n_tasks: int

    @classmethod
    def of(
        cls,
        counter: BasketCounter,
        blocks: DataFrame,
        levels: Levels,
        vocabulary: pa.Array,
        questions: Questions,
    ) -> "_Gathering":
        # Padding reads the last count, and is never the rarest.
        counts = np.append(counter.total(partial(_item_counts, vocabulary)), np.iinfo(np.int64).max)
        keys = np.take_along_axis(questions.given, counts[questions.given].argmin(axis=1)[:, None], axis=1)[
            :, 0
        ]
        distinct, key_of = np.unique(keys, return_inverse=True)
        ends = np.cumsum(counts[distinct] + 1)
        n_tasks = max(math.ceil(ends[-1] / _GATHERED_BASKETS), parallelism(blocks.sparkSession))
        return cls(levels, vocabulary, questions, keys, ((ends - 1) * n_tasks // ends[-1])[key_of], n_tasks)

    def cut(self, batches: Batches) -> Iterator[pa.RecordBatch]:
        for block in map(self.levels.look_up, blocks_in(batches)):
            offsets, codes = block.restricted_to(self.vocabulary)
            known = Block(self.vocabulary, offsets, codes, block.context)
            bounds, holders = group_lines(codes, known.owners.astype(np.int32), len(self.vocabulary))
            for task, (keys, items) in self._needs.items():
                is_wanted = np.zeros(len(block), bool)
                for key in keys:
                    is_wanted[holders[bounds[key] : bounds[key + 1]]] = True
                if is_wanted.any():
                    piece = known.take(np.flatnonzero(is_wanted))
                    piece = Block(items, *piece.restricted_to(items), piece.context)
                    yield pa.RecordBatch.from_pydict(
                        piece.as_columns() | {"task": pa.array([task], pa.int32())}
                    )

    def answer(self, batches: Batches) -> Iterator[pa.RecordBatch]:
        received = [batch for batch in batches if len(batch)]
        if received:
            rows = np.flatnonzero(self.tasks == received[0]["task"][0].as_py())
            electorate = Electorate.of(joined(list(blocks_in(received))))
            found = electorate.vote_among_some(self.vocabulary, self.questions.take(rows), len(self.levels))
            yield value_batch((rows, found))

    @cached_property
    def _needs(self) -> dict[int, tuple[Int32s, pa.Array]]:
        """For each task, its keys and all the items that it is asked about."""
        needs = {}
        for task in np.unique(self.tasks).tolist():
            own = self.tasks == task
            items = np.unique([each[own] for each in vars(self.questions).values()])
            needs[task] = np.unique(self.keys[own]), self.vocabulary.take(items[items != NO_ITEM])
        return needs


def _plain_vote(*arguments: Any) -> Floats:
    """A function travels to a task by its name, while a kernel would be copied and compiled again."""
    return kernels.vote_among_all(*arguments)


def _on_block(levels: Levels, of_electorate: partial, block: Block) -> Floats:
    return of_electorate(Electorate.of(levels.look_up(block)))


def _item_counts(vocabulary: pa.Array, block: Block) -> Int64s:
    return np.bincount(block.restricted_to(vocabulary)[1], minlength=len(vocabulary))
